"""Turn a config into a `Study`: load its data and code, and refuse bad input before any work."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from sgr_cli.classifiers.registry import uses_study_matrix
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.common.user_modules import find_module_folder
from sgr_cli.datasets.builtin import BUILT_IN
from sgr_cli.datasets.dataset import Dataset, holds_measurements
from sgr_cli.datasets.digests import checksum
from sgr_cli.datasets.labels.checks import check_markers_are_stated
from sgr_cli.datasets.reading import read_dataset
from sgr_cli.features import featurize, take_rows
from sgr_cli.features.featurize import FeaturizedData, load_study_data
from sgr_cli.features.pipeline import FeaturesSection
from sgr_cli.study.config.schema import Config
from sgr_cli.study.config.sweeps import Point
from sgr_cli.study.corruption import CorruptedImages
from sgr_cli.study.measures import Measure, read_measures
from sgr_cli.study.methods import Method, read_methods
from sgr_cli.study.problems import N_FOLDS, SharedData, SplitData
from sgr_cli.study.provenance import ExternalCode, find_external_code
from sgr_cli.study.splits import (
    Split,
    draw_splits,
    find_split_files,
    load_predefined_splits,
    stratification_labels,
)
from sgr_cli.study.training_labels import KINDS_WITH_MATRIX, NoiseModel, NoisyLabels, check_noise

_NEEDS_TRUTH = (
    "noise.kind: given trains on the labels as they are, and needs the right ones to test "
    "against. Name their column with data.truth."
)
LoadedData = tuple[FeaturizedData, list[str]]  # with the notices that loading it gave
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    """A checked study, with everything that is needed to compute its trials."""

    config: Config  # with every default filled in
    folder: Path  # to which the config's paths are relative
    data: FeaturizedData  # without the rows that have no label
    methods: list[Method]
    measures: list[Measure]
    splits: dict[int, Split]  # by their numbers, which count from 1
    predefined_splits: list[Split]  # from the data or from files, before any subsampling
    noise: NoiseModel
    external_code: ExternalCode  # of the methods, the measures and the noise
    notices: list[str]  # the warnings that loading and planning gave
    _drawn_labels: dict[int, list[NoisyLabels]] = field(default_factory=dict)

    def noisy_labels(self, split_number: int) -> list[NoisyLabels]:
        """Return a split's labels at each level. They are drawn once, and serve every method."""
        if split_number not in self._drawn_labels:
            split = self.splits[split_number]
            self._drawn_labels[split_number] = self.noise.draw(split, split_number)
        return self._drawn_labels[split_number]

    def split_data(self, split_number: int) -> SplitData:
        return SplitData(self.shared_data, split_number, self.splits[split_number])

    @property
    def y_true(self) -> np.ndarray:
        return self.noise.y_true

    @property
    def has_fixed_split(self) -> bool:
        """Whether all splits are draws on one predefined split, and share its test samples."""
        return len(self.predefined_splits) == 1

    @property
    def n_splits(self) -> int:
        return len(self.splits)

    @property
    def n_units(self) -> int:
        return len(self.methods) * self.n_splits * len(self.noise.levels)

    @property
    def n_trials(self) -> int:
        return _count_trials(self.config, self.methods, self.n_splits)

    @cached_property
    def n_features(self) -> int:
        """The number of features that methods get on the first split."""
        return self.data.features.n_features_out(take_rows(self.data.rows, self.splits[1].train))

    @cached_property
    def data_checksum(self) -> str:
        return checksum(self.data.dataset)

    @cached_property
    def corrupted_images(self) -> CorruptedImages | None:
        """The images with their pixels corrupted, if the config asks for that."""
        corruption = self.config.corruption
        if not (corruption and corruption.level and corruption.needs_images):
            return None
        in_colour = self.data.features.kind == "embedding"
        return CorruptedImages(
            self.data.dataset, corruption.kind, corruption.level, self.config.seed, in_colour
        )

    @cached_property
    def shared_data(self) -> SharedData:
        """What the workers need of the data."""
        data, corrupted_rows = self.data, None
        if images := self.corrupted_images:
            corrupted_rows = data.features.extract_images(images.image, len(data.labels))
        return SharedData(
            rows=np.ascontiguousarray(data.rows)
            if isinstance(data.rows, np.ndarray)
            else data.rows,
            corrupted_rows=corrupted_rows,
            corruption=self.config.corruption,
            y_true=self.y_true,
            classes=list(map(str, data.classes)),
            groups=data.dataset.groups,
            is_table=holds_measurements(data.dataset),
            features=data.features,
            seed=self.config.seed,
        )

    @property
    def module_folders(self) -> set[Path]:
        """The folders of the user's modules that the config names."""
        names = _code_names(self.config, self.methods)
        return {found for name in names if (found := find_module_folder(name, self.folder))}

    @property
    def files_read(self) -> list[Path]:
        """All input files: the data, the user's code, and those that the config names."""
        files = [*self.data.dataset.origin.files]
        if self.config.splits.files:
            files += find_split_files(self.folder, self.config.splits.files)
        files += self.external_code.files
        return files + [path for method in self.methods for path in method.named_files]

    @property
    def task_bytes(self) -> int:
        """An estimate of the peak memory of one task."""
        n_train = max(len(split.train) for split in self.predefined_splits or [self.splits[1]])
        shape = n_train, self.n_features, len(self.data.classes)
        method_bytes = max(method.type.estimate_memory(*shape) for method in self.methods)
        n_feature_rows = 4 * len(self.y_true)  # with the copies that making features takes
        if self.config.selection == "validation":
            n_feature_rows += N_FOLDS * n_train
        data_bytes = self.data.rows.nbytes if isinstance(self.data.rows, np.ndarray) else 0
        return int(8 * n_feature_rows * self.n_features + data_bytes + method_bytes)


