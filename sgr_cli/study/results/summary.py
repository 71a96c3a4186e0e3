"""Choosing each method's setting, and summing up the chosen trials."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from sgr_cli.classifiers.outcomes import SUCCESS_STATUSES
from sgr_cli.study.metrics import METRICS, Metric

# Folders of the same format may lack these, since they joined it later.
ADDED_COLUMNS = {
    "trials": [
        "balanced_accuracy",
        "macro_f1",
        "validation_balanced_accuracy",
        "validation_macro_f1",
    ],
    "summary": ["balanced_accuracy_mean", "balanced_accuracy_std", "macro_f1_mean", "macro_f1_std"],
    "detection": ["precision_at_k", "params", "lambda", "selected"],
}
TRIAL_COLUMNS = [
    "method",
    "params",
    "lambda",
    "split",
    "noise",
    "n_train",
    "n_test",
    "n_flipped",
    "errors",
    "error_rate",
    "selected",
    "status",
    "validation_error",
    "clipped_share",
    "certified_share",
    *ADDED_COLUMNS["trials"],
]
SUMMARY_COLUMNS = [
    "method",
    "noise",
    "params",
    "lambda",
    "error_mean",
    "error_std",
    "n_splits",
    *ADDED_COLUMNS["summary"],
]
NOISE_COLUMNS = ["split", "noise", "class", "label", "count"]
TIMING_COLUMNS = ["method", "params", "lambda", "split", "noise", "selected", "seconds"]
DETECTION_COLUMNS = [
    "method",
    "split",
    "noise",
    "auroc",
    "average_precision",
    "precision",
    "recall",
    *ADDED_COLUMNS["detection"],
]


def with_selection(trials: pd.DataFrame, selection: str, metric: Metric) -> pd.DataFrame:
    """Add `error_rate`, `accuracy`, `selected`, and the `loss` by which settings are chosen.

    Only sound trials of methods that predict are chosen, and ties go to the first.
    """
    unsure = [name for name in TRIAL_COLUMNS if name not in trials or trials[name].isna().all()]
    trials = trials.assign(**dict.fromkeys(unsure, np.nan)).astype({"errors": "Int64"})
    trials["error_rate"] = trials["errors"].astype(float) / trials["n_test"]
    trials["accuracy"] = 1 - trials["error_rate"]
    trials["validation_accuracy"] = 1 - trials["validation_error"]
    criterion = metric.validation_column if selection == "validation" else metric.column
    trials["loss"] = metric.sign * trials[criterion]
    sound = trials[trials["status"].isin(SUCCESS_STATUSES) & trials["predicts"]]
    if selection == "validation":
        ranked = sound.sort_values(["loss", "setting"])
        chosen = ranked.drop_duplicates(["method", "noise", "split"]).index
    else:
        setting = ["method", "noise", "setting"]
        scores = sound.groupby(setting)["loss"].agg(["size", "mean"]).round(10).reset_index()
        # A setting must not win by having failed on the hard splits.
        ranked = scores.sort_values(["size", "mean", "setting"], ascending=[False, True, True])
        best = ranked.drop_duplicates(["method", "noise"])[setting]
        chosen = pd.Index(sound.reset_index().merge(best)["index"])
    return trials.assign(selected=trials.index.isin(chosen))


def summary_columns(measures: Iterable[str]) -> list[str]:
    return SUMMARY_COLUMNS + [f"{name}_{part}" for name in measures for part in ("mean", "std")]


def summarise(trials: pd.DataFrame, measures: pd.DataFrame) -> pd.DataFrame:
    """A row for each method and level. One with no sound trial has no error, and 0 splits."""
    scores = {name: trials[metric.column] for name, metric in METRICS.items()}
    values = pd.DataFrame(scores | dict(measures.items()), trials.index)
    rows = []
    settings = trials[["method", "noise", "selected", "setting", "params", "lambda"]]
    for (method, noise), group in settings.groupby(["method", "noise"], sort=False):
        chosen = group[group["selected"]]
        row = {"method": method, "noise": noise, "n_splits": len(chosen)}
        if len(chosen):
            commonest = chosen[chosen["setting"] == chosen["setting"].mode().min()].iloc[0]
            row |= {"params": commonest["params"], "lambda": commonest["lambda"]}
        for name, own in values.loc[chosen.index].items():
            row |= {f"{name}_mean": own.mean(), f"{name}_std": round(own.std(), 14)}
        rows.append(row)
    return pd.DataFrame(rows, columns=summary_columns(measures))


def detection_table(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each sound trial of a method that scores labels, at every one of its settings."""
    judged = trials[trials["status"].isin(SUCCESS_STATUSES) & trials["detection"].notna()]
    judged = judged.sort_values(["method", "setting", "split", "noise"])
    rows = [trial | trial["detection"] for trial in judged.to_dict("records")]
    return pd.DataFrame(rows, columns=DETECTION_COLUMNS)
