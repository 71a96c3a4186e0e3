"""A data set with its features, as an audit, a prediction and a study use it."""

import hashlib
import logging
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.dataset import (
    Dataset,
    as_hashable,
    columns_with_role,
    with_origin,
    without_columns,
)
from sgr_cli.datasets.digests import find_duplicates
from sgr_cli.datasets.labels.checks import check_classes
from sgr_cli.datasets.options import DataSection, resolve_path
from sgr_cli.datasets.reading import read_dataset, with_rows_as_images
from sgr_cli.features.pipeline import FeaturePipeline, FeaturesSection, Rows, choose_features

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FeaturizedData:
    dataset: Dataset
    features: FeaturePipeline
    rows: Rows  # after the steps that take each sample alone
    section: FeaturesSection  # what was asked for

    @property
    def classes(self) -> np.ndarray:
        return self.dataset.classes

    @property
    def labels(self) -> np.ndarray:
        return self.dataset.labels

    @property
    def truth(self) -> np.ndarray | None:
        return self.dataset.true_labels

    @property
    def blank_images(self) -> np.ndarray:
        """Which samples are images of one flat tone, whose features are all zero."""
        if not self.dataset.has_images:
            return np.zeros(len(self.dataset), bool)
        return ~self.rows.any(axis=1)

    @property
    def advice(self) -> str | None:
        """A line for whoever audits these features, where others would serve better."""
        if self.features.kind == "embedding":
            return None
        if self.dataset.has_images:
            return (
                "The images were compared by their grey pixels. For photos, --features embedding "
                "uses a pretrained model, and finds far more of the wrong labels."
            )
        if "text" in self.dataset.roles.values():
            return (
                "The texts were compared by their words, which can mislead, above all on short "
                "texts. --features embedding uses a pretrained model to compare their meaning."
            )
        return None


def load_study_data(
    data: DataSection, section: FeaturesSection, folder: Path = Path()
) -> FeaturizedData:
    """For a study, whose config lies in `folder`. It stops where the data would mislead it."""
    dataset = read_dataset(data.located(folder), size=section.size, filter=section.filter)
    if dataset.is_table:
        from sgr_cli.features.leakage import check_no_leakage  # images need none of it

        check_no_leakage(dataset)
    prepared = check_and_featurize(dataset, section, folder)
    if blanks := list(compress(dataset.names, prepared.blank_images)):
        raise InputError(f"These images are blank, so remove them: {listing(blanks)}.")
    return prepared


def check_and_featurize(
    dataset: Dataset, section: FeaturesSection | None = None, folder: Path = Path()
) -> FeaturizedData:
    """Check the labels and make the features, with notices of what is amiss."""
    check_classes(dataset)
    _warn_of_skipped(dataset)
    data = featurize(dataset, section or FeaturesSection(), folder)
    _tell_of_duplicates(data.dataset)
    return data


def featurize(dataset: Dataset, section: FeaturesSection, folder: Path) -> FeaturizedData:
    dataset = _as_asked(dataset, section)
    chosen = section.model_dump(exclude_none=True)
    if section.encoder and (model := resolve_path(folder, section.encoder)).is_dir():
        chosen["encoder"] = str(model.resolve())
        files = filter(Path.is_file, model.iterdir())
        dataset = with_origin(dataset, files=[*dataset.origin.files, *files])
    features = choose_features(dataset, **chosen)
    rows = features.extract(dataset)
    _check_rows(rows, dataset, features)
    return FeaturizedData(dataset, features, rows, section)


def align_features(data: FeaturizedData, other: Dataset) -> tuple[FeaturizedData, Rows]:
    """The data as far as the other samples can match it, and those as rows of the same kind."""
    _warn_of_skipped(other)
    first = data.dataset
    if first.is_table and not first.has_images:
        numbers = columns_with_role(first.content, "number") + columns_with_role(
            first.content, "vector"
        )
        data = _with_only(data, list(other.content) if other.is_table else numbers, other.source)
    rows = data.features.extract(_shaped_like(other, data))
    if sparse.issparse(rows) and not sparse.issparse(data.rows):
        limits.check_data_size(*rows.shape)
        rows = rows.toarray()
    if sparse.issparse(data.rows):
        return data, sparse.csr_array(rows)
    if isinstance(data.rows, pd.DataFrame):  # only one of the two may have blanks
        return data, pd.DataFrame(rows, columns=data.rows.columns)
    if isinstance(rows, pd.DataFrame):
        data = replace(data, rows=pd.DataFrame(data.rows, columns=rows.columns))
    return data, rows


def format_name_sets(sets: list[list[str]], most: int) -> str:
    """The first few sets of names.

    >>> format_name_sets([["1", "2", "3"], ["4", "5"], ["6", "7"]], most=2)
    '1, 2 and 3; 4 and 5; and 1 more like these'
    """
    named = [
        listing(names, 3) if len(names) > 4 else f"{', '.join(names[:-1])} and {names[-1]}"
        for names in sets[:most]
    ]
    if len(sets) > most:
        named.append(f"and {len(sets) - most:,} more like these")
    return "; ".join(named)


