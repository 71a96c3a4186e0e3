"""Regular expressions for numbers and dates as people write them, applied to Arrow arrays.

They are for Arrow's engine, RE2, in which \\p{...} is a Unicode category.
"""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SPACE = r"[\s\p{Zs}]"

LAKHS = r"[1-9]\d?(?:,\d\d)+,\d{3}(?:\.\d*)?"  # 12,34,567, as in India
_THOUSANDS = rf"\d{{1,3}}(?:(?:[.,'’]|{_SPACE})\d{{3}})+(?:[.,]\d*)?|{LAKHS}"  # 1 200,5
NUMBER = rf"[-+−－]?(?:\p{{Nd}}+(?:[.,．]\p{{Nd}}*)?|[.,]\d+|{_THOUSANDS})(?:[eE][-+−]?\d+)?"
_CURRENCY = rf"\p{{Sc}}{_SPACE}?"
_UNIT = rf"{_SPACE}?(?:[%\p{{Sc}}]|°[CF]?|[a-zµ]{{2,}})|{_SPACE}[\pL/²³]+"
QUANTITY = rf"[-+<>~≤≥=(]*{_SPACE}?({_CURRENCY})?({NUMBER})({_UNIT})?\)?"  # $3, 12 kg or <5
_PARTS = rf"^(?P<sign>-?)(?P<before>{_CURRENCY})?(?P<number>{NUMBER})(?P<after>{_UNIT})?$"
FAILED_NUMBER = r"[-+]?(?i:inf|infinity)|#[A-Z/0]+[!?]"  # such as Excel's #DIV/0!

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_TIME = rf"(,?(T|{_SPACE}+)\d\d?:\d\d.{{0,22}})?"
YEAR_LAST = rf"(\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d){_TIME}"
_IN_WORDS = rf"(\pL+, )?({_DAY}[- ]{_MONTH}[-, ]+\d\d(\d\d)?|{_MONTH} {_DAY},? \d{{4}})"
DATE = rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_IN_WORDS}){_TIME}|{YEAR_LAST}"


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Return a mask of the cells that match the pattern in full. A null matches nothing."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False))


def to_floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def split_units(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Split each cell into its number and its unit. Both are null if it holds no number.

    >>> [part.to_pylist() for part in split_units(pa.array(["2 years", "-$3", "many"]))]
    [['2', '-3', None], ['year', '$', None]]
    """
    nothing = pa.scalar("", cells.type)
    if matches(cells, NUMBER).all():  # far quicker than taking the cells apart
        return _to_ascii(cells), pa.repeat(nothing, len(cells))
    sign, before, number, after = pc.extract_regex(cells, _PARTS).flatten()
    numbers = pc.binary_join_element_wise(sign, number, nothing)
    units = pc.binary_join_element_wise(before, after, nothing)
    singular = pc.replace_substring_regex(units, r"(\pL\pL)s$", r"\1")
    return _to_ascii(numbers), pc.utf8_trim_whitespace(singular)


def _to_ascii(numbers: pa.Array) -> pa.Array:
    """Replace the minus signs, points and digits of other scripts with those of ASCII."""
    non_ascii = numbers.filter(pc.invert(pc.string_is_ascii(numbers)))
    for character in set("".join(non_ascii.to_pylist())):
        plain = {"−": "-", "－": "-", "．": "."}.get(character, character)
        plain = str(unicodedata.decimal(character, plain))
        if plain != character:
            numbers = pc.replace_substring(numbers, character, plain)
    return numbers
