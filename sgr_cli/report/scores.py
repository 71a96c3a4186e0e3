"""Any measure of a study as means over its splits, by method, run, level and parameter."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.report import words
from sgr_cli.report.words import Study, runs_of
from sgr_cli.study.metrics import DETECTION_METRICS, METRICS
from sgr_cli.study.results.reading import Run

IN_EVERY_RUN = [*METRICS, *DETECTION_METRICS, "certified_share", "clipped_share"]
_KEYS = ["point", "method", "curve", "noise", "x", "of_splits"]
_LAMBDA_NAMES = ("lambda", "lam", "λ")


def scores(study: Study, measure: str | None = None, parameter: str | None = None) -> pd.DataFrame:
    """The mean, std and n_splits of a measure, by default the metric, where it is defined.

    There is a row for each `point` (the position of a run), `curve`, level of `noise`, and value
    `x` of the parameter. A curve is a `method` at its chosen setting. No setting is chosen for
    detecting wrong labels, so there each one that differs is a curve.
    """
    runs, parts = runs_of(study), []
    trials = pd.concat([_trials(run, measure).assign(point=n) for n, run in enumerate(runs)])
    trials = trials.reset_index(drop=True)
    names, classifiers = words.names_in(*runs), {m for run in runs for m in run.classifiers}
    is_chosen = trials["method"].isin(classifiers) & (measure not in DETECTION_METRICS)
    parameters = pd.DataFrame(index=trials.index)
    if parameter or not is_chosen.all():
        parameters = pd.concat([run.parameters[run.succeeded] for run in runs], ignore_index=True)

    for label, name in names.items():
        rows = trials[trials["method"] == label].assign(curve=name, x=np.nan)
        if rows["value"].isna().all():
            continue
        own = parameters.loc[rows.index].dropna(axis="columns", how="all").map(_plain)
        if column := parameter and _column_of(parameter, list(own)):
            rows["x"] = own.pop(column)
        varied = own.loc[:, own.nunique() > 1]
        if parameter and not column and len(varied.columns):
            continue  # the parameter may go by another name here, so a level line could mislead
        if not is_chosen[rows.index].all():
            parts.append(_distinct_settings(rows, varied))
        else:
            parts.append(_at_chosen_values(rows, varied) if column else rows[rows["selected"]])
    whole = pd.concat(parts) if parts else trials.iloc[:0].assign(curve="", x=np.nan)
    groups = whole.dropna(subset="value").groupby(_KEYS, sort=False, dropna=False)["value"]
    return groups.agg(mean="mean", std="std", n_splits="size").reset_index()


def parameters_of(study: Study) -> list[str]:
    columns = (run.parameters.dropna(axis="columns", how="all") for run in runs_of(study))
    return list(dict.fromkeys(name for each in columns for name in each))


def _trials(run: Run, measure: str | None) -> pd.DataFrame:
    """The trials that count, with the measure's `value`. Equal results have equal `digest`s."""
    if measure and measure not in (*run.measures, *IN_EVERY_RUN):  # only other runs have it
        results = pd.DataFrame({"value": np.nan}, run.trials.index)
    elif measure not in DETECTION_METRICS:
        results = run.values(measure or run.metric.name).rename("value").to_frame()
    else:
        keys = ["method", "params", "lambda", "split", "noise"]
        keys = [key for key in keys if run.detection[key].notna().any()]
        found = run.trials[keys].merge(run.detection, "left", keys) if keys else run.detection
        results = found[list(DETECTION_METRICS)].reindex(run.trials.index).astype(float)
        results["value"] = results[measure]
    return run.trials[["method", "split", "noise", "selected"]].assign(
        value=results["value"],
        digest=pd.util.hash_pandas_object(results, index=False),
        of_splits=run.n_splits,
    )[run.succeeded]


def _plain(value: Any) -> float | str:
    """A parameter's value as a number, or else as a config has it."""
    if isinstance(value, bool | np.bool_ | list | dict):
        return json.dumps(value, default=bool)
    return "null" if pd.isna(value) else value


def _column_of(parameter: str, columns: list[str]) -> str | None:
    """The parameter's dotted name. That of a nested estimator may be given by its last part."""
    wanted = _LAMBDA_NAMES if parameter in _LAMBDA_NAMES else (parameter,)
    pattern = rf"(.*(\.|__))?({'|'.join(map(re.escape, wanted))})"
    return min((name for name in columns if re.fullmatch(pattern, name)), key=len, default=None)


def _at_chosen_values(rows: pd.DataFrame, varied: pd.DataFrame) -> pd.DataFrame:
    """The trials whose other parameters are those most often chosen at their level."""
    if varied.columns.empty:
        return rows
    rows = rows.assign(setting=varied.groupby(list(varied), sort=False).ngroup())
    keys = ["point", "noise", "setting"]
    counts = rows[rows["selected"]].groupby(keys).size().sort_values(ascending=False, kind="stable")
    return rows.merge(counts.reset_index()[keys].drop_duplicates(keys[:2]))


def _distinct_settings(rows: pd.DataFrame, varied: pd.DataFrame) -> pd.DataFrame:
    """Name each curve by the parameters that change its results, and drop the repeats."""
    place = [rows[key] for key in ("point", "split", "noise", "x")]
    for name in list(varied):
        others = [varied[other] for other in varied if other != name]
        if rows["digest"].groupby(place + others, sort=False, dropna=False).nunique().max() == 1:
            varied = varied.drop(columns=name)
    if len(varied.columns):
        settings = [
            ", ".join(
                f"{words.key_title(key)} = {words.shown(value)}" for key, value in row.items()
            )
            for row in varied.to_dict("records")
        ]
        rows = rows.assign(curve=rows["curve"] + [f" ({setting})" for setting in settings])
    return rows.drop_duplicates(["point", "curve", "split", "noise", "x"])
