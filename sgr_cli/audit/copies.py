"""Near copies as a person means them: the detector proposes sets, and the samples confirm them.

Features can be equal where samples are not. Those of a text lack its rare words, so "what is
titanium?" meets "what is ethology?". That is no copy, and must not be reported as a leak.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sgr_cli.common.rows import unit_rows
from sgr_cli.datasets.dataset import Dataset, columns_with_role
from sgr_cli.datasets.digests import find_duplicates
from sgr_cli.detection.graph import build_graph
from sgr_cli.detection.near_copies import find_copies

_THUMBNAIL = (12, 12)
_N_COMPARED = 10  # the following members of a set, with which each is compared
_LEAST_OVERLAP = 0.7  # of two texts' letter triples: a typing error passes, another noun does not
_NEAR = 0.05  # of a column's standard deviation, and of its rows


@dataclass(frozen=True)
class Copies:
    firsts: np.ndarray  # for each sample, the first of its set of near copies
    identical: np.ndarray  # and the first with the very same content, be it by chance

    def sets(self) -> list[list[int]]:
        """The rows in each set of two or more."""
        members: dict[int, list[int]] = {}
        for row in np.flatnonzero(np.bincount(self.firsts)[self.firsts] > 1).tolist():
            members.setdefault(self.firsts[row], []).append(row)
        return list(members.values())


def confirmed_copies(dataset: Dataset, proposed: np.ndarray) -> Copies:
    """`proposed` has the first row of each sample's set of near copies, going by the features."""
    rows, identical = np.arange(len(dataset)), _identical(dataset)
    has_texts = dataset.is_table and bool(columns_with_role(dataset.content, "text"))
    if dataset.has_images or not (dataset.is_tabular or has_texts):
        pairs = [(rows, identical), (rows, proposed)]
        if dataset.has_images and dataset.splits is not None:  # leaks are worth decoding them for
            pairs.append((rows, _by_thumbnails(dataset)))
    else:
        is_proposed = np.bincount(proposed)[proposed] > 1
        first, second = _pairs(np.flatnonzero(is_proposed & (identical == rows)), proposed)
        is_alike = _are_alike(pd.DataFrame(dataset.content, copy=False), first, second)
        # Equal rows of a table are proposed unless they would recur by chance.
        equal = rows[is_proposed] if dataset.is_tabular else rows
        pairs = [(equal, identical[equal]), (first[is_alike], second[is_alike])]
    first, second = np.hstack(pairs)
    links = sparse.csr_array((np.ones(len(first)), (first, second)), (len(rows), len(rows)))
    sets = connected_components(links, directed=False)[1]
    return Copies(np.unique(sets, return_index=True)[1][sets], identical)


def held_out(dataset: Dataset) -> np.ndarray:
    """Which samples are in the split val or test."""
    if dataset.splits is None:
        return np.zeros(len(dataset), bool)
    return np.isin(dataset.splits, ["val", "test"])


def training_members(sets: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """For each held-out sample, a training sample with the same number in `sets`, or −1."""
    members = np.full(sets.max() + 1, -1)
    members[sets[~held_out]] = np.flatnonzero(~held_out)
    return np.where(held_out, members[sets], -1)


def _identical(dataset: Dataset) -> np.ndarray:
    first_of = {name: names[0] for names in find_duplicates(dataset) for name in names}
    return pd.Index(dataset.names).get_indexer([first_of.get(x, x) for x in dataset.names])


def _by_thumbnails(dataset: Dataset) -> np.ndarray:
    """An embedding can change much when a small image is saved again. Its thumbnail does not."""
    pictures: Any = dataset.pictures
    small = [pictures[row].convert("L").resize(_THUMBNAIL) for row in range(len(dataset))]
    pixels = np.array(small, np.float32).reshape(len(dataset), -1)
    pixels = unit_rows(pixels - pixels.mean(axis=1, keepdims=True))
    return find_copies(pixels, build_graph(pixels, pixels), dataset.labels)


def _pairs(rows: np.ndarray, sets: np.ndarray) -> np.ndarray:
    rows = rows[np.argsort(sets[rows], kind="stable")]
    pairs = np.hstack([(rows[:-step], rows[step:]) for step in range(1, _N_COMPARED + 1)])
    return pairs[:, sets[pairs[0]] == sets[pairs[1]]]


def _are_alike(table: pd.DataFrame, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether the texts agree, or else all cells, or far more rare values than there are misses."""
    if not len(first):
        return np.zeros(0, bool)
    if texts := columns_with_role(table, "text"):
        cells = table[texts].fillna("").to_numpy(object)
        is_told = (cells[first] != "").any(axis=1) | (cells[second] != "").any(axis=1)
        overlaps = [
            _overlap(" ".join(cells[a]), " ".join(cells[b]))
            for a, b in zip(first, second, strict=True)
        ]
        by_cells = _are_alike(table.drop(columns=texts), first, second)
        return np.where(is_told, np.array(overlaps) >= _LEAST_OVERLAP, by_cells)
    n_far, n_rare = np.zeros((2, len(first)), int)
    for _, column in table.drop(columns=columns_with_role(table, "vector")).items():
        is_far, is_rare = _compare(column, first, second)
        n_far += is_far
        n_rare += is_rare & ~is_far
    return 3 * n_far <= n_rare


def _compare(
    column: pd.Series, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each pair's cells are far apart, and whether few rows have such a value."""
    ranks = pd.factorize(column, sort=True)[0] + 1  # with 0 for a blank
    low, high = np.sort([ranks[first], ranks[second]], axis=0)
    shares = np.bincount(ranks) / len(ranks)
    up_to = shares.cumsum()
    between = up_to[high] - shares[high] - up_to[low]
    is_rare = between + shares[low] + shares[high] < _NEAR
    if column.dtype != float:
        return low != high, is_rare
    values = column.to_numpy()
    # A code such as 9999 inflates the standard deviation, and the ranks do not heed it.
    is_near = (np.abs(values[first] - values[second]) <= _NEAR * column.std()) & (between < _NEAR)
    return (low != high) & ~is_near, is_rare


def _overlap(text: str, other: str) -> float:
    """The share of the triples of letters in either text that are in both."""
    triples = []
    for each in (text, other):
        plain = " {} ".format(" ".join(re.findall(r"\w+", each.casefold())) or each)
        triples.append({plain[start : start + 3] for start in range(len(plain))})
    return len(triples[0] & triples[1]) / len(triples[0] | triples[1])
