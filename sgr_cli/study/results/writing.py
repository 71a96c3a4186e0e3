"""Writing a finished run or sweep into its folder, with where its numbers came from."""

import json
import logging
import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

import sgr_cli
from sgr_cli.classifiers.outcomes import OK
from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.errors import InputError, listing
from sgr_cli.study.config.loading import config_text, differences
from sgr_cli.study.config.schema import Config
from sgr_cli.study.config.sweeps import Point, as_text
from sgr_cli.study.plan import Study
from sgr_cli.study.results.comparisons import compare
from sgr_cli.study.results.folder import holds, publish, was_written_here
from sgr_cli.study.results.run import (
    FORMAT_VERSION,
    Run,
    Sweep,
    config_file,
    join_runs,
    read_run,
)
from sgr_cli.study.results.summary import (
    SUMMARY_COLUMNS,
    TRIAL_COLUMNS,
    detection_table,
    summarise,
    with_selection,
)
from sgr_cli.study.resuming import library_versions, source_digest
from sgr_cli.study.running import Computed

log = logging.getLogger(__name__)


def warn_of_replacing(folder: Path, config: Config, source: Path, checksum: str = "") -> None:
    """Say what sets the results that are in `folder` apart from those that will replace them."""
    changes = []
    with suppress(OSError, ValueError, LookupError, TypeError):
        manifest = json.loads((folder / "manifest.json").read_bytes())
        changes = differences(config_file(folder), config_text(config, source.parent, folder))
        if checksum and manifest["data"]["checksum"] != checksum:
            changes.append("the data's content")
    if changes:
        log.warning(
            "This replaces the results in %s, which differ in %s. To keep both, stop now and "
            "choose another folder with --out.",
            folder,
            listing(changes, 5),
        )


def write_run(folder: Path, source: Path, study: Study, computed: Computed) -> Run:
    trials = with_selection(computed.trials, study.config.selection)
    detection = detection_table(trials)
    run = Run(
        trials[TRIAL_COLUMNS],
        summarise(trials),
        compare(trials),
        detection,
        config_text(study.config, source.parent, folder),
        _manifest(study, computed) | {"detection_rows": len(detection)},
    )
    tables = {"trials": run.trials, "summary": run.summary, "comparisons": run.comparisons}
    tables |= {"detection": detection} if len(detection) else {}
    contents = _contents(tables, run.config, run.manifest)
    if not was_written_here(folder) and holds(folder, contents):
        with suppress(InputError):  # a damaged manifest is replaced
            if read_run(folder).manifest["data"]["checksum"] == run.manifest["data"]["checksum"]:
                log.info("This reproduces the results in %s byte for byte, so they stay.", folder)
                return run
    publish(folder, contents, source)
    return run


def write_sweep(
    folder: Path, source: Path, config: Config, points: list[Point], runs: list[Run]
) -> Sweep:
    def cell(key: str, value: Any) -> Any:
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
    sweep = join_runs(config.name, listed, runs)
    manifest = {"format_version": FORMAT_VERSION, "name": config.name, "points": listed}
    text = config_text(config, source.parent, folder)
    publish(folder, _contents({"sweep": sweep.summary}, text, manifest), source)
    return sweep


def _contents(tables: dict[str, Any], config: str, manifest: dict[str, Any]) -> dict[str, str]:
    return {
        **{f"{name}.csv": csv_text(table) for name, table in tables.items()},
        "config.yaml": config,
        "manifest.json": json.dumps(manifest, indent=2, ensure_ascii=False) + "\n",
    }


def _manifest(study: Study, computed: Computed) -> dict[str, Any]:
    """It names no absolute path and no host."""
    config, data, trials = study.config, study.data, computed.trials
    gaps = trials["gap"]
    return {
        "format_version": FORMAT_VERSION,
        "name": config.name,
        "methods": [method.label for method in study.methods],
        "types": {method.label: method.type.rpartition("/")[2] for method in study.methods},
        "selection": config.selection,
        "noise_kind": config.noise.kind,
        "corruption": config.corruption and config.corruption.model_dump(),
        "data": {
            "source": Path(config.data.source).name or ".",
            "checksum": data.dataset.checksum(),
            "n_samples": len(data.labels),
            "n_features": study.n_features,
            "feature_kind": config.features.kind,
            "reduce": config.features.reduce,
            "whitened": config.features.whiten,
            "n_classes": len(data.classes),
        },
        "versions": {
            "sgr": sgr_cli.__version__,
            "python": platform.python_version(),
            **library_versions(),
            **{name: version(name) for name in ("pillow", "scikit-image")},
        },
        "commit": _commit(),
        "source_checksum": source_digest(),
        "timings": {
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "compute_seconds": round(computed.seconds, 2),
        },
        # JSON has no infinity, which stands for a solve that gave no bound at all.
        "worst_duality_gap": float(gaps.max()) if (gaps < float("inf")).all() else None,
        "handed_to_cvxpy": int(trials["handed_over"].sum()),
        "trials_failed": int((trials["status"] != OK).sum()),
        "units": study.n_units,
        "units_reused": computed.units_reused,
    }


def _commit() -> str | None:
    """Of sgr's own checkout, or of the repository that it was installed from."""
    root = Path(sgr_cli.__file__).parents[1]
    if not (root / ".git").exists():
        origin = json.loads(distribution("sgr-cli").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.check_output(command, cwd=root, text=True, stderr=subprocess.DEVNULL)

    try:
        edited = git("status", "--porcelain", "sgr_cli")
        return git("rev-parse", "HEAD").strip() + ("-modified" if edited else "")
    except (OSError, subprocess.CalledProcessError):
        return None
