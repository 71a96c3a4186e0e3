"""Writing a finished run or sweep into its folder, with where its numbers came from."""

import json
import logging
import platform
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sgr_cli
from sgr_cli.classifiers.outcomes import OK
from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.errors import InputError, listing
from sgr_cli.study import provenance
from sgr_cli.study.config.loading import config_text
from sgr_cli.study.config.schema import Config
from sgr_cli.study.config.sweeps import Point, as_text
from sgr_cli.study.plan import Study
from sgr_cli.study.results.comparisons import Design, compare, independent_samples, overall
from sgr_cli.study.results.edges import edge_notice
from sgr_cli.study.results.folder import holds, keep_results, publish, was_written_here
from sgr_cli.study.results.metrics import METRICS
from sgr_cli.study.results.ranks import Ranking, rank_methods
from sgr_cli.study.results.replacing import conditions
from sgr_cli.study.results.run import DATA_KEYS, FORMAT_VERSION, Run, Sweep, parse_run, read_run
from sgr_cli.study.results.summary import (
    SUMMARY_COLUMNS,
    TRIAL_COLUMNS,
    detection_table,
    summarise,
    with_selection,
)
from sgr_cli.study.resuming import table_checksum
from sgr_cli.study.running import Computed

log = logging.getLogger(__name__)


def write_run(folder: Path, source: Path | None, study: Study, computed: Computed) -> Run:
    """`source` is the config's file, if it has one."""
    config = study.config
    trials = with_selection(computed.trials, config.selection, METRICS[config.metric])
    predicted, design = trials[trials["predicts"]], _design(study)
    tables = {
        "trials": trials[TRIAL_COLUMNS],
        "summary": summarise(predicted),
        "comparisons": compare(predicted, design),
        "overall": overall(predicted, design),
    }
    if len(detection := detection_table(trials)):
        tables["detection"] = detection
    texts = {name: csv_text(table) for name, table in tables.items()}
    notices = [_without_paths(notice, study) for notice in study.notices]
    if at_the_edge := edge_notice(study.methods, trials):
        log.warning("%s: %s", config.name, at_the_edge)
        notices.append(at_the_edge)

    manifest = _manifest(study, computed) | {
        "notices": notices,
        "detection_rows": len(detection),
        "checksums": {name: table_checksum(text.encode()) for name, text in texts.items()},
    }
    contents = _contents(texts, config_text(config, study.folder, folder), manifest)
    if _is_checked_out(folder, contents, study):
        keep_results(folder)
        if computed.trials_reused < study.n_trials:
            log.info("This reproduces the results in %s byte for byte, so they stay.", folder)
    else:
        publish(folder, contents, source)
    return parse_run(manifest, contents["config.yaml"], lambda name: contents[name].encode())


def write_sweep(folder: Path, source: Path | None, config: str, sweep: Sweep) -> None:
    tables = {"sweep": csv_text(sweep.summary)}
    if len(detection := sweep.joined("detection")):
        tables["detection"] = csv_text(detection)
    if sweep.ranking:
        tables["ranks"] = csv_text(sweep.ranking.table)
    publish(folder, _contents(tables, config, sweep.manifest), source)


def join_runs(config: Config, points: list[Point], runs: list[Run]) -> Sweep:
    def cell(key: str, value: Any) -> Any:
        if key == "data" and value.get("name"):
            return value["name"]
        are_numbers = all(type(each) in (int, float) for each in config.sweep[key])
        return value if are_numbers else as_text(value)

    columns = {key: f"sweep.{key}" if key in SUMMARY_COLUMNS else key for key in config.sweep}
    listed = [
        {
            "folder": point.folder,
            "values": {columns[key]: cell(key, value) for key, value in point.values.items()},
        }
        for point in points
    ]
    manifest = {"format_version": FORMAT_VERSION, "name": config.name, "points": listed}
    if ranking := _ranking(points, runs):
        manifest["ranking"] = asdict(ranking)
    return Sweep(manifest, runs)


