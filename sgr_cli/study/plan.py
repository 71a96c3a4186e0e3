"""A study that is read, checked and ready to compute."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from sgr_cli.classifiers.registry import uses_study_matrix
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.common.user_modules import find_module_folder
from sgr_cli.datasets.builtin import BUILT_IN
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.digests import checksum, rows_digest
from sgr_cli.datasets.labels.checks import check_markers_are_stated
from sgr_cli.datasets.reading import read_dataset
from sgr_cli.features import take_rows
from sgr_cli.features.featurize import FeaturizedData, load_study_data
from sgr_cli.features.pipeline import FeaturesSection
from sgr_cli.study import provenance
from sgr_cli.study.config.schema import Config
from sgr_cli.study.config.sweeps import Point
from sgr_cli.study.corruption import CorruptedImages
from sgr_cli.study.measures import Measure, read_measures
from sgr_cli.study.methods import Method, read_methods
from sgr_cli.study.noise_plan import (
    KINDS_WITH_MATRIX,
    Labelling,
    NoisePlan,
    check_noise,
    plan_noise,
)
from sgr_cli.study.notices import noting
from sgr_cli.study.problems import N_FOLDS, Setup, StudyData
from sgr_cli.study.provenance import ForeignCode, content_digest, digest, foreign_code
from sgr_cli.study.split_plan import SplitPlan, plan_splits, starting_labels
from sgr_cli.study.splits import split_files

_NEEDS_TRUTH = (
    "noise.kind: given trains on the labels as they are, and needs the right ones to test "
    "against. Name their column with data.truth."
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    config: Config  # with every default filled in
    folder: Path  # to which its paths are relative
    data: FeaturizedData  # without the rows that have no label
    methods: list[Method]
    measures: list[Measure]
    noise: NoisePlan
    splits: SplitPlan
    code: ForeignCode  # of the methods, the measures and the noise
    notices: list[str]  # the warnings that reading and planning gave

    @property
    def y_true(self) -> np.ndarray:
        return self.noise.truth

    @property
    def levels(self) -> list[float]:
        return self.noise.levels

    @cached_property
    def labellings(self) -> dict[int, list[Labelling]]:
        """By each split's number. They are drawn once, so that every method gets the same."""
        return {number: self.noise.draw(self.splits, number) for number in self.splits.numbers}

    @property
    def n_splits(self) -> int:
        return self.splits.count

    def noisy_labels(self, number: int) -> list[Labelling]:
        return self.noise.draw(self.splits, number)

    def split_data(self, number: int) -> Setup:
        return Setup(self.split_keys[number - 1], self.shared, number, self.splits.split(number))

    def unit_keys(self, method: Method, number: int) -> dict[str, Labelling]:
        """Each labelling, by a key that covers all that its trials depend on but their settings."""
        on_split, of_method = self.split_keys[number - 1], self.method_keys[method.label]
        return {digest(on_split, of_method, each.key): each for each in self.labellings[number]}

    @cached_property
    def split_keys(self) -> list[str]:
        """Each covers the code, the libraries, the data and one split."""
        parts = vars(self.shared) | {"rows": rows_digest(self.shared.rows)}
        shared = digest(provenance.source_digest(), provenance.library_versions(), *parts.values())
        return [digest(shared, n, self.splits.checksum(n)) for n in self.splits.numbers]

    @cached_property
    def method_keys(self) -> dict[str, str]:
        return {
            method.label: digest(
                method.type_name,
                {k: v for k, v in method.inherited.items() if k not in ("lambda", *method.params)},
                foreign_code(method.types, self.folder).digest,
                sorted(set(map(content_digest, method.named_files))),
            )
            for method in self.methods
        }

    @property
    def homes(self) -> set[Path]:
        """The folders of the user's own modules."""
        names = _named_code(self.config, self.methods)
        return {home for name in names if (home := find_module_folder(name, self.folder))}

    @cached_property
    def data_checksum(self) -> str:
        return checksum(self.data.dataset)

    @cached_property
    def corrupted_images(self) -> CorruptedImages | None:
        damage, in_colour = self.config.corruption, self.data.features.kind == "embedding"
        if not (damage and damage.level and damage.is_of_images):
            return None
        dataset = self.data.dataset
        return CorruptedImages(dataset, damage.kind, damage.level, self.config.seed, in_colour)

    @cached_property
    def shared(self) -> StudyData:
        config, data, damaged = self.config, self.data, self.corrupted_images
        return StudyData(
            np.ascontiguousarray(data.rows) if isinstance(data.rows, np.ndarray) else data.rows,
            data.features.extract_images(damaged.image, len(data.labels)) if damaged else None,
            config.corruption,
            self.y_true,
            list(map(str, data.classes)),
            data.dataset.groups,
            data.dataset.is_tabular,
            data.features,
            config.seed,
        )

    @cached_property
    def n_features(self) -> int:
        """As the methods get them on the first split."""
        return self.data.features.n_features_out(
            take_rows(self.data.rows, self.splits.split(1).train)
        )

    @property
    def files_read(self) -> list[Path]:
        splits = (
            split_files(self.folder, self.config.splits.files) if self.config.splits.files else []
        )
        named = [path for method in self.methods for path in method.named_files]
        return [*self.data.dataset.origin.files, *splits, *self.code.files, *named]

    @property
    def n_units(self) -> int:
        return len(self.methods) * self.splits.count * len(self.levels)

    @property
    def n_trials(self) -> int:
        return _count_trials(self.config, self.methods, self.splits.count)

    @property
    def task_memory(self) -> float:
        """About the most bytes that one task needs."""
        n_train = max(len(each.train) for each in self.splits.given or [self.splits.split(1)])
        shape = n_train, self.n_features, len(self.data.classes)
        largest = max(method.type.estimate_memory(*shape) for method in self.methods)
        n_rows = 4 * len(self.y_true) + N_FOLDS * n_train * (self.config.selection == "validation")
        as_read = self.data.rows.nbytes if isinstance(self.data.rows, np.ndarray) else 0
        return 8 * n_rows * self.n_features + as_read + largest


