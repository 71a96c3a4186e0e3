"""Finished trials on disk, each under a digest of all that it depends on, so a run can go on."""

import json
from pathlib import Path

from sgr_cli.classifiers.outcomes import SOUND
from sgr_cli.study.provenance import digest
from sgr_cli.study.results.folder import units_folder
from sgr_cli.study.tasks import Unit


class UnitStore:
    """The saved units in a run's folder. They are the only cache: no result file is read back."""

    def __init__(self, folder: Path) -> None:
        self._units = units_folder(folder)

    def load(self, key: str) -> Unit:
        """Empty where nothing is saved, or where that is damaged."""
        try:
            checksum, _, text = (self._units / f"{key}.json").read_bytes().partition(b"\n")
        except OSError:
            return {}
        return json.loads(text) if checksum == digest(key, text).encode() else {}

    def save(self, key: str, unit: Unit) -> None:
        """Keep the sound trials. Those that failed are tried again."""
        if sound := {name: record for name, record in unit.items() if record["status"] in SOUND}:
            text = json.dumps(sound).encode()
            # write_atomically's checks of links and modes would slow a study of small units.
            self._units.mkdir(exist_ok=True)
            draft = self._units.with_name("unit.part")  # the folder's lock keeps others from it
            draft.write_bytes(digest(key, text).encode() + b"\n" + text)
            draft.replace(self._units / f"{key}.json")
