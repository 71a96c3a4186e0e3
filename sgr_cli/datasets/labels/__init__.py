"""Labels: which of them are classes, which mean "no label", and which join several classes.

This module holds the rules, as functions of arrays in which "" is a missing label. `checks` applies
them to a data set, with the warnings of `typos`. `files` attaches a separate file of labels, which
`parsing` reads. `annotations` turns several annotators' votes into labels.
"""

import logging
import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from natsort import natsort_key

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError
from sgr_cli.datasets.conventions import is_number, strip_zero_decimals

BLANKS = frozenset({"", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>", "NaT", "?"})
# Among words these may be real values, such as North America, or no treatment.
BLANKS_AMONG_NUMBERS = frozenset({"NA", "na", "N/A", "n/a", "None", "none", "-", "–", "—", "."})
# The values of a yes-or-no column such as `drop`, in lower case.
YES = {"true", "yes", "y", "x", "1", "1.0"}
NO = {"false", "no", "n", "0", "0.0", ""}
FIX_COLUMNS = ["sample", "label", "drop"]  # of the file of labels that `sgr fix` writes
_NO_LABEL = {"[]", "unlabelled", "unlabeled"}
_MAYBE_NO_LABEL = {"na", "n/a", "none", "unknown"}
_MAX_LABEL_LENGTH = 200
log = logging.getLogger(__name__)


def label_array(texts: list[str]) -> np.ndarray:
    """Return the labels as an array of strings, unless it would fill the memory.

    NumPy gives every string the room of the longest, so one cell of prose can do that.
    """
    longest = max(texts, key=len, default="")
    if len(longest) > _MAX_LABEL_LENGTH and 4 * len(longest) * len(texts) > limits.TABLE_BYTES:
        raise InputError(
            f"The label {longest[:40]!r}... has {len(longest):,} characters. Labels must name "
            "classes: correct it, or name another column with --label."
        )
    return np.array(texts, str)


def clean_labels(labels: np.ndarray) -> np.ndarray:
    """Strip the padding from text, make whole numbers integers, and replace NaN with ""."""
    if labels.dtype.kind in "bO":
        return labels
    if labels.dtype.kind == "U":
        return np.char.strip(labels)
    is_missing = ~np.isfinite(labels)
    labels = np.where(is_missing, 0, labels)
    if (np.abs(labels, dtype=float) < 2.0**62).all() and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)
    return blank_out(labels, is_missing)


def blank_out(labels: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    """Replace the missing labels with "". Numbers then become text, unless they are objects."""
    if not is_missing.any():
        return labels
    return np.where(is_missing, "", labels if labels.dtype == object else labels.astype(str))


def is_unlabelled(labels: np.ndarray, markers: Collection[str] | None = None) -> np.ndarray:
    """Return a mask of the labels that are empty or among `markers`, by default the usual ones.

    >>> is_unlabelled(np.array(["0", "1", "2", "-1", "?"])).tolist()
    [False, False, False, True, True]
    """
    codes, distinct = pd.factorize(labels)
    names = [strip_zero_decimals(str(label)) for label in distinct]
    if markers is None:
        markers = _usual_markers(set(names))
    else:
        markers = set(map(strip_zero_decimals, markers))
    is_marker = [not name or name in markers for name in names]
    return np.array([*is_marker, True])[codes]  # None and NaN have the code -1


def is_multilabel(labels: np.ndarray) -> np.ndarray:
    """Return a mask of the labels that join several classes.

    A character counts as a separator only if it splits some label into known classes. So
    "Sports|Golf" beside "Sports" is a class, unless there is also "Sports|World" beside "World".

    >>> is_multilabel(np.array(["a", "b", "a;b", "b; c", "a|c"])).tolist()
    [False, False, True, True, False]
    """
    codes, distinct = pd.factorize(labels)
    names = list(map(str, distinct))
    classes = set(map(_strip_list_syntax, names)) - {""}
    is_joined = np.zeros(len(names) + 1, bool)  # the last entry is for None and NaN
    for separator in ";|#,":
        parts_by_code = {
            code: [_strip_list_syntax(part) for part in name.split(separator)]
            for code, name in enumerate(names)
            if separator in name
        }
        joins_classes = any(
            classes.issuperset(parts)
            for parts in parts_by_code.values()
            if not re.fullmatch(r"\d+,[05]", separator.join(parts))  # a grade such as 1,5
        )
        has_python_list = any(
            re.fullmatch(r"\[(['\"]).+\1, (['\"]).+\2]", names[code]) for code in parts_by_code
        )
        if joins_classes or has_python_list:
            is_joined[[code for code, parts in parts_by_code.items() if all(parts)]] = True
    return is_joined[codes]


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes in sorted order, and each label's position among them.

    Texts sort as people read them ("s2" before "s10", "-2" before "-1"), so labels get the same
    positions from a table as from an array.
    """
    if labels.dtype == object:
        labels = pd.Series(labels, dtype=object).infer_objects().to_numpy()
    classes, codes = np.unique(labels, return_inverse=True)
    if not all(isinstance(name, str) for name in classes):
        return classes, codes
    try:
        order = np.argsort([float(name) for name in classes], kind="stable")
    except ValueError:
        order = np.array(sorted(range(len(classes)), key=lambda i: natsort_key(classes[i])))
    return classes[order], np.argsort(order)[codes]


def match_number_format(labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Rewrite the label 1 as 1.0, or the reverse, where `reference` writes it so.

    pandas writes whole numbers with decimals in just those columns that have a blank.
    """
    known = dict.fromkeys(reference.tolist())
    by_number = {strip_zero_decimals(name): name for name in known}
    distinct, codes = np.unique(labels, return_inverse=True)
    names = [x if x in known else by_number.get(strip_zero_decimals(x), x) for x in distinct]
    return np.array(names)[codes]


def warn_of_possible_markers(classes: np.ndarray) -> None:
    """Warn of classes such as "unknown", which may be meant as "no label"."""
    names = list(map(str, classes))
    suspects = [name for name in names if name.lower() in _MAYBE_NO_LABEL]
    if set(map(strip_zero_decimals, names)) == {"-1", "0", "1"}:
        suspects = ["-1"]
    for name in suspects:
        log.warning(
            "The label %r counts as a class. If it means no label, add --unlabelled %s.", name, name
        )


def _usual_markers(labels: set[str]) -> set[str]:
    """Return the values that mean "no label" by default, given which other labels occur."""
    markers = {label for label in labels if label in BLANKS or label.lower() in _NO_LABEL}
    classes = labels - markers - BLANKS_AMONG_NUMBERS
    if classes and all(map(is_number, classes)):
        markers |= BLANKS_AMONG_NUMBERS
    # -1 is a class in the codings -1, 1 and -1, 0, 1, and among other negative numbers.
    others = labels - markers - {"-1"}
    is_coding = len(others) < 2 or {label.lstrip("+") for label in others} == {"0", "1"}
    if not is_coding and not any(re.match(r"-\d", label) for label in others):
        markers.add("-1")
    return markers


def _strip_list_syntax(text: str) -> str:
    """Remove the brackets and quotes of a list that pandas or Label Studio saved as text."""
    return text.removeprefix('{"choices":').strip("[]{}'\" ")