def plan_study(config: Config, folder: Path, loaded: LoadedData | None = None) -> Study:
    """Return the study that a config describes, or raise InputError if it cannot be run.

    The config's paths start at `folder`. The data is loaded unless `loaded` holds it.
    """
    methods = read_methods(config, folder)
    _check_n_trials(_count_trials(config, methods, config.splits.count or 1))
    for method in methods:
        method.check()
    _check_without_features(config, methods, folder)
    measures = read_measures(config.measures or [], folder)
    external_code = find_external_code(_code_names(config, methods), folder)

    all_data, data_notices = loaded or _load_data(config, folder)
    data, is_kept = _drop_unlabelled(all_data)
    _check_against_data(config, methods, data)
    with _collect_notices() as notices:
        if n_unlabelled := np.count_nonzero(~is_kept):
            log.warning("Rows without a label are left out: %s of them.", f"{n_unlabelled:,}")
        needs_test = any(method.type.predicts for method in methods)
        predefined = load_predefined_splits(config, folder, data.dataset, is_kept, needs_test)
        splits = draw_splits(config, data, predefined)
        noise = NoiseModel(config, folder, data, splits[1], predefined)
    study = Study(
        config=_fill_defaults(config, data, methods, len(splits)),
        folder=folder,
        data=data,
        methods=methods,
        measures=measures,
        splits=splits,
        predefined_splits=predefined,
        noise=noise,
        external_code=external_code,
        notices=data_notices + notices,
    )
    _check_against_splits(config, study)
    return study


def plan_sweep(points: list[Point], folder: Path) -> Iterator[Study]:
    """Yield the study of each point of a sweep.

    Memory holds the data of one point at a time, and successive points share theirs if they can.
    """
    min_trials = 0
    for point in points:  # checks that need no data come first, so that they fail quickly
        with _naming_point(point):
            methods = read_methods(point.config, folder)
            _check_without_features(point.config, methods, folder)
        min_trials += _count_trials(point.config, methods, point.config.splits.count or 1)
    _check_n_trials(min_trials)

    def data_and_features(point: Point) -> object:
        return point.config.data.seeded(point.config.seed), point.config.features

    n_trials = 0
    for _, with_same_data in groupby(points, data_and_features):
        loaded = None
        for point in with_same_data:
            with _naming_point(point):
                loaded = loaded or _load_data(point.config, folder)
                study = plan_study(point.config, folder, loaded)
            n_trials += study.n_trials
            _check_n_trials(n_trials)
            yield study


