"""The subfolder `.resume/` of a run, which holds its lock and its saved trials."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sgr_cli.common.errors import InputError
from sgr_cli.common.files import write_atomically
from sgr_cli.study.provenance import digest
from sgr_cli.study.results.manifest import FORMAT_VERSION, MANIFEST, Manifest, find_manifest

USE_ANOTHER_FOLDER = "Choose another folder with --out."


class Checkpoint:
    """The working state of the run in a folder. It is the only cache: no result is read back."""

    def __init__(self, run_folder: Path) -> None:
        self._run_folder = run_folder
        self.path = run_folder / ".resume"
        self._units = self.path / "units"
        # Two empty files serve as flags. The first is absent for results from a checkout or a copy.
        self.written_flag = self.path / "written"
        self.discarded_flag = self.path / "given up"  # --fresh has discarded the folder's results

    def check_owner(self, name: str) -> None:
        """Raise InputError if the run's folder belongs to a study of another name."""
        folder = self._run_folder
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, not a folder. {USE_ANOTHER_FOLDER}")
        for owner in (find_manifest(self.path, Manifest), find_manifest(folder, Manifest)):
            if owner and owner.name != name:
                raise InputError(
                    f"{folder} holds the study {owner.name!r}, and this is {name!r}. "
                    f"{USE_ANOTHER_FOLDER}"
                )

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Lock the run's folder, and record the study of this name as its owner."""
        self.check_owner(name)
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / "lock", timeout=0)
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(
                f"A study is running in {self._run_folder}. Wait for it to end, or choose another "
                "folder with --out."
            ) from error
        try:
            self.check_owner(name)  # another study may have come and gone since the first check
            owner = Manifest(format_version=FORMAT_VERSION, name=name)
            write_atomically({self.path / ".gitignore": "*\n", self.path / MANIFEST: owner.text()})
            yield
        finally:
            lock.release()

    def load_unit(self, key: str) -> dict[str, Any]:
        """Return the trials saved under a key, or none if its file is missing or damaged."""
        try:
            checksum, _, text = (self._units / f"{key}.json").read_bytes().partition(b"\n")
        except OSError:
            return {}
        return json.loads(text) if checksum == digest(key, text).encode() else {}

    def save_unit(self, key: str, unit: dict[str, Any]) -> None:
        """Save trials as a line with a checksum and a line of JSON. The caller holds the lock."""
        text = json.dumps(unit).encode()
        # write_atomically's checks of links and modes would slow a study of small units.
        self._units.mkdir(exist_ok=True)
        draft = self.path / "unit.part"
        draft.write_bytes(digest(key, text).encode() + b"\n" + text)
        draft.replace(self._units / f"{key}.json")

    def clear_units(self) -> None:
        if self._units.exists():
            shutil.rmtree(self._units)
