"""Decide which of a file's named arrays hold the samples and the labels, and of which split."""

import math
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import SPLIT_NAMES, parse_split_name

_SAMPLE_NAMES = ("fea", "x", "data", "features", "images")
LABEL_NAMES = ("gnd", "y", "label", "labels", "target")
_SPLITS = {  # with the abbreviations that only variables use, as in Xtr and Xte
    **SPLIT_NAMES,
    **dict.fromkeys(["tr", "trn"], "train"),
    "va": "val",
    **dict.fromkeys(["te", "ts", "tt", "tst"], "test"),
}
Variables = dict[str, Any]  # dense or sparse arrays, by name


def base_name(name: str) -> str:
    """Return a name in lower case and without its split: x for both X_train and X_test."""
    return parse_split_name(name, _SPLITS)[1].lower()


def is_sample_name(name: str) -> bool:
    """Return whether the name is a usual one for samples, such as X or fea_train."""
    return name.lower() in _SAMPLE_NAMES or base_name(name) in _SAMPLE_NAMES


def is_feature_matrix(array: Any) -> bool:
    """Return whether the array could hold several samples with several features each."""
    return _can_be_samples(array) and _size(array) not in array.shape


def group_by_split(variables: Variables) -> dict[str, Variables]:
    """Return each split's variables, or nothing unless the samples come in several splits."""
    groups: dict[str | None, Variables] = defaultdict(dict)
    for name, array in variables.items():
        groups[parse_split_name(name, _SPLITS)[0]][name] = array
    for name, array in groups[None].items():
        if name.lower() in _SAMPLE_NAMES and is_feature_matrix(array):  # it holds all samples
            return {}
    matrices = {base_name(name) for name, array in variables.items() if is_feature_matrix(array)}
    with_samples = {
        split: groups[split]
        for split in ("train", "val", "test")
        if not matrices.isdisjoint(map(base_name, groups[split]))
    }
    return with_samples if len(with_samples) > 1 else {}


def select_samples(path: Path, variables: Variables, requested: str | None) -> str:
    """Return the name of the variable that holds the samples. `requested` is the user's choice."""
    usable = [name for name, array in variables.items() if _can_be_samples(array)]
    matrices = [name for name in usable if is_feature_matrix(variables[name])]
    if len(matrices) > 1:  # some may be one-hot labels
        matrices = [n for n in matrices if as_label_vector(variables[n]) is None] or matrices
    name = _choose(variables, matrices or usable, requested, _SAMPLE_NAMES)
    hint = "Name one with data.variable in a config, or with --set data.variable=NAME."
    if name is None:
        raise _ambiguity_error(path, variables, "samples", hint)
    if name not in usable:
        error = (
            f"{name} in {path} is not a matrix of real numbers or a stack of grey or RGB images."
        )
        raise InputError(f"{error} {hint}" if len(variables) > 1 else error)
    return name


def select_labels(
    path: Path, variables: Variables, requested: str | None, lengths: Collection[int] | None = None
) -> np.ndarray:
    """Return the vector of labels among the variables. It must have one of any given `lengths`."""
    vectors = {
        name: vector
        for name, array in variables.items()
        if (vector := as_label_vector(array, lengths)) is not None
    }
    name = _choose(variables, vectors, requested, LABEL_NAMES)
    if name is None:
        hint = "Name one with --label, or with data.label in a config."
        raise _ambiguity_error(path, variables, "one label for each sample", hint)
    if name not in vectors:
        raise InputError(f"{name} in {path} does not hold one label for each sample.")
    return vectors[name]


def as_label_vector(array: Any, lengths: Collection[int] | None = None) -> np.ndarray | None:
    """Return a row, a column or a one-hot matrix as a vector, if it has one of any given `lengths`.

    A one-hot row of zeros gives NaN. Any other array gives None.
    """
    vectors = []
    if _size(array) > 1 and _size(array) in array.shape:
        vectors = [(array.toarray() if sparse.issparse(array) else array).ravel()]
    elif array.ndim == 2:
        vectors = [
            np.where(np.ravel(matrix.sum(axis=1)), np.ravel(matrix.argmax(axis=1)), np.nan)
            for matrix in (array, array.T)
            if _is_one_hot(matrix)
        ]
    return next((vector for vector in vectors if lengths is None or len(vector) in lengths), None)


def _is_one_hot(matrix: Any) -> bool:
    if matrix.dtype.kind == "U" or not matrix.shape[0] >= matrix.shape[1] > 1:
        return False
    values = matrix.data if sparse.issparse(matrix) else matrix
    return bool(((values == 0) | (values == 1)).all() and matrix.sum(axis=1).max() == 1)


def _size(array: Any) -> int:
    return math.prod(array.shape)  # a sparse matrix's own `size` counts only what is stored


def _can_be_samples(array: Any) -> bool:
    has_channels = array.ndim == 4 and not {1, 3}.isdisjoint(array.shape[1:])
    return array.dtype.kind != "U" and (array.ndim in (2, 3) or has_channels) and _size(array) > 0


def _choose(
    names: Collection[str],
    candidates: Collection[str],
    requested: str | None,
    usual_names: Collection[str],
) -> str | None:
    """Return the requested name, a usual name, or the only candidate. None if that is ambiguous.

    A usual name wins even if it is not a candidate, so that no other silently takes its place.
    """
    if requested in names:
        return requested
    wanted = usual_names if requested is None else [base_name(requested)]
    matches = [name for name in names if name.lower() in wanted]
    matches = matches or [name for name in names if base_name(name) in wanted]
    matches = [name for name in matches if name in candidates] or matches
    if not matches and requested is None:
        matches = list(candidates)
    return matches[0] if len(matches) == 1 else None


def _ambiguity_error(path: Path, variables: Variables, content: str, hint: str) -> InputError:
    """Return an error that lists all variables with their shapes, for the user to choose from."""
    described = (
        f"{name} ({'x'.join(map(str, array.shape)) if _size(array) else 'not usable'})"
        for name, array in variables.items()
    )
    return InputError(
        f"Cannot tell which variable of {path} holds {content}. It has: "
        f"{listing(described, 20) or 'no arrays'}. {hint}"
    )
