"""The options of the section `features`, and the pipeline of transformers that they describe."""

from collections.abc import Callable
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field, StrictBool, model_validator
from scipy import sparse
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.common.rows import unit_rows
from sgr_cli.common.settings import Count, Section, Shape, Text, one_of
from sgr_cli.datasets.dataset import Dataset, columns_with_role, has_mixed_columns, numeric_matrix
from sgr_cli.datasets.images.pixels import to_rgb_image
from sgr_cli.features.embedding import IMAGE_ENCODER, TEXT_ENCODER, Embedding
from sgr_cli.features.images import IMAGE_KINDS, image_features
from sgr_cli.features.preprocessing import (
    MAX_SVD_COMPONENTS,
    REDUCTIONS,
    Reduction,
    TruncatedSvd,
    Whitening,
    standardizing_steps,
)

KINDS = (*IMAGE_KINDS, "embedding")
FILTERS = ("box", "nearest", "bilinear", "hamming", "bicubic", "lanczos")  # Pillow's, for resizing
Rows: TypeAlias = Any  # an ndarray, a CSR array or a DataFrame, with a sample in each row


class FeaturesSection(Section):
    """The steps that make features, in their order. None leaves a step to `choose_features`."""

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
    def _check_combinations(self) -> Self:
        if (self.reduce is None) != (self.dimensions is None):
            raise ValueError("needs reduce (pca or random) and dimensions together, or neither")
        if self.encoder and self.kind != "embedding":
            raise ValueError("names an encoder, which needs --features embedding (kind: embedding)")
        return self


