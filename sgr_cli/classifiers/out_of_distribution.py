"""How much a query resembles the training samples at all, from 0 to 1.

A classifier only compares the classes, so it can be sure of a query that fits none of them. Here
a query gets 1 unless it is clearly stranger than the training samples are to each other.
"""

import logging
from collections import Counter

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from sgr_cli.common.errors import listing
from sgr_cli.common.rows import unit_rows
from sgr_cli.datasets.dataset import Dataset, columns_with_role
from sgr_cli.features.featurize import FeaturizedData
from sgr_cli.features.text import tokenize

_MOST_SAMPLES = 4_000  # to compare with
log = logging.getLogger(__name__)


def familiarity_of(
    queries: Dataset, query_rows: np.ndarray, data: FeaturizedData, train_rows: np.ndarray
) -> np.ndarray:
    """The familiarity of each query: the lowest by its neighbours, its cells and its words.

    The rows are the features of `queries` and of `data`.
    """
    train = data.dataset
    signs = [_by_neighbours(train_rows, query_rows, train.is_tabular)]
    if train.is_table and queries.is_table and not train.has_images:
        signs.append(_has_known_cell(train.content, queries))
        texts = columns_with_role(train.content, "text")
        if len(texts) == train.content.shape[1] and data.features.kind != "embedding":
            signs.append(_by_words(train.content, queries.content[texts]))
    return np.min(signs, axis=0)


def _by_neighbours(train: np.ndarray, queries: np.ndarray, is_table: bool) -> np.ndarray:
    """By the distance to the nearest sample in a table, and by the angle among other vectors."""
    train = train[np.random.default_rng(0).permutation(len(train))[:_MOST_SAMPLES]]
    if not is_table:
        mean = train.mean(axis=0)
        # A row of zeros is a text with no known word, or a blank image, and has no direction.
        train, queries = (unit_rows(x - mean) * x.any(1, keepdims=True) for x in (train, queries))
    search = NearestNeighbors(algorithm="brute", metric="euclidean" if is_table else "cosine")
    usual = search.fit(train).kneighbors(n_neighbors=1)[0][:, 0]
    found = search.kneighbors(queries, n_neighbors=1)[0][:, 0]
    if not is_table:
        return _against_usual(1 - found, 1 - usual)
    # The usual distance is 0 where every row has a copy, so the table's spread sets the scale.
    spread = np.sqrt(train.var(axis=0).sum()) + 1e-300
    return _against_usual(spread / (spread + 2 * found), spread / (spread + 2 * usual))


def _has_known_cell(train: pd.DataFrame, queries: Dataset) -> np.ndarray:
    """Whether a row holds more than blanks and new categories. It warns of those categories."""
    is_known = queries.content[list(train)].notna()
    for name in columns_with_role(train, "category"):
        cells = queries.content[name]
        is_new = cells.notna() & ~cells.isin(train[name].unique())
        is_known[name] &= ~is_new
        if is_new.any():
            log.warning(
                "The column %r of %s has values that no training row has, so they tell nothing: "
                "%s (%d of the %d rows).",
                name,
                queries.source,
                listing(cells[is_new].unique(), 3),
                is_new.sum(),
                len(cells),
            )
    return is_known.any(axis=1).to_numpy()


def _by_words(train: pd.DataFrame, queries: pd.DataFrame) -> np.ndarray:
    """By the share of a text's words that some other training text has."""
    texts, asked = (
        [set(tokenize(" ".join(row))) for row in table.fillna("").to_numpy()]
        for table in (train, queries)
    )
    counts = Counter(word for words in texts for word in words)

    def known_share(words: set[str], n_own: int) -> float:
        return sum(counts[word] > n_own for word in words) / max(len(words), 1)

    usual = np.array([known_share(words, n_own=1) for words in texts])
    found = np.array([known_share(words, n_own=0) for words in asked])
    return _against_usual(found, usual)


def _against_usual(likeness: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Compare each query's likeness to the training samples with theirs to each other.

    It gets less than 1 only if it is below both 99% of theirs and half of their median.
    """
    least = max(min(np.quantile(usual, 0.01), np.median(usual) / 2), 1e-9)
    return np.clip(likeness / least, 0, 1) ** 2