def rows_digest(rows: Rows) -> str:
    """Differs wherever the rows do."""
    parts: list[Any] = [rows]
    if sparse.issparse(rows):
        parts = [rows.indptr, rows.indices, rows.data]
    elif isinstance(rows, pd.DataFrame):
        parts = [pd.util.hash_pandas_object(as_hashable(x), index=False) for _, x in rows.items()]
        parts.append(np.array([str(dtype) for dtype in rows.dtypes]))
    digest = hashlib.sha256(str(rows.shape).encode())
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def _as_asked(dataset: Dataset, section: FeaturesSection) -> Dataset:
    """With its rows as images, if the features need those."""
    if dataset.has_images:
        return dataset
    if section.kind == "embedding":
        if "text" not in dataset.roles.values():
            raise InputError(
                f"An embedding needs images or a column of text, and {dataset.source} has neither. "
                "Remove --features embedding or, for flat images, give data.image_shape."
            )
    elif section.size or section.kind != "pixels":
        dataset = with_rows_as_images(dataset, None)
        if not dataset.has_images:
            raise InputError(
                f"features.size and HOG need images, and the {dataset.data.shape[1]} numbers "
                "of a sample make no square. Remove them, or give data.image_shape."
            )
    return dataset


def _check_rows(rows: Rows, dataset: Dataset, features: FeaturePipeline) -> None:
    is_matrix = not isinstance(rows, pd.DataFrame)
    if is_matrix and features.dimensions and features.dimensions > rows.shape[1]:
        raise InputError(
            f"features.dimensions is {features.dimensions}, but there are only {rows.shape[1]} "
            "features to reduce. Ask for fewer."
        )
    if dataset.has_images or sparse.issparse(dataset.samples):
        return
    numbers = pd.DataFrame(dataset.samples, copy=False).select_dtypes(float)
    highest, spans = numbers.max(), numbers.max() - numbers.min()
    # Fewer than about 50 values can be told apart in such a column.
    if faint := list(numbers.columns[(spans > 0) & (spans < 1e-14 * highest.abs())]):
        log.warning(
            "These columns vary only in their last digits, where rounding has blurred them: %s. "
            "Subtract their common part before saving them.",
            listing(faint),
        )


def _warn_of_skipped(dataset: Dataset) -> None:
    if dataset.origin.skipped:
        log.warning("Skipped in %s: %s.", dataset.source, listing(dataset.origin.skipped, 5))


def _tell_of_duplicates(dataset: Dataset) -> None:
    if not (sets := find_duplicates(dataset)):
        return
    subject = "samples" if dataset.origin.is_named else "rows (counted from 0)"
    found = f"These {subject} are identical: {format_name_sets(sets, 3)}."
    if Path(dataset.source).name in ("yale", "Yale_64x64.mat"):
        log.info("%s That is expected: the published Yale file holds these copies.", found)
    else:
        log.warning(
            "%s All are kept. In a study, a test sample with a copy in the training set makes "
            "the error look lower.",
            found,
        )


def _with_only(data: FeaturizedData, shared: list[str], source: str) -> FeaturizedData:
    """The table without the columns that the other samples lack."""
    table = data.dataset.content
    if not (missing := [name for name in table if name not in shared]):
        return data
    rest = without_columns(data.dataset, missing)
    is_embedded = data.features.kind == "embedding"
    if not (columns_with_role(rest.content, "text") if is_embedded else list(rest.content)):
        raise InputError(f"{source} lacks columns of the training table: {listing(missing)}.")
    log.warning("%s lacks these columns, so they are left out: %s.", source, listing(missing))
    return featurize(rest, data.section, Path())


def _shaped_like(other: Dataset, data: FeaturizedData) -> Dataset:
    """As images just if the first samples are, and with as many features."""
    first, features = data.dataset, data.features
    if first.has_images and features.kind == "embedding":
        if not other.has_images and not first.files and other.data.shape[1] == first.data.shape[1]:
            other = with_rows_as_images(other, np.asarray(first.images).shape[1:])
        if not other.has_images:
            raise InputError(f"The training samples are images, and {other.source} holds none.")
        return other
    if first.has_images and not other.has_images:
        fits = other.data.shape[1] == first.data.shape[1]
        other = with_rows_as_images(other, np.asarray(first.images).shape[1:] if fits else None)
    elif not first.has_images and first.is_table and other.is_table:
        return replace(other, content=other.content[list(first.content)], grey_images=None)
    elif not first.has_images:
        other = replace(other, content=other.data, grey_images=None)
    if _shape(other) != _shape(first) and not (features.size and other.has_images):
        hint = "Give both one size with --size." if other.has_images else "Use the same."
        raise InputError(
            f"The training samples have {_shape(first)}, and those of {other.source} have "
            f"{_shape(other)}. {hint}"
        )
    return other


def _shape(dataset: Dataset) -> str:
    if dataset.images is None:
        return f"{dataset.data.shape[1]} features"
    return "{}x{} pixels".format(*dataset.images.shape[1:])
