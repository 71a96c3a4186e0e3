"""Apply a config's `noise` section to the training labels of each split."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from sgr_cli.classifiers.trial_fitting import find_class
from sgr_cli.common.errors import InputError
from sgr_cli.common.seeds import call_seeded, random_stream
from sgr_cli.common.user_modules import describe_error, load_function
from sgr_cli.detection.numeric import one_blas_thread
from sgr_cli.features import take_rows
from sgr_cli.features.featurize import FeaturizedData
from sgr_cli.study import noise
from sgr_cli.study.config.schema import Config, NoiseSection
from sgr_cli.study.metrics import UNKNOWN_LEVEL
from sgr_cli.study.provenance import digest
from sgr_cli.study.splits import Split

KINDS_WITH_MATRIX = (*noise.CLASS_NOISE_KINDS, "asymmetric")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NoisyLabels:
    """The labels that all methods get on one split at one noise level."""

    level: float
    train: np.ndarray
    validation: np.ndarray  # empty unless the split has validation rows
    transition: np.ndarray | None  # the noise's transition matrix, if it has one

    @cached_property
    def checksum(self) -> str:
        return digest(self.level, self.train, self.validation, self.transition)


class NoiseModel:
    """A study's label noise, checked against its data and ready to be drawn for any split."""

    def __init__(
        self,
        config: Config,
        folder: Path,
        data: FeaturizedData,
        first_split: Split,
        predefined: list[Split],
    ) -> None:
        section = config.noise
        self.kind, self.levels = section.resolved_kind, section.levels
        self.y_true = data.labels if data.truth is None else data.truth  # -1 where it is unknown
        self.function = _load_user_function(section, folder)
        self._data, self._seed = data, config.seed
        _warn_of_unused_keys(section, data)
        self._check_true_labels(predefined)

        self._flip_matrix: np.ndarray | None = None  # only for KINDS_WITH_MATRIX
        if section.map:
            self._flip_matrix = _map_to_matrix(section.map, list(map(str, data.classes)))
        elif self.kind in noise.CLASS_NOISE_KINDS:
            self._flip_matrix = noise.make_flip_matrix(self.kind, len(data.classes), section.matrix)
            if self.kind == "transition":
                share_kept = self._flip_matrix.diagonal()[self.y_true[first_split.train]].mean()
                self.levels = [round(1 - float(share_kept), 6)]
        elif self.kind == "given":
            self.levels = [self._real_noise_rate(predefined)]

    def draw(self, split: Split, split_number: int) -> list[NoisyLabels]:
        """Return the split's labels at each noise level."""
        train = self._draw_labels(split.train, "noise", split_number)
        validation = self._draw_labels(split.validation, "validation noise", split_number)
        return list(map(NoisyLabels, self.levels, train, validation, self._transitions))

    @cached_property
    def _transitions(self) -> list[np.ndarray | None]:
        """The transition matrix at each level."""
        flips = self._flip_matrix
        if flips is None or self.kind == "transition":
            return [flips] * len(self.levels)
        return [(1 - level) * np.eye(len(flips)) + level * flips for level in self.levels]

    def _draw_labels(self, rows: np.ndarray, purpose: str, split_number: int) -> list[np.ndarray]:
        """Return the noisy labels of these rows at each level. `purpose` seeds the draws."""
        if self.kind == "given" or not len(rows):
            return [self._data.labels[rows]] * len(self.levels)
        y, flips = self.y_true[rows], self._flip_matrix
        stream = partial(random_stream, self._seed, purpose, split_number)
        if flips is not None:
            if self.kind == "transition":
                return [noise.apply_transition(y, flips, stream())]
            return [noise.flip_fraction(y, level, flips, stream(level)) for level in self.levels]
        with one_blas_thread():
            X = self._data.features.fit_transform(take_rows(self._data.rows, rows))
            if self.function:
                call = partial(self._call_user_function, self.function, X, y)
                return [call(level, stream(level)) for level in self.levels]
            proba = noise.mean_proba_over_epochs(X, y, stream())
        return [noise.flip_most_confusable(y, level, proba) for level in self.levels]

    def _call_user_function(
        self,
        function: Callable[..., Any],
        X: np.ndarray,
        y: np.ndarray,
        level: float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Call the user's noise function, and check that it returns a label for each sample."""
        seed, n_classes = int(rng.integers(2**31)), len(self._data.classes)

        def call() -> Any:
            return function(X.copy(), y.copy(), level, np.random.default_rng(seed))

        try:
            noisy = np.asarray(call_seeded(call, seed))
        except (Exception, SystemExit) as error:  # the user's code can fail in any way
            raise InputError(f"The noise {self.kind} failed: {describe_error(error)}") from error
        if noisy.shape != y.shape:
            found = f"{len(noisy)} labels" if noisy.ndim == 1 else f"the shape {noisy.shape}"
            raise InputError(
                f"The noise {self.kind} must return one label for each of the {len(y)} "
                f"samples, but gave {found if noisy.ndim else repr(noisy.item())}."
            )
        if invalid := [label for label in noisy.tolist() if label not in range(n_classes)]:
            raise InputError(
                f"The noise {self.kind} gave the label {invalid[0]!r}. Like its `y`, labels must "
                f"be whole numbers from 0 to {n_classes - 1}."
            )
        return noisy.astype(int)

    def _real_noise_rate(self, predefined: list[Split]) -> float:
        """Return the share of wrong labels among the samples that some split may train on."""
        rows = np.arange(len(self.y_true))
        if predefined:
            rows = np.unique(np.concatenate([split.train for split in predefined]))
        if self.y_true[rows].min() < 0:
            return UNKNOWN_LEVEL
        return np.mean(self._data.labels[rows] != self.y_true[rows]).item()

    def _check_true_labels(self, predefined: list[Split]) -> None:
        """Raise InputError if a sample that may be flipped or tested has no true label."""
        needs_truth = np.full(len(self.y_true), self.kind != "given" or not predefined)
        for split in predefined:
            needs_truth[split.test] = True
        if len(missing := np.flatnonzero(needs_truth & (self.y_true < 0))):
            raise InputError(
                f"The sample {self._data.dataset.names[missing[0]]} has no label in data.truth. "
                "Only the training samples of a fixed split may lack one, and only with "
                "noise.kind: given."
            )


def check_noise(section: NoiseSection, folder: Path) -> None:
    """Raise InputError for the mistakes in a `noise` section that show without the data."""
    _load_user_function(section, folder)
    noise.check_kind_matches_matrix(section.kind, section.matrix)
    if (section.kind == "asymmetric") != (section.map is not None):
        raise InputError(
            "noise.kind: asymmetric goes with a noise.map, such as {2: 7, 5: 6}: give both or "
            "neither."
        )


def _load_user_function(section: NoiseSection, folder: Path) -> Callable[..., Any] | None:
    if section.kind in noise.NOISE_KINDS:
        return None
    return load_function("noise.kind", section.kind, folder, noise.NOISE_KINDS)


def _map_to_matrix(noise_map: dict[str, str], classes: list[str]) -> np.ndarray:
    """Return the flip matrix for `noise.map`. A class that it does not list maps to itself."""
    matrix = np.eye(len(classes))
    for names in noise_map.items():
        source, target = (find_class("noise.map", name, classes) for name in names)
        if source == target:
            raise InputError(f"noise.map sends the class {names[0]!r} to itself. Leave it out.")
        matrix[source] = np.arange(len(classes)) == target
    return matrix


def _warn_of_unused_keys(section: NoiseSection, data: FeaturizedData) -> None:
    """Warn where the kind of noise ignores something that the config or the data gives."""
    if section.has_implied_level and section.has_explicit_levels:
        log.warning("noise.levels is unused, since noise.kind: %s has one level.", section.kind)
    if section.resolved_kind == "matrix" and noise.has_diagonal(section.matrix):
        log.warning(
            "The diagonal of noise.matrix is unused, since noise.levels says how many labels are "
            "flipped. To apply the matrix as it is, remove noise.levels."
        )
    if section.kind != "given" and data.truth is not None:
        log.warning(
            "With noise.kind: %s, the true labels are flipped, and the given ones are unused. To "
            "train on those, set noise.kind: given.",
            Path(section.kind).name,
        )
