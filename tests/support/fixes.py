"""Running `sgr fix` on a small table with one verdict of each kind."""

from pathlib import Path

import pandas as pd

VERDICTS = "sample,label,drop\n0,dog,\n1,dog,\n2,,True\n3,cat,\n"
FRAME = pd.DataFrame({"x": [1.5, 2, 4, 8, 9], "label": ["cat", "dog", "cat", None, "dog"]})
FIXED = ["dog", "dog", "cat", "dog"]


def run_fix(sgr, source, out, *flags, verdicts=VERDICTS, status=0):
    """Write `verdicts` to verdicts.csv unless it is None, and run the command with that file."""
    if verdicts:
        write("verdicts.csv", verdicts)
    return sgr("fix", source, "--reviewed", "verdicts.csv", "--out", out, *flags, status=status)


def write(name, text):
    Path(name).write_text(text, "utf-8")