@contextmanager
def _naming_point(point: Point) -> Iterator[None]:
    """Add the point of the sweep to the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"At {point}: {error}") from error


@contextmanager
def _collect_notices() -> Iterator[list[str]]:
    """Yield a list that fills with the warnings, and remarks on the data, that are logged."""
    notices: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno >= logging.WARNING or record.name == featurize.log.name:
                notices.append(record.getMessage())

    package_log = logging.getLogger("sgr_cli")
    handlers: list[logging.Handler] = [Collector()]
    if logging.lastResort and not package_log.hasHandlers():  # ours would silence Python's own
        handlers.append(logging.lastResort)
    for handler in handlers:
        package_log.addHandler(handler)
    try:
        yield notices
    finally:
        for handler in handlers:
            package_log.removeHandler(handler)


def _load_data(config: Config, folder: Path) -> LoadedData:
    with _collect_notices() as notices:
        data = load_study_data(config.data.seeded(config.seed), config.features, folder)
    check_markers_are_stated(data.dataset)
    return data, notices


def _drop_unlabelled(data: FeaturizedData) -> tuple[FeaturizedData, np.ndarray]:
    """Return the rows that have a label, and their mask. For a test row, the true label counts."""
    is_kept, dataset = data.labels >= 0, data.dataset
    if data.truth is not None and dataset.splits is not None:
        is_kept = is_kept | ((dataset.splits == "test") & (data.truth >= 0))
    if is_kept.all():
        return data, is_kept
    kept = np.flatnonzero(is_kept)
    return replace(data, dataset=dataset.subset(kept), rows=take_rows(data.rows, kept)), is_kept


def _code_names(config: Config, methods: list[Method]) -> list[str]:
    """Return the names in a config that may refer to code outside of this package."""
    types = [name for method in methods for name in method.all_types]
    return [*types, *(config.measures or []), config.noise.kind]


def _fill_defaults(
    config: Config, data: FeaturizedData, methods: list[Method], n_splits: int
) -> Config:
    """Return the config with the defaults that depend on the data and on the methods."""
    features = data.features.model_dump() | config.features.model_dump(exclude_none=True)
    count = None if config.splits.files else n_splits
    filled = {
        "features": FeaturesSection(**features),
        "splits": config.splits.model_copy(update={"count": count}),
        "noise": config.noise.model_copy(update={"kind": config.noise.resolved_kind}),
        "methods": {
            method.label: {"type": method.type_path, **method.params} for method in methods
        },
    }
    return config.model_copy(update=filled)


def _check_without_features(config: Config, methods: list[Method], folder: Path) -> None:
    """Check what can be checked before the features are made, which can take minutes."""
    data, noise = config.data, config.noise
    check_noise(noise, folder)
    for method in methods:
        if uses_study_matrix(method.params) and noise.kind not in KINDS_WITH_MATRIX:
            raise InputError(
                f"methods.{method.label} asks for the study's transition matrix, but noise.kind: "
                f"{noise.kind} has none. Let the method estimate its matrix."
            )
    if noise.kind == "given" and not data.truth and data.source not in BUILT_IN:
        raise InputError(_NEEDS_TRUTH)
    if config.corruption and config.corruption.needs_images and config.features.kind == "embedding":
        _check_has_images(config, read_dataset(data.located(folder)))


def _check_against_data(config: Config, methods: list[Method], data: FeaturizedData) -> None:
    """Check that the corruption, the noise and the methods suit the data."""
    if config.corruption and config.corruption.needs_images:
        _check_has_images(config, data.dataset)
    if config.noise.kind == "given" and data.truth is None:
        raise InputError(_NEEDS_TRUTH)
    if len(np.unique(stratification_labels(config, data))) < 2:
        source = config.data.source
        raise InputError(f"The true labels of {source} have one class only. Two are needed.")
    for method in methods:
        method.check(classes=list(map(str, data.classes)))


def _check_has_images(config: Config, dataset: Dataset) -> None:
    if not dataset.has_images:
        raise InputError(
            f"corruption damages images, and {config.data.source} holds none. Choose the kind "
            "bounded or gaussian or, if each row is a flat image, give data.image_shape."
        )


def _check_against_splits(config: Config, study: Study) -> None:
    """Check that the splits allow what the config asks for, within the limits."""
    _check_n_trials(study.n_trials)
    groups = study.data.dataset.groups
    if groups is not None and any(method.is_validated for method in study.methods):
        for split in study.splits.values():
            if len(np.unique(groups[split.train])) < 2 and not len(split.validation):
                raise InputError(
                    "A split trains on one group, so cross-validation has none to hold out. "
                    "Train on more, or give each method one setting."
                )
    if study.noise.function:
        study.noisy_labels(1)  # a faulty function of the user's fails now, before any work
    if (config.features.dimensions or 0) > study.n_features:
        raise InputError(
            f"features.dimensions is {config.features.dimensions}, but the training set has "
            f"room for {study.n_features}. Ask for fewer, or train on more samples."
        )
    limits.check_memory("The study", study.task_bytes)


def _count_trials(config: Config, methods: list[Method], n_splits: int) -> int:
    n_levels = 1 if config.noise.has_implied_level else len(config.noise.levels)
    return sum(method.n_settings for method in methods) * n_splits * n_levels


def _check_n_trials(n_trials: int) -> None:
    hint = "Use fewer splits, levels, settings or swept values."
    printable = min(n_trials, 10**18)  # a larger number may not fit in a float
    limits.check_limit("trials", printable, limits.TRIALS, hint)
