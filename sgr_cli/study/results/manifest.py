"""The schema of manifest.json: what a run or a sweep is, how it was made, and what it wrote.

A field has a default if the folders of some release lack it.
"""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sgr_cli.common.errors import InputError
from sgr_cli.common.settings import one_of
from sgr_cli.study.metrics import METRICS
from sgr_cli.study.results.ranks import Ranking

FORMAT_VERSION = 2
MANIFEST = "manifest.json"


class DamagedFileError(Exception):
    """A file of a run is not what the run wrote. The message names the file and the fault."""


class _Stored(BaseModel):
    """A part of a manifest. It keeps keys that it does not know."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


class _Versioned(_Stored):
    """The one key that every format has, which is read before the rest."""

    format_version: int


class Manifest(_Versioned):
    """What the manifests of a run and of a sweep share."""

    name: str
    about: str | None = None
    checksums: dict[str, str] = {}  # of the files that it wrote, by their names without the suffix

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def text(self) -> str:
        return json.dumps(self.as_dict(), indent=2, ensure_ascii=False) + "\n"


class DataInfo(_Stored):
    """A run's data set, and the features that its methods got."""

    source: str
    name: str | None = None
    checksum: str
    n_samples: int
    n_features: int
    feature_kind: str | None = None
    reduce: str | None = None
    whitened: bool = False
    n_classes: int


class CorruptionInfo(_Stored):
    kind: str
    level: float
    part: str = "test"


class Timings(_Stored):
    finished: str
    compute_seconds: float


class RunManifest(Manifest):
    """The manifest of a single study. It names no absolute path and no host."""

    # What was studied.
    methods: list[str]  # their labels
    types: dict[str, str] = {}  # by those labels
    detectors: list[str] = []  # the methods that do not predict
    selection: str
    metric: Annotated[str, one_of(METRICS)] = "error"
    measures: list[str] = []  # the names of their columns
    measured: list[str] = []  # the names of the functions that filled those
    compare: str | None = None
    noise_kind: str
    levels: list[float | None] = []  # None where the rate of real noise is unknown
    fixed_split: bool = False
    is_tested: bool = True  # False where the splits allow no test between methods
    validation_set: bool = False
    grouped: bool = False
    corruption: CorruptionInfo | None = None
    data: DataInfo
    classes: list[str] = []

    # How it was computed.
    versions: dict[str, str]
    commit: str | None = None
    source_checksum: str | None = None  # see `provenance.source_digest`
    timings: Timings
    worst_duality_gap: float | None  # None where some solve gave no bound at all
    trials: int | None = None
    trials_failed: int = 0
    trials_reused: int | None = None
    measures_failed: int = 0
    units: int = 0  # see `computing`
    units_reused: int = 0
    conditions: dict[str, Any] = {}  # see `extending.trial_conditions`
    notices: list[str] = []
    detection_rows: int = 0

    @property
    def has_metric(self) -> bool:
        """Whether it names a metric. The first release did not, and wrote no overall.csv."""
        return "metric" in self.model_fields_set


class PointInfo(_Stored):
    """One point of a sweep."""

    folder: str
    values: dict[str, Any]  # of the swept keys, by their columns
    data_set: str | None = None  # one name for all points that read the same data set


class SweepManifest(Manifest):
    """The manifest of a sweep. Each point has a `RunManifest` in its own folder."""

    points: Annotated[list[PointInfo], Field(min_length=1)]
    ranking: Ranking | None = None


AnyManifest = TypeVar("AnyManifest", bound=Manifest)


def read_manifest(folder: Path, schema: type[AnyManifest]) -> AnyManifest:
    """Read the folder's manifest.

    Raises OSError if it is missing, DamagedFileError if it does not fit the schema, and InputError
    if a later release wrote it.
    """
    content = (folder / MANIFEST).read_bytes()
    try:
        version = _Versioned.model_validate_json(content).format_version
        if version <= FORMAT_VERSION:
            return schema.model_validate_json(content)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        problem = f"has no proper {key!r}" if key else "cannot be read"
        raise DamagedFileError(f"{MANIFEST} {problem}") from error
    raise InputError(
        f"{folder} has format version {version}, and this sgr reads up to {FORMAT_VERSION}. "
        "Upgrade sgr."
    )


def find_manifest(folder: Path, schema: type[AnyManifest]) -> AnyManifest | None:
    """Return the folder's manifest, or None if it has none that fits the schema."""
    try:
        return read_manifest(folder, schema)
    except (OSError, DamagedFileError):
        return None


def checksum(content: bytes) -> str:
    """Return a hash of a file's content that ignores its line endings, which Git may convert."""
    return hashlib.sha256(f"{content.splitlines()!a}\0".encode()).hexdigest()[:32]


def has_checksum(path: Path, expected: str | None) -> bool:
    return path.is_file() and checksum(path.read_bytes()) == expected
