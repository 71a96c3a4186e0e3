"""Pairing a data set with its features, as an audit, a prediction and a study use it."""

import logging
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from sgr_cli.common.errors import InputError, join_words, listing
from sgr_cli.datasets.dataset import Dataset, with_origin
from sgr_cli.datasets.digests import find_duplicates
from sgr_cli.datasets.labels.checks import check_classes
from sgr_cli.datasets.options import DataSection, resolve_path
from sgr_cli.datasets.reading import read_dataset, with_rows_as_images
from sgr_cli.features.pipeline import FeaturePipeline, FeaturesSection, Rows, choose_features

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FeaturizedData:
    """A data set, its feature pipeline, and the rows that the pipeline's `extract` gives."""

    dataset: Dataset
    features: FeaturePipeline
    rows: Rows
    section: FeaturesSection  # the options as the user gave them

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
        """A mask of the images of one flat tone, whose features are all zero."""
        if not self.dataset.has_images:
            return np.zeros(len(self.dataset), bool)
        return ~self.rows.any(axis=1)

    @property
    def advice(self) -> str | None:
        """A hint for an audit's summary, if an embedding would serve better than these features."""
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


def featurize(dataset: Dataset, section: FeaturesSection, folder: Path = Path()) -> FeaturizedData:
    """Choose the pipeline and extract the rows. The path of an encoder starts from `folder`."""
    dataset = _adapt_to_kind(dataset, section)
    chosen = section.model_dump(exclude_none=True)
    if section.encoder and (model := resolve_path(folder, section.encoder)).is_dir():
        chosen["encoder"] = str(model.resolve())
        files = filter(Path.is_file, model.iterdir())
        dataset = with_origin(dataset, files=[*dataset.origin.files, *files])
    features = choose_features(dataset, **chosen)
    rows = features.extract(dataset)
    is_matrix = not isinstance(rows, pd.DataFrame)
    if is_matrix and features.dimensions and features.dimensions > rows.shape[1]:
        raise InputError(
            f"features.dimensions is {features.dimensions}, but there are only {rows.shape[1]} "
            "features to reduce. Ask for fewer."
        )
    _warn_of_lost_precision(dataset)
    return FeaturizedData(dataset, features, rows, section)


def check_and_featurize(
    dataset: Dataset, section: FeaturesSection | None = None, folder: Path = Path()
) -> FeaturizedData:
    """Featurize a training set, after checking its labels, and warn of duplicates."""
    check_classes(dataset)
    warn_of_skipped(dataset)
    data = featurize(dataset, section or FeaturesSection(), folder)
    _warn_of_duplicates(data.dataset)
    return data


def load_study_data(
    options: DataSection, section: FeaturesSection, folder: Path = Path()
) -> FeaturizedData:
    """Read and featurize the data of a config in `folder`. Refuse leakage and blank images."""
    dataset = read_dataset(options.located(folder), size=section.size, filter=section.filter)
    if dataset.is_table:
        from sgr_cli.features.leakage import check_no_leakage  # a study of images never needs it

        check_no_leakage(dataset)
    data = check_and_featurize(dataset, section, folder)
    if blanks := list(compress(dataset.names, data.blank_images)):
        raise InputError(f"These images are blank, so remove them: {listing(blanks)}.")
    return data


def warn_of_skipped(dataset: Dataset) -> None:
    if dataset.origin.skipped:
        log.warning("Skipped in %s: %s.", dataset.source, listing(dataset.origin.skipped, 5))


def format_name_sets(sets: list[list[str]], most: int) -> str:
    """List the first `most` sets of names.

    >>> format_name_sets([["1", "2", "3"], ["4", "5"], ["6", "7"]], most=2)
    '1, 2 and 3; 4 and 5; and 1 more like these'
    """
    parts = [listing(names, 3) if len(names) > 4 else join_words(names) for names in sets[:most]]
    if len(sets) > most:
        parts.append(f"and {len(sets) - most:,} more like these")
    return "; ".join(parts)


def _adapt_to_kind(dataset: Dataset, section: FeaturesSection) -> Dataset:
    """Check that the samples suit the kind of features, and turn rows into images if need be."""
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


def _warn_of_lost_precision(dataset: Dataset) -> None:
    """Warn of columns whose whole range spans fewer than about 50 floating-point numbers."""
    if dataset.has_images or sparse.issparse(dataset.samples):
        return
    numbers = pd.DataFrame(dataset.samples, copy=False).select_dtypes(float)
    highest = numbers.max()
    spans = highest - numbers.min()
    if names := list(numbers.columns[(spans > 0) & (spans < 1e-14 * highest.abs())]):
        log.warning(
            "These columns vary only in their last digits, where rounding has blurred them: %s. "
            "Subtract their common part before saving them.",
            listing(names),
        )


def _warn_of_duplicates(dataset: Dataset) -> None:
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
