"""Joining the runs of a sweep, and writing the result into its folder."""

import logging
from pathlib import Path
from typing import Any

from sgr_cli.common.errors import listing
from sgr_cli.study.config.schema import Config
from sgr_cli.study.config.sweeps import Point, as_text
from sgr_cli.study.results.folder import publish
from sgr_cli.study.results.manifest import FORMAT_VERSION, PointFacts, SweepManifest
from sgr_cli.study.results.ranks import Ranking, rank_methods
from sgr_cli.study.results.reading import DATA_KEYS, Run, Sweep
from sgr_cli.study.results.summary import SUMMARY_COLUMNS
from sgr_cli.study.results.tables import table_text

log = logging.getLogger(__name__)


def write_sweep(
    folder: Path,
    source: Path | None,
    config: Config,
    config_text: str,
    points: list[Point],
    runs: list[Run],
) -> Sweep:
    """`source` is the config's file, if it has one."""
    numeric = [
        key for key in config.sweep if all(type(x.values[key]) in (int, float) for x in points)
    ]
    manifest = SweepManifest(
        format_version=FORMAT_VERSION,
        name=config.name,
        about=config.about,
        points=[
            PointFacts(folder=point.folder, values=_cells(point, numeric), data_set=name)
            for point, name in zip(points, _data_sets(points, runs), strict=True)
        ],
    )
    sweep = Sweep(manifest, runs)
    tables = {"sweep.csv": table_text(sweep.summary)}
    if len(detection := sweep.joined("detection")):
        tables["detection.csv"] = table_text(detection)
    if config.sweep.keys() & DATA_KEYS and (ranking := _ranking(sweep, config.compare)):
        manifest = manifest.model_copy(update={"ranking": ranking})
        tables["ranks.csv"] = table_text(ranking.table)
    return Sweep(publish(folder, tables, config_text, manifest, source), runs)


def _cells(point: Point, numeric: list[str]) -> dict[str, Any]:
    """The point's values by their columns: numbers for the `numeric` keys, and else text."""
    cells = {}
    for key, value in point.values.items():
        if key == "data" and value.get("name"):
            value = value["name"]
        elif key not in numeric:
            value = as_text(value)
        cells[f"sweep.{key}" if key in SUMMARY_COLUMNS else key] = value
    return cells


def _data_sets(points: list[Point], runs: list[Run]) -> list[str]:
    """A name for each point's data set. It is the same where the source or the content is."""
    names: dict[str, str] = {}
    found: list[str] = []
    for point, run in zip(points, runs, strict=True):
        data, facts = point.config.data, run.manifest.data
        source = data.model_dump(include={"variable", "synthetic"}) | {"at": Path(data.source)}
        name = names.get(repr(source)) or names.get(facts.checksum)
        if name is None:
            name = facts.name or facts.source
            name += f" ({len(found) + 1})" if name in found else ""
        names |= {repr(source): name, facts.checksum: name}
        found.append(name)
    return found


def _ranking(sweep: Sweep, focus: str | None) -> Ranking | None:
    if len({run.metric for run in sweep.runs}) > 1 or len(losses := sweep.losses) < 2:
        return None
    complete = losses.dropna(axis="columns")
    if left_out := [label for label in losses if label not in complete]:
        log.warning("These methods lack some results, so are not ranked: %s.", listing(left_out))
    return rank_methods(complete, focus) if complete.shape[1] > 1 else None