class FeaturePipeline(FeaturesSection):
    """Options that are final, with the methods that carry them out in two stages.

    `extract` runs the steps up to `center`. They take each sample alone, so they can run once on
    all samples without leaking anything. The `fit_transform` methods run the later steps, which
    learn from the training rows.
    """

    def extract(self, dataset: Dataset) -> Rows:
        """Return a row for each sample, by the steps that need no fitting."""
        if self.kind == "embedding":
            return self._center_rows(self._embed(dataset))
        if dataset.images is None:
            return self._center_rows(_simplify(dataset.samples))
        height, width = self.size or dataset.images.shape[1:]
        limits.check_data_size(len(dataset), height * width)
        rows = image_features(dataset.images, self.kind, self.size, self.filter)
        centered = self._center_rows(rows)
        # Centring an image of one flat tone leaves only rounding errors.
        centered[np.abs(centered).max(axis=1) <= 1e-9 * np.abs(rows).max(axis=1)] = 0
        return centered

    def extract_images(self, image: Callable[[int], np.ndarray], n_images: int) -> np.ndarray:
        """Do what `extract` does, for images that a function makes from their position.

        It must give grey images or, for an embedding, RGB values from 0 to 255.
        """
        if self.kind == "embedding":
            embedding = Embedding(self.encoder or IMAGE_ENCODER)
            rows = embedding.transform_pictures(lambda i: to_rgb_image(image(i), 0, 255), n_images)
        else:
            rows = image_features(map(image, range(n_images)), self.kind, self.size, self.filter)
        return self._center_rows(rows)

    def fit_transform(self, rows: Rows) -> np.ndarray:
        """Fit the later steps on the extracted rows, and return them as a dense matrix."""
        return np.ascontiguousarray(self.transformer(rows).fit_transform(rows))

    def fit_transform_split(self, train: Rows, queries: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Fit the later steps on `train` alone, and return both sets as dense matrices."""
        transformer = self.transformer(train)
        X_train = np.ascontiguousarray(transformer.fit_transform(train))
        return X_train, np.ascontiguousarray(transformer.transform(queries))

    def n_features_out(self, rows: Rows) -> int:
        """Return how many columns `fit_transform` gives, before whitening drops any."""
        if isinstance(rows, np.ndarray) and not self.reduce:
            return rows.shape[1]
        return self.model_copy(update={"whiten": False}).fit_transform(rows).shape[1]

    def transformer(self, rows: Rows) -> Pipeline:
        """Return the later steps for rows of this kind, unfitted."""
        steps: list[Any] = []
        if isinstance(rows, pd.DataFrame):
            from sgr_cli.features.tables import table_encoder  # a study of images never needs it

            steps.append(table_encoder(rows, bool(self.standardize)))
        elif self.standardize:
            steps += [MaxAbsScaler()] if sparse.issparse(rows) else standardizing_steps()
        if self.reduce and self.dimensions:
            steps.append(Reduction(self.reduce, self.dimensions))
        elif sparse.issparse(rows):
            steps.append(TruncatedSvd())
        if self.whiten and self.normalize:
            steps.append(FunctionTransformer(unit_rows))
        if self.whiten:
            steps.append(Whitening())
        if self.normalize:
            steps.append(FunctionTransformer(unit_rows))
        return make_pipeline(*steps or ["passthrough"])

    def _embed(self, dataset: Dataset) -> Rows:
        """Embed the images, or else replace each text column of the table with its vectors."""
        if dataset.has_images and (pictures := dataset.pictures) is not None:
            embedding = Embedding(self.encoder or IMAGE_ENCODER)
            return embedding.transform_pictures(pictures.__getitem__, len(dataset), dataset.files)
        table, embedding = dataset.samples, Embedding(self.encoder or TEXT_ENCODER)
        texts = columns_with_role(table, "text")
        vectors = {name: embedding.transform(table[name]) for name in texts}
        if len(texts) == table.shape[1]:
            return np.hstack(list(vectors.values()))
        return table.assign(**{name: list(rows) for name, rows in vectors.items()})

    def _center_rows(self, rows: Rows) -> Rows:
        if not self.center:
            return rows
        if sparse.issparse(rows):
            raise InputError("features.center would make the sparse data dense. Remove it.")
        if isinstance(rows, pd.DataFrame):
            numbers = rows[columns_with_role(rows, "number")]
            return rows.assign(**numbers.sub(numbers.mean(axis=1), axis=0))
        return rows - rows.mean(axis=1, keepdims=True)


def choose_features(dataset: Dataset, **chosen: Any) -> FeaturePipeline:
    """Return the pipeline with the `chosen` options, and the defaults that suit the data set."""
    defaults: dict[str, Any] = {"center": False, "standardize": False, "normalize": True}
    is_embedding = chosen.get("kind") == "embedding"
    if is_embedding:
        defaults["encoder"] = IMAGE_ENCODER if dataset.has_images else TEXT_ENCODER
    if dataset.has_images:
        defaults["center"] = not is_embedding
    elif not _is_only_text(dataset):
        defaults["standardize"] = not _has_one_scale(dataset)
        defaults["normalize"] = _is_wide_and_sparse(dataset.samples)
    return FeaturePipeline.model_construct(**defaults | chosen)


def take_rows(rows: Rows, positions: np.ndarray) -> Rows:
    return rows.iloc[positions] if isinstance(rows, pd.DataFrame) else rows[positions]


def _is_only_text(dataset: Dataset) -> bool:
    table = dataset.samples
    return dataset.is_table and len(columns_with_role(table, "text")) == table.shape[1]


def _is_one_vector_column(table: pd.DataFrame) -> bool:
    return len(columns_with_role(table, "vector")) == table.shape[1] == 1


def _has_one_scale(dataset: Dataset) -> bool:
    """Whether the samples are one column of vectors or have unit norm, as an embedding does.

    Standardising would blow up an embedding's weakest axes. The test is stricter than that of
    `holds_measurements`, since a wide table of measurements does need standardising.
    """
    samples = dataset.samples
    if sparse.issparse(samples):
        return False
    if has_mixed_columns(samples):
        return _is_one_vector_column(samples)
    norms = np.linalg.norm(samples[:: len(dataset) // 1000 + 1], axis=1)
    return bool(np.median(np.abs(norms - 1)) < 1e-3)


def _is_wide_and_sparse(samples: Rows) -> bool:
    return sparse.issparse(samples) and samples.shape[1] > MAX_SVD_COMPONENTS


def _simplify(samples: Rows) -> Rows:
    """Return a dense matrix if that loses nothing and is no wider than an SVD would leave it."""
    if isinstance(samples, pd.DataFrame):
        is_matrix = not has_mixed_columns(samples) and not samples.isna().any(axis=None)
        return numeric_matrix(samples) if is_matrix or _is_one_vector_column(samples) else samples
    if sparse.issparse(samples) and not _is_wide_and_sparse(samples):
        return samples.toarray()
    return samples
