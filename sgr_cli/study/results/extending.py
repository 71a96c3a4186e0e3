"""Check that a study extends the results in its folder, and so drops none of their trials."""

import json
import logging
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from sgr_cli.classifiers.outcomes import SUCCESS_STATUSES
from sgr_cli.common.errors import InputError, listing
from sgr_cli.study import provenance
from sgr_cli.study.config.loading import load_config
from sgr_cli.study.config.schema import Config, flatten
from sgr_cli.study.methods import Method, format_setting_key
from sgr_cli.study.plan import Study
from sgr_cli.study.results.checkpoint import Checkpoint
from sgr_cli.study.results.manifest import DamagedFileError, RunManifest, find_manifest
from sgr_cli.study.results.reading import config_file
from sgr_cli.study.results.tables import read_table

_FIRST_SPLIT = "first split"
log = logging.getLogger(__name__)


def trial_conditions(study: Study) -> dict[str, Any]:
    """Return what all trials of a study share, which an extension of it must share too."""
    return _config_conditions(study.config) | {_FIRST_SPLIT: study.splits[1].checksum}


def check_no_trials_lost(folder: Path, study: Study | None) -> None:
    """Raise InputError unless the study includes every finished trial in the folder.

    None stands for a sweep, which has no trials in its own folder.
    """
    manifest = find_manifest(folder, RunManifest)
    if manifest is None or Checkpoint(folder).discarded_flag.exists():
        return
    finished = _read_finished_trials(folder, manifest)
    if finished.empty:
        return
    if study is None:
        reasons = ["this is a sweep"]
    else:
        reasons = _changed_conditions(folder, manifest, study) or _dropped(
            finished, manifest, study
        )
    if reasons:
        raise InputError(
            f"This run would throw away finished trials in {folder}: {listing(reasons, 3)}.\n"
            "Keep them by choosing another folder with --out, or discard them with --fresh."
        )


def explain_stale_checkpoint(folder: Path) -> None:
    """Log that the saved trials are not reused, if other code or libraries computed them."""
    manifest = find_manifest(folder, RunManifest)
    if manifest is None or not Checkpoint(folder).written_flag.exists():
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


def _read_finished_trials(folder: Path, manifest: RunManifest) -> pd.DataFrame:
    """Return the successful trials or, without a readable trials.csv, those in the summary."""
    with suppress(OSError, DamagedFileError):
        trials = read_table(folder, "trials", manifest)
        return trials[trials["status"].isin(SUCCESS_STATUSES)]
    with suppress(OSError, DamagedFileError):
        summary = read_table(folder, "summary", manifest)
        return summary.rename(columns={"n_splits": "split"}).query("split > 0")
    return pd.DataFrame()


def _config_conditions(config: Config) -> dict[str, Any]:
    """Return the config's part of the conditions, without paths, which depend on where it lies."""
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


def _changed_conditions(folder: Path, manifest: RunManifest, study: Study) -> list[str]:
    """Describe each condition in which the study differs from the results in the folder."""

    def show(value: Any) -> str:
        return "not set" if value is None else f"{value!s:.40}"

    old = manifest.conditions or _config_conditions(load_config(config_file(folder)))
    new = trial_conditions(study)
    changed = [key for key in old if old[key] != new.get(key)]
    reasons = [
        f"{key} was {show(old[key])} and is now {show(new.get(key))}"
        for key in changed
        if key != _FIRST_SPLIT
    ]
    if manifest.data.checksum != study.data_checksum:
        reasons.append("the data's content has changed")
    if changed and not reasons:  # any other change may be the cause of this one
        reasons.append("the data is split in another way")
    return reasons


def _dropped(finished: pd.DataFrame, manifest: RunManifest, study: Study) -> list[str]:
    """Describe the finished splits, levels, measures, methods and settings that the study lacks."""
    reasons = []
    if (n_splits := finished["split"].max()) > study.n_splits:
        reasons.append(f"it has {study.n_splits} of their {n_splits} splits")
    if manifest.noise_kind != "given":  # whose one level follows from the data
        levels = set(finished["noise"]) - {float(f"{level:.12g}") for level in study.noise.levels}
        reasons += [f"it lacks the level {level:g}" for level in sorted(levels)]
    measures = {measure.name for measure in study.measures}
    reasons += [
        f"it lacks the measure {name}" for name in manifest.measured if name not in measures
    ]

    # A method is matched by its type, so its label may change. The first release stored no types.
    for label, trials in finished.groupby("method", sort=False):
        type_name = manifest.types.get(label, label)
        matches = [
            method
            for method in study.methods
            if method.type_name == type_name
            or (label not in manifest.types and method.label == label)
        ]
        if not matches:
            reasons.append(f"it lacks the method {label}")
        elif setting := _first_dropped_setting(trials, matches):
            reasons.append(f"it lacks {label} with {setting:.80}")
    return reasons


def _first_dropped_setting(trials: pd.DataFrame, methods: list[Method]) -> str | None:
    """Describe the first setting of the trials that none of the methods has.

    Parameters that a method has gained since are ignored.
    """
    old_names = list(json.loads(trials["params"].iloc[0]))
    offered = set()
    for method in methods:
        for setting in method.settings():
            params = json.loads(method.params_json(setting))
            as_before = json.dumps(
                {name: params.get(name) for name in old_names}, ensure_ascii=False
            )
            offered.add(format_setting_key(as_before, setting.get("lambda", math.nan)))
    for params, lam in trials[["params", "lambda"]].drop_duplicates().itertuples(index=False):
        if format_setting_key(params, lam) not in offered:
            return params if pd.isna(lam) else f"lambda {lam:g} and {params}"
    return None
