"""Averaging a study's trials into the numbers that its figures and tables show."""

import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.report import display
from sgr_cli.report.display import RunOrSweep, list_runs
from sgr_cli.study.metrics import DETECTION_METRICS, METRICS
from sgr_cli.study.results.reading import Run

# Every run has these, whatever its config lists under `measures`.
STANDARD_MEASURES = [*METRICS, *DETECTION_METRICS, "certified_share", "clipped_share"]
_LAMBDA_NAMES = ("lambda", "lam", "λ")


def extra_measures(study: RunOrSweep) -> list[str]:
    """List the measures that the config asks for besides its metric."""
    names = (name for run in list_runs(study) for name in run.measures if name != run.metric.name)
    return list(dict.fromkeys(names))


def average_over_splits(
    study: RunOrSweep, measure: str | None = None, parameter: str | None = None
) -> pd.DataFrame:
    """Average a measure, by default the study's metric, over the splits where it is defined.

    A row of the result is identified by these columns:

    - `point`, the position of the run in its sweep;
    - `method`, the method's label, and `curve`, its name in a legend;
    - `noise`, the level;
    - `x`, the value of `parameter`, or NaN if the method has no such parameter.

    Its numbers are `mean` and `std`, over `n_splits` of the run's `total_splits`.

    A classifier is one curve, at its selected setting. No setting is selected for detecting wrong
    labels, so there each setting that gives other results is a curve of its own.
    """
    runs = list_runs(study)
    trials = pd.concat(
        [_measured_trials(run, measure).assign(point=point) for point, run in enumerate(runs)],
        ignore_index=True,
    )
    classifiers = {label for run in runs for label in run.classifiers}
    has_selection = trials["method"].isin(classifiers) & (measure not in DETECTION_METRICS)
    settings = pd.DataFrame(index=trials.index)
    if parameter or not has_selection.all():  # parsing them is slow, and otherwise needless
        settings = pd.concat([run.parameters[run.succeeded] for run in runs], ignore_index=True)

    curves = []
    for label, name in display.method_names(*runs).items():
        rows = trials[trials["method"] == label].assign(curve=name, x=np.nan)
        if rows["value"].isna().all():
            continue
        params = settings.loc[rows.index].dropna(axis="columns", how="all").map(_number_or_text)
        matches = _find_parameter(parameter, params.columns) if parameter else []
        x_name = min(matches, key=len, default=None)  # the least deeply nested
        if x_name:
            rows["x"] = params.pop(x_name)
        tuned = params.loc[:, params.nunique() > 1]
        if parameter and not x_name and len(tuned.columns):
            continue  # it may have the parameter under another name, so a flat line would mislead
        if not has_selection[rows.index].all():
            curves.append(_split_by_setting(rows, tuned))
        elif x_name:
            curves.append(_at_most_selected(rows, tuned))
        else:
            curves.append(rows[rows["selected"]])

    shown = pd.concat(curves) if curves else trials.iloc[:0].assign(curve="", x=np.nan)
    keys = ["point", "method", "curve", "noise", "x", "total_splits"]
    values = shown.dropna(subset="value").groupby(keys, sort=False, dropna=False)["value"]
    return values.agg(mean="mean", std="std", n_splits="size").reset_index()


def average_over_levels(run: Run) -> pd.Series:
    """Average the metric over the noise levels, by method and split. A split needs every level."""
    selected = run.trials.assign(value=run.values(run.metric.name))[run.trials["selected"]]
    by_split = selected.groupby(["method", "split"])["value"].agg(["mean", "size"])
    return by_split.loc[by_split["size"] == len(run.levels), "mean"]


def detector_precisions(study: RunOrSweep) -> pd.DataFrame:
    """Return the mean average precision over the levels, by run (row) and detector (column)."""
    precisions = average_over_splits(study, "average_precision")
    by_level = precisions.pivot(index=["point", "noise"], columns="curve", values="mean")
    means = by_level.groupby("point").agg(lambda levels: levels.mean(skipna=False))
    return means[precisions["curve"].unique()]


