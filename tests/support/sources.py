"""Small sources for the commands that read a user's own data."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits, load_wine

NAMES = np.array(["007", "NA", "Zoë", "=1+1", "<b>"])
LINEAR = "sklearn.linear_model.RidgeClassifier"


def read_output(path):
    """Read a command's CSV, with its names and labels as text."""
    return pd.read_csv(
        path,
        keep_default_na=False,
        dtype={"sample": str, "given": str, "suggested": str, "predicted": str},
    )


def write_wine():
    """Write wine.csv, and its halves as train.csv and an unlabelled query.csv."""
    table = load_wine(as_frame=True).frame.rename(columns={"target": "Label"})
    table.to_csv("wine.csv", index=False)
    table[::2].to_csv("train.csv", index=False)
    table[1::2].drop(columns="Label").iloc[:, ::-1].to_csv("query.csv", index=False)
    return table


def write_pictures():
    """Write a folder of digits for each of NAMES, with one image in the wrong folder."""
    digits = load_digits(n_class=5)
    for row in range(100):
        folder = Path("pictures", NAMES[4 if row == 0 else digits.target[row]])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray((15 * digits.images[row]).astype(np.uint8)).save(folder / f"{row}.png")
    Path("pictures/notes.txt").write_text("not an image")
    return "pictures"


def make_orders():
    """Return a mixed table and, for three of its columns, labels that only that column explains."""
    rng = np.random.default_rng(0)
    n = 160
    kind, mood = rng.integers(2, size=(2, n))
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1400, size=n), "D")
    words = np.array([["awful", "broken", "late"], ["lovely", "perfect", "quick"]])
    filler = [f"word{i}" for i in range(30)]
    table = pd.DataFrame(
        {
            "order": [f"o{i}" for i in range(n)],
            "price": np.where(np.arange(n) % 8, rng.normal(size=n), np.nan),
            "shop": np.array([["north", "east"], ["web", "app"]])[kind, rng.integers(2, size=n)],
            "day": days,
            "note": [" ".join([*rng.choice(words[m], 2), *rng.choice(filler, 4)]) for m in mood],
        }
    )
    return table, {"shop": kind, "note": mood, "day": (days.year > 2021) * 1}
