"""Detect the format of a file from its extension or its first bytes."""

import codecs
import re
from pathlib import Path

from sgr_cli.datasets.compression import decompressed_name, open_decompressed

TABLE_FORMATS = ("delimited", "workbook", "parquet", "json_records", "arff")
ARRAY_FORMATS = ("npy", "npz", "mat", "idx", "libsvm")

TABLE_EXTENSIONS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".data", ".dat"], "delimited"),
    **dict.fromkeys([".xlsx", ".xlsm"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json_records"),
    ".arff": "arff",
}
GENERIC_EXTENSIONS = (".txt", ".data", ".dat")  # used by many formats, so the content decides
IMAGE_EXTENSION = re.compile(r"\.(png|jpe?g|gif|bmp|tiff?|p[bgpn]m|webp|heic|avif|jp2|tga)$", re.I)
_FORMAT_BY_EXTENSION = {
    **TABLE_EXTENSIONS,
    **{f".{name}": name for name in ("npy", "npz", "mat", "libsvm")},
    **dict.fromkeys([".tar", ".tgz"], "tar"),
    **dict.fromkeys([".pkl", ".pickle", ".joblib"], "pickle"),
    **dict.fromkeys([".pt", ".pth"], "torch"),
}

_SIGNATURE_BYTES = 4096
_PAIR = rb"(?:[ \t]+(?:qid|\d+):[-+.\deE]+)"  # libsvm's index:value
_SIGNATURES = {
    "arff": rb"(?i)(?:\s|%.*+)*+@relation",
    # Comments or bare labels, and then a label with three pairs, or with fewer up to the line end
    "libsvm": rb"(?:#.*\n|[-+\d]+\s*\n)*+[-+.,\de]+(?:%b{3}|%b+\s*?(?:[#\n]|$))" % (_PAIR, _PAIR),
    "idx": rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]",
    "fasttext": rb"__label__[^\s,]+[ \t]",
    "pickle": rb"\x80[\x02-\x05]",
}


def get_extension(path: Path) -> str:
    """Return the extension in lower case, without any compression: .csv for a.CSV.gz."""
    return Path(decompressed_name(path)).suffix.lower()


def detect_format(path: Path) -> str:
    """Return the name of the file's format, or "" for an image or an unknown format."""
    extension = get_extension(path)
    by_extension = _FORMAT_BY_EXTENSION.get(extension, "")
    if by_extension and extension not in GENERIC_EXTENSIONS:
        return by_extension
    if not path.is_file():  # a pipe can be read only once
        return by_extension
    with open_decompressed(path) as file:
        start = file.read(_SIGNATURE_BYTES).removeprefix(codecs.BOM_UTF8)
    matches = (name for name, signature in _SIGNATURES.items() if re.match(signature, start))
    return next(matches, by_extension)
