"""The names and phrases that the terminal, tables, figures and pages share."""

import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from sgr_cli.common.errors import counted
from sgr_cli.study.results.comparisons import ALPHA
from sgr_cli.study.results.metrics import DETECTION_MEASURES
from sgr_cli.study.results.ranks import Ranking
from sgr_cli.study.results.run import DATA_KEYS, Run, Sweep

_METHOD_NAMES = {
    "svm": "SVM",
    "src": "SRC",
    "group_lasso": "Group lasso",
    "sgrc": "SGRC",
    "sgrc_repair": "Vote",
    "crc": "CRC",
    "gce": "GCE",
    "forward": "Forward correction",
    "edited_knn": "Edited k-NN",
    "robust_src": "Robust SRC",
    "lasso": "Lasso",
    "ridge": "Ridge",
    "squared_ridge": "Squared ridge",
    "elastic_net": "Elastic net",
    "overlapping_group_lasso": "Overlapping group lasso",
    "fused_lasso": "Fused lasso",
    "lcc": "LCC",
    "bridge": "Bridge",
    "l0": "L0",
    "scad": "SCAD",
    "clipped": "Clipped",
}
_DATA_NAMES = {
    "yale": "Yale",
    "yaleb": "Extended Yale B",
    "orl": "ORL",
    "agnews": "AG News",
    "digits": "Digits",
    "iris": "Iris",
    "wine": "Wine",
    "breast_cancer": "Breast cancer",
}
_KEY_TITLES = {
    **dict.fromkeys(DATA_KEYS, "Data set"),
    "noise.kind": "Noise",
    "sweep.noise": "Noise",
}
_NOISES = {
    "given": "labels as given",
    "instance": "instance-dependent noise",
    "transition": "noise by a transition matrix",
}
_CORRUPTIONS = {"pixels": "random pixels in test images", "block": "a block over test images"}
_REDUCTIONS = {"pca": " after PCA", "random": " after random projection"}


def method_names(labels: Iterable[str], repaired: str = "sgrc") -> dict[str, str]:
    """The name shown for each label. A label of the user's own is shown as it is.

    `repaired` is the type of the estimator within the method of that label.
    """
    labels, inner = list(labels), _METHOD_NAMES.get(repaired, repaired.rpartition(".")[2])
    known = _METHOD_NAMES | {"repaired": f"{inner} after repair"}
    names = {label: known.get(label, label) for label in labels}
    return {label: label if name in labels else name for label, name in names.items()}


def names_in(*runs: Run) -> dict[str, str]:
    """The names of the methods of these runs."""
    labels = dict.fromkeys(label for run in runs for label in run.manifest["methods"])
    inner = set()
    for run in runs:
        for params in run.trials.loc[run.trials["method"] == "repaired", "params"].unique():
            estimator = json.loads(params).get("estimator") or {"type": "sgrc"}
            inner.add(estimator["type"] if isinstance(estimator, dict) else str(estimator))
    return method_names(labels, inner.pop() if len(inner) == 1 else "Classifier")


def percent(level: float) -> str:
    return f"{100 * level:.4g}%"


def setting(row: Any) -> str:
    """The λ and parameters of a row of trials or of the summary."""
    lam = [] if math.isnan(row["lambda"]) else [f"λ = {row['lambda']:g}"]
    params = _plain(row["params"]) if isinstance(row["params"], str) else ""
    return ", ".join(filter(None, [*lam, params])) or "–"


def _plain(json_object: str) -> str:
    return json_object[1:-1].replace('"', "")


def detection_rows(run: Run) -> pd.DataFrame:
    """The run's detection, with each row's `name`.

    That holds the setting where a method's settings find different labels.
    """
    names, parts = names_in(run), [run.detection.iloc[:0].assign(name="")]
    for label, name in names.items():
        rows = run.detection[run.detection["method"] == label]
        distinct = rows.drop_duplicates(["split", "noise", *DETECTION_MEASURES])
        if not distinct.duplicated(["split", "noise"]).any():
            parts.append(distinct.assign(name=name))
            continue
        settings = [_flat_setting(row) for row in rows.to_dict("records")]
        varied = [k for k in settings[0] if len({str(each.get(k)) for each in settings}) > 1]
        texts = [", ".join(f"{k} = {each.get(k)}" for k in varied) for each in settings]
        parts.append(rows.assign(name=[f"{name} ({text})" for text in texts]))
    return pd.concat([part for part in parts if len(part)] or parts[:1])


