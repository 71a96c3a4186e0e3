"""Describing the conditions of a study: what all its runs share, and what tells them apart."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from sgr_cli.common.errors import pluralize
from sgr_cli.report import words
from sgr_cli.report.words import Study, runs_of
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
_CORRUPTIONS = {
    "pixels": ("random pixels in {} images", "{} of each image"),
    "block": ("a block over {} images", "{} of each image"),
    "bounded": ("a random vector added to {} samples", "{} of each sample's norm"),
    "gaussian": ("normal noise added to {} samples", "{} of each feature's deviation"),
}
_PARTS = {"test": "test", "train": "training", "both": "all"}
_REDUCTIONS = {"pca": " after PCA", "random": " after random projection"}
_LONGEST_VALUE = 32  # in characters


def title_and_question(study: Study) -> tuple[str, list[str]]:
    """The paragraphs of `about`. A first line that stands apart is the title, and else the name."""
    first, *rest = (study.manifest.about or "").strip().split("\n\n")
    if rest and "\n" not in first:
        return first, rest
    return study.manifest.name, list(filter(None, [first, *rest]))


def description(study: Study) -> str:
    """What a reader must know of all the study's runs to make sense of their numbers."""
    first, *others = map(_facts, runs_of(study))
    shared = [fact for fact in first if all(fact in each for each in others)]
    has_data_sets = isinstance(study, Sweep) and set(DATA_KEYS) & set(study.keys)
    if isinstance(study, Sweep) and has_data_sets and len(set(study.data_sets)) > 1:
        shared.insert(0, pluralize(len(set(study.data_sets)), "data set"))
    return ", ".join(shared) or pluralize(len(others) + 1, "run")


def has_choices(run: Run) -> bool:
    """Whether any method that predicts had more than one setting."""
    return run.trials["method"].isin(run.classifiers).sum() > len(run.summary) * run.n_splits


def _facts(run: Run) -> list[str]:
    manifest, data = run.manifest, run.manifest.data
    noun = "HOG feature" if data.feature_kind == "hog" else "feature"
    noun = f"whitened {noun}" if data.whitened else noun
    found = [
        data.name or _DATA_NAMES.get(data.source, data.source),
        pluralize(data.n_features, noun) + _REDUCTIONS.get(data.reduce or "", ""),
        _NOISES.get(manifest.noise_kind, f"{manifest.noise_kind} noise"),
    ]
    if corruption := manifest.corruption:
        kind, amount = _CORRUPTIONS[corruption.kind]
        found += [
            kind.format(_PARTS[corruption.part]),
            amount.format(words.percent(corruption.level)),
        ]
    if not run.trials["n_test"].any():
        found.append(f"{pluralize(run.n_splits, 'draw')} on the whole data")
    elif manifest.fixed_split:
        found.append(f"{pluralize(run.n_splits, 'draw')} on a fixed split")
    else:
        found.append(pluralize(run.n_splits, "split") + (" by group" if manifest.grouped else ""))
    if has_choices(run):
        way = "on the validation set" if manifest.validation_set else "by cross-validation"
        if manifest.selection == "test":
            way = "by test error" if run.metric.name == "error" else f"by test {run.metric.noun}"
        found.append(f"settings chosen {way}")
    return found


def point_values(study: Study) -> list[dict[Any, Any]]:
    """For each run, a short value of all that varies: the swept keys, and what they hide."""
    if isinstance(study, Run):
        return [{}]
    swept = pd.DataFrame([point.values for point in study.manifest.points])
    values = swept.apply(_shortened)
    for key in set(DATA_KEYS) & set(swept):
        names = pd.Series([_data_name(run) for run in study.runs])
        are_distinct = pd.Series(study.data_sets).groupby(names).nunique().max() == 1
        values[key] = names if are_distinct else values[key]
    return (_with_own_keys(values, study.runs) if "data" in swept else values).to_dict("records")


def point_names(study: Study) -> list[str]:
    return [", ".join(words.choice(*pair) for pair in each.items()) for each in point_values(study)]


def _with_own_keys(values: pd.DataFrame, runs: list[Run]) -> pd.DataFrame:
    """Add what entries of `sweep.data` set for themselves: the noise, and what tells two apart."""
    kinds = pd.Series([run.manifest.noise_kind for run in runs])
    if kinds.nunique() > 1 and "sweep.noise" not in values:
        values = values.assign(**{"noise.kind": kinds})
    stated = pd.DataFrame([run.manifest.conditions for run in runs], dtype=object).map(_as_text)
    for key, texts in stated.drop(columns="first split", errors="ignore").items():
        if texts.groupby([values[known] for known in values]).nunique().max() > 1:
            values = values.assign(**{str(key): _shortened(texts)})
    if values.duplicated().any():
        values = values.assign(entry=[f"#{n + 1}" for n in values.groupby(list(values)).cumcount()])
    return values


def _shortened(values: pd.Series) -> pd.Series:
    """Show whole sections by the keys in which they differ, and long lists by a number."""
    if all(str(value).startswith('{"') for value in values):
        keys = pd.json_normalize(list(map(json.loads, values)))
        texts = keys.astype(object).map(_as_text).apply(_shortened)
        varied = texts.where(keys.notna()).loc[:, texts.nunique() > 1]
        rows = (row.dropna().items() for _, row in varied.iterrows())
        return pd.Series([", ".join(f"{key}: {text}" for key, text in row) or "–" for row in rows])
    is_long = values.map(lambda value: str(value).startswith("[") and len(value) > _LONGEST_VALUE)
    numbers = pd.Series(pd.factorize(values.where(is_long))[0] + 1)
    return values.mask(is_long, "#" + numbers.astype(str)) if is_long.any() else values


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _data_name(run: Run) -> str:
    data = run.manifest.data
    return data.name or _DATA_NAMES.get(data.source) or Path(data.source).stem or "."
