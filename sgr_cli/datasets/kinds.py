"""Which format a file has, and how to convert those that are not read."""

import re
from pathlib import Path

from sgr_cli.common.errors import InputError
from sgr_cli.common.escaping import command_line
from sgr_cli.datasets.packing import opened, unpacked_name

TABLE_FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".data", ".dat"], "delimited"),
    **dict.fromkeys([".xlsx", ".xlsm"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json_records"),
    ".arff": "arff",
}
ARRAY_FORMATS = ("npy", "npz", "mat", "idx", "libsvm")
VAGUE_ENDINGS = (".txt", ".data", ".dat")  # which files of many formats have
_BY_ENDING = {
    **TABLE_FORMATS,
    **{f".{name}": name for name in ("npy", "npz", "mat", "libsvm", "tar")},
    ".tgz": "tar",
    **dict.fromkeys([".pkl", ".pickle", ".joblib"], "pickle"),
    **dict.fromkeys([".pt", ".pth"], "torch"),
}
_PAIR = rb"(?:[ \t]+(?:qid|\d+):[-+.\deE]+)"
_BY_START = {
    "arff": rb"(?i)(?:\s|%.*+)*+@relation",
    "libsvm": rb"(?:#.*\n|[-+\d]+\s*\n)*+[-+.,\de]+(?:%b{3}|%b+\s*?(?:[#\n]|$))" % (_PAIR, _PAIR),
    "idx": rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]",
    "fasttext": rb"__label__[^\s,]+[ \t]",
    "pickle": rb"\x80[\x02-\x05]",
}
_AS_ARRAYS = (
    "np.savez('converted.npz', **(d if isinstance(d, dict) else dict(zip('Xy', d)) "
    "if isinstance(d, tuple) else dict(X=d)))"
)
# What each format is called, and a program that converts the file sys.argv[1].
_UNSUPPORTED = {
    "pickle": (
        "a pickle, which is unsupported since loading it can run any code. If you trust it,",
        "import sys, joblib, numpy as np; d = joblib.load(sys.argv[1]); "
        f"d.to_parquet('converted.parquet') if hasattr(d, 'to_parquet') else {_AS_ARRAYS}",
    ),
    "torch": (
        "a PyTorch file, which is unsupported since it is a pickle. If you trust it,",
        "import sys, torch, numpy as np; "
        f"d = torch.load(sys.argv[1], map_location='cpu', weights_only=False); {_AS_ARRAYS}",
    ),
    "fasttext": (
        "in fastText's format, which is unsupported. To read it as a table,",
        "import sys, pandas as pd; s = pd.read_fwf(sys.argv[1], colspecs=[(0, None)], "
        r"header=None)[0]; pd.DataFrame(dict(text=s.str.replace(r'__label__\S+\s*', '', "
        r"regex=True), label=s.str.findall(r'__label__(\S+)').str.join(';')))"
        ".to_csv('converted.csv', index=False)",
    ),
}


def ending_of(path: Path) -> str:
    """That of the file once it is unpacked, in small letters."""
    return Path(unpacked_name(path)).suffix.lower()


def format_of(path: Path) -> str:
    """By the file's ending or, where that says little, by its first bytes. "" if it is unknown."""
    ending = ending_of(path)
    named = _BY_ENDING.get(ending, "")
    if (named and ending not in VAGUE_ENDINGS) or not path.is_file():  # a pipe is read only once
        return named
    with opened(path) as file:
        start = file.read(4096).removeprefix(b"\xef\xbb\xbf")
    return next((name for name, mark in _BY_START.items() if re.match(mark, start)), named)


def supported_format(path: Path) -> str:
    name = format_of(path)
    if name == "tar":
        raise InputError(f"{path} is an archive. Unpack it, and give the folder.")
    if name in _UNSUPPORTED:
        what, program = _UNSUPPORTED[name]
        raise InputError(f"{path} is {what} convert it with:\n{conversion(program, path)}")
    return name


def conversion(program: str, *arguments: object) -> str:
    """The command that runs a line of Python on a file. Double quotes suit every shell."""
    return f'python -c "{program}" {command_line(*arguments)}'
