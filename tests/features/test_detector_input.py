"""The features that an audit gives to the detector."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from support.audits import sentences

from sgr_cli.datasets import as_dataset
from sgr_cli.features.detector_input import detector_input
from sgr_cli.features.featurize import check_and_featurize
from sgr_cli.features.text import tfidf_weights


def test_tfidf_weights_match_those_of_scikit_learn():
    texts = sentences(30)[0]
    words = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), sublinear_tf=True)
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    expected = normalize(sparse.hstack([each.fit_transform(texts) for each in (words, grams)]))
    found = tfidf_weights(pd.DataFrame({"text": texts, "blank": None}))
    np.testing.assert_allclose(
        (found @ found.T).toarray(), (expected @ expected.T).toarray(), atol=1e-5
    )


def test_the_order_of_the_texts_does_not_matter():
    texts, truth = sentences(400)
    table, order = pd.DataFrame({"text": texts}), np.random.default_rng(0).permutation(400)
    first, second = (
        detector_input(check_and_featurize(as_dataset(table.iloc[rows], truth[rows]))).matrix
        for rows in (np.arange(400), order)
    )
    assert np.array_equal(first[order], second)