def trial_lambdas(run: Run) -> pd.Series:
    """Return each trial's λ, or NaN where its method has none or several."""
    columns = _find_parameter("lambda", run.parameters.columns)
    values = run.parameters[columns].apply(pd.to_numeric, errors="coerce")
    return values.max(axis=1).where(values.count(axis=1) == 1)


def _find_parameter(name: str, columns: Iterable[str]) -> list[str]:
    """Return the columns that hold the parameter, also within nested estimators.

    >>> _find_parameter("lambda", ["estimator.lam", "clam", "C"])
    ['estimator.lam']
    """
    synonyms = _LAMBDA_NAMES if name in _LAMBDA_NAMES else [name]
    pattern = rf"(.*(\.|__))?({'|'.join(map(re.escape, synonyms))})"
    return [column for column in columns if re.fullmatch(pattern, column)]


def _measured_trials(run: Run, measure: str | None) -> pd.DataFrame:
    """Return the successful trials, with the measure's `value` and a `hash` of their results."""
    if measure in DETECTION_METRICS:
        keys = ["method", "params", "lambda", "split", "noise"]
        keys = [key for key in keys if run.detection[key].notna().any()]  # old folders lack some
        joined = run.trials[keys].merge(run.detection, "left", keys) if keys else run.detection
        results = joined[list(DETECTION_METRICS)].reindex(run.trials.index).astype(float)
        results["value"] = results[measure]
    elif not measure or measure in (*run.measures, *STANDARD_MEASURES):
        results = run.values(measure or run.metric.name).to_frame("value")
    else:  # only other runs of the sweep have this measure
        results = pd.DataFrame({"value": np.nan}, run.trials.index)
    trials = run.trials[["method", "split", "noise", "selected"]].assign(
        value=results["value"],
        hash=pd.util.hash_pandas_object(results, index=False),
        total_splits=run.n_splits,
    )
    return trials[run.succeeded]


def _number_or_text(value: Any) -> float | str:
    """Return a parameter's value in a form that can be grouped: a number, or text as in YAML."""
    if isinstance(value, bool | np.bool_ | list | dict):
        return json.dumps(value, default=bool)
    return "null" if pd.isna(value) else value


def _at_most_selected(trials: pd.DataFrame, tuned: pd.DataFrame) -> pd.DataFrame:
    """Keep the trials whose `tuned` parameters were selected most often in their run and level."""
    if tuned.columns.empty:
        return trials
    trials = trials.assign(setting=tuned.groupby(list(tuned), sort=False).ngroup())
    counts = trials[trials["selected"]].groupby(["point", "noise", "setting"]).size()
    ranked = counts.sort_values(ascending=False, kind="stable").index.to_frame(index=False)
    return trials.merge(ranked.drop_duplicates(["point", "noise"]))


def _split_by_setting(trials: pd.DataFrame, tuned: pd.DataFrame) -> pd.DataFrame:
    """Make a curve of each setting, ignoring the `tuned` parameters that change no result."""
    conditions = [trials[key] for key in ("point", "split", "noise", "x")]
    for name in list(tuned):
        all_else = conditions + [tuned[other] for other in tuned if other != name]
        if trials["hash"].groupby(all_else, sort=False, dropna=False).nunique().max() == 1:
            tuned = tuned.drop(columns=name)

    def describe(setting: dict) -> str:
        items = (f"{display.format_key(k)} = {display.format_value(v)}" for k, v in setting.items())
        return f" ({', '.join(items)})"

    if len(tuned.columns):
        trials = trials.assign(
            curve=trials["curve"] + list(map(describe, tuned.to_dict("records")))
        )
    return trials.drop_duplicates(["point", "curve", "split", "noise", "x"])
