"""How a study makes training labels wrong: its levels, and the labels that each split gets."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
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
from sgr_cli.study.config.schema import NoiseSection
from sgr_cli.study.metrics import UNKNOWN_LEVEL
from sgr_cli.study.provenance import digest
from sgr_cli.study.split_plan import SplitPlan

KINDS_WITH_MATRIX = (*noise.CLASS_NOISE_KINDS, "asymmetric")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labelling:
    """The noisy labels of one split at one level."""

    level: float
    train: np.ndarray
    validation: np.ndarray  # of a fixed split's own rows for that
    transition: np.ndarray | None  # the probability of each label for each class, where it is set

    @cached_property
    def key(self) -> str:
        return digest(self.level, self.train, self.validation, self.transition)


@dataclass(frozen=True)
class NoisePlan:
    kind: str
    levels: list[float]
    seed: int
    data: FeaturizedData
    truth: np.ndarray  # -1 where it is unknown
    flips: np.ndarray | None = None  # as from `flip_probabilities`, where classes alone decide
    function: Callable[..., Any] | None = None  # the user's own

    def draw(self, splits: SplitPlan, number: int) -> list[Labelling]:
        """A labelling for each level."""
        split = splits.split(number)
        train = self._noisy(split.train, "noise", number)
        validation = self._noisy(split.validation, "validation noise", number)
        return list(map(Labelling, self.levels, train, validation, self._transitions))

    @cached_property
    def _transitions(self) -> list[np.ndarray | None]:
        if self.flips is None or self.kind == "transition":
            return [self.flips] * len(self.levels)
        return [(1 - level) * np.eye(len(self.flips)) + level * self.flips for level in self.levels]

    def _noisy(self, rows: np.ndarray, purpose: str, number: int) -> list[np.ndarray]:
        clean, stream = self.truth[rows], partial(random_stream, self.seed, purpose, number)
        if self.kind == "given" or not len(rows):
            return [self.data.labels[rows]] * len(self.levels)
        if self.flips is not None and self.kind == "transition":
            return [noise.apply_transition(clean, self.flips, stream())]
        if self.flips is not None:
            return [_flip(clean, level, self.flips, stream(level)) for level in self.levels]
        with one_blas_thread():
            features = self.data.features.fit_transform(take_rows(self.data.rows, rows))
            if self.function:
                return [self._own(features, clean, level, stream(level)) for level in self.levels]
            confusions = noise.confusions(features, clean, stream())
        return [noise.flip_most_confusable(clean, level, confusions) for level in self.levels]

    def _own(
        self, features: np.ndarray, clean: np.ndarray, level: float, rng: np.random.Generator
    ) -> np.ndarray:
        function: Any = self.function
        seed, highest = int(rng.integers(2**31)), len(self.data.classes) - 1

        def call() -> Any:
            return function(features.copy(), clean.copy(), level, np.random.default_rng(seed))

        try:
            noisy = np.asarray(call_seeded(call, seed))
        except (Exception, SystemExit) as error:  # the user's code can fail in any way
            raise InputError(f"The noise {self.kind} failed: {describe_error(error)}") from error
        if noisy.shape != clean.shape:
            found = f"{len(noisy)} labels" if noisy.ndim == 1 else f"the shape {noisy.shape}"
            raise InputError(
                f"The noise {self.kind} must return one label for each of the {len(clean)} "
                f"samples, but gave {found if noisy.ndim else repr(noisy.item())}."
            )
        if strange := [label for label in noisy.tolist() if label not in range(highest + 1)]:
            raise InputError(
                f"The noise {self.kind} gave the label {strange[0]!r}. Like its `y`, labels must "
                f"be whole numbers from 0 to {highest}."
            )
        return noisy.astype(int)


def _flip(
    clean: np.ndarray, level: float, flips: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Flip the share `level` of those classes that `flips` sends to another."""
    noisy, may_flip = clean.copy(), flips.diagonal()[clean] == 0
    noisy[may_flip] = noise.flip_codes(clean[may_flip], level, flips, rng)
    return noisy


def check_noise(section: NoiseSection, folder: Path) -> Callable[..., Any] | None:
    """Refuse what is wrong whatever the data. Returns the user's own function, if it names one."""
    function = None
    if section.kind not in noise.NOISE_KINDS:
        function = load_function("noise.kind", section.kind, folder, noise.NOISE_KINDS)
    noise.check_matrix_is_wanted(section.kind, section.matrix)
    if (section.kind == "asymmetric") != (section.map is not None):
        raise InputError(
            "noise.kind: asymmetric goes with a noise.map, such as {2: 7, 5: 6}: give both or "
            "neither."
        )
    return function


def plan_noise(
    section: NoiseSection, folder: Path, data: FeaturizedData, splits: SplitPlan
) -> NoisePlan:
    kind, truth = section.applied_kind, data.labels if data.truth is None else data.truth
    plan = NoisePlan(kind, section.levels, splits.seed, data, truth)
    _tell_of_unused(section, data)
    _check_truth_is_known(kind, data, truth, splits)
    if kind == "given":
        rows = splits.training_pool
        level = np.mean(data.labels[rows] != truth[rows]).item()
        return replace(plan, levels=[level if truth[rows].min() >= 0 else UNKNOWN_LEVEL])
    if section.map:
        return replace(plan, flips=_mapped(section.map, list(map(str, data.classes))))
    if kind not in noise.CLASS_NOISE_KINDS:
        return replace(plan, function=check_noise(section, folder))
    flips = noise.flip_probabilities(kind, len(data.classes), section.matrix)
    if kind == "transition":
        kept = flips.diagonal()[truth[splits.split(1).train]]
        plan = replace(plan, levels=[round(1 - float(kept.mean()), 6)])
    return replace(plan, flips=flips)


def _mapped(targets: dict[str, str], classes: list[str]) -> np.ndarray:
    flips = np.eye(len(classes))
    for pair in targets.items():
        source, target = (find_class("noise.map", name, classes) for name in pair)
        if source == target:
            raise InputError(f"noise.map sends the class {pair[0]!r} to itself. Leave it out.")
        flips[source] = np.arange(len(classes)) == target
    return flips


def _check_truth_is_known(
    kind: str, data: FeaturizedData, truth: np.ndarray, splits: SplitPlan
) -> None:
    is_needed = np.full(len(truth), kind != "given" or not splits.given)
    for split in splits.given:
        is_needed[split.test] = True
    if len(lacking := np.flatnonzero(is_needed & (truth < 0))):
        raise InputError(
            f"The sample {data.dataset.names[lacking[0]]} has no label in data.truth. Only the "
            "training samples of a fixed split may lack one, and only with noise.kind: given."
        )


def _tell_of_unused(section: NoiseSection, data: FeaturizedData) -> None:
    if section.sets_its_level and section.states_levels:
        log.warning("noise.levels is unused, since noise.kind: %s has one level.", section.kind)
    if section.applied_kind == "matrix" and noise.has_diagonal(section.matrix):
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
