"""Detect queries that resemble no training sample, so that `sgr predict` lowers their confidence.

A classifier only compares the classes with each other, so it can be sure of a query that fits none
of them. The *typicality* of a query runs from 0 to 1. It is 1 unless the query is clearly less
similar to the training samples than those are to each other.
"""

import logging
from collections import Counter

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from sgr_cli.common.errors import listing
from sgr_cli.common.rows import unit_rows
from sgr_cli.datasets.dataset import Dataset, columns_with_role, holds_measurements
from sgr_cli.features.featurize import FeaturizedData
from sgr_cli.features.text import tokenize

_MAX_REFERENCE_SAMPLES = 4_000  # training samples that the queries are compared with
log = logging.getLogger(__name__)


def score_typicality(
    data: FeaturizedData, X_train: np.ndarray, queries: Dataset, X_query: np.ndarray
) -> np.ndarray:
    """Return each query's typicality: the lowest by its neighbours, its cells and its words."""
    train = data.dataset
    scores = [_score_neighbours(X_train, X_query, holds_measurements(train))]
    if train.is_table and queries.is_table and not train.has_images:
        scores.append(_has_known_cell(train.content, queries))
        text_columns = columns_with_role(train.content, "text")
        if len(text_columns) == train.content.shape[1] and data.features.kind != "embedding":
            scores.append(_score_vocabulary(train.content, queries.content[text_columns]))
    return np.min(scores, axis=0)


def _score_neighbours(X_train: np.ndarray, X_query: np.ndarray, is_table: bool) -> np.ndarray:
    """Score by the nearest training sample: its Euclidean distance in a table, else its cosine."""
    X_train = X_train[np.random.default_rng(0).permutation(len(X_train))[:_MAX_REFERENCE_SAMPLES]]
    if not is_table:
        mean = X_train.mean(axis=0)
        # A row of zeros is a text with no known word, or a blank image, and has no direction.
        X_train = unit_rows(X_train - mean) * X_train.any(axis=1, keepdims=True)
        X_query = unit_rows(X_query - mean) * X_query.any(axis=1, keepdims=True)
    search = NearestNeighbors(
        n_neighbors=1, algorithm="brute", metric="euclidean" if is_table else "cosine"
    ).fit(X_train)
    train_distances = search.kneighbors()[0][:, 0]
    query_distances = search.kneighbors(X_query)[0][:, 0]
    if not is_table:
        return _to_typicality(1 - query_distances, 1 - train_distances)
    # The training distances are 0 if every row has a duplicate, so the spread sets the scale.
    spread = np.sqrt(X_train.var(axis=0).sum()) + 1e-300
    return _to_typicality(
        spread / (spread + 2 * query_distances), spread / (spread + 2 * train_distances)
    )


def _has_known_cell(train: pd.DataFrame, queries: Dataset) -> np.ndarray:
    """Return which rows hold more than blanks and unseen categories, and warn of the latter."""
    is_known = queries.content[list(train)].notna()
    for name in columns_with_role(train, "category"):
        cells = queries.content[name]
        is_unseen = cells.notna() & ~cells.isin(train[name].unique())
        is_known[name] &= ~is_unseen
        if is_unseen.any():
            log.warning(
                "The column %r of %s has values that no training row has, so they are ignored: "
                "%s (%d of the %d rows).",
                name,
                queries.source,
                listing(cells[is_unseen].unique(), 3),
                is_unseen.sum(),
                len(cells),
            )
    return is_known.any(axis=1).to_numpy()


def _score_vocabulary(train: pd.DataFrame, queries: pd.DataFrame) -> np.ndarray:
    """Score by the share of a text's words that occur in some other training text."""
    train_words, query_words = _word_sets(train), _word_sets(queries)
    document_frequency = Counter(word for words in train_words for word in words)

    def known_share(words: set[str], min_frequency: int) -> float:
        n_known = sum(document_frequency[word] >= min_frequency for word in words)
        return n_known / max(len(words), 1)

    # A training text has counted its own words once.
    train_shares = np.array([known_share(words, min_frequency=2) for words in train_words])
    query_shares = np.array([known_share(words, min_frequency=1) for words in query_words])
    return _to_typicality(query_shares, train_shares)


def _word_sets(texts: pd.DataFrame) -> list[set[str]]:
    return [set(tokenize(" ".join(row))) for row in texts.fillna("").to_numpy()]


def _to_typicality(query_similarity: np.ndarray, train_similarity: np.ndarray) -> np.ndarray:
    """Map similarities to the range 0 to 1, by those that the training samples have to each other.

    A query gets less than 1 only if it is below both their 1st percentile and half their median.
    """
    threshold = min(np.quantile(train_similarity, 0.01), np.median(train_similarity) / 2)
    return np.clip(query_similarity / max(threshold, 1e-9), 0, 1) ** 2
