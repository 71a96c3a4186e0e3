"""A config's data and features sections, read and applied."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sgr_cli.config.sources import DataSection, FeaturesSection
from sgr_cli.datasets import read_source
from sgr_cli.datasets.arrays import as_images
from sgr_cli.datasets.builtin import BUILT_IN
from sgr_cli.datasets.dataset import Dataset, ReadOptions, encode_labels
from sgr_cli.errors import InputError, listing
from sgr_cli.features import Features

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledData:
    dataset: Dataset
    features: Features
    rows: np.ndarray  # after the steps that take each sample alone
    classes: np.ndarray
    labels: np.ndarray  # positions in `classes`


def read_dataset(data: DataSection, section: FeaturesSection, folder: Path = Path()) -> Dataset:
    dataset = read_source(_locate(data.source, folder), _options(data, section))
    if dataset.images is None and (section.size or section.kind == "hog"):
        dataset.images = as_images(dataset.data, None)
        if dataset.images is None:
            raise InputError(
                f"features.size and HOG need images, and the {dataset.data.shape[1]} values of a "
                "sample make no square. Remove them, or give data.image_shape."
            )
    return dataset


def choose_features(section: FeaturesSection, dataset: Dataset) -> Features:
    """The section, with the defaults for images or for a table filled in."""
    is_image = dataset.images is not None
    defaults = Features(center=is_image, standardize=not is_image, normalize=is_image)
    return replace(defaults, **section.model_dump(exclude_none=True))


def read_labelled(
    data: DataSection, section: FeaturesSection, folder: Path = Path()
) -> LabelledData:
    dataset = read_dataset(data, section, folder)
    classes, labels = encode_labels(dataset.target)
    if len(classes) < 2:
        raise InputError(
            f"{data.source} has one class only, {str(classes[0])!r}. At least two are needed."
        )
    if len(classes) == len(labels) > 20:
        raise InputError(
            f"Every sample of {data.source} has a label of its own ({listing(classes, 3)}). "
            "Labels must name classes."
        )
    features = choose_features(section, dataset)
    rows = features.extract(dataset)
    _warn_of_skipped(dataset, data.source)
    if twins := dataset.duplicates():
        log.warning(
            "Some samples are identical, which flatters any test error measured on them. "
            "Duplicates: %s.",
            listing((" = ".join(names[:3]) for names in twins), 3),
        )
    return LabelledData(dataset, features, rows, classes, labels)


def describe(data: DataSection, section: FeaturesSection) -> dict[str, Any]:
    dataset = read_dataset(data, section)
    features = choose_features(section, dataset)
    classes, labels = encode_labels(dataset.target)
    is_image = dataset.images is not None
    steps = ("center", "standardize", "whiten", "normalize")
    return {
        "kind": "images" if is_image else "table",
        "n_samples": len(labels),
        "n_features": features.extract(dataset).shape[1],
        "n_classes": len(classes),
        "class_sizes": dict(zip(map(str, classes), np.bincount(labels).tolist(), strict=True)),
        "image_shape": None if dataset.images is None else list(dataset.images.shape[1:]),
        "feature_steps": [step for step in steps if getattr(features, step)],
        "duplicates": dataset.duplicates(),
        "skipped": dataset.skipped,
    }


def read_queries(
    source: str, data: DataSection, section: FeaturesSection, training: LabelledData
) -> tuple[Dataset, np.ndarray]:
    """New samples, and their rows after the same steps as the training set's."""
    train = training.dataset
    options = replace(_options(data, section), labelled=False, n_features=train.data.shape[1])
    queries = read_source(_locate(source, Path()), options)
    _warn_of_skipped(queries, source)
    if train.columns and queries.columns:
        _align_columns(queries, train.columns, source)
    same_length = queries.data.shape[1] == train.data.shape[1]
    if train.images is None:
        queries.images = None
    elif queries.images is None:
        queries.images = as_images(queries.data, train.images.shape[1:] if same_length else None)
    if _shape(queries) != _shape(train) and not (section.size and queries.images is not None):
        mend = "Give both one size with --size." if train.images is not None else "Use the same."
        raise InputError(
            f"The training samples have {_shape(train)}, and those of {source} have "
            f"{_shape(queries)}. {mend}"
        )
    return queries, training.features.extract(queries)


def _locate(source: str, folder: Path) -> str | Path:
    if source in BUILT_IN:
        return source
    return Path(source) if source.startswith("~/") else folder / source


def _options(data: DataSection, section: FeaturesSection) -> ReadOptions:
    return ReadOptions(data.label, data.variable, data.image_shape, section.size, section.filter)


def _shape(dataset: Dataset) -> str:
    if dataset.images is None:
        return f"{dataset.data.shape[1]} features"
    return "{}x{} pixels".format(*dataset.images.shape[1:])


def _align_columns(queries: Dataset, columns: list[str], source: str) -> None:
    positions = {name: index for index, name in enumerate(queries.columns or [])}
    if missing := [name for name in columns if name not in positions]:
        raise InputError(f"{source} lacks columns of the training table: {listing(missing)}.")
    if unused := sorted(set(positions) - set(columns)):
        log.warning("Not in the training table, so unused: %s.", listing(unused))
    queries.data, queries.images = queries.data[:, [positions[name] for name in columns]], None


def _warn_of_skipped(dataset: Dataset, source: str) -> None:
    if dataset.skipped:
        log.warning("Skipped in %s: %s.", source, listing(dataset.skipped, 5))
