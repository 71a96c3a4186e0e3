"""Finding labels that look mistyped. They get a warning, and stay classes."""

import difflib
import logging
import re
import unicodedata
from collections import Counter

import numpy as np

from sgr_cli.common.errors import listing

_MAX_COMPARISONS = 200_000
_MIN_SIMILARITY = 0.82  # as difflib measures it
log = logging.getLogger(__name__)


def likely_typos(labels: np.ndarray) -> dict[str, str]:
    """Map each label that looks like a misspelling of a much commoner one to that one.

    >>> likely_typos(np.array(["Gentoo"] * 20 + ["Adelie"] * 20 + ["Gentooo", "adelie."]))
    {'adelie.': 'Adelie', 'Gentooo': 'Gentoo'}
    """
    counts = _count_text_labels(labels)
    typos = {
        label: usual
        for label, usual in _find_variants(counts).items()
        if 2 * counts[label] <= counts[usual]
        and (len(label) > 1 or not label.isascii())  # a and A may well be two classes
    }
    others = [label for label in counts if label not in typos]
    common = {_normalize(label): label for label in reversed(others) if counts[label] >= 5}
    max_rare = max(2, 0.02 * max(counts.values(), default=0))
    rare = [label for label in others if counts[label] <= max_rare]
    if len(rare) * len(common) > _MAX_COMPARISONS:  # thousands of rare classes are not typos
        return typos

    tokens = {name: _distinctive_tokens(name) for name in common}
    for label in rare:
        name = _normalize(label)
        if len(name) < 3:
            continue
        own_tokens = _distinctive_tokens(name)
        min_count = counts[label] * (5 if counts[label] <= 2 else 50)
        candidates = [
            x for x in common if tokens[x] == own_tokens and counts[common[x]] >= min_count
        ]
        similar = difflib.get_close_matches(name, candidates, n=1, cutoff=_MIN_SIMILARITY)
        anagrams = [x for x in candidates if sorted(x) == sorted(name) and x[0] == name[0]]
        if nearest := similar or anagrams:
            typos[label] = common[nearest[0]]
    return typos


def warn_of_typos(labels: np.ndarray) -> None:
    """Warn of likely typos, and of classes whose names differ only in case or punctuation."""
    counts, typos = _count_text_labels(labels), likely_typos(labels)
    if typos:
        pairs = (f"{x!r} ({counts[x]}) for {y!r} ({counts[y]})" for x, y in typos.items())
        log.warning("Likely typing errors, which count as classes: %s.", listing(pairs))
    variants = _find_variants(counts)
    if alike := [f"{usual!r} and {x!r}" for x, usual in variants.items() if x not in typos]:
        log.warning("The labels %s look alike, and count as two classes.", listing(alike, 3))


def _count_text_labels(labels: np.ndarray) -> dict[str, int]:
    """Count each label, the commonest first. Labels that are not text cannot be mistyped."""
    counts = Counter(labels.tolist() if labels.dtype.kind == "U" else ())
    return {label: count for label, count in counts.most_common() if label}


def _find_variants(counts: dict[str, int]) -> dict[str, str]:
    """Map each label that differs from a commoner one only in case or punctuation to that one."""
    commonest: dict[str, str] = {}
    usual = {label: commonest.setdefault(_normalize(label), label) for label in counts}
    return {label: usual[label] for label in counts if usual[label] != label}


def _normalize(label: str) -> str:
    """Remove differences of case, width and punctuation. Signs stay, since A+ is not A-."""
    text = unicodedata.normalize("NFKC", label).casefold()
    text = re.sub(r"(?<=\d)\.0+$|[\u200b-\u200d\ufeff]", "", text)
    text = re.sub(r"[\s_]+|(?<=[^\W\d])-(?=\w)", " ", text)
    return text.rstrip(" .,;:!'\"`。").lstrip(" '\"`") or text


def _distinctive_tokens(text: str) -> list[str]:
    """Return the numbers, signs and lone letters, which set classes apart: grade 1, C++, type b."""
    return re.findall(r"\d+|[^\w\s]|\b[^\W\d]{1,2}\b", text)
