"""Which labels are classes, and the codes of those that are."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd
from natsort import natsort_key

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing
from sgr_cli.datasets.conventions import is_number, strip_zero_decimals

BLANKS = frozenset({"", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>", "NaT", "?"})
# These may be real words, such as North America, or no treatment.
BLANKS_AMONG_NUMBERS = frozenset({"NA", "na", "N/A", "n/a", "None", "none", "-", "–", "—", "."})
YES, NO = {"true", "yes", "y", "x", "1", "1.0"}, {"false", "no", "n", "0", "0.0", ""}  # for drop
_NO_LABEL = {"[]", "unlabelled", "unlabeled"}
_MAYBE_NO_LABEL = {"na", "n/a", "none", "unknown"}
_LONGEST_LABEL = 200
_FEW_CLASSES = 20
_MOST_NUMBERED_CLASSES = 100  # more may be measurements
log = logging.getLogger(__name__)


def label_array(texts: list[str]) -> np.ndarray:
    """NumPy gives every label the room of the longest, which prose in one cell makes huge."""
    longest = max(texts, key=len, default="")
    if len(longest) > _LONGEST_LABEL and 4 * len(longest) * len(texts) > limits.TABLE_BYTES:
        raise InputError(
            f"The label {longest[:40]!r}... has {len(longest):,} characters. Labels must name "
            "classes: correct it, or name another column with --label."
        )
    return np.array(texts, str)


def clean_labels(labels: np.ndarray) -> np.ndarray:
    """A file's labels: text without padding, and whole numbers as integers. NaN becomes ""."""
    if labels.dtype.kind in "bO":
        return labels
    if labels.dtype.kind == "U":
        return np.char.strip(labels)
    missing = ~np.isfinite(labels)
    labels = np.where(missing, 0, labels)
    if (np.abs(labels, dtype=float) < 2.0**62).all() and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)
    return blanked(labels, missing)


def of_values(values: pd.Series) -> np.ndarray:
    """A caller's labels in their own type. None and NaN become "", and lists are joined."""
    if values.dtype == object:
        values = pd.Series([_joined(x) if pd.api.types.is_list_like(x) else x for x in values])
    missing = (values.isna() | (values.astype(object) == "")).to_numpy()
    if len({isinstance(value, str) for value in values[~missing].unique()}) > 1:
        raise InputError("y mixes numbers and text. Use one kind of label.")
    return blanked(values.to_numpy(object if missing.any() else None), missing)


