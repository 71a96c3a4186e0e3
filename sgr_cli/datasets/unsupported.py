"""Errors for input that is recognised but not supported, each with a command that converts it."""

from pathlib import Path

from sgr_cli.common.errors import InputError
from sgr_cli.common.escaping import command_line
from sgr_cli.datasets.file_types import detect_format, get_extension

# The programs are for `python -c`, so each is one line. They convert the file sys.argv[1].
_SAVE_ARRAYS = (
    "np.savez('converted.npz', **(d if isinstance(d, dict) else dict(zip('Xy', d)) "
    "if isinstance(d, tuple) else dict(X=d)))"
)
_FORMATS = {  # the explanation and the program
    "pickle": (
        "a pickle, which is unsupported since loading it can run any code. If you trust it,",
        "import sys, joblib, numpy as np; d = joblib.load(sys.argv[1]); "
        f"d.to_parquet('converted.parquet') if hasattr(d, 'to_parquet') else {_SAVE_ARRAYS}",
    ),
    "torch": (
        "a PyTorch file, which is unsupported since it is a pickle. If you trust it,",
        "import sys, torch, numpy as np; "
        f"d = torch.load(sys.argv[1], map_location='cpu', weights_only=False); {_SAVE_ARRAYS}",
    ),
    "fasttext": (
        "in fastText's format, which is unsupported. To read it as a table,",
        "import sys, pandas as pd; s = pd.read_fwf(sys.argv[1], colspecs=[(0, None)], "
        r"header=None)[0]; pd.DataFrame(dict(text=s.str.replace(r'__label__\S+\s*', '', "
        r"regex=True), label=s.str.findall(r'__label__(\S+)').str.join(';')))"
        ".to_csv('converted.csv', index=False)",
    ),
}
_FLATTEN_TAXONOMY = (
    "import sys, json; json.dump(json.load(open(sys.argv[1], 'rb'), object_hook=lambda d: "
    "dict(choices=['/'.join(x) for x in d['taxonomy']]) if list(d) == ['taxonomy'] else d), "
    "open('converted.json', 'w'))"
)
_EXTRACT_FIELD = (
    "import sys, yaml, pandas as pd; _, p, c, field = sys.argv; d = pd.read_{reader}; "
    "d[c] = d[c].map(lambda x: yaml.safe_load(x) if isinstance(x, str) else x)"
    ".map(lambda x: x if x is None or isinstance(x, (dict, float)) else next(iter(x), None))"
    ".str.get(field).map(str, na_action='ignore'); d.to_parquet('converted.parquet')"
)
_PANDAS_READERS = {
    "parquet": "parquet(p)",
    "workbook": "excel(p)",
    "json_records": "json(p, lines=True)",
}


def detect_supported_format(path: Path) -> str:
    """Return the file's format like `detect_format`, but refuse one that is not supported."""
    name = detect_format(path)
    if name == "tar":
        raise InputError(f"{path} is an archive. Unpack it, and give the folder.")
    if name in _FORMATS:
        explanation, program = _FORMATS[name]
        raise InputError(f"{path} is {explanation} convert it with:\n{_command(program, path)}")
    return name


def taxonomy_error(path: Path) -> InputError:
    """Return the error for an export of Label Studio whose labels are paths in a taxonomy."""
    return InputError(
        f"The labels of {path} are a taxonomy, which is unsupported. To make a class of each "
        f"path, convert it with:\n{_command(_FLATTEN_TAXONOMY, path)}"
    )


def object_labels_error(source: Path, file: Path, column: str) -> InputError:
    """Return the error for a label column of objects. `file` is the source or one of its parts."""
    if get_extension(file) == ".json":
        reader = "json(p)"
    else:
        reader = _PANDAS_READERS.get(detect_format(file), "csv(p)")
    command = _command(_EXTRACT_FIELD.format(reader=reader), file, column, "FIELD")
    return InputError(
        f"The labels of {source} are objects, which are unsupported. To take each sample's class "
        f"from its first object, run this with FIELD replaced by the field's name:\n{command}"
    )


def _command(program: str, *arguments: object) -> str:
    return f'python -c "{program}" {command_line(*arguments)}'  # double quotes suit every shell
