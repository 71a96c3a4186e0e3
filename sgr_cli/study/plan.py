"""A study that is read, checked and ready to compute."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from sgr_cli import limits
from sgr_cli.config.schema import Config
from sgr_cli.config.sources import FeaturesSection
from sgr_cli.config.sweeps import Point
from sgr_cli.errors import InputError
from sgr_cli.inputs import LabelledData, read_labelled
from sgr_cli.noise import flip_chances
from sgr_cli.seeds import random_stream
from sgr_cli.splits import Split, random_split, read_splits, training_sizes
from sgr_cli.study.methods import Method, read_methods
from sgr_cli.study.tasks import Protocol


@dataclass(frozen=True)
class Study:
    config: Config  # with every default filled in
    data: LabelledData
    methods: list[Method]
    protocol: Protocol
    split_files: list[Split]
    training_sizes: list[int]

    @property
    def split_numbers(self) -> range:
        return range(1, (self.config.splits.count or len(self.split_files)) + 1)

    def split(self, number: int) -> Split:
        if self.split_files:
            return self.split_files[number - 1]
        stream = random_stream(self.config.seed, "split", number)
        return random_split(self.data.labels, self.training_sizes, stream)

    @property
    def n_units(self) -> int:
        return len(self.methods) * len(self.split_numbers) * len(self.config.noise.levels)

    @property
    def n_trials(self) -> int:
        return _count_trials(self.config, self.methods, len(self.split_numbers))

    @property
    def task_memory(self) -> float:
        """About the most bytes that one task needs."""
        n_train = max([sum(self.training_sizes), *(len(each.train) for each in self.split_files)])
        shape = n_train, self.data.rows.shape[1], len(self.data.classes)
        largest = max(method.kind.memory_for(*shape) for method in self.methods)
        return 4 * self.data.rows.nbytes + largest


def plan_study(config: Config, folder: Path, data: LabelledData | None = None) -> Study:
    """Everything that can be refused is refused here, before any work."""
    methods, splits = read_methods(config, folder), config.splits
    _check_trials(_count_trials(config, methods, splits.count or 1))
    for method in methods:
        method.check()

    data = data or read_labelled(config.data, config.features, folder)
    chances = flip_chances(config.noise.kind, len(data.classes), config.noise.matrix)
    files, sizes = [], []
    if splits.files:
        files = read_splits(folder, splits.files, len(data.labels))
        _check_trials(_count_trials(config, methods, len(files)))
    else:
        sizes = training_sizes(
            data.classes, data.labels, splits.train_per_class, splits.train_fraction
        )

    filled = {
        "features": FeaturesSection(**asdict(data.features)),
        "methods": {method.label: {"type": method.type, **method.params} for method in methods},
    }
    validate = config.selection == "validation"
    rows = np.ascontiguousarray(data.rows)
    protocol = Protocol(rows, data.labels, data.features, chances, config.seed, validate)
    study = Study(config.model_copy(update=filled), data, methods, protocol, files, sizes)
    limits.check_memory("The study", study.task_memory)
    return study


def check_sweep(points: list[Point], folder: Path) -> tuple[int, int]:
    """Refuse a sweep if any point would be refused. Gives its counts of units and of trials."""
    least = 0
    for point in points:  # what needs no data comes first, so that its mistakes are told quickly
        with _at(point):
            methods = read_methods(point.config, folder)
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
                study = plan_study(point.config, folder, data)
            data = study.data
            yield study


@contextmanager
def _at(point: Point) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"At {point}: {error}") from error


def _count_trials(config: Config, methods: list[Method], n_splits: int) -> int:
    return sum(method.n_settings for method in methods) * n_splits * len(config.noise.levels)


def _check_trials(count: int) -> None:
    mend = "Use fewer splits, levels, settings or swept values."
    limits.check_limit("trials", min(count, 10**18), limits.TRIALS, mend)
