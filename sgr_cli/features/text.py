"""Text as vectors, with no download: TF-IDF of words and pairs of words, then a truncated SVD."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Self

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from sgr_cli.common.rows import unit_rows
from sgr_cli.features.steps import Step, TruncatedSvd

_MOST_TERMS = 100_000
_FEW_TEXTS = 1000  # among more, a term that occurs in one text costs time and tells nothing
# Scripts that leave no space between words, and emoji. Each character counts as a word.
_UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese, Khmer
    "\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af"  # Japanese and Chinese
    "\uac00-\ud7af"  # Korean, which has spaces but joins endings to its words
    "\u2600-\u27bf\U0001f300-\U0001faff"
)


class Tfidf(Step):
    """Turns texts into rows of unit norm. A text with no known word gives zeros."""

    def fit(self, X: Iterable[str], y: None = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[str], y: None = None) -> np.ndarray:
        texts = _filled(X)
        self.terms_ = TfidfVectorizer(
            preprocessor=_plain,
            token_pattern=_word_pattern(),
            ngram_range=(1, 2),
            min_df=1 if len(texts) < _FEW_TEXTS else 2,
            max_features=_MOST_TERMS,
            sublinear_tf=True,
            dtype=np.float32,
        )
        try:
            weights = self.terms_.fit_transform(texts)
        except ValueError:  # no term is left
            self.svd_ = None
            return self.transform(texts)
        self.svd_ = TruncatedSvd().fit(weights)
        return unit_rows(self.svd_.transform(weights))

    def transform(self, X: Iterable[str]) -> np.ndarray:
        texts = _filled(X)
        if self.svd_ is None:
            return np.zeros((len(texts), 1))
        return unit_rows(self.svd_.transform(self.terms_.transform(texts)))


def _filled(texts: Iterable[str]) -> list[str]:
    return [text if isinstance(text, str) else "" for text in texts]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@cache
def _word_pattern() -> str:
    # Python's \w leaves out combining marks, which would cut Hindi words at every vowel.
    marks = "".join(c for c in map(chr, range(0x300, 0xE00)) if unicodedata.category(c)[0] == "M")
    return rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]+|[{marks}])+"
