"""manifest.json: what a run or a sweep is, where its numbers came from, and which files it wrote.

A field with a default is one that the folders of some release lack.
"""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from sgr_cli.common.errors import InputError
from sgr_cli.common.settings import one_of
from sgr_cli.study.metrics import METRICS
from sgr_cli.study.results.ranks import Ranking

FORMAT_VERSION = 2
MANIFEST = "manifest.json"


class _Facts(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


class _Versioned(_Facts):
    format_version: int


class Manifest(_Versioned):
    """What the manifests of a run and of a sweep share."""

    name: str
    about: str | None = None
    checksums: dict[str, str] = {}  # of the files that it wrote, by their names less the suffix

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def text(self) -> str:
        return json.dumps(self.as_dict(), indent=2, ensure_ascii=False) + "\n"


class DataFacts(_Facts):
    source: str
    name: str | None = None
    checksum: str
    n_samples: int
    n_features: int
    feature_kind: str | None = None
    reduce: str | None = None
    whitened: bool = False
    n_classes: int


class CorruptionFacts(_Facts):
    kind: str
    level: float
    part: str = "test"


class Timings(_Facts):
    finished: str
    compute_seconds: float


class RunManifest(Manifest):
    """It names no absolute path and no host."""

    methods: list[str]
    types: dict[str, str] = {}
    detectors: list[str] = []
    selection: str
    metric: Annotated[str, one_of(METRICS)] = "error"
    measures: list[str] = []  # the names of their columns
    measured: list[str] = []  # the names of the functions that filled those
    compare: str | None = None
    noise_kind: str
    levels: list[float | None] = []
    fixed_split: bool = False
    is_tested: bool = True  # False where the splits allow no test between methods
    validation_set: bool = False
    grouped: bool = False
    corruption: CorruptionFacts | None = None
    data: DataFacts
    classes: list[str] = []
    versions: dict[str, str]
    commit: str | None = None
    source_checksum: str | None = None
    timings: Timings
    worst_duality_gap: float | None  # None where some solve gave no bound at all
    trials: int | None = None
    trials_failed: int = 0
    trials_reused: int | None = None
    measures_failed: int = 0
    units: int = 0
    units_reused: int = 0
    conditions: dict[str, Any] = {}  # see `replacing.conditions`
    notices: list[str] = []
    detection_rows: int = 0

    @property
    def has_metric(self) -> bool:
        """False for the first release, which had no overall.csv, and no intercept in codes."""
        return "metric" in self.model_fields_set


class PointFacts(_Facts):
    folder: str
    values: dict[str, Any]  # of the swept keys, by their columns
    data_set: str | None = None  # one name for all points that read the same data set


class SweepManifest(Manifest):
    points: list[PointFacts]
    ranking: Ranking | None = None


Kind = TypeVar("Kind", bound=Manifest)


def read_manifest(folder: Path, kind: type[Kind]) -> Kind:
    """Raises an OSError or a ValueError if it is missing or damaged."""
    content = (folder / MANIFEST).read_bytes()
    try:
        version = _Versioned.model_validate_json(content).format_version
        if version <= FORMAT_VERSION:
            return kind.model_validate_json(content)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        problem = f"has no proper {key!r}" if key else "cannot be read"
        raise ValueError(f"{MANIFEST} {problem}") from error
    raise InputError(
        f"{folder} has format version {version}, and this sgr reads up to {FORMAT_VERSION}. "
        "Upgrade sgr."
    )


def find_manifest(folder: Path, kind: type[Kind]) -> Kind | None:
    """None if the folder has no readable manifest of that kind."""
    try:
        return read_manifest(folder, kind)
    except InputError:
        raise
    except (OSError, ValueError):
        return None


def checksum(content: bytes) -> str:
    """The same whatever Git has made of the ends of lines."""
    return hashlib.sha256(f"{content.splitlines()!a}\0".encode()).hexdigest()[:32]
