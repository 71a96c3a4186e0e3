"""A config's data and features sections, read and applied."""

import hashlib
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets import read_source
from sgr_cli.datasets.arrays import as_images
from sgr_cli.datasets.builtin import BUILT_IN
from sgr_cli.datasets.dataset import Dataset, ReadOptions, encode_labels
from sgr_cli.datasets.giveaways import giveaways
from sgr_cli.datasets.options import DataSection
from sgr_cli.features import Features, Rows, choose_features, take
from sgr_cli.features.options import FeaturesSection

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledData:
    dataset: Dataset
    features: Features
    rows: Rows  # after the steps that take each sample alone
    classes: np.ndarray
    labels: np.ndarray  # positions in `classes`, and −1 for a sample without a label
    truth: np.ndarray | None = None  # the right labels, likewise

    @property
    def advice(self) -> str | None:
        """A line for whoever audits these features, where others would serve better."""
        if not self.dataset.has_images or self.features.kind == "embedding":
            return None
        return (
            "The images were compared by their grey pixels. For photos, --features embedding "
            "uses a pretrained model, and finds far more of the wrong labels."
        )

    def only_labelled(self) -> "LabelledData":
        kept = np.flatnonzero(self.labels >= 0)
        if len(kept) == len(self.labels):
            return self
        dataset = self.dataset.subset(kept)
        return LabelledData(dataset, self.features, take(self.rows, kept), *_encoded(dataset))


def read_labelled(
    data: DataSection, section: FeaturesSection, folder: Path = Path()
) -> LabelledData:
    dataset = _read(data, section, folder)
    classes, labels, truth = _encoded(dataset)
    _check_classes(classes, labels[labels >= 0], dataset, data.source)
    _warn_of_skipped(dataset, data.source)
    features, rows, _ = _examine(dataset, section, folder)
    _tell_of_duplicates(dataset, data.source)
    return LabelledData(dataset, features, rows, classes, labels, truth)


def describe(data: DataSection, section: FeaturesSection) -> dict[str, Any]:
    """What `sgr inspect` says."""
    dataset = _read(data, section, Path())
    classes, labels, _ = _encoded(dataset)
    sizes = np.bincount(labels[labels >= 0], minlength=len(classes))
    features, rows, suspects = _examine(dataset, section, Path())
    images = None if features.kind == "embedding" else dataset.images
    steps = ("center", "standardize", "reduce", "whiten", "normalize")
    return {
        "kind": "images" if dataset.has_images else "table",
        "n_samples": len(dataset),
        "n_features": features.width(rows),
        "n_classes": len(classes),
        "class_sizes": dict(zip(map(str, classes), sizes.tolist(), strict=True)),
        "image_shape": None if images is None else list(images.shape[1:]),
        "feature_steps": [step for step in steps if getattr(features, step)],
        "duplicates": dataset.duplicates(),
        "skipped": dataset.skipped,
        "n_unlabelled": int(np.sum(labels < 0)),
        "columns": dataset.roles,
        "blanks": dataset.samples.isna().sum().to_dict() if dataset.is_table else {},
        "giveaways": suspects,
        "encoder": features.encoder,
    }


def read_queries(
    source: str, data: DataSection, section: FeaturesSection, training: LabelledData
) -> tuple[LabelledData, Dataset, Rows]:
    """The training set as far as the new samples can match it, those samples, and their rows."""
    train = training.dataset
    # Embedded photos have no common size, and their pixels are never held together.
    is_streamed = train.files and section.kind == "embedding"
    width = None if is_streamed else _numbers(train).shape[1]
    options = _options(data, section, Path())
    options = replace(
        options, labelled=False, labels=None, truth=None, like=train, n_features=width
    )
    queries = read_source(_locate(source, Path()), options)
    _warn_of_skipped(queries, source)
    if train.is_table and not train.has_images:
        shared = queries.samples if queries.is_table else train.samples.select_dtypes(float)
        training = _keeping(training, list(shared), section, source)
        _warn_of_new_categories(queries, train, source)
    elif queries.is_table:
        queries.content = queries.samples.select_dtypes(float)
    _match_shape(queries, training, source)
    rows = training.features.extract(queries)
    if isinstance(training.rows, pd.DataFrame):
        return training, queries, pd.DataFrame(rows, columns=training.rows.columns)
    if sparse.issparse(training.rows):
        return training, queries, sparse.csr_array(rows)
    if isinstance(rows, pd.DataFrame):  # only the new samples have blanks
        training = replace(training, rows=pd.DataFrame(training.rows, columns=rows.columns))
    elif sparse.issparse(rows):
        limits.check_data_size(*rows.shape)
        rows = rows.toarray()
    return training, queries, rows


