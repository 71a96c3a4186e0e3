"""Labels that look mistyped."""

import difflib
import logging
import re
import unicodedata
from collections import Counter

import numpy as np

from sgr_cli.common.errors import listing

_MOST_COMPARISONS = 200_000
log = logging.getLogger(__name__)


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


def warn_of_typos(labels: np.ndarray) -> None:
    counts, typos = _counts(labels), likely_typos(labels)
    if typos:
        pairs = (f"{x!r} ({counts[x]}) for {near!r} ({counts[near]})" for x, near in typos.items())
        log.warning("Likely typing errors, which count as classes: %s.", listing(pairs))
    if twins := [f"{twin!r} and {x!r}" for x, twin in _twins(counts).items() if x not in typos]:
        log.warning("The labels %s look alike, and count as two classes.", listing(twins, 3))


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
