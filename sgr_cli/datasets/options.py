"""How to read a source."""

from typing import Annotated

from pydantic import (
    BeforeValidator,
)

from sgr_cli.common.settings import Section, Shape, Text, as_list


class DataSection(Section):
    source: Text
    image_shape: Shape | None = None
    label: Text | None = None
    variable: Text | None = None
    labels: Text | None = None
    id: Text | None = None
    drop: Annotated[list[Text], BeforeValidator(as_list)] | None = None
    truth: Text | None = None
