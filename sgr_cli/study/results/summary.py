"""Choosing each method's setting, and summing up the chosen trials."""

import numpy as np
import pandas as pd

from sgr_cli.classifiers.outcomes import OK

TRIAL_COLUMNS = [
    *("method", "params", "lambda", "split", "noise", "n_train", "n_test", "n_flipped"),
    *("errors", "error_rate", "selected", "status"),
    *("validation_error", "clipped_share", "certified_share"),
]
SUMMARY_COLUMNS = ["method", "noise", "params", "lambda", "error_mean", "error_std", "n_splits"]
DETECTION_COLUMNS = [
    "method",
    "split",
    "noise",
    "auroc",
    "average_precision",
    "precision",
    "recall",
]


def with_selection(trials: pd.DataFrame, selection: str) -> pd.DataFrame:
    """Add `error_rate` and `selected`. Only sound trials are chosen, and ties go to the first."""
    shares = ["validation_error", "clipped_share", "certified_share"]
    trials = trials.astype({"errors": "Int64", **dict.fromkeys(shares, float)})
    trials["error_rate"] = trials["errors"].astype(float) / trials["n_test"]
    sound = trials[trials["status"] == OK]
    if selection == "validation":
        ranked = sound.sort_values(["validation_error", "setting"])
        chosen = ranked.drop_duplicates(["method", "noise", "split"]).index
    else:
        setting = ["method", "noise", "setting"]
        scores = sound.groupby(setting)["error_rate"].agg(["size", "mean"]).round(12).reset_index()
        # A setting must not win by having failed on the hard splits.
        ranked = scores.sort_values(["size", "mean", "setting"], ascending=[False, True, True])
        best = ranked.drop_duplicates(["method", "noise"])[setting]
        chosen = pd.Index(sound.reset_index().merge(best)["index"])
    return trials.assign(selected=trials.index.isin(chosen))


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each method and level. One with no sound trial has no error, and 0 splits."""
    rows = []
    for (method, noise), group in trials.groupby(["method", "noise"], sort=False):
        chosen = group[group["selected"]]
        params, lam = "", np.nan
        if len(chosen):
            commonest = chosen[chosen["setting"] == chosen["setting"].mode().min()].iloc[0]
            params, lam = commonest["params"], commonest["lambda"]
        errors = chosen["error_rate"]
        rows.append(
            (method, noise, params, lam, errors.mean(), round(errors.std(), 14), len(errors))
        )
    return pd.DataFrame(rows, columns=SUMMARY_COLUMNS)


def detection_table(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each chosen trial of a method that scores labels."""
    judged = trials[trials["selected"] & trials["detection"].notna()]
    rows = [
        {"method": row.method, "split": row.split, "noise": row.noise, **row.detection}
        for row in judged.sort_values(["method", "split", "noise"]).itertuples()
    ]
    return pd.DataFrame(rows, columns=DETECTION_COLUMNS)
