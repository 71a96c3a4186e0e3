"""Whether a study would drop finished trials of the results that are in its folder."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from sgr_cli.classifiers.outcomes import OK
from sgr_cli.common.errors import InputError, listing
from sgr_cli.study.config.loading import load_config
from sgr_cli.study.config.schema import Config, flatten
from sgr_cli.study.methods import Method, setting_key
from sgr_cli.study.plan import Study
from sgr_cli.study.results.folder import are_results_given_up
from sgr_cli.study.results.run import config_file, parse_table


def conditions(study: Study) -> dict[str, Any]:
    """What all trials of a study share. Under other conditions, they are other trials."""
    return _stated_conditions(study.config) | {"first split": study.splits.checksum(1)}


def check_nothing_is_lost(folder: Path, study: Study | None) -> None:
    """Refuse unless `study` holds every finished trial. A sweep, given as None, holds none."""
    if are_results_given_up(folder):
        return
    try:
        changes = _losses(folder, study)
    except (OSError, ValueError, LookupError, TypeError):  # no results, or damaged ones
        return
    if changes:
        raise InputError(
            f"This run would throw away finished trials in {folder}: {listing(changes, 3)}.\n"
            "Keep them by choosing another folder with --out, or discard them with --fresh."
        )


def _losses(folder: Path, study: Study | None) -> list[str]:
    manifest = json.loads((folder / "manifest.json").read_bytes())
    finished = _finished_trials(folder, manifest["methods"])
    if finished.empty:
        return []
    if study is None:
        return ["this is a sweep"]
    changes = _other_conditions(folder, manifest, study)
    return changes or _missing(finished, manifest.get("types", {}), study)


def _finished_trials(folder: Path, methods: list[str]) -> pd.DataFrame:
    """Results that are kept without their trials still tell of some."""
    if (folder / "trials.csv").exists():
        trials = parse_table("trials", (folder / "trials.csv").read_bytes(), methods)
        return trials[trials["status"] == OK]
    summary = parse_table("summary", (folder / "summary.csv").read_bytes(), methods)
    return summary.rename(columns={"n_splits": "split"}).query("split > 0")


def _stated_conditions(config: Config) -> dict[str, Any]:
    """Without paths, which depend on where the config lies. Checksums stand in for the files."""
    values = config.model_dump(
        mode="json",
        include={
            "seed": True,
            "features": True,
            "splits": {"train_per_class", "train_fraction", "test_per_class"},
            "noise": {"kind", "matrix"},
            "loss": True,
        },
    )
    if encoder := config.features.encoder:
        values["features"]["encoder"] = Path(encoder).name
    return flatten(values) | {"corruption": config.corruption and config.corruption.model_dump()}


def _other_conditions(folder: Path, manifest: dict[str, Any], study: Study) -> list[str]:
    old = manifest.get("conditions") or _stated_conditions(load_config(config_file(folder)))
    new = conditions(study)
    changes = [
        f"{key} was {_shown(value)} and is now {_shown(new.get(key))}"
        for key, value in old.items()
        if value != new.get(key) and key != "first split"
    ]
    if manifest["data"]["checksum"] != study.data_checksum:
        changes.append("the data's content has changed")
    if not changes and old.get("first split", new["first split"]) != new["first split"]:
        changes.append("the data is split in another way")
    return changes


def _shown(value: Any) -> str:
    return "not set" if value is None else f"{value!s:.40}"


def _missing(finished: pd.DataFrame, types: dict[str, str], study: Study) -> list[str]:
    """A method is known by its type and settings, so its label may change."""
    changes = []
    if (count := finished["split"].max()) > study.splits.count:
        changes.append(f"it has {study.splits.count} of their {count} splits")
    levels = {float(f"{level:.12g}") for level in study.levels}
    changes += [f"it lacks the level {p:g}" for p in finished["noise"].unique() if p not in levels]

    for label, trials in finished.groupby("method", sort=False):
        alike = [each for each in study.methods if each.type_name == types.get(label, label)]
        if label not in types:
            alike += [each for each in study.methods if each.label == label]
        if not alike:
            changes.append(f"it lacks the method {label}")
        elif lacking := _lacking_setting(trials, alike):
            changes.append(f"it lacks {label} with {lacking:.80}")
    return changes


def _lacking_setting(trials: pd.DataFrame, methods: list[Method]) -> str | None:
    """The first one. Parameters that the method has gained since do not count."""
    names = list(json.loads(trials["params"].iloc[0]))
    offered = set()
    for method in methods:
        for setting in method.settings():
            params = json.loads(method.params_text(setting))
            known = json.dumps({name: params.get(name) for name in names}, ensure_ascii=False)
            offered.add(setting_key(known, setting.get("lambda", float("nan"))))
    for params, lam in trials[["params", "lambda"]].drop_duplicates().itertuples(index=False):
        if setting_key(params, lam) not in offered:
            return params if pd.isna(lam) else f"lambda {lam:g} and {params}"
    return None