def sets_in_words(sets: list[list[str]], most: int) -> str:
    """The first few sets of names.

    >>> sets_in_words([["1", "2", "3"], ["4", "5"], ["6", "7"]], most=2)
    '1, 2 and 3; 4 and 5; and 1 more like these'
    """
    named = [
        listing(names, 3) if len(names) > 4 else f"{', '.join(names[:-1])} and {names[-1]}"
        for names in sets[:most]
    ]
    return "; ".join(named + [f"and {len(sets) - most:,} more like these"] * (len(sets) > most))


def rows_digest(rows: Rows) -> str:
    """Differs wherever the rows do."""
    parts: list[Any] = [rows]
    if sparse.issparse(rows):
        parts = [rows.indptr, rows.indices, rows.data]
    elif isinstance(rows, pd.DataFrame):
        parts = [
            cells.tolist()
            if cells.dtype == object
            else pd.util.hash_pandas_object(cells, index=False)
            for _, cells in rows.items()
        ]
        parts.append(np.array([str(dtype) for dtype in rows.dtypes]))
    digest = hashlib.sha256(str(rows.shape).encode())
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def _read(data: DataSection, section: FeaturesSection, folder: Path) -> Dataset:
    dataset = read_source(_locate(data.source, folder), _options(data, section, folder))
    if dataset.has_images:
        return dataset
    if section.kind == "embedding":
        if "text" not in dataset.roles.values():
            raise InputError(
                f"An embedding needs images or a column of text, and {data.source} has neither. "
                "Remove --features embedding or, for flat images, give data.image_shape."
            )
    elif section.size or section.kind != "pixels":
        dataset.images = _as_images(dataset, None, data.source)
        if dataset.images is None:
            raise InputError(
                f"features.size and HOG need images, and the {_numbers(dataset).shape[1]} numbers "
                "of a sample make no square. Remove them, or give data.image_shape."
            )
    return dataset


def _examine(
    dataset: Dataset, section: FeaturesSection, folder: Path
) -> tuple[Features, Rows, list[str]]:
    """The features, their rows, and the columns that give the label away, each with a warning."""
    suspects = giveaways(dataset)
    for warning in suspects.values():
        log.warning("%s", warning)
    features = _choose(section, dataset, folder)
    rows = features.extract(dataset)
    _check_rows(rows, dataset, features)
    return features, rows, list(suspects)


def _numbers(dataset: Dataset) -> Rows:
    samples = dataset.samples
    return samples.select_dtypes(float).to_numpy() if dataset.is_table else samples


def _as_images(dataset: Dataset, shape: Any, source: str) -> np.ndarray | None:
    numbers = _numbers(dataset)
    images = as_images(numbers, shape) if numbers.shape[1] else None
    if images is not None and np.isnan(images).any():
        raise InputError(f"{source} has empty cells, so its rows are no images. Fill them.")
    return images


def _locate(source: str, folder: Path) -> str | Path:
    return source if source in BUILT_IN else _path(source, folder)


def _path(name: str, folder: Path) -> Path:
    return Path(name).expanduser() if name.startswith("~/") else folder / name


def _options(data: DataSection, section: FeaturesSection, folder: Path) -> ReadOptions:
    return ReadOptions(
        data.label,
        data.variable,
        data.image_shape,
        section.size,
        section.filter,
        labels=data.labels and _path(data.labels, folder),
        id=data.id,
        drop=data.drop or (),
        truth=data.truth,
    )


def _choose(section: FeaturesSection, dataset: Dataset, folder: Path) -> Features:
    chosen = section.model_dump(exclude_none=True)
    if section.encoder and (model := _path(section.encoder, folder)).is_dir():
        chosen["encoder"] = str(model.resolve())
        dataset.files_read.extend(filter(Path.is_file, model.iterdir()))
    return choose_features(dataset, **chosen)


