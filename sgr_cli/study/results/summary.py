"""Select each method's setting, and build a run's tables from its trials."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sgr_cli.classifiers.outcomes import SUCCESS_STATUSES
from sgr_cli.common.errors import pluralize
from sgr_cli.study.measures import ACCURACY, strip_module
from sgr_cli.study.metrics import METRICS, Metric
from sgr_cli.study.plan import Study
from sgr_cli.study.results.tables import (
    DETECTION_COLUMNS,
    NOISE_COLUMNS,
    TRIAL_COLUMNS,
    summary_columns,
)


def select_settings(trials: pd.DataFrame, selection: str, metric: Metric) -> pd.DataFrame:
    """Return the trials with the column `selected`, and the `loss` by which they were chosen.

    Only successful trials of methods that predict are selected, and ties go to the first setting.
    It also adds the rates that follow from the counts of errors.
    """
    empty = [name for name in TRIAL_COLUMNS if name not in trials or trials[name].isna().all()]
    trials = trials.assign(**dict.fromkeys(empty, np.nan)).astype({"errors": "Int64"})
    trials["error_rate"] = trials["errors"].astype(float) / trials["n_test"]
    trials["accuracy"] = 1 - trials["error_rate"]
    trials["validation_accuracy"] = 1 - trials["validation_error"]
    criterion = metric.validation_column if selection == "validation" else metric.column
    trials["loss"] = metric.sign * trials[criterion]

    candidates = trials[trials["status"].isin(SUCCESS_STATUSES) & trials["predicts"]]
    if selection == "validation":  # the best setting on each split
        ranked = candidates.sort_values(["loss", "setting"])
        selected = ranked.drop_duplicates(["method", "noise", "split"]).index
    else:  # the best setting on average over the splits
        keys = ["method", "noise", "setting"]
        scores = candidates.groupby(keys)["loss"].agg(["size", "mean"]).round(10).reset_index()
        # A setting must not win by having failed on the hard splits.
        ranked = scores.sort_values(["size", "mean", "setting"], ascending=[False, True, True])
        best = ranked.drop_duplicates(["method", "noise"])[keys]
        selected = pd.Index(candidates.reset_index().merge(best)["index"])
    return trials.assign(selected=trials.index.isin(selected))


class MeasureResults(NamedTuple):
    """What a study's measures gave."""

    table: pd.DataFrame  # a row for each trial, and the columns in the config's order
    names: list[str]  # of the measures that gave any number
    failures: list[str]  # a notice for each measure that failed


def collect_measures(study: Study, trials: pd.DataFrame) -> MeasureResults:
    """Turn the numbers that each trial holds under its measures' keys into columns."""
    requested = study.config.measures or []
    parts = {ACCURACY: trials[[ACCURACY]]} if ACCURACY in (study.config.metric, *requested) else {}
    names, failures = [], []
    for measure in study.measures:
        part = pd.DataFrame([numbers.get(measure.key, {}) for numbers in trials["measures"]])
        if part.columns.empty:  # it applied to no trial
            part[measure.name] = np.nan
        if part.notna().any(axis=None):
            names.append(measure.name)
        if taken := [column for other in parts.values() for column in other if column in part]:
            failures.append(f"The measure {measure.name} failed: another gives {taken[0]} too.")
        parts.setdefault(measure.name, part.drop(columns=taken))

        errors = trials["measure_failures"].str.get(measure.key).dropna()
        if len(errors):
            method, error = trials["method"][errors.index[0]], errors.iloc[0].rstrip(".")
            failures.append(
                f"The measure {measure.name} failed in {pluralize(len(errors), 'trial')}, first "
                f"with the method {method}: {error}. The trials count."
            )
    ordered = [parts[name] for name in dict.fromkeys([*map(strip_module, requested), *parts])]
    return MeasureResults(pd.concat([trials[[]], *ordered], axis="columns"), names, failures)


def summary_table(trials: pd.DataFrame, measures: pd.DataFrame) -> pd.DataFrame:
    """Return the mean and std of the selected trials, in a row for each method and level.

    If all trials of a row failed, it has 0 splits and no scores.
    """
    scores = {name: trials[metric.column] for name, metric in METRICS.items()}
    values = pd.DataFrame(scores | dict(measures.items()), trials.index)
    rows = []
    settings = trials[["method", "noise", "selected", "setting", "params", "lambda"]]
    for (method, noise), group in settings.groupby(["method", "noise"], sort=False):
        selected = group[group["selected"]]
        row = {"method": method, "noise": noise, "n_splits": len(selected)}
        if len(selected):
            commonest = selected[selected["setting"] == selected["setting"].mode().min()].iloc[0]
            row |= {"params": commonest["params"], "lambda": commonest["lambda"]}
        for name, column in values.loc[selected.index].items():
            # Rounding gives equal values a std of exactly 0.
            row |= {f"{name}_mean": column.mean(), f"{name}_std": round(column.std(), 14)}
        rows.append(row)
    return pd.DataFrame(rows, columns=summary_columns(measures))


def detection_table(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each successful trial of a method that scores labels, at every setting."""
    scored = trials[trials["status"].isin(SUCCESS_STATUSES) & trials["detection"].notna()]
    scored = scored.sort_values(["method", "setting", "split", "noise"])
    rows = [trial | trial["detection"] for trial in scored.to_dict("records")]
    return pd.DataFrame(rows, columns=DETECTION_COLUMNS)


def noise_table(study: Study) -> pd.DataFrame:
    """Count the training samples of each class that got each label, leaving out counts of 0."""
    classes, rows = study.shared_data.classes, []
    for number, split in study.splits.items():
        y_true = study.y_true[split.train]
        if y_true.min() < 0:  # some true labels are unknown
            continue
        for labels in study.noisy_labels(number):
            cells, counts = np.unique(y_true * len(classes) + labels.train, return_counts=True)
            for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
                true, given = divmod(cell, len(classes))
                rows.append((number, labels.level, classes[true], classes[given], count))
    return pd.DataFrame(rows, columns=NOISE_COLUMNS)
