"""Describing a study in words: the conditions that its runs share, and those that vary."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from sgr_cli.common.errors import pluralize
from sgr_cli.report import display
from sgr_cli.report.display import MISSING, RunOrSweep, list_runs
from sgr_cli.study.results.reading import DATA_KEYS, Run, Sweep

_DATA_NAMES = {
    "yale": "Yale",
    "yaleb": "Extended Yale B",
    "orl": "ORL",
    "agnews": "AG News",
    "digits": "Digits",
    "iris": "Iris",
    "wine": "Wine",
    "breast_cancer": "Breast cancer",
    "synthetic": "Made-up classes",
}
_NOISES = {
    "given": "labels as given",
    "instance": "instance-dependent noise",
    "transition": "noise by a transition matrix",
}
_CORRUPTIONS = {  # a phrase for the part of the data, and one for the level
    "pixels": ("random pixels in {} images", "{} of each image"),
    "block": ("a block over {} images", "{} of each image"),
    "bounded": ("a random vector added to {} samples", "{} of each sample's norm"),
    "gaussian": ("normal noise added to {} samples", "{} of each feature's deviation"),
}
_PARTS = {"test": "test", "train": "training", "both": "all"}
_REDUCTIONS = {"pca": " after PCA", "random": " after random projection"}
_LONGEST_VALUE = 32  # in characters


def split_about(study: RunOrSweep) -> tuple[str, list[str]]:
    """Split the config's `about` into a title and paragraphs.

    The title is its first line if a blank line follows that, and otherwise the study's name.
    """
    first, *rest = (study.manifest.about or "").strip().split("\n\n")
    if rest and "\n" not in first:
        return first, rest
    return study.manifest.name, list(filter(None, [first, *rest]))


def describe_study(study: RunOrSweep) -> str:
    """List the conditions that all runs share, such as "Yale, 49 features, uniform noise"."""
    runs = list_runs(study)
    first, *others = map(_describe_run, runs)
    shared = [phrase for phrase in first if all(phrase in other for other in others)]
    if isinstance(study, Sweep) and (n_data_sets := count_data_sets(study)) > 1:
        shared.insert(0, pluralize(n_data_sets, "data set"))
    return ", ".join(shared) or pluralize(len(runs), "run")


def count_data_sets(sweep: Sweep) -> int:
    """Count the distinct data sets of a sweep. Only a sweep of the data itself has several."""
    return len(set(sweep.data_sets)) if set(DATA_KEYS) & set(sweep.keys) else 1


def is_tuned(run: Run) -> bool:
    """Return whether any classifier had more than one setting to choose from."""
    return run.trials["method"].isin(run.classifiers).sum() > len(run.summary) * run.n_splits


def _describe_run(run: Run) -> list[str]:
    """Return phrases for the run's data, features, noise, corruption, splits and selection."""
    manifest, data = run.manifest, run.manifest.data
    noun = "HOG feature" if data.feature_kind == "hog" else "feature"
    if data.whitened:
        noun = f"whitened {noun}"
    phrases = [
        data.name or _DATA_NAMES.get(data.source, data.source),
        pluralize(data.n_features, noun) + _REDUCTIONS.get(data.reduce or "", ""),
        _NOISES.get(manifest.noise_kind, f"{manifest.noise_kind} noise"),
    ]
    if corruption := manifest.corruption:
        kind, amount = _CORRUPTIONS[corruption.kind]
        phrases.append(kind.format(_PARTS[corruption.part]))
        phrases.append(amount.format(display.format_level(corruption.level)))

    if not run.trials["n_test"].any():
        phrases.append(f"{pluralize(run.n_splits, 'draw')} on the whole data")
    elif manifest.fixed_split:
        phrases.append(f"{pluralize(run.n_splits, 'draw')} on a fixed split")
    else:
        phrases.append(pluralize(run.n_splits, "split") + (" by group" if manifest.grouped else ""))

    if is_tuned(run):
        if manifest.selection == "test":
            way = f"by test {run.metric.noun.removeprefix('test ')}"
        else:
            way = "on the validation set" if manifest.validation_set else "by cross-validation"
        phrases.append(f"settings chosen {way}")
    return phrases


def point_values(study: RunOrSweep) -> pd.DataFrame:
    """Tabulate what varies in a sweep, with a row for each run and values short enough for labels.

    A single run gives one row and no columns.
    """
    if isinstance(study, Run):
        return pd.DataFrame([{}])
    swept = pd.DataFrame([point.values for point in study.manifest.points])
    values = swept.apply(_shorten)
    for key in set(DATA_KEYS) & set(swept):
        names = pd.Series([_data_name(run) for run in study.runs])
        if pd.Series(study.data_sets).groupby(names).nunique().max() == 1:  # no name is ambiguous
            values[key] = names
    return _add_data_overrides(values, study.runs) if "data" in swept else values


def point_names(study: RunOrSweep) -> list[str]:
    """Return a name for each run, such as "Iris, pair noise"."""
    points = point_values(study).to_dict("index").values()
    return [
        ", ".join(display.format_key_value(str(key), value) for key, value in point.items())
        for point in points
    ]


def point_columns(study: RunOrSweep) -> tuple[list[str], list[list[str]]]:
    """Return the columns that name a run in a table: their titles, and each run's cells."""
    values = point_values(study)
    titles = [display.format_key(key) for key in values.columns]
    return titles, values.map(display.format_value).to_numpy().tolist()


def _add_data_overrides(values: pd.DataFrame, runs: list[Run]) -> pd.DataFrame:
    """Add columns for the keys that entries of `sweep.data` override, until no rows are equal."""
    kinds = pd.Series([run.manifest.noise_kind for run in runs])
    if kinds.nunique() > 1 and "sweep.noise" not in values:
        values["noise.kind"] = kinds
    conditions = pd.DataFrame([run.manifest.conditions for run in runs], dtype=object).map(_as_text)
    for key, texts in conditions.drop(columns="first split", errors="ignore").items():
        among_equal_rows = texts.groupby([values[column] for column in values])
        if among_equal_rows.nunique().max() > 1:
            values[key] = _shorten(texts)
    if values.duplicated().any():
        values["entry"] = [f"#{n + 1}" for n in values.groupby(list(values)).cumcount()]
    return values


def _shorten(values: pd.Series) -> pd.Series:
    """Shorten JSON values: mappings to the keys that differ, and long lists to a number like #2."""
    if all(str(value).startswith('{"') for value in values):
        by_key = pd.json_normalize(list(map(json.loads, values)))
        texts = by_key.astype(object).map(_as_text).apply(_shorten)
        differing = texts.where(by_key.notna()).loc[:, texts.nunique() > 1]
        rows = (row.dropna().items() for _, row in differing.iterrows())
        return pd.Series([", ".join(f"{k}: {text}" for k, text in row) or MISSING for row in rows])
    is_long = values.map(lambda value: str(value).startswith("[") and len(value) > _LONGEST_VALUE)
    numbers = pd.Series(pd.factorize(values.where(is_long))[0] + 1)
    return values.mask(is_long, "#" + numbers.astype(str)) if is_long.any() else values


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _data_name(run: Run) -> str:
    data = run.manifest.data
    return data.name or _DATA_NAMES.get(data.source) or Path(data.source).stem or "."
