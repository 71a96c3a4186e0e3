"""The keys that say what to read and which features to make, and the types that keys share."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    model_validator,
)

from sgr_cli import limits
from sgr_cli.errors import check_choice
from sgr_cli.features import KINDS, REDUCTIONS

FILTERS = ("box", "nearest", "bilinear", "hamming", "bicubic", "lanczos")


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("needs a number, not yes or no")
    if isinstance(value, str) and re.search("[,%]", value):
        raise ValueError(f"cannot be {value!r}. Write a number as 0.2, and a list as [0.1, 0.2]")
    return value


def _shape(value: Any) -> Any:
    sides = re.split("[x×,]", value.lower()) if isinstance(value, str) else as_list(value)
    if len(sides) not in (1, 2):
        raise ValueError("needs a height and a width, such as [7, 7]")
    return sides[0], sides[-1]


def _printable(text: str) -> str:
    if not text.strip() or re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text):
        raise ValueError(f"needs printable text, not {text!r}")
    return text


def one_of(choices: Iterable[str]) -> BeforeValidator:
    def check(value: Any) -> Any:
        check_choice("it", value, choices)
        return value

    return BeforeValidator(check)


Number = Annotated[float, BeforeValidator(_number)]
Whole = Annotated[int, BeforeValidator(_number)]
Count = Annotated[Whole, Field(ge=1)]
Shape = Annotated[
    tuple[Annotated[Count, Field(le=limits.FEATURES)], Annotated[Count, Field(le=limits.FEATURES)]],
    BeforeValidator(_shape),
]
Text = Annotated[str, AfterValidator(_printable)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {k: v for k, v in values.items() if v is not None or k not in cls.model_fields}


class DataSection(Section):
    source: Text
    image_shape: Shape | None = None
    label: Text | None = None
    variable: Text | None = None
    labels: Text | None = None
    id: Text | None = None
    drop: Annotated[list[Text], BeforeValidator(as_list)] | None = None
    truth: Text | None = None


class FeaturesSection(Section):
    """None stands for the default of the source's kind, which is known once it is read."""

    size: Shape | None = None
    filter: Annotated[str, one_of(FILTERS)] = "box"
    kind: Annotated[str, one_of(KINDS)] = "pixels"
    encoder: Text | None = None
    center: StrictBool | None = None
    standardize: StrictBool | None = None
    reduce: Annotated[str, one_of(REDUCTIONS)] | None = None
    dimensions: Annotated[Count, Field(le=limits.FEATURES)] | None = None
    whiten: StrictBool = False
    normalize: StrictBool | None = None

    @model_validator(mode="after")
    def _keys_that_go_together(self) -> Self:
        if (self.reduce is None) != (self.dimensions is None):
            raise ValueError("needs reduce (pca or random) and dimensions together, or neither")
        if self.encoder and self.kind != "embedding":
            raise ValueError("names an encoder, which needs --features embedding (kind: embedding)")
        return self
