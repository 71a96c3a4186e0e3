"""The keys of a config, with their types and defaults. docs/config.md says what each means.

A validator's message continues a sentence that starts with the name of the key.
"""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sgr_cli.common.settings import Count, Integer, Number, Section, Text, as_list, one_of
from sgr_cli.datasets.options import Cell, DataSection
from sgr_cli.features.pipeline import FeaturesSection
from sgr_cli.penalties.base import LOSSES
from sgr_cli.study.corruption import CORRUPTION_KINDS, IMAGE_CORRUPTIONS
from sgr_cli.study.metrics import METRICS
from sgr_cli.study.noise import resolve_kind

SPLIT_STRATEGIES = ("train_per_class", "train_fraction", "files")


def _check_share(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"cannot be {value:g}: levels are shares of 1, such as 0.2 for 20%")
    return abs(value)  # -0.0 would name another random stream


def _check_distinct(values: list[float]) -> list[float]:
    if not values or len(set(values)) < len(values):
        raise ValueError("needs at least one value, and none twice")
    return values


def _check_paragraphs(text: str) -> str:
    if re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", text):
        raise ValueError("needs printable text")
    return text


def _check_folder_name(name: str) -> str:
    if re.search(r"[/\\:]|^\.", name) or len(name.encode()) > 200:
        raise ValueError("names a folder: keep it short, with no / \\ or : and no leading dot")
    return name


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return a flat dict in which nested keys are joined by dots.

    >>> flatten({"noise": {"kind": "pair"}, "seed": 1})
    {'noise.kind': 'pair', 'seed': 1}
    """
    flat: dict[str, Any] = {}
    for key, value in values.items():
        path = prefix + key
        flat |= flatten(value, f"{path}.") if isinstance(value, dict) else {path: value}
    return flat


def _parse_sweep(sweep: Any) -> dict[str, list[Any]]:
    """Check a config's `sweep`, and return a list of values for each dotted key."""
    if not isinstance(sweep, dict):
        raise ValueError("needs keys with lists of values, such as {seed: [0, 1]}")
    swept = {key: as_list(values) for key, values in flatten(sweep).items() if values is not None}
    for key, values in swept.items():
        if not all(key.split(".")) or key.split(".")[0] in ("name", "sweep"):
            raise ValueError(f"cannot vary {key!r}. Name a key such as features.size")
        if not values or len(set(map(repr, values))) < len(values):
            raise ValueError(f"needs at least one value for {key}, and none twice")
        if any(other.startswith(f"{key}.") for other in swept):
            raise ValueError(f"cannot vary both {key} and a key below it. Keep one")
    return swept


Levels = Annotated[
    list[Annotated[Number, AfterValidator(_check_share)]],
    BeforeValidator(as_list),
    AfterValidator(_check_distinct),
]
Lambdas = Annotated[
    list[Annotated[Number, Field(gt=0)]], BeforeValidator(as_list), AfterValidator(_check_distinct)
]
Swept = Annotated[dict[Text, list[Any]], BeforeValidator(_parse_sweep)]
Parameters = Annotated[
    dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)
]


class NamedDataSection(DataSection):
    """The section `data` of a study, which may name the data for tables and figures."""

    name: Text | None = None


class SplitsSection(Section):
    """The section `splits`."""

    count: Count | None = None
    train_per_class: Count | None = None
    train_fraction: Annotated[Number, Field(gt=0, le=1)] | None = None
    files: Text | None = None
    test_per_class: Count | None = None

    @property
    def strategies(self) -> list[str]:
        """The keys that say how to split. If none is set, the data must have its own split."""
        return [key for key in SPLIT_STRATEGIES if getattr(self, key)]

    @model_validator(mode="after")
    def _check_one_strategy(self) -> Self:
        if len(self.strategies) > 1 or (self.files and self.count):
            raise ValueError(
                "needs train_per_class or train_fraction, with a count, or else files alone. "
                "Set the others to null"
            )
        return self


class NoiseSection(Section):
    """The section `noise`. `training_labels.check_noise` checks that its keys fit together."""

    kind: Text = "uniform"
    levels: Levels = Field(default=[0.1, 0.2, 0.3, 0.4, 0.5])
    matrix: list[list[Number]] | None = None
    map: Annotated[dict[Cell, Cell], Field(min_length=1)] | None = None

    @property
    def has_explicit_levels(self) -> bool:
        return "levels" in self.model_fields_set

    @property
    def resolved_kind(self) -> str:
        return resolve_kind(self.kind, self.matrix, self.has_explicit_levels)

    @property
    def has_implied_level(self) -> bool:
        """Whether the noise has a single level, which follows from the data or the matrix."""
        return self.resolved_kind in ("given", "transition")


class CorruptionSection(Section):
    """The section `corruption`."""

    kind: Annotated[str, one_of(CORRUPTION_KINDS)] = "pixels"
    level: Annotated[Number, Field(ge=0)]
    part: Annotated[str, one_of(["test", "train", "both"])] = "test"

    @property
    def needs_images(self) -> bool:
        return self.kind in IMAGE_CORRUPTIONS

    def applies_to(self, part: str) -> bool:
        """Return whether the "train" or the "test" samples are corrupted."""
        return self.level > 0 and self.part in (part, "both")

    @model_validator(mode="after")
    def _check_share_of_pixels(self) -> Self:
        if self.needs_images:
            _check_share(self.level)
        return self


class Config(Section):
    """The config of a study. In a sweep, the swept keys have their first values."""

    name: Annotated[Text, AfterValidator(_check_folder_name)]
    about: Annotated[str, AfterValidator(_check_paragraphs)] | None = None
    seed: Integer = 0
    data: NamedDataSection
    features: FeaturesSection = Field(default_factory=FeaturesSection)
    splits: SplitsSection = Field(default_factory=SplitsSection)
    noise: NoiseSection = Field(default_factory=NoiseSection)
    corruption: CorruptionSection | None = None
    lambdas: Lambdas = Field(default=[0.001, 0.005, 0.01, 0.05, 0.1, 0.2])
    loss: Annotated[str, one_of(LOSSES)] = "squared"
    solver: Annotated[str, one_of(["fast", "cvxpy"])] = "fast"
    selection: Annotated[str, one_of(["validation", "test"])] = "validation"
    metric: Annotated[str, one_of(METRICS)] = "error"
    measures: Annotated[list[Text], BeforeValidator(as_list)] | None = None
    compare: Text | None = None
    methods: Annotated[dict[Text, Parameters], Field(min_length=1)]
    sweep: Swept = Field(default_factory=dict)


class SweepConfig(Section):
    """The key `sweep` alone, which is validated first since it supplies values to the rest."""

    sweep: Swept = Field(default_factory=dict)


class SourceConfig(Section):
    """The options of `sgr inspect`, `audit` and `predict`, in the form of a config."""

    data: DataSection
    features: FeaturesSection = Field(default_factory=FeaturesSection)
    method: Parameters = Field(default_factory=dict)