def _ranking(points: list[Point], runs: list[Run]) -> Ranking | None:
    """Each data set counts once, by its mean over the levels and over any other swept keys."""
    if len({run.metric for run in runs}) > 1:
        return None
    parts = {}
    for point, run in zip(points, runs, strict=True):
        data_set = as_text([value for key, value in point.values.items() if key in DATA_KEYS])
        whole = run.scores[run.scores["n_splits"] == run.n_splits]
        losses = run.metric.sign * whole.pivot(index="noise", columns="method", values="mean")
        parts[data_set, point.folder] = losses.reindex(run.levels, columns=run.classifiers)
    losses = pd.concat(parts)
    complete = losses.dropna(axis="columns").groupby(level=0).mean()
    if len(complete) < 2:
        return None
    if left_out := [label for label in losses if label not in complete]:
        log.warning("These methods lack some results, so are not ranked: %s.", listing(left_out))
    return rank_methods(complete) if complete.shape[1] > 1 else None


def _design(study: Study) -> Design:
    config, groups = study.config, study.data.dataset.groups
    tested = study.splits.split(1).test if study.splits.is_fixed else np.arange(len(study.truth))
    if not len(tested):
        return Design()
    return Design(
        metric=config.metric,
        focus=config.compare,
        fixed_split=study.splits.is_fixed,
        given_labels=config.noise.kind == "given",
        n_independent=independent_samples(
            study.truth[tested], None if groups is None else groups[tested], config.metric
        ),
    )


def _is_checked_out(folder: Path, contents: dict[str, str], study: Study) -> bool:
    """Whether the folder has the very same results from elsewhere, by the same data and code."""
    if not was_written_here(folder) and holds(folder, contents):
        with suppress(InputError):
            manifest = read_run(folder).manifest
            is_same_code = manifest.get("source_checksum") == provenance.source_digest()
            return is_same_code and manifest["data"]["checksum"] == study.data_checksum
    return False


def _contents(tables: dict[str, str], config: str, manifest: dict[str, Any]) -> dict[str, str]:
    return {
        **{f"{name}.csv": text for name, text in tables.items()},
        "config.yaml": config,
        "manifest.json": json.dumps(manifest, indent=2, ensure_ascii=False) + "\n",
    }


def _without_paths(notice: str, study: Study) -> str:
    data = study.config.data.located(study.folder)
    for path in filter(None, [data.source, data.labels]):
        notice = notice.replace(path, Path(path).name or path)
    return notice


def _manifest(study: Study, computed: Computed) -> dict[str, Any]:
    """It names no absolute path and no host."""
    config, data, trials = study.config, study.data, computed.trials
    gaps = trials["gap"]
    versions = {"sgr": sgr_cli.__version__, "python": platform.python_version()}
    versions |= provenance.library_versions()
    versions |= {name: version(name) for name in ("pillow", "scikit-image")}
    for code in study.foreign_code.values():
        versions |= dict(sorted(code.versions.items()))
    return {
        "format_version": FORMAT_VERSION,
        "name": config.name,
        "methods": [method.label for method in study.methods],
        "types": {method.label: method.type_name for method in study.methods},
        "detectors": [method.label for method in study.methods if not method.kind.predicts],
        "selection": config.selection,
        "metric": config.metric,
        "compare": config.compare,
        "noise_kind": config.noise.kind,
        "levels": study.levels,
        "fixed_split": study.splits.is_fixed,
        "validation_set": bool(len(study.splits.split(1).validation)),
        "grouped": data.dataset.groups is not None,
        "corruption": config.corruption and config.corruption.model_dump(),
        "data": {
            "source": Path(config.data.source).name or ".",
            "name": config.data.name,
            "checksum": study.data_checksum,
            "n_samples": len(data.labels),
            "n_features": study.n_features,
            "feature_kind": config.features.kind,
            "reduce": config.features.reduce,
            "whitened": config.features.whiten,
            "n_classes": len(data.classes),
        },
        "versions": versions,
        "commit": provenance.commit(),
        "source_checksum": provenance.source_digest(),
        "timings": {
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "compute_seconds": round(computed.seconds, 2),
        },
        # JSON has no infinity, which stands for a solve that gave no bound at all.
        "worst_duality_gap": float(gaps.max()) if (gaps < float("inf")).all() else None,
        "trials": study.n_trials,
        "trials_failed": int((trials["status"] != OK).sum()),
        "trials_reused": computed.trials_reused,
        "units": study.n_units,
        "units_reused": computed.units_reused,
        "conditions": conditions(study),
        "keys": {"splits": study.split_keys, "methods": study.method_keys},
    }
