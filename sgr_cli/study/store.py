"""Finished units on disk, so that a run can go on where it stopped."""

import json
import shutil
from pathlib import Path

from sgr_cli.classifiers.outcomes import OK
from sgr_cli.files import write_atomically
from sgr_cli.study.fingerprints import digest
from sgr_cli.study.tasks import Unit


class UnitStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, key: str) -> Unit | None:
        """The saved unit, or None where it is missing or damaged."""
        try:
            saved = json.loads((self._folder / f"{key}.json").read_bytes())
            return saved["unit"] if saved["checksum"] == digest(key, saved["unit"]) else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def save(self, key: str, unit: Unit) -> None:
        """Keep a unit, unless some trial in it failed: that one is tried again."""
        if all(record["status"] == OK for record in unit):
            text = json.dumps({"checksum": digest(key, unit), "unit": unit})
            write_atomically({self._folder / f"{key}.json": text})

    def clear(self) -> None:
        if self._folder.exists():
            shutil.rmtree(self._folder)
