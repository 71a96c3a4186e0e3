"""The options that say how to read a source: the section `data` of a config."""

import codecs
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from sgr_cli.common.settings import Count, Integer, Number, Section, Shape, Text, as_list
from sgr_cli.datasets.builtin import BUILT_IN


def _as_text(value: Any) -> Any:
    """Turn a number into text, since YAML reads the column 5 and the label -1 as numbers."""
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _check_encoding(name: str) -> str:
    try:
        "".encode(codecs.lookup(name).name)
    except (LookupError, ValueError) as error:
        raise ValueError(f"cannot be {name!r}. Name one such as utf-8, cp1252 or sjis") from error
    return name


Cell = Annotated[str, BeforeValidator(_as_text)]
ColumnName = Annotated[Cell, Field(min_length=1)]
ColumnNames = Annotated[list[ColumnName], BeforeValidator(as_list)]


class SyntheticSection(Section):
    """The design of synthetic classes, in which two samples have `correlation` on average."""

    classes: Annotated[Integer, Field(ge=2)] = 10
    per_class: Count = 20
    dimensions: Count = 50
    correlation: Annotated[Number, Field(ge=0, le=1)] = 0.5
    seed: Integer | None = None  # a study's own, by default


class DataSection(Section):
    """The options that commands, configs and `load_dataset` share. See its docstring for each."""

    source: Text
    image_shape: Shape | None = None
    label: ColumnName | None = None
    variable: Text | None = None
    labels: Text | None = None
    id: ColumnName | None = None
    drop: ColumnNames | None = None
    truth: ColumnName | None = None
    header: StrictBool | None = None
    encoding: Annotated[Text, AfterValidator(_check_encoding)] | None = None
    unlabelled: Annotated[list[Cell], BeforeValidator(as_list)] | None = None
    keep: ColumnNames | None = None
    group: ColumnName | None = None
    split: ColumnName | None = None
    annotator: ColumnName | None = None
    synthetic: SyntheticSection | None = None

    @model_validator(mode="after")
    def _check_synthetic_source(self) -> Self:
        if self.synthetic and self.source != "synthetic":
            raise ValueError("has the key synthetic, which needs source: synthetic")
        return self

    def seeded(self, seed: int) -> Self:
        """Return the options with a study's seed for synthetic data that has none of its own."""
        design = self.synthetic or SyntheticSection()
        if self.source != "synthetic" or design.seed is not None:
            return self
        return self.model_copy(update={"synthetic": design.model_copy(update={"seed": seed})})

    def located(self, folder: Path) -> Self:
        """Return the options with their paths resolved from a config's `folder`."""
        source = self.source
        if source not in BUILT_IN:
            source = path_as_source(resolve_path(folder, source))
        labels = self.labels and str(resolve_path(folder, self.labels))
        return self.model_copy(update={"source": source, "labels": labels})

    def for_source(self, source: str | Path) -> Self:
        """Return the options for a second source, which holds its own labels if it has any."""
        return self.model_copy(update={"source": str(source), "labels": None, "truth": None})


def resolve_path(folder: Path, name: str) -> Path:
    """Return the path that a config in `folder` means by `name`."""
    return Path(name).expanduser() if name.startswith("~/") else folder / name


def path_as_source(path: Path) -> str:
    """Return the path as text that is never taken for the name of a built-in data set."""
    return f"./{path}" if str(path) in BUILT_IN else str(path)