def _encoded(dataset: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The classes, and the positions among them of the given and the right labels."""
    both = np.concatenate([dataset.target, *([] if dataset.truth is None else [dataset.truth])])
    known = both != "" if both.dtype.kind == "U" else np.ones(len(both), bool)
    positions = np.full(len(both), -1)
    classes, positions[known] = encode_labels(both[known])
    labels, truth = np.split(positions, [len(dataset)])
    return classes, labels, None if dataset.truth is None else truth


def _check_classes(classes: np.ndarray, labels: np.ndarray, dataset: Dataset, source: str) -> None:
    given = classes[np.unique(labels)]
    if len(given) < 2:
        has = f"one class only, {str(given[0])!r}" if len(given) else "no labels"
        raise InputError(f"{source} has {has}. At least two classes are needed.")
    if len(given) == len(labels) > 20:
        raise InputError(
            f"Every sample of {source} has a label of its own ({listing(given, 3)}). "
            "Labels must name classes."
            + " Put each class in a folder, or give the labels with --labels."
            * bool(dataset.files)
        )


def _check_rows(rows: Rows, dataset: Dataset, features: Features) -> None:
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


def _warn_of_skipped(dataset: Dataset, source: str) -> None:
    if dataset.skipped:
        log.warning("Skipped in %s: %s.", source, listing(dataset.skipped, 5))


def _warn_of_new_categories(queries: Dataset, train: Dataset, source: str) -> None:
    for name, cells in (
        queries.samples.select_dtypes("category").items() if queries.is_table else ()
    ):
        if (is_new := cells.notna() & ~cells.isin(train.samples[name].unique())).any():
            log.warning(
                "The column %r of %s has values that no training row has, so they tell nothing: "
                "%s (%d of the %d rows).",
                *(name, source, listing(cells[is_new].unique(), 3), is_new.sum(), len(cells)),
            )


def _tell_of_duplicates(dataset: Dataset, source: str) -> None:
    if not (sets := dataset.duplicates()):
        return
    subject = "samples" if dataset.is_named else "rows (counted from 0)"
    found = f"These {subject} are identical: {sets_in_words(sets, 3)}."
    if source == "yale" or Path(source).name == "Yale_64x64.mat":
        log.info("%s That is expected: the published Yale file holds these copies.", found)
    else:
        log.warning(
            "%s All are kept. In a study, a test sample with a copy in the training set makes "
            "the error look lower.",
            found,
        )


def _keeping(
    training: LabelledData, columns: list[str], section: FeaturesSection, source: str
) -> LabelledData:
    """The training table with only the columns that the new samples have too."""
    table = training.dataset.samples
    if not (missing := [name for name in table if name not in columns]):
        return training
    needs_text = section.kind == "embedding"
    if not any(training.dataset.roles[name] == "text" or not needs_text for name in columns):
        raise InputError(f"{source} lacks columns of the training table: {listing(missing)}.")
    log.warning("%s lacks these columns, so they are left out: %s.", source, listing(missing))
    roles = training.dataset.roles | dict.fromkeys(missing, "dropped")
    dataset = replace(training.dataset, content=table[columns], roles=roles)
    features = _choose(section, dataset, Path())
    return replace(training, dataset=dataset, features=features, rows=features.extract(dataset))


def _match_shape(queries: Dataset, training: LabelledData, source: str) -> None:
    """Take the new samples for images just if the training samples are, and check their size."""
    train, features = training.dataset, training.features
    if train.has_images and not queries.has_images:
        is_stack = not (train.files and features.kind == "embedding")
        fits = is_stack and _numbers(queries).shape[1] == _numbers(train).shape[1]
        shape = np.asarray(train.images).shape[1:] if fits else None
        queries.images = _as_images(queries, shape, source)
    elif queries.has_images and not train.has_images:
        queries.content, queries.images = queries.samples, None
    if features.kind == "embedding" and train.has_images:
        if not queries.has_images:
            raise InputError(f"The training samples are images, and {source} holds none.")
    elif _shape(queries) != _shape(train) and not (features.size and queries.has_images):
        mend = "Give both one size with --size." if queries.has_images else "Use the same."
        raise InputError(
            f"The training samples have {_shape(train)}, and those of {source} have "
            f"{_shape(queries)}. {mend}"
        )


def _shape(dataset: Dataset) -> str:
    if dataset.images is None:
        return f"{dataset.samples.shape[1]} features"
    return "{}x{} pixels".format(*dataset.images.shape[1:])
