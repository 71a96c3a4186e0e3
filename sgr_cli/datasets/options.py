"""How to read a source."""

import codecs
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from sgr_cli.common.settings import Count, Integer, Number, Section, Shape, Text, as_list
from sgr_cli.datasets.builtin import BUILT_IN


def _as_text(value: Any) -> Any:
    """YAML reads the column 5 and the label -1 as numbers."""
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _known_encoding(name: str) -> str:
    try:
        "".encode(codecs.lookup(name).name)
    except (LookupError, ValueError) as error:
        raise ValueError(f"cannot be {name!r}. Name one such as utf-8, cp1252 or sjis") from error
    return name


Cell = Annotated[str, BeforeValidator(_as_text)]
ColumnName = Annotated[Cell, Field(min_length=1)]
ColumnNames = Annotated[list[ColumnName], BeforeValidator(as_list)]


class SyntheticSection(Section):
    """Made-up classes, in which two samples have the `correlation` on average."""

    classes: Annotated[Integer, Field(ge=2)] = 10
    per_class: Count = 20
    dimensions: Count = 50
    correlation: Annotated[Number, Field(ge=0, le=1)] = 0.5
    seed: Integer | None = None  # a study's own, by default


class DataSection(Section):
    """The options of every command, config and `load_dataset`, whose docstring explains them."""

    source: Text
    image_shape: Shape | None = None
    label: ColumnName | None = None
    variable: Text | None = None
    labels: Text | None = None
    id: ColumnName | None = None
    drop: ColumnNames | None = None
    truth: ColumnName | None = None
    header: StrictBool | None = None
    encoding: Annotated[Text, AfterValidator(_known_encoding)] | None = None
    unlabelled: Annotated[list[Cell], BeforeValidator(as_list)] | None = None
    keep: ColumnNames | None = None
    group: ColumnName | None = None
    split: ColumnName | None = None
    annotator: ColumnName | None = None
    synthetic: SyntheticSection | None = None

    @model_validator(mode="after")
    def _synthetic_has_its_source(self) -> Self:
        if self.synthetic and self.source != "synthetic":
            raise ValueError("has the key synthetic, which needs source: synthetic")
        return self

    def seeded(self, seed: int) -> Self:
        """With a study's seed for made-up classes that state none."""
        design = self.synthetic or SyntheticSection()
        if self.source != "synthetic" or design.seed is not None:
            return self
        return self.model_copy(update={"synthetic": design.model_copy(update={"seed": seed})})

    def located(self, folder: Path) -> Self:
        """With the paths of a config that lies in `folder`."""
        source = self.source if self.source in BUILT_IN else literal(within(folder, self.source))
        labels = self.labels and str(within(folder, self.labels))
        return self.model_copy(update={"source": source, "labels": labels})

    def for_source(self, source: str | Path) -> Self:
        """For a second source that is read like this one, and holds its own labels if any."""
        return self.model_copy(update={"source": str(source), "labels": None, "truth": None})


def within(folder: Path, name: str) -> Path:
    return Path(name).expanduser() if name.startswith("~/") else folder / name


def literal(path: Path) -> str:
    """The path as a source, which is never taken for a built-in name."""
    return f"./{path}" if str(path) in BUILT_IN else str(path)