@dataclass(frozen=True)
class _Source:
    data: FeaturizedData
    notices: list[str]


def _read(config: Config, folder: Path) -> _Source:
    with noting() as notices:
        data = load_study_data(config.data.seeded(config.seed), config.features, folder)
    check_markers_are_stated(data.dataset)
    return _Source(data, notices)


def plan_study(config: Config, folder: Path, source: _Source | None = None) -> Study:
    """Everything that can be refused is refused here, before any work."""
    methods = read_methods(config, folder)
    _check_trials(_count_trials(config, methods, config.splits.count or 1))
    for method in methods:
        method.check()
    _check_before_features(config, methods, folder)
    measures = read_measures(config.measures or [], folder)
    code = foreign_code(_named_code(config, methods), folder)

    source = source or _read(config, folder)
    data, is_kept = _usable(source.data)
    _check_fit(config, data)
    for method in methods:
        method.check(list(map(str, data.classes)))
    with noting() as notices:
        if n_unlabelled := np.count_nonzero(~is_kept):
            log.warning("Rows without a label are left out: %s of them.", f"{n_unlabelled:,}")
        needs_test = any(method.type.predicts for method in methods)
        splits = plan_splits(config, folder, data, is_kept, needs_test)
        noise = plan_noise(config.noise, folder, data, splits)
    _check_trials(_count_trials(config, methods, splits.count))
    if any(method.is_validated for method in methods):
        splits.check_room_for_folds()
    if noise.function:
        noise.draw(splits, 1)

    filled = _filled_in(config, data, methods, splits)
    study = Study(
        filled, folder, data, methods, measures, noise, splits, code, source.notices + notices
    )
    if (config.features.dimensions or 0) > study.n_features:
        raise InputError(
            f"features.dimensions is {config.features.dimensions}, but the training set has room "
            f"for {study.n_features}. Ask for fewer, or train on more samples."
        )
    limits.check_memory("The study", study.task_memory)
    return study


def _named_code(config: Config, methods: list[Method]) -> list[str]:
    types = [name for method in methods for name in method.types]
    return [*types, *(config.measures or []), config.noise.kind]


