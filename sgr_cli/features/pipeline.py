"""Which steps make the features of a data set, and in which order."""

from collections.abc import Callable
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field, StrictBool, model_validator
from scipy import sparse
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.common.settings import Count, Section, Shape, Text, one_of
from sgr_cli.datasets.dataset import Dataset, columns_with_role, numeric_matrix
from sgr_cli.datasets.images.pixels import to_rgb_image
from sgr_cli.features.embedding import IMAGE_ENCODER, TEXT_ENCODER, Embedding
from sgr_cli.features.images import IMAGE_KINDS
from sgr_cli.features.preprocessing import (
    MOST_SINGULAR_VECTORS,
    REDUCTIONS,
    Reduction,
    TruncatedSvd,
    UnitRows,
    Whitening,
    standardizing,
)

KINDS = (*IMAGE_KINDS, "embedding")
Rows: TypeAlias = Any  # an ndarray, a CSR array or a DataFrame, with a sample in each row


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


class FeaturePipeline(FeaturesSection):
    """The steps, in the order in which they apply.

    `extract` runs those that take each sample alone, so it may see every sample. `adapt` runs
    those that learn from samples, and fits them on the training rows.
    """

    def extract(self, dataset: Dataset) -> Rows:
        if self.kind == "embedding":
            return self._centred(self._embedded(dataset))
        if dataset.images is not None:
            height, width = self.size or dataset.images.shape[1:]
            limits.check_data_size(len(dataset), height * width)
            rows = IMAGE_KINDS[self.kind](self.size, self.filter).transform(dataset.images)
        else:
            rows = _simplest(dataset.samples)
        centred = self._centred(rows)
        if dataset.has_images:  # of a blank image only rounding errors are left
            centred[np.abs(centred).max(axis=1) <= 1e-9 * np.abs(rows).max(axis=1)] = 0
        return centred

    def extract_images(self, image: Callable[[int], np.ndarray], count: int) -> np.ndarray:
        """`extract` for images made on demand: grey, or for an embedding RGB from 0 to 255."""
        if self.kind == "embedding":
            embedding = Embedding(self.encoder or IMAGE_ENCODER)
            return self._centred(
                embedding.transform_pictures(lambda i: to_rgb_image(image(i), 0, 255), count)
            )
        step = IMAGE_KINDS[self.kind](self.size, self.filter)
        return self._centred(step.transform(map(image, range(count))))

    def fit_transform_split(self, train: Rows, queries: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Both sets as dense matrices, by steps that are fitted on `train` alone."""
        pipeline = self.pipeline(train)
        fitted = pipeline.fit_transform(train)
        return np.ascontiguousarray(fitted), np.ascontiguousarray(pipeline.transform(queries))

    def fit_transform(self, rows: Rows) -> np.ndarray:
        """The rows as a dense matrix, by steps that are fitted on all of them."""
        return np.ascontiguousarray(self.pipeline(rows).fit_transform(rows))

    def n_features_out(self, rows: Rows) -> int:
        """How many columns `matrix` gives, apart from what whitening drops."""
        if isinstance(rows, np.ndarray) and not self.reduce:
            return rows.shape[1]
        return self.model_copy(update={"whiten": False}).fit_transform(rows).shape[1]

    def pipeline(self, rows: Rows) -> Pipeline:
        """The unfitted transformers for such rows."""
        steps: list[Any] = []
        if isinstance(rows, pd.DataFrame):
            from sgr_cli.features.tables import table_encoder  # a study of images needs none of it

            steps.append(table_encoder(rows, self.standardize))
        elif self.standardize:
            steps += [MaxAbsScaler()] if sparse.issparse(rows) else standardizing()
        if self.reduce and self.dimensions:
            steps.append(Reduction(self.reduce, self.dimensions))
        elif sparse.issparse(rows):
            steps.append(TruncatedSvd())
        if self.whiten:
            steps += [UnitRows(), Whitening()] if self.normalize else [Whitening()]
        if self.normalize:
            steps.append(UnitRows())
        return make_pipeline(*steps or ["passthrough"])

    def _embedded(self, dataset: Dataset) -> Rows:
        if dataset.has_images and (pictures := dataset.pictures) is not None:
            embedding = Embedding(self.encoder or IMAGE_ENCODER)
            return embedding.transform_pictures(pictures.__getitem__, len(dataset), dataset.files)
        table, embedding = dataset.samples, Embedding(self.encoder or TEXT_ENCODER)
        vectors = {
            name: embedding.transform(table[name]) for name in columns_with_role(table, "text")
        }
        if len(vectors) == table.shape[1]:
            return np.hstack(list(vectors.values()))
        return table.assign(**{name: list(rows) for name, rows in vectors.items()})

    def _centred(self, rows: Rows) -> Rows:
        if not self.center:
            return rows
        if sparse.issparse(rows):
            raise InputError("features.center would make the sparse data dense. Remove it.")
        if isinstance(rows, pd.DataFrame):
            numbers = rows[columns_with_role(rows, "number")]
            return rows.assign(**numbers.sub(numbers.mean(axis=1), axis=0))
        return rows - rows.mean(axis=1, keepdims=True)


def choose_features(dataset: Dataset, **chosen: Any) -> FeaturePipeline:
    """The steps that suit the data set, but for those that are `chosen`."""
    is_embedding = chosen.get("kind") == "embedding"
    defaults: dict[str, Any] = {"center": False, "standardize": False, "normalize": True}
    if dataset.has_images:
        defaults["center"] = not is_embedding
    elif (
        not dataset.is_table
        or len(columns_with_role(dataset.samples, "text")) < dataset.samples.shape[1]
    ):
        defaults["standardize"] = not _is_embedding(dataset)
        defaults["normalize"] = _is_wide_and_sparse(dataset.samples)
    if is_embedding:
        defaults["encoder"] = IMAGE_ENCODER if dataset.has_images else TEXT_ENCODER
    return FeaturePipeline.model_construct(**defaults | chosen)


def take_rows(rows: Rows, positions: np.ndarray) -> Rows:
    return rows.iloc[positions] if isinstance(rows, pd.DataFrame) else rows[positions]


def _is_embedding(dataset: Dataset) -> bool:
    """Whether the samples are one column of vectors, or rows of unit length.

    An embedding's axes share one scale, and standardising them would blow up the weakest.
    """
    samples = dataset.samples
    if sparse.issparse(samples):
        return False
    if dataset.is_table and (samples.dtypes != "float64").any():
        return len(columns_with_role(samples, "vector")) == samples.shape[1] == 1
    lengths = np.linalg.norm(samples[:: len(dataset) // 1000 + 1], axis=1)
    return bool(np.median(np.abs(lengths - 1)) < 1e-3)


def _is_wide_and_sparse(samples: Rows) -> bool:
    return sparse.issparse(samples) and samples.shape[1] > MOST_SINGULAR_VECTORS


def _simplest(samples: Rows) -> Rows:
    """A plain matrix, where that loses nothing and is no wider than an SVD would leave it."""
    if isinstance(samples, pd.DataFrame):
        is_one_vector = samples.shape[1] == 1 and columns_with_role(samples, "vector")
        is_plain = (samples.dtypes == "float64").all() and not samples.isna().any(axis=None)
        return numeric_matrix(samples) if is_plain or is_one_vector else samples
    if sparse.issparse(samples) and not _is_wide_and_sparse(samples):
        return samples.toarray()
    return samples