def blanked(labels: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """With "" for the missing labels. Numbers then become text, unless they are objects."""
    if not missing.any():
        return labels
    return np.where(missing, "", labels if labels.dtype == object else labels.astype(str))


def is_unlabelled(labels: np.ndarray, marks: Collection[str] | None = None) -> np.ndarray:
    """Which labels mean "none": the empty ones, and those in `marks` or else the usual marks.

    >>> is_unlabelled(np.array(["0", "1", "2", "-1", "?"])).tolist()
    [False, False, False, True, True]
    """
    codes, kinds = pd.factorize(labels)
    texts = [strip_zero_decimals(str(kind)) for kind in kinds]
    stated = _usual_marks(set(texts)) if marks is None else set(map(strip_zero_decimals, marks))
    return np.array([*(not text or text in stated for text in texts), True])[codes]


def is_multilabel(labels: np.ndarray) -> np.ndarray:
    """Which labels join several classes.

    A separator is known by a label whose parts are all classes. So "Sports|Golf" beside "Sports"
    is a class, unless another label such as "Sports|World" shows that bars join labels.

    >>> is_multilabel(np.array(["a", "b", "a;b", "b; c", "a|c"])).tolist()
    [False, False, True, True, False]
    """
    codes, kinds = pd.factorize(labels)
    texts = list(map(str, kinds))
    classes = set(map(_unwrapped, texts)) - {""}
    joined = np.zeros(len(texts) + 1, bool)
    for separator in ";|#,":
        parts = {
            position: [_unwrapped(part) for part in text.split(separator)]
            for position, text in enumerate(texts)
            if separator in text
        }
        # A grade such as 1,5 is no evidence.
        shown = (x for x in parts.values() if not re.fullmatch(r"\d+,[05]", separator.join(x)))
        is_list = any(re.fullmatch(r"\[(['\"]).+\1, (['\"]).+\2]", texts[at]) for at in parts)
        if is_list or any(map(classes.issuperset, shown)):
            joined[[position for position, each in parts.items() if all(each)]] = True
    return joined[codes]


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes in sorted order, and each label's position among them.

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


def match_number_format(labels: np.ndarray, model: np.ndarray) -> np.ndarray:
    """The labels, with 1 as 1.0 or the reverse if `model` has it so.

    pandas writes whole numbers with decimals in just those columns that have a blank.
    """
    known = dict.fromkeys(model.tolist())
    spelling = {strip_zero_decimals(x): x for x in known}
    kinds, codes = np.unique(labels, return_inverse=True)
    texts = [x if x in known else spelling.get(strip_zero_decimals(x), x) for x in kinds]
    return np.array(texts)[codes]


def are_measurements(classes: Sequence[object], sizes: np.ndarray) -> bool:
    """Whether the labels are too varied to name classes, given how many samples have each."""
    if len(classes) <= _FEW_CLASSES:
        return False
    if len(classes) > 0.9 * sizes.sum():
        return True
    texts = [strip_zero_decimals(str(name)) for name in classes]
    if not all(map(is_number, texts)):
        return False
    is_thin = bool(np.mean(sizes == 1) > 0.2 and sizes.mean() < 5)
    if all(text.lstrip("+-").isdigit() for text in texts):
        return len(classes) > _MOST_NUMBERED_CLASSES and is_thin
    return len(classes) > _MOST_NUMBERED_CLASSES or is_thin


def warn_of_possible_markers(classes: np.ndarray) -> None:
    """Tell of classes that other people's data would mean as "no label"."""
    names = list(map(str, classes))
    doubtful = [name for name in names if name.lower() in _MAYBE_NO_LABEL]
    if set(map(strip_zero_decimals, names)) == {"-1", "0", "1"}:
        doubtful = ["-1"]
    for name in doubtful:
        log.warning(
            "The label %r counts as a class. If it means no label, add --unlabelled %s.", name, name
        )


def possible_classes(marks: Iterable[object]) -> list[str]:
    """Those of the marks for "no label" that some data sets use for a class."""
    return sorted(x for x in map(str, marks) if strip_zero_decimals(x) in ("-1", "?"))


def tell_of_missing(labels: np.ndarray, missing: np.ndarray, source: str) -> None:
    count = int(missing.sum())
    if not count:
        return
    notice = f"{count} of the {len(labels)} samples of {source} "
    notice += "has no label." if count == 1 else "have no label."
    if marks := [repr(mark) for mark in sorted(set(map(str, labels[missing]))) if mark]:
        notice += f" These marks mean none: {listing(marks)}. --unlabelled replaces them."
    log.warning("%s", notice)


def _usual_marks(labels: set[str]) -> set[str]:
    marks = {label for label in labels if label in BLANKS or label.lower() in _NO_LABEL}
    words = labels - marks - BLANKS_AMONG_NUMBERS
    if words and all(map(is_number, words)):
        marks |= BLANKS_AMONG_NUMBERS
    # -1 is a class in the codings -1, 1 and -1, 0, 1, and among other negative numbers.
    others = labels - marks - {"-1"}
    is_coding = len(others) < 2 or {label.lstrip("+") for label in others} == {"0", "1"}
    if not is_coding and not any(re.match(r"-\d", label) for label in others):
        marks.add("-1")
    return marks


def _joined(labels: Iterable[object]) -> str:
    return ";".join(map(str, labels))


def _unwrapped(text: str) -> str:
    """Without the brackets and quotes of a list that pandas or Label Studio saved as text."""
    return text.removeprefix('{"choices":').strip("[]{}'\" ")
