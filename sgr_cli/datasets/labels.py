"""Labels: which are missing, and which look mistyped."""

import difflib
import logging
import re
import unicodedata
from collections import Counter

import numpy as np

from sgr_cli.common import limits
from sgr_cli.common.errors import InputError, listing

BLANKS = frozenset({"", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>", "NaT", "?"})
# These may be real words, such as North America, or no treatment.
BLANKS_AMONG_NUMBERS = frozenset({"NA", "na", "N/A", "n/a", "None", "none", "-", "–", "—", "."})
YES, NO = {"true", "yes", "y", "x", "1", "1.0"}, {"false", "no", "n", "0", "0.0", ""}  # for drop
_LONGEST_LABEL = 200
_MOST_COMPARISONS = 200_000
log = logging.getLogger(__name__)


def label_array(texts: list[str]) -> np.ndarray:
    """NumPy gives every label the room of the longest, which prose in one cell makes huge."""
    longest = max(texts, key=len, default="")
    if len(longest) > _LONGEST_LABEL and 4 * len(longest) * len(texts) > limits.TABLE_BYTES:
        raise InputError(
            f"The label {longest[:40]!r}... has {len(longest):,} characters. Labels must name "
            "classes: mend it, or name another column with --label."
        )
    return np.array(texts, str)


def clean_labels(labels: np.ndarray) -> np.ndarray:
    """Whole numbers as integers, and text without padding. With any missing: text, and ""."""
    if labels.dtype.kind == "b":
        return labels
    if labels.dtype.kind == "U":
        labels = np.char.strip(labels)
        kinds = set(labels.tolist()) - BLANKS
        are_numbers = all(map(_is_number, kinds - BLANKS_AMONG_NUMBERS))
        blanks = (
            BLANKS | BLANKS_AMONG_NUMBERS if are_numbers and any(map(_is_number, kinds)) else BLANKS
        )
        return np.where(np.isin(labels, list(blanks)), "", labels)
    missing = ~np.isfinite(labels)
    labels = np.where(missing, 0, labels)
    if (np.abs(labels, dtype=float) < 2.0**62).all() and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)
    return np.where(missing, "", labels.astype(str)) if missing.any() else labels


def spelt_as(labels: np.ndarray, model: np.ndarray) -> np.ndarray:
    """The labels, with 1 as 1.0 or the reverse if `model` has it so.

    pandas writes whole numbers with decimals in just those columns that have a blank.
    """
    known = _counts(model)
    spelling = {re.sub(r"\.0+$", "", x): x for x in known if _is_number(x)}
    kinds, codes = np.unique(labels, return_inverse=True)
    texts = [x if x in known else spelling.get(re.sub(r"\.0+$", "", x), x) for x in kinds.tolist()]
    return np.array(texts)[codes]


def likely_typos(labels: np.ndarray) -> dict[str, str]:
    """Each label that looks like a mistyped, much commoner one, with that one.

    >>> likely_typos(np.array(["Gentoo"] * 20 + ["Adelie"] * 20 + ["Gentooo", "adelie."]))
    {'adelie.': 'Adelie', 'Gentooo': 'Gentoo'}
    """
    counts = _counts(labels)
    typos = {x: twin for x, twin in _twins(counts).items() if 2 * counts[x] <= counts[twin]}
    typos = {label: twin for label, twin in typos.items() if len(label) > 1 or not label.isascii()}
    common = {_folded(x): x for x in reversed(counts) if counts[x] >= 5 and x not in typos}
    most = max(2, 0.02 * max(counts.values(), default=0))
    rare = [label for label, count in counts.items() if count <= most and label not in typos]
    if len(rare) * len(common) > _MOST_COMPARISONS:  # thousands of rare classes are no slips
        return typos
    marks = {text: _marks(text) for text in common}
    for label in rare:
        text, least = _folded(label), counts[label] * (5 if counts[label] <= 2 else 50)
        own_marks = _marks(text)
        near = [x for x in common if marks[x] == own_marks and counts[common[x]] >= least]
        swapped = [x for x in near if sorted(x) == sorted(text) and x[0] == text[0]]
        if len(text) < 3:
            continue
        if nearest := difflib.get_close_matches(text, near, n=1, cutoff=0.82) or swapped:
            typos[label] = common[nearest[0]]
    return typos


def remark_on(labels: np.ndarray, source: str) -> None:
    """Tell the user of labels that are missing, or that may not be the classes they seem."""
    if labels.dtype.kind != "U":
        return
    if missing := int((labels == "").sum()):
        verb = "has" if missing == 1 else "have"
        log.warning("%d of the %d samples of %s %s no label.", missing, len(labels), source, verb)
    counts, typos = _counts(labels), likely_typos(labels)
    for label in sorted(set(counts) & {"NA", "N/A", "n/a", "None"}):
        log.warning("The label %r counts as a class. If it means no label, empty its cells.", label)
    if typos:
        pairs = (f"{x!r} ({counts[x]}) for {near!r} ({counts[near]})" for x, near in typos.items())
        log.warning("Likely typing errors, which count as classes: %s.", listing(pairs))
    if twins := [f"{twin!r} and {x!r}" for x, twin in _twins(counts).items() if x not in typos]:
        log.warning("The labels %s look alike, and count as two classes.", listing(twins, 3))


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?\d+([.,]\d*)?", text))


def _counts(labels: np.ndarray) -> dict[str, int]:
    """Of the text labels, from the commonest down."""
    found = Counter(labels.tolist() if labels.dtype.kind == "U" else ())
    return {label: count for label, count in found.most_common() if label}


def _twins(counts: dict[str, int]) -> dict[str, str]:
    first: dict[str, str] = {}
    return {x: twin for x in counts if (twin := first.setdefault(_folded(x), x)) != x}


def _folded(label: str) -> str:
    """Without differences of case, width and punctuation. Signs stay: A+ is not A-."""
    text = unicodedata.normalize("NFKC", label).casefold()
    text = re.sub(r"(?<=\d)\.0+$|[\u200b-\u200d\ufeff]", "", text)
    text = re.sub(r"[\s_]+|(?<=[^\W\d])-(?=\w)", " ", text)
    return text.rstrip(" .,;:!'\"`。").lstrip(" '\"`") or text


def _marks(text: str) -> list[str]:
    """Numbers, signs and lone letters, which tell classes apart: grade 1, C++, type b."""
    return re.findall(r"\d+|[^\w\s]|\b[^\W\d]{1,2}\b", text)
