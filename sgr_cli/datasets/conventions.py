"""The conventions by which people write numbers, and name ids, splits and columns."""

import re
import unicodedata

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "eval"], "val"),
    **dict.fromkeys(["test", "testing", "holdout", "pred"], "test"),
}
_ID_HEADER = re.compile(
    r"(.+_)?(id|uuid|guid|row|no|nr|filename|file_name)|id_.+|(sample|row|user|patient)id"
    r"|sample|index|idx|key|file|path|#"
)


def number_pattern(decimal_marks: str = ".,") -> str:
    """Return a regular expression for a plain number, which suits both Python and Arrow."""
    mark = f"[{decimal_marks}]"
    return rf"[-+]?(?:\d+{mark}?\d*|{mark}\d+)(?:[eE][-+]?\d{{1,3}})?"


_NUMBER = re.compile(number_pattern())


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.strip()))


def strip_zero_decimals(text: str) -> str:
    """Turn "7.0" into "7", and leave any other text as it is."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def column_key(name: str) -> str:
    """Return the form in which column names are compared, which ignores case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^\w#]+", "_", name).lower().strip("_")


def is_id_header(name: str) -> bool:
    return bool(_ID_HEADER.fullmatch(snake_case(name)))


def parse_split_name(name: str, splits: dict[str, str] = SPLIT_NAMES) -> tuple[str | None, str]:
    """Return the split that the name of a file, folder or variable states, and the name's rest.

    >>> parse_split_name("Xtest"), parse_split_name("seg_trainLabels"), parse_split_name("latest")
    (('test', 'x'), ('train', 'seg_labels'), (None, 'latest'))
    """
    text = snake_case(name)
    words = "|".join([*splits, "t10k"])  # MNIST calls its test set t10k
    suffixes = "[xy]|set|data|labels?|images?|features?"
    match = re.search(rf"(?<![a-z])[xy]?({words})(?:{suffixes})?(?![a-z])", text)
    if not match:
        return None, name
    rest = f"{text[: match.start(1)]}_{text[match.end(1) :]}"
    return splits.get(match[1], "test"), re.sub("_+", "_", rest).strip("_")
