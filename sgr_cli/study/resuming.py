"""Finished trials on disk, each under a digest of all that it depends on, so a run can go on."""

import json
import logging
import math
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from sgr_cli.classifiers.outcomes import OK
from sgr_cli.study import provenance
from sgr_cli.study.methods import setting_key
from sgr_cli.study.provenance import digest
from sgr_cli.study.results.folder import are_results_given_up, units_folder
from sgr_cli.study.results.metrics import DETECTION_MEASURES, METRICS
from sgr_cli.study.results.run import parse_table
from sgr_cli.study.tasks import Unit, Units

_RECORDED = [
    "n_flipped",
    "errors",
    "balanced_accuracy",
    "macro_f1",
    "clipped_share",
    "certified_share",
    *(metric.validation_column for metric in METRICS.values()),
]
log = logging.getLogger(__name__)


def unit_key(split_key: str, method_key: str, level: float) -> str:
    return digest(split_key, method_key, level)


def table_checksum(content: bytes) -> str:
    return digest(content.splitlines())


def tell_of_other_code(folder: Path) -> None:
    """Say why the results in the folder are not reused, if that is the reason."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        manifest = json.loads((folder / "manifest.json").read_bytes())
        others = [
            f"{name} {manifest['versions'][name]}"
            for name, version in provenance.library_versions().items()
            if manifest["versions"][name] != version
        ]
        if manifest["source_checksum"] != provenance.source_digest():
            others.append("another version of sgr")
        if others:
            log.info(
                "The results in %s come from %s, so are not reused.", folder, ", ".join(others)
            )


class UnitStore:
    """The finished trials in a run's folder: its saved units, and the rows of its CSV files."""

    def __init__(self, folder: Path) -> None:
        self._units = units_folder(folder)
        self._published: Units = {}
        if not are_results_given_up(folder):
            with suppress(OSError, ValueError, LookupError, TypeError):  # missing or damaged
                self._published = _published_units(folder)

    def load(self, key: str) -> Unit:
        """Empty where nothing is saved, or where that is damaged."""
        unit = dict(self._published.get(key, {}))
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = json.loads((self._units / f"{key}.json").read_bytes())
            if saved["checksum"] == digest(key, saved["unit"]):
                unit |= saved["unit"]
        return unit

    def save(self, key: str, unit: Unit) -> None:
        """Keep the sound trials. Those that failed are tried again."""
        if sound := {name: record for name, record in unit.items() if record["status"] == OK}:
            text = json.dumps({"checksum": digest(key, sound), "unit": sound})
            # write_atomically's checks of links and modes would slow a study of small units.
            self._units.mkdir(exist_ok=True)
            draft = self._units.with_name("unit.part")  # the folder's lock keeps others from it
            draft.write_bytes(text.encode())
            draft.replace(self._units / f"{key}.json")


def _published_units(folder: Path) -> Units:
    """The manifest has the keys under which the rows were computed, and the files' checksums."""
    manifest = json.loads((folder / "manifest.json").read_bytes())
    keys, levels = manifest["keys"], {f"{level:.12g}": level for level in manifest["levels"]}

    def rows(name: str) -> list[tuple[str, str, dict[Any, Any]]]:
        content = (folder / f"{name}.csv").read_bytes()
        if table_checksum(content) != manifest["checksums"][name]:
            raise ValueError(f"{name}.csv has been edited")
        found = []
        for row in parse_table(name, content, manifest["methods"]).to_dict("records"):
            split, method = keys["splits"][row["split"] - 1], keys["methods"][row["method"]]
            key = unit_key(split, method, levels[f"{row['noise']:.12g}"])
            found.append((key, setting_key(row["params"], row["lambda"]), row))
        return found

    def numbers(row: dict[str, Any], names: Any) -> dict[str, Any]:
        return {name: row[name] for name in names if not math.isnan(row[name])}

    worst_gap = manifest["worst_duality_gap"]  # all that is known of each trial's own
    known = {"status": OK, "detection": None, "gap": math.inf if worst_gap is None else worst_gap}
    units: Units = defaultdict(dict)
    for key, setting, row in rows("trials"):
        if row["status"] == OK:
            units[key][setting] = numbers(row, _RECORDED) | known
    if manifest["detection_rows"]:
        for key, setting, row in rows("detection"):
            units[key][setting]["detection"] = numbers(row, DETECTION_MEASURES)
    return units
