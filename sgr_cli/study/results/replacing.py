"""Whether a study would drop finished trials of the results that are in its folder."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from sgr_cli.classifiers.outcomes import SUCCESS_STATUSES
from sgr_cli.common.errors import InputError, listing
from sgr_cli.study import provenance
from sgr_cli.study.config.loading import load_config
from sgr_cli.study.config.schema import Config, flatten
from sgr_cli.study.methods import Method, setting_key
from sgr_cli.study.plan import Study
from sgr_cli.study.results.folder import are_results_given_up, was_written_here
from sgr_cli.study.results.manifest import RunManifest, find_manifest
from sgr_cli.study.results.reading import config_file
from sgr_cli.study.results.tables import read_table

log = logging.getLogger(__name__)


def conditions(study: Study) -> dict[str, Any]:
    """What all trials of a study share. Under other conditions, they are other trials."""
    return _stated_conditions(study.config) | {"first split": study.splits.checksum(1)}


def check_nothing_is_lost(folder: Path, study: Study | None) -> None:
    """Refuse unless `study` holds every finished trial. A sweep, given as None, holds none."""
    manifest = find_manifest(folder, RunManifest)
    if manifest is None or are_results_given_up(folder):
        return
    finished = _finished_trials(folder, manifest)
    if finished.empty:
        return
    if study is None:
        changes = ["this is a sweep"]
    else:
        changes = _other_conditions(folder, manifest, study) or _missing(finished, manifest, study)
    if changes:
        raise InputError(
            f"This run would throw away finished trials in {folder}: {listing(changes, 3)}.\n"
            "Keep them by choosing another folder with --out, or discard them with --fresh."
        )


def tell_of_other_code(folder: Path) -> None:
    """Say why the saved work in the folder is not reused, if that is the reason."""
    manifest = find_manifest(folder, RunManifest)
    if manifest is None or not was_written_here(folder):
        return
    others = [
        f"{name} {manifest.versions.get(name)}"
        for name, version in provenance.library_versions().items()
        if manifest.versions.get(name) != version
    ]
    if manifest.source_checksum != provenance.source_digest():
        others.append("another version of sgr")
    if others:
        log.info("The results in %s come from %s, so are not reused.", folder, ", ".join(others))


def _finished_trials(folder: Path, manifest: RunManifest) -> pd.DataFrame:
    """Results that are kept without their trials still tell of some."""
    with suppress(OSError, ValueError):  # missing or damaged
        trials = read_table(folder, "trials", manifest)
        return trials[trials["status"].isin(SUCCESS_STATUSES)]
    with suppress(OSError, ValueError):
        summary = read_table(folder, "summary", manifest)
        return summary.rename(columns={"n_splits": "split"}).query("split > 0")
    return pd.DataFrame()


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
    values["noise"]["kind"] = Path(config.noise.kind).name
    corruption = config.corruption and config.corruption.model_dump()
    if corruption and corruption["part"] == "test":  # as format 1 has it
        del corruption["part"]
    return flatten(values) | {"noise.map": config.noise.map, "corruption": corruption}


def _other_conditions(folder: Path, manifest: RunManifest, study: Study) -> list[str]:
    old = manifest.conditions or _stated_conditions(load_config(config_file(folder)))
    new = conditions(study)
    changes = [
        f"{key} was {_shown(value)} and is now {_shown(new.get(key))}"
        for key, value in old.items()
        if value != new.get(key) and key != "first split"
    ]
    if manifest.data.checksum != study.data_checksum:
        changes.append("the data's content has changed")
    if not changes and old.get("first split", new["first split"]) != new["first split"]:
        changes.append("the data is split in another way")
    return changes


def _shown(value: Any) -> str:
    return "not set" if value is None else f"{value!s:.40}"


def _missing(finished: pd.DataFrame, manifest: RunManifest, study: Study) -> list[str]:
    """A method is known by its type and settings, so its label may change."""
    changes, types = [], manifest.types
    if (count := finished["split"].max()) > study.splits.count:
        changes.append(f"it has {study.splits.count} of their {count} splits")
    if manifest.noise_kind != "given":  # whose one level follows from the data
        levels = set(finished["noise"]) - {float(f"{level:.12g}") for level in study.levels}
        changes += [f"it lacks the level {level:g}" for level in sorted(levels)]
    asked = {each.name for each in study.measures}
    changes += [f"it lacks the measure {name}" for name in manifest.measured if name not in asked]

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
