"""How people write numbers, ids, splits and the names of columns."""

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


def number_pattern(marks: str = ".,") -> str:
    """Of a number with one of these decimal marks, for Python's engine and for Arrow's."""
    return rf"[-+]?(?:\d+[{marks}]?\d*|[{marks}]\d+)(?:[eE][-+]?\d{{1,3}})?"


_NUMBER = re.compile(number_pattern())


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.strip()))


def strip_zero_decimals(text: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def column_key(name: str) -> str:
    """Columns are known by name, whatever its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def snake_case(name: str) -> str:
    """In small letters, with _ between its words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^\w#]+", "_", name).lower().strip("_")


def is_id_header(name: str) -> bool:
    return bool(_ID_HEADER.fullmatch(snake_case(name)))


def parse_split_name(name: str, splits: dict[str, str] = SPLIT_NAMES) -> tuple[str | None, str]:
    """The split that the name of a file, folder or variable states, and the rest of that name.

    >>> parse_split_name("Xtest"), parse_split_name("seg_trainLabels"), parse_split_name("latest")
    (('test', 'x'), ('train', 'seg_labels'), (None, 'latest'))
    """
    words, ends = "|".join([*splits, "t10k"]), "[xy]|set|data|labels?|images?|features?"
    found = re.search(rf"(?<![a-z])[xy]?({words})(?:{ends})?(?![a-z])", text := snake_case(name))
    if not found:
        return None, name
    rest = f"{text[: found.start(1)]}_{text[found.end(1) :]}"
    return splits.get(found[1], "test"), re.sub("_+", "_", rest).strip("_")
