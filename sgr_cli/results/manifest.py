"""Where a run's numbers came from. It names no absolute path and no host."""

import json
import platform
import subprocess
from datetime import UTC, datetime
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

import sgr_cli
from sgr_cli.classifiers.outcomes import OK
from sgr_cli.study.fingerprints import library_versions, source_digest
from sgr_cli.study.plan import Study
from sgr_cli.study.running import Computed

FORMAT_VERSION = 1


def build_manifest(study: Study, computed: Computed, seconds: float) -> dict[str, Any]:
    config, data, trials = study.config, study.data, computed.trials
    gaps = trials["gap"]
    return {
        "format_version": FORMAT_VERSION,
        "name": config.name,
        "methods": [method.label for method in study.methods],
        "selection": config.selection,
        "noise_kind": config.noise.kind,
        "data": {
            "source": Path(config.data.source).name or ".",
            "checksum": data.dataset.checksum(),
            "n_samples": len(data.rows),
            "n_features": data.rows.shape[1],
            "feature_kind": config.features.kind,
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
            "compute_seconds": round(seconds, 2),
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