def _usable(data: FeaturizedData) -> tuple[FeaturizedData, np.ndarray]:
    """The rows that have a label, which for a test sample may be the true one, and their mask."""
    is_kept, dataset = data.labels >= 0, data.dataset
    if data.truth is not None and dataset.splits is not None:
        is_kept = is_kept | ((dataset.splits == "test") & (data.truth >= 0))
    if is_kept.all():
        return data, is_kept
    kept = np.flatnonzero(is_kept)
    return replace(data, dataset=dataset.subset(kept), rows=take_rows(data.rows, kept)), is_kept


def _filled_in(
    config: Config, data: FeaturizedData, methods: list[Method], splits: SplitPlan
) -> Config:
    features = data.features.model_dump() | config.features.model_dump(exclude_none=True)
    count = None if config.splits.files else splits.count
    filled = {
        "features": FeaturesSection(**features),
        "splits": config.splits.model_copy(update={"count": count}),
        "noise": config.noise.model_copy(update={"kind": config.noise.applied_kind}),
        "methods": {
            method.label: {"type": method.type_path, **method.params} for method in methods
        },
    }
    return config.model_copy(update=filled)


def _check_before_features(config: Config, methods: list[Method], folder: Path) -> None:
    """Refuse what shows without the features, since an embedding takes minutes."""
    data, noise = config.data, config.noise
    check_noise(noise, folder)
    for method in methods:
        if uses_study_matrix(method.params) and noise.kind not in KINDS_WITH_MATRIX:
            raise InputError(
                f"methods.{method.label} asks for the study's matrix, but noise.kind: "
                f"{noise.kind} has none. Let the method estimate its matrix."
            )
    if noise.kind == "given" and not data.truth and data.source not in BUILT_IN:
        raise InputError(_NEEDS_TRUTH)
    if config.corruption and config.corruption.is_of_images and config.features.kind == "embedding":
        _check_has_images(read_dataset(data.located(folder)), config)


def _check_has_images(dataset: Dataset, config: Config) -> None:
    if not dataset.has_images:
        raise InputError(
            f"corruption damages images, and {config.data.source} holds none. Choose the kind "
            "bounded or gaussian or, if each row is a flat image, give data.image_shape."
        )


def _check_fit(config: Config, data: FeaturizedData) -> None:
    """Refuse noise or corruption that does not suit the data."""
    source = config.data.source
    if config.corruption and config.corruption.is_of_images:
        _check_has_images(data.dataset, config)
    if config.noise.kind == "given" and data.truth is None:
        raise InputError(_NEEDS_TRUTH)
    if len(np.unique(starting_labels(config, data))) < 2:
        raise InputError(f"The true labels of {source} have one class only. Two are needed.")


def plan_sweep(points: list[Point], folder: Path) -> Iterator[Study]:
    """One point at a time, so that memory holds one point's data. Neighbours share theirs."""
    least = 0
    for point in points:  # what needs no data comes first, so that its mistakes are told quickly
        with _at(point):
            methods = read_methods(point.config, folder)
            _check_before_features(point.config, methods, folder)
        least += _count_trials(point.config, methods, point.config.splits.count or 1)
    _check_trials(least)

    n_trials = 0
    for _, alike in groupby(points, _what_is_read):
        source = None
        for point in alike:
            with _at(point):
                source = source or _read(point.config, folder)
                study = plan_study(point.config, folder, source)
            n_trials += study.n_trials
            _check_trials(n_trials)
            yield study


def _what_is_read(point: Point) -> object:
    return point.config.data.seeded(point.config.seed), point.config.features


@contextmanager
def _at(point: Point) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"At {point}: {error}") from error


def _count_trials(config: Config, methods: list[Method], n_splits: int) -> int:
    n_levels = 1 if config.noise.sets_its_level else len(config.noise.levels)
    return sum(method.n_settings for method in methods) * n_splits * n_levels


def _check_trials(count: int) -> None:
    hint = "Use fewer splits, levels, settings or swept values."
    limits.check_limit("trials", min(count, 10**18), limits.TRIALS, hint)
