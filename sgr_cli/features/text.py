"""Features of text that need no download: sparse TF-IDF weights, and their truncated SVD."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import normalize

from sgr_cli.common.rows import unit_rows
from sgr_cli.features.preprocessing import TruncatedSvd

_MAX_TERMS = 100_000
_MAX_CHARACTERS = 30_000_000  # in a column. The n-grams of more would take over 2 GB
_FEW_TEXTS = 1000  # among more, a term that occurs in one text costs time and adds nothing
# Scripts that leave no space between words, and emoji. Each character counts as a word.
_UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese, Khmer
    "\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af"  # Japanese and Chinese
    "\uac00-\ud7af"  # Korean, which has spaces but joins endings to its words
    "\u2600-\u27bf\U0001f300-\U0001faff"
)


class Tfidf(TransformerMixin, BaseEstimator):
    """Turns texts into an SVD of their TF-IDF, at unit norm. Unknown words alone give zeros."""

    def fit(self, X: Iterable[str], y: None = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[str], y: None = None) -> np.ndarray:
        texts = _fill_blanks(X)
        self.vectorizer_ = _word_vectorizer(len(texts))
        try:
            weights = self.vectorizer_.fit_transform(texts)
        except ValueError:  # the vocabulary is empty
            self.svd_ = None
            return self.transform(texts)
        self.svd_ = TruncatedSvd().fit(weights)
        return unit_rows(self.svd_.transform(weights))

    def transform(self, X: Iterable[str]) -> np.ndarray:
        texts = _fill_blanks(X)
        if self.svd_ is None:
            return np.zeros((len(texts), 1))
        return unit_rows(self.svd_.transform(self.vectorizer_.transform(texts)))


def tfidf_weights(table: pd.DataFrame) -> sparse.csr_array:
    """Return the TF-IDF of the words, word pairs and character 2- to 5-grams in text columns.

    Each column's words count as much as its characters, and a row has unit norm.
    """
    parts = [sparse.csr_array((len(table), 1), dtype=np.float32)]
    for _, column in table.items():
        texts, positions = _sort_texts(_fill_blanks(column))
        with suppress(ValueError):  # the vocabulary is empty
            parts.append(_word_vectorizer(len(texts)).fit_transform(texts)[positions])
        if sum(map(len, texts)) <= _MAX_CHARACTERS:
            with suppress(ValueError):
                parts.append(_character_tfidf(texts)[positions])
    return normalize(sparse.hstack(parts, format="csr"), copy=False)


def tokenize(text: str) -> list[str]:
    """Split a text into the single words that `Tfidf` sees."""
    return re.findall(_word_pattern(), _normalize_text(text))


def _word_vectorizer(n_texts: int) -> TfidfVectorizer:
    return TfidfVectorizer(
        preprocessor=_normalize_text,
        token_pattern=_word_pattern(),
        ngram_range=(1, 2),
        min_df=1 if n_texts < _FEW_TEXTS else 2,
        max_features=_MAX_TERMS,
        sublinear_tf=True,
        dtype=np.float32,
    )


def _character_tfidf(texts: list[str]) -> sparse.csr_array:
    """Return the TF-IDF of character n-grams. They lie within words, each of which is cut once."""
    words = CountVectorizer(
        preprocessor=_normalize_text, token_pattern=r"\S{1,40}", dtype=np.float32
    )
    grams = CountVectorizer(
        analyzer="char_wb", ngram_range=(2, 5), max_features=2 * _MAX_TERMS, dtype=np.float32
    )
    counts = words.fit_transform(texts) @ grams.fit_transform(words.get_feature_names_out())
    n_texts_with_gram = np.bincount(counts.indices, minlength=counts.shape[1])
    shared = counts[:, n_texts_with_gram > 1]
    return TfidfTransformer(sublinear_tf=True).fit(shared).transform(shared, copy=False)


def _sort_texts(texts: list[str]) -> tuple[list[str], np.ndarray]:
    """Sort the texts, so that a fit does not depend on their order, and say where each went."""
    order = sorted(range(len(texts)), key=texts.__getitem__)
    return [texts[row] for row in order], np.argsort(order)


def _fill_blanks(texts: Iterable[str]) -> list[str]:
    return [text if isinstance(text, str) else "" for text in texts]


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@cache
def _word_pattern() -> str:
    # Python's \w leaves out combining marks, which would cut Hindi words at every vowel.
    marks = "".join(c for c in map(chr, range(0x300, 0xE00)) if unicodedata.category(c)[0] == "M")
    return rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]+|[{marks}])+"
