"""Numbers that were obtained without this package, on Deng Cai's published Yale splits."""

import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid

from sgr_cli import SGRC, SRC, GroupLassoClassifier, load_dataset
from sgr_cli.features import Features
from sgr_cli.rows import unit_rows

# Wrong predictions out of 225 on splits 1 to 5, from a separate implementation on Clarabel.
ERRORS = {0.01: (42, 38, 32), 0.05: (46, 36, 35), 0.2: (49, 42, 41)}


def mistakes(model, X, y, split):
    return model.fit(X[split.train], y[split.train]).predict(X[split.test]) != y[split.test]


@pytest.mark.parametrize("lam", ERRORS)
def test_error_counts_with_clean_labels(lam, yale, published_splits):
    counts = [
        sum(mistakes(model, *yale, split).sum() for split in published_splits[:5])
        for model in (SRC(lam), GroupLassoClassifier(lam), SGRC(lam, clip=None))
    ]
    assert counts == pytest.approx(ERRORS[lam], abs=1)


def test_the_nearest_centroid_gives_cais_error_rate(real_data, published_splits):
    faces = load_dataset(real_data("Yale_32x32.mat"))
    X = unit_rows(Features().extract(faces))
    wrong = [mistakes(NearestCentroid(), X, faces.target, split) for split in published_splits]
    assert np.shape(wrong) == (50, 45)
    assert round(100 * np.mean(wrong), 1) == 31.7