def _flat_setting(row: dict[Any, Any]) -> dict[str, Any]:
    (flat,) = pd.json_normalize(json.loads(row["params"])).to_dict("records") or [{}]
    return {**flat, "λ": f"{row['lambda']:g}"}


def has_choices(run: Run) -> bool:
    """Whether any method that predicts had more than one setting."""
    return run.trials["method"].isin(run.classifiers).sum() > len(run.summary) * run.n_splits


def _facts(run: Run) -> list[str]:
    """What a reader must know of a run to make sense of its numbers."""
    manifest = run.manifest
    data, noise, corruption = manifest["data"], manifest["noise_kind"], manifest.get("corruption")
    noun = "HOG feature" if data.get("feature_kind") == "hog" else "feature"
    noun = f"whitened {noun}" if data.get("whitened") else noun
    found = [
        data.get("name") or _DATA_NAMES.get(data["source"], data["source"]),
        counted(data["n_features"], noun) + _REDUCTIONS.get(data.get("reduce"), ""),
        _NOISES.get(noise, f"{noise} noise"),
    ]
    if corruption:
        found += [_CORRUPTIONS[corruption["kind"]], f"{percent(corruption['level'])} of each image"]
    if not run.trials["n_test"].any():
        found.append(f"{counted(run.n_splits, 'draw')} on the whole data")
    elif manifest.get("fixed_split"):
        found.append(f"{counted(run.n_splits, 'draw')} on a fixed split")
    else:
        found.append(
            counted(run.n_splits, "split") + (" by group" if manifest.get("grouped") else "")
        )
    if has_choices(run):
        way = "on the validation set" if manifest.get("validation_set") else "by cross-validation"
        if manifest["selection"] == "test":
            way = "by test error" if run.metric.name == "error" else f"by test {run.metric.words}"
        found.append(f"settings chosen {way}")
    return found


def description(run: Run) -> str:
    return ", ".join(_facts(run))


def sweep_description(sweep: Sweep) -> str:
    """What all points have in common."""
    first, *others = map(_facts, sweep.runs)
    shared = [fact for fact in first if all(fact in each for each in others)]
    sources = {run.manifest["data"]["checksum"] for run in sweep.runs}
    if len(sources) > 1 and set(DATA_KEYS) & set(sweep.keys):
        shared.insert(0, counted(len(sources), "data set"))
    return ", ".join(shared) or counted(len(sweep.runs), "run")


def metric_title(sweep: Sweep) -> str:
    titles = {run.metric.title for run in sweep.runs}
    return titles.pop() if len(titles) == 1 else "Score"


def key_title(key: str) -> str:
    return _KEY_TITLES.get(key, key)


def point_values(sweep: Sweep) -> list[dict[str, float | str]]:
    """Each point's swept values, with its data set under a readable name where that is distinct."""
    points = [dict(point["values"]) for point in sweep.manifest["points"]]
    for key in set(DATA_KEYS) & set(sweep.keys):
        names = [_data_name(run) for run in sweep.runs]
        if len(set(names)) == len({point[key] for point in points}):
            for point, name in zip(points, names, strict=True):
                point[key] = name
    return points


def _data_name(run: Run) -> str:
    data = run.manifest["data"]
    return data.get("name") or _DATA_NAMES.get(data["source"]) or Path(data["source"]).stem or "."


def swept_value(value: float | str) -> str:
    if not isinstance(value, str):
        return f"{value:.12g}"
    if value.startswith('{"'):
        return _plain(value)
    return re.sub(r"^\[?(\d+)(?:, |x)(\d+)\]?$", r"\1×\2", value)


def ranking_verdict(ranking: Ranking) -> str:
    test = (
        f"Friedman's test over {ranking.n_data_sets} data sets gives p = {ranking.friedman_p:.2g}"
    )
    if ranking.friedman_p >= ALPHA:
        return f"{test}, so it tells no methods apart."
    return (
        f"{test}. By Nemenyi's test at {ALPHA:.0%}, two methods differ if their mean ranks are "
        f"{ranking.critical_difference:.2f} or more apart."
    )
