"""Confirm the near-duplicates that the detector proposes, and find those that leak between splits.

Features can be equal where samples are not. Those of a text lack its rare words, so "what is
titanium?" meets "what is ethology?". That is no copy, and must not be reported as a leak.

As in the detector, sets of samples are stored as the first row of each sample's set.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.common.rows import unit_rows
from sgr_cli.datasets.dataset import Dataset, columns_with_role, holds_measurements
from sgr_cli.datasets.digests import find_duplicates
from sgr_cli.detection.graph import build_graph
from sgr_cli.detection.near_duplicates import connect, find_copies

_THUMBNAIL_SIZE = (12, 12)
_N_COMPARED = 10  # the following members of a set, with which each is compared
_MIN_TEXT_SIMILARITY = 0.7  # a typing error passes, and another noun does not
_CLOSE_SHARE = 0.05  # of a column's standard deviation, and of its rows
_RARE_MATCHES_PER_MISMATCH = 3  # that two rows need to be copies


def held_out(dataset: Dataset) -> np.ndarray:
    """Mark the samples in the split val or test."""
    if dataset.splits is None:
        return np.zeros(len(dataset), bool)
    return np.isin(dataset.splits, ["val", "test"])


def find_training_matches(keys: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Return, for each held-out sample, a training sample with the same key, and else −1."""
    is_held_out, training_rows = held_out(dataset), np.full(keys.max() + 1, -1)
    training_rows[keys[~is_held_out]] = np.flatnonzero(~is_held_out)
    return np.where(is_held_out, training_rows[keys], -1)


def find_identical(dataset: Dataset) -> np.ndarray:
    """Return the sets of samples with the very same content."""
    firsts = {name: names[0] for names in find_duplicates(dataset) for name in names}
    return pd.Index(dataset.names).get_indexer([firsts.get(name, name) for name in dataset.names])


def confirm_copies(dataset: Dataset, proposed: np.ndarray, identical: np.ndarray) -> np.ndarray:
    """Return the sets of near-duplicates, given the detector's sets and those of `find_identical`.

    For images and vectors the proposal stands. Rows and texts are compared by their content.
    """
    rows = np.arange(len(dataset))
    has_texts = dataset.is_table and bool(columns_with_role(dataset.content, "text"))
    if dataset.has_images or not (holds_measurements(dataset) or has_texts):
        pairs = [(rows, identical), (rows, proposed)]
        if dataset.has_images and dataset.splits is not None:  # leaks are worth decoding them for
            pairs.append((rows, _match_thumbnails(dataset)))
    else:
        is_proposed = np.bincount(proposed)[proposed] > 1
        first, second = _list_pairs(np.flatnonzero(is_proposed & (identical == rows)), proposed)
        is_alike = _are_alike(pd.DataFrame(dataset.content, copy=False), first, second)
        # Equal rows of a table are proposed unless they would recur by chance.
        equal = rows[is_proposed] if holds_measurements(dataset) else rows
        pairs = [(equal, identical[equal]), (first[is_alike], second[is_alike])]
    first, second = np.hstack(pairs)
    return connect(first, second, len(dataset))


def _match_thumbnails(dataset: Dataset) -> np.ndarray:
    """Find copies by thumbnail, since saving a small image again can change its embedding much."""
    pictures: Any = dataset.pictures
    thumbnails = [pictures[row].convert("L").resize(_THUMBNAIL_SIZE) for row in range(len(dataset))]
    pixels = np.array(thumbnails, np.float32).reshape(len(dataset), -1)
    pixels = unit_rows(pixels - pixels.mean(axis=1, keepdims=True))
    return find_copies(pixels, build_graph(pixels, pixels), dataset.labels)


def _list_pairs(rows: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Pair each of the rows with the next few in its set, as an array (2, n_pairs)."""
    rows = rows[np.argsort(sets[rows], kind="stable")]
    pairs = np.hstack([(rows[:-step], rows[step:]) for step in range(1, _N_COMPARED + 1)])
    return pairs[:, sets[pairs[0]] == sets[pairs[1]]]


def _are_alike(table: pd.DataFrame, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Test whether each pair of rows is a copy.

    Texts decide where either row has one. Otherwise all cells must be close, or the rows must share
    several rare values for each cell that is not.
    """
    if not len(first):
        return np.zeros(0, bool)
    if text_columns := columns_with_role(table, "text"):
        texts = table[text_columns].fillna("").to_numpy(object)
        has_text = (texts[first] != "").any(axis=1) | (texts[second] != "").any(axis=1)
        similarities = [
            _trigram_similarity(" ".join(texts[a]), " ".join(texts[b]))
            for a, b in zip(first, second, strict=True)
        ]
        by_cells = _are_alike(table.drop(columns=text_columns), first, second)
        return np.where(has_text, np.array(similarities) >= _MIN_TEXT_SIMILARITY, by_cells)
    n_mismatches, n_rare_matches = np.zeros((2, len(first)), int)
    for _, column in table.drop(columns=columns_with_role(table, "vector")).items():
        is_mismatch, is_rare = _compare_cells(column, first, second)
        n_mismatches += is_mismatch
        n_rare_matches += is_rare & ~is_mismatch
    return _RARE_MATCHES_PER_MISMATCH * n_mismatches <= n_rare_matches


def _compare_cells(
    column: pd.Series, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Test whether each pair's cells are far apart, and whether few rows have such a value."""
    ranks = pd.factorize(column, sort=True)[0] + 1  # with 0 for a blank
    low, high = np.sort([ranks[first], ranks[second]], axis=0)
    shares = np.bincount(ranks) / len(ranks)
    cumulative = shares.cumsum()
    share_between = cumulative[high] - shares[high] - cumulative[low]
    is_rare = share_between + shares[low] + shares[high] < _CLOSE_SHARE
    if column.dtype != float:
        return low != high, is_rare
    values = column.to_numpy()
    is_close = np.abs(values[first] - values[second]) <= _CLOSE_SHARE * column.std()
    is_close &= share_between < _CLOSE_SHARE  # since a code such as 9999 inflates the deviation
    return (low != high) & ~is_close, is_rare


def _trigram_similarity(first: str, second: str) -> float:
    """Return the Jaccard index of two texts' character trigrams, ignoring case and punctuation."""

    def trigrams(text: str) -> set[str]:
        words = " ".join(re.findall(r"\w+", text.casefold())) or text
        padded = f" {words} "
        return {padded[start : start + 3] for start in range(len(padded))}

    ours, theirs = trigrams(first), trigrams(second)
    return len(ours & theirs) / len(ours | theirs)
