"""Which features to make."""

from typing import Annotated, Self

from pydantic import (
    Field,
    StrictBool,
    model_validator,
)

from sgr_cli.common import limits
from sgr_cli.common.settings import Count, Section, Shape, Text, one_of
from sgr_cli.features import KINDS
from sgr_cli.features.steps import REDUCTIONS

FILTERS = ("box", "nearest", "bilinear", "hamming", "bicubic", "lanczos")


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
