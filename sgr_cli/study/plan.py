"""A study that is read, checked and ready to compute."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from sgr_cli import limits
from sgr_cli.config.schema import Config
from sgr_cli.config.sources import FeaturesSection
from sgr_cli.inputs import LabelledData, read_labelled
from sgr_cli.noise import flip_chances
from sgr_cli.seeds import random_stream
from sgr_cli.splits import Split, random_split, read_splits, training_sizes
from sgr_cli.study.methods import Method, read_methods
from sgr_cli.study.tasks import Protocol


@dataclass(frozen=True)
class Study:
    config: Config  # with every default filled in
    folder: Path  # that its paths are relative to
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


def plan_study(config: Config, folder: Path) -> Study:
    """Everything that can be refused is refused here, before any work."""
    methods, splits = read_methods(config, folder), config.splits
    _check_trials(config, methods, splits.count or 1)
    for method in methods:
        method.check()

    data = read_labelled(config.data, config.features, folder)
    chances = flip_chances(config.noise.kind, len(data.classes), config.noise.matrix)
    files, sizes = [], []
    if splits.files:
        files = read_splits(folder, splits.files, len(data.labels))
        _check_trials(config, methods, len(files))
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
    study = Study(config.model_copy(update=filled), folder, data, methods, protocol, files, sizes)
    limits.check_memory("The study", study.task_memory)
    return study


def _count_trials(config: Config, methods: list[Method], n_splits: int) -> int:
    return sum(method.n_settings for method in methods) * n_splits * len(config.noise.levels)


def _check_trials(config: Config, methods: list[Method], n_splits: int) -> None:
    count = min(_count_trials(config, methods, n_splits), 10**18)
    limits.check_limit("trials", count, limits.TRIALS, "Use fewer splits, levels or settings.")
