"""A study that is read, checked and ready to compute."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from sgr_cli.classifiers.own_modules import own_files
from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.common.seeds import random_stream
from sgr_cli.datasets.builtin import BUILT_IN, REMOTE_FILES
from sgr_cli.datasets.dataset import DELIMITED, JSON_LINES, PARQUET, WORKBOOK
from sgr_cli.features import take
from sgr_cli.features.options import FeaturesSection
from sgr_cli.inputs import LabelledData, read_labelled, rows_digest
from sgr_cli.study.config.schema import Config
from sgr_cli.study.config.sweeps import Point
from sgr_cli.study.corruption import CorruptedImages
from sgr_cli.study.methods import Method, read_methods
from sgr_cli.study.noise import CLASS_NOISE_KINDS, flip_chances
from sgr_cli.study.resuming import digest
from sgr_cli.study.splits import Split, random_split, read_splits, split_files, training_sizes
from sgr_cli.study.tasks import N_FOLDS, Protocol, Setup

_NEEDS_TRUTH = (
    "noise.kind: given trains on the labels as they are, and needs the right ones to test "
    "against. Name their column with data.truth."
)
_NEEDS_IMAGES = (
    "corruption damages images, and {} holds none. Remove it or, if each row is a flat image, "
    "give data.image_shape."
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    config: Config  # with every default filled in
    folder: Path  # to which its paths are relative
    data: LabelledData  # without the rows that have no label
    methods: list[Method]
    flip_chances: np.ndarray | None
    given_splits: list[Split]
    training_sizes: list[int]

    @cached_property
    def truth(self) -> np.ndarray:
        return self.data.labels if self.data.truth is None else self.data.truth

    @cached_property
    def levels(self) -> list[float]:
        if self.config.noise.kind == "given":
            return [float(np.mean(self.data.labels != self.truth))]
        return self.config.noise.levels

    @property
    def split_numbers(self) -> range:
        return range(1, (self.config.splits.count or len(self.given_splits)) + 1)

    def split(self, number: int) -> Split:
        if self.given_splits:
            return self.given_splits[number - 1]
        stream = random_stream(self.config.seed, "split", number)
        return random_split(_starting_labels(self.config, self.data), self.training_sizes, stream)

    def setup(self, number: int) -> Setup:
        split = self.split(number)
        key = digest(self._protocol_digest, number, split.train, split.test)
        return Setup(key, self.protocol, number, split)

    @cached_property
    def corrupted(self) -> CorruptedImages | None:
        damage, in_colour = self.config.corruption, self.data.features.kind == "embedding"
        if not (damage and damage.level):
            return None
        dataset = self.data.dataset
        return CorruptedImages(dataset, damage.kind, damage.level, self.config.seed, in_colour)

    @cached_property
    def protocol(self) -> Protocol:
        config, data, damaged = self.config, self.data, self.corrupted
        return Protocol(
            np.ascontiguousarray(data.rows) if isinstance(data.rows, np.ndarray) else data.rows,
            data.features.extract_images(damaged.image, len(data.labels)) if damaged else None,
            self.truth,
            data.labels if config.noise.kind == "given" else None,
            self.flip_chances,
            data.features,
            config.seed,
            config.selection == "validation",
        )

    @cached_property
    def _protocol_digest(self) -> str:
        parts = vars(self.protocol) | {"rows": rows_digest(self.protocol.rows)}
        return digest(*parts.values())

    @cached_property
    def n_features(self) -> int:
        """As the methods get them on the first split."""
        return self.data.features.width(take(self.data.rows, self.split(1).train))

    @property
    def files_read(self) -> list[Path]:
        splits = (
            split_files(self.folder, self.config.splits.files) if self.config.splits.files else []
        )
        modules = [path for each in self.methods if each.home for path in own_files(each.home)]
        return [*self.data.dataset.files_read, *splits, *modules]

    @property
    def n_units(self) -> int:
        return len(self.methods) * len(self.split_numbers) * len(self.levels)

    @property
    def n_trials(self) -> int:
        return _count_trials(self.config, self.methods, len(self.split_numbers))

    @property
    def task_memory(self) -> float:
        """About the most bytes that one task needs."""
        n_train = max([sum(self.training_sizes), *(len(each.train) for each in self.given_splits)])
        shape = n_train, self.n_features, len(self.data.classes)
        largest = max(method.kind.memory_for(*shape) for method in self.methods)
        n_rows = 4 * len(self.truth) + N_FOLDS * n_train * (self.config.selection == "validation")
        as_read = self.data.rows.nbytes if isinstance(self.data.rows, np.ndarray) else 0
        return 8 * n_rows * self.n_features + as_read + largest


def plan_study(config: Config, folder: Path, data: LabelledData | None = None) -> Study:
    """Everything that can be refused is refused here, before any work."""
    methods, splits, noise = read_methods(config, folder), config.splits, config.noise
    _check_trials(_count_trials(config, methods, splits.count or 1))
    for method in methods:
        method.check()
    _check_unread(config, folder)

    whole = data or read_labelled(config.data, config.features, folder)
    data = whole.only_labelled()
    _check_fit(config, whole, data)
    chances, files, sizes = None, [], []
    if noise.kind in CLASS_NOISE_KINDS:
        chances = flip_chances(noise.kind, len(data.classes), noise.matrix)
    if splits.files:
        files = _read_split_files(folder, splits.files, whole)
        _check_trials(_count_trials(config, methods, len(files)))
    else:
        labels = _starting_labels(config, data)
        sizes = training_sizes(data.classes, labels, splits.train_per_class, splits.train_fraction)

    chosen = asdict(data.features) | config.features.model_dump(exclude_none=True)
    filled = {
        "features": FeaturesSection(**chosen),
        "methods": {method.label: {"type": method.type, **method.params} for method in methods},
    }
    study = Study(config.model_copy(update=filled), folder, data, methods, chances, files, sizes)
    if (config.features.dimensions or 0) > study.n_features:
        raise InputError(
            f"features.dimensions is {config.features.dimensions}, but the training set has room "
            f"for {study.n_features}. Ask for fewer, or train on more samples."
        )
    limits.check_memory("The study", study.task_memory)
    return study


def _starting_labels(config: Config, data: LabelledData) -> np.ndarray:
    """Splits are drawn within these classes. With real noise, the truth has no say in them."""
    return data.labels if data.truth is None or config.noise.kind == "given" else data.truth


def _check_unread(config: Config, folder: Path) -> None:
    """Refuse what shows without the data. Reading it may embed its texts, which takes minutes."""
    data = config.data
    if config.noise.kind == "given" and not data.truth and data.source not in BUILT_IN:
        raise InputError(_NEEDS_TRUTH)
    if config.corruption and config.features.kind == "embedding" and not data.image_shape:
        remote = REMOTE_FILES.get(data.source)
        path = folder / (remote.filename if remote else data.source)
        if path.suffix.lower() in DELIMITED + WORKBOOK + PARQUET + JSON_LINES and not path.is_dir():
            raise InputError(_NEEDS_IMAGES.format(data.source))


def _check_fit(config: Config, whole: LabelledData, data: LabelledData) -> None:
    """Refuse noise or corruption that does not suit the data, and tell of what goes unused."""
    noise, source = config.noise, config.data.source
    if config.corruption and not data.dataset.has_images:
        raise InputError(_NEEDS_IMAGES.format(source))
    if noise.kind == "given" and data.truth is None:
        raise InputError(_NEEDS_TRUTH)
    if noise.matrix is not None and noise.kind != "matrix":
        raise InputError("The noise kind 'matrix' and a matrix go together: give both or neither.")
    if len(np.unique(_starting_labels(config, data))) < 2:
        raise InputError(f"The true labels of {source} have one class only. Two are needed.")
    if n_left_out := len(whole.labels) - len(data.labels):
        log.warning("Rows without a label are left out: %s of them.", f"{n_left_out:,}")
    if noise.kind == "given" and "levels" in noise.model_fields_set:
        log.warning("noise.levels is unused where noise.kind is given: the data sets the level.")
    if noise.kind != "given" and data.truth is not None:
        log.warning(
            "With noise.kind: %s, the true labels are flipped, and the given ones are unused. To "
            "train on those, set noise.kind: given.",
            noise.kind,
        )


def _read_split_files(folder: Path, pattern: str, whole: LabelledData) -> list[Split]:
    """The files count every row of the source, also those that a study leaves out."""
    is_kept = whole.labels >= 0
    files = [split.among(is_kept) for split in read_splits(folder, pattern, len(is_kept))]
    if not all(len(split.train) and len(split.test) for split in files):
        raise InputError(f"A split of {pattern} has no labelled sample on one of its sides.")
    return files


def check_sweep(points: list[Point], folder: Path) -> tuple[int, int]:
    """Refuse a sweep if any point would be refused. Gives its counts of units and of trials."""
    least = 0
    for point in points:  # what needs no data comes first, so that its mistakes are told quickly
        with _at(point):
            methods = read_methods(point.config, folder)
            _check_unread(point.config, folder)
        least += _count_trials(point.config, methods, point.config.splits.count or 1)
    _check_trials(least)
    counts = [(study.n_units, study.n_trials) for study in plan_sweep(points, folder)]
    n_units, n_trials = map(sum, zip(*counts, strict=True))
    _check_trials(n_trials)
    return n_units, n_trials


def plan_sweep(points: list[Point], folder: Path) -> Iterator[Study]:
    """One point at a time, so that memory holds one point's data. Neighbours share theirs."""
    for _, alike in groupby(points, lambda point: (point.config.data, point.config.features)):
        data = None
        for point in alike:
            with _at(point):
                data = data or read_labelled(point.config.data, point.config.features, folder)
                study = plan_study(point.config, folder, data)
            yield study


@contextmanager
def _at(point: Point) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"At {point}: {error}") from error


def _count_trials(config: Config, methods: list[Method], n_splits: int) -> int:
    n_levels = 1 if config.noise.kind == "given" else len(config.noise.levels)
    return sum(method.n_settings for method in methods) * n_splits * n_levels


def _check_trials(count: int) -> None:
    mend = "Use fewer splits, levels, settings or swept values."
    limits.check_limit("trials", min(count, 10**18), limits.TRIALS, mend)
