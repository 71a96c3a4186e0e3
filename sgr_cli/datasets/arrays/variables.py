"""Which variables hold the samples and the labels, and of which split."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import SPLIT_NAMES, parse_split_name

_SAMPLE_NAMES = ("fea", "x", "data", "features", "images")
LABEL_NAMES = ("gnd", "y", "label", "labels", "target")
_SPLITS = SPLIT_NAMES | {"tr": "train", "trn": "train", "va": "val"}
_SPLITS |= dict.fromkeys(["te", "ts", "tt", "tst"], "test")
Variables = dict[str, Any]


def by_split(variables: Variables) -> dict[str, Variables]:
    """Each split's variables, if several splits have samples and no variable holds them all."""
    parts: dict[str | None, Variables] = defaultdict(dict)
    for name, array in variables.items():
        parts[parse_split_name(name, _SPLITS)[0]][name] = array
    if any(name.lower() in _SAMPLE_NAMES and is_wide(x) for name, x in parts[None].items()):
        return {}
    matrices = {bare(name) for name, array in variables.items() if is_wide(array)}
    splits = [x for x in ("train", "val", "test") if not matrices.isdisjoint(map(bare, parts[x]))]
    return {split: parts[split] for split in splits} if len(splits) > 1 else {}


def name_of_samples(path: Path, variables: Variables, chosen: str | None) -> str:
    matrices = {name: array for name, array in variables.items() if _could_be_samples(array)}
    wide = {name: array for name, array in matrices.items() if is_wide(array)}
    if len(wide) > 1:
        wide = {
            name: array for name, array in wide.items() if as_label_vector(array, None) is None
        } or wide
    name = _pick(path, variables, wide or matrices, chosen, "variable", _SAMPLE_NAMES)
    if name not in matrices:
        hint = " Set data.variable." if len(variables) > 1 else ""
        raise InputError(
            f"{name} in {path} is no matrix of real numbers, and no stack of grey or RGB images."
            + hint
        )
    return name


def select_labels(
    path: Path, variables: Variables, counts: tuple[int, ...] | None, chosen: str | None, key: str
) -> np.ndarray:
    """One of the vectors that have a length in `counts`. The option `key` names `chosen`."""
    vectors = {name: as_label_vector(array, counts) for name, array in variables.items()}
    fitting = {name: vector for name, vector in vectors.items() if vector is not None}
    name = _pick(path, variables, fitting, chosen, key, LABEL_NAMES)
    if name not in fitting:
        raise InputError(f"{name} in {path} does not hold one label for each sample.")
    return fitting[name]


def as_label_vector(array: Any, counts: tuple[int, ...] | None) -> np.ndarray | None:
    """A vector, or the position of each 1 in a one-hot matrix, with NaN for a row of zeros."""
    found = []
    if _size(array) > 1 and _size(array) in array.shape:
        found = [(array.toarray() if sparse.issparse(array) else array).ravel()]
    elif array.ndim == 2:
        found = [
            np.where(np.ravel(x.sum(axis=1)), np.ravel(x.argmax(axis=1)), np.nan)
            for x in (array, array.T)
            if _is_one_hot(x)
        ]
    return next((x for x in found if counts is None or len(x) in counts), None)


def has_usual_name(name: str) -> bool:
    return not {name.lower(), bare(name)}.isdisjoint(_SAMPLE_NAMES)


def _is_one_hot(array: Any) -> bool:
    if array.ndim != 2 or array.dtype.kind == "U" or not array.shape[0] >= array.shape[1] > 1:
        return False
    values = array.data if sparse.issparse(array) else array
    return bool(((values == 0) | (values == 1)).all() and array.sum(axis=1).max() == 1)


def _size(array: Any) -> int:
    return math.prod(array.shape)  # a sparse matrix's own `size` counts what is stored


def _could_be_samples(array: Any) -> bool:
    is_colour = array.ndim == 4 and not {1, 3}.isdisjoint(array.shape[1:])
    return array.dtype.kind != "U" and (array.ndim in (2, 3) or is_colour) and _size(array) > 0


def is_wide(array: Any) -> bool:
    """Whether it could hold several samples of several features."""
    return _could_be_samples(array) and _size(array) not in array.shape


def bare(name: str) -> str:
    """Without its split, so that x_train and x_test are both x."""
    return parse_split_name(name, _SPLITS)[1].lower()


def _pick(
    path: Path,
    variables: Variables,
    candidates: Variables,
    chosen: str | None,
    key: str,
    usual_names: tuple[str, ...],
) -> str:
    if chosen is not None and chosen in variables:
        return chosen
    # A usual name wins even where its array is unfit, so that no other array stands in silently.
    wanted = usual_names if chosen is None else [bare(chosen)]
    usual = [x for x in variables if x.lower() in wanted]
    usual = usual or [x for x in variables if bare(x) in wanted]
    best = [name for name in usual if name in candidates] or usual
    if len(best := best or (list(candidates) if chosen is None else [])) == 1:
        return best[0]
    shapes = {name: "x".join(map(str, x.shape)) for name, x in variables.items() if _size(x)}
    found = listing((f"{name} ({shapes.get(name, 'not usable')})" for name in variables), 20)
    role = "samples" if key == "variable" else "one label for each sample"
    raise InputError(
        f"Cannot tell which variable of {path} holds {role}. It has: {found or 'no arrays'}. "
        f"Name it with data.{key}."
    )
