"""Write wine.csv: scikit-learn's wine table, with a tenth of its labels made wrong."""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_wine

from sgr_cli import flip_labels

WINES = {0: "Barolo", 1: "Grignolino", 2: "Barbera"}


def noisy_wine() -> pd.DataFrame:
    measurements, classes = load_wine(return_X_y=True, as_frame=True)
    table = measurements.copy()
    table.insert(0, "id", [f"W{number:03}" for number in range(1, len(table) + 1)])
    table["label"] = flip_labels(classes.map(WINES), 0.1, random_state=0)
    return table


if __name__ == "__main__":
    noisy_wine().to_csv(Path(__file__).with_name("wine.csv"), index=False, lineterminator="\n")
