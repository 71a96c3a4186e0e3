"""Pydantic types for the settings that a config or a command gives."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from sgr_cli.common import limits
from sgr_cli.common.errors import check_choice


def as_list(value: Any) -> list[Any]:
    """Return a list or tuple as a list, and wrap any other value in one."""
    return list(value) if isinstance(value, list | tuple) else [value]


def _check_number(value: Any) -> Any:
    """Refuse booleans, which pydantic would take for 0 and 1, and explain "0,2" or "20%"."""
    if isinstance(value, bool):
        raise ValueError("needs a number, not yes or no")
    if isinstance(value, str) and re.search("[,%]", value):
        raise ValueError(f"cannot be {value!r}. Write a number as 0.2, and a list as [0.1, 0.2]")
    return value


def _parse_shape(value: Any) -> Any:
    """Read 7, [7, 7] or "7x7" as a height and a width."""
    sides = re.split("[x×,]", value.lower()) if isinstance(value, str) else as_list(value)
    if len(sides) not in (1, 2):
        raise ValueError("needs a height and a width, such as [7, 7]")
    return sides[0], sides[-1]


def _check_printable(text: str) -> str:
    if not text.strip() or re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text):
        raise ValueError(f"needs printable text, not {text!r}")
    return text


def one_of(choices: Iterable[str]) -> BeforeValidator:
    """Return a validator that accepts only the choices, and suggests the closest one."""

    def check(value: Any) -> Any:
        check_choice("it", value, choices)
        return value

    return BeforeValidator(check)


Number = Annotated[float, BeforeValidator(_check_number)]
Integer = Annotated[int, BeforeValidator(_check_number)]
Count = Annotated[Integer, Field(ge=1)]
Shape = Annotated[
    tuple[Annotated[Count, Field(le=limits.FEATURES)], Annotated[Count, Field(le=limits.FEATURES)]],
    BeforeValidator(_parse_shape),
]
Text = Annotated[str, AfterValidator(_check_printable)]


class Section(BaseModel):
    """A section of a config. An unknown key is an error, and an empty one takes its default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {k: v for k, v in values.items() if v is not None or k not in cls.model_fields}
