"""An order of the samples that follows from their content, so that the caller's does not matter."""

import numpy as np
from scipy import sparse

from sgr_cli.common.rows import random_projection
from sgr_cli.detection.evidence import Observations


class CanonicalOrder:
    """Sorts the samples by a random projection. Folds, subsamples and ties then follow from that.

    `rows` lists the caller's rows in this order, and `values[places]` takes values back to theirs.
    """

    def __init__(
        self,
        matrices: list[np.ndarray | sparse.csr_array],
        evidence: Observations,
        groups: np.ndarray,
    ) -> None:
        projections = np.sum([random_projection(each) for each in matrices], axis=0)
        of_groups = np.zeros(groups.max() + 1)
        by_value = projections.argsort()  # so that a group's sum has the same rounding
        np.add.at(of_groups, groups[by_value], projections[by_value])
        keys = np.array([of_groups[groups], evidence.is_trusted, evidence.labels, projections])
        self.rows = np.lexsort(keys)
        self.places = self.rows.argsort()
        differs = np.diff(keys[:, self.rows], axis=1).any(axis=0)
        self._starts = np.flatnonzero(np.append(True, differs))

    def alike_for_equals(self, values: np.ndarray) -> np.ndarray:
        """Give their mean to samples that are equal in all, since no order can tell them apart."""
        if len(self._starts) == len(values):
            return values
        sizes = np.diff(self._starts, append=len(values))
        means = np.add.reduceat(values, self._starts) / sizes[:, None].astype(values.dtype)
        return np.repeat(means, sizes, axis=0)
