"""Everything that `sgr plot` writes for a run or a sweep."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from sgr_cli.common.errors import InputError, counted
from sgr_cli.common.files import write_atomically
from sgr_cli.report import figure, tables, words
from sgr_cli.report.detection_figure import draw_detection
from sgr_cli.report.drawing import Look, figure_files
from sgr_cli.report.html import data_address, render
from sgr_cli.report.ranks_figure import draw_ranks
from sgr_cli.report.sweep_figure import draw_sweep, draw_sweep_detection
from sgr_cli.report.table_files import table_files
from sgr_cli.report.tables import Rows, Table
from sgr_cli.study.results.comparisons import NOT_DISTINGUISHABLE
from sgr_cli.study.results.run import USUAL_LEVEL, Run, Sweep, read_run, read_sweep

Drawings = dict[str, Callable[[Look], Figure]]  # by the names of their files

_MOST_FAILURES_SHOWN = 200
_PHONE_LOOK = Look(width=3.9, title=False)
_ON_THE_PAGE = ("figure1a", "figure1b", "differences", "detection")
_LACKING = {
    "figure1a": "none of its methods predicts",
    "figure1b": "none of its methods has a λ",
    "differences": "it has no two methods that predict",
    "detection": "none of its methods scores labels",
}


def write_report(folder: Path, look: Look, formats: Sequence[str], panel: str | None) -> list[Path]:
    """The page and the tables, with the main figures or else the one panel that is asked for."""
    run = read_run(folder)
    drawings = _run_drawings(run)
    stems: list[str] = [stem for stem in ("figure1", "detection") if stem in drawings]
    if panel:
        stems = [f"figure1{panel}" if panel in ("a", "b") else panel]
        if stems[0] not in drawings:
            reason = _LACKING[stems[0]]
            raise InputError(f"{folder} has no panel {panel}, since {reason}. Choose another.")
    shown = {stem: drawings[stem] for stem in _ON_THE_PAGE if stem in drawings}
    found = {"table": tables.score_table(run), "detection": tables.detection_table(run)}
    contents = _figure_contents({stem: drawings[stem] for stem in stems}, look, formats)
    contents["report.html"] = _run_page(run, _page_figures(shown), found)
    return _write(folder, contents | _table_contents(found, run.manifest["name"]))


def write_sweep_report(folder: Path, look: Look, formats: Sequence[str]) -> list[Path]:
    sweep = read_sweep(folder)
    drawings = _sweep_drawings(sweep)
    found = {
        "table": tables.sweep_table(sweep),
        "overall": tables.overall_table(sweep),
        "detection": tables.detection_table(sweep),
    }
    contents = _figure_contents(drawings, look, formats)
    contents["report.html"] = render(
        "sweep.html",
        name=sweep.name,
        description=words.sweep_description(sweep),
        notices=_sweep_notices(sweep),
        figures={stem: data_address("image/png", contents[f"{stem}.png"]) for stem in drawings},
        tables=found | {"ranks": tables.ranks_table(sweep)},
        points=zip(_point_names(sweep), sweep.manifest["points"], strict=True),
    )
    return _write(folder, contents | _table_contents(found, sweep.name))


def _run_drawings(run: Run) -> Drawings:
    drawings: Drawings = {}
    if run.classifiers:
        drawings["figure1"] = partial(figure.draw, run)
        drawings["figure1a"] = partial(figure.draw, run, letters="a")
    if figure.has_lambda(run):
        drawings["figure1b"] = partial(figure.draw, run, letters="b")
    if len(run.comparisons):
        drawings["differences"] = partial(figure.draw_differences, run)
    if len(run.detection):
        drawings["detection"] = partial(draw_detection, run)
    return drawings


def _sweep_drawings(sweep: Sweep) -> Drawings:
    drawings: Drawings = {}
    if any(run.classifiers for run in sweep.runs):
        drawings["sweep"] = partial(draw_sweep, sweep)
    if ranking := sweep.ranking:
        title = f"Ranks by {sweep.runs[0].metric.words}: {words.sweep_description(sweep)}"
        drawings["ranks"] = partial(draw_ranks, ranking, words.names_in(*sweep.runs), title)
    if any(len(run.detection) for run in sweep.runs):
        drawings["detection"] = partial(draw_sweep_detection, sweep)
    return drawings


def _figure_contents(drawings: Drawings, look: Look, formats: Sequence[str]) -> dict[str, Any]:
    return {
        f"{stem}.{kind}": content
        for stem, draw in drawings.items()
        for kind, content in figure_files(draw, look, formats).items()
    }


def _page_figures(drawings: Drawings) -> dict[str, str]:
    """Narrow enough to be read on a phone. A wider screen sets them side by side, or larger."""
    return {
        stem: data_address("image/svg+xml", figure_files(draw, _PHONE_LOOK, ["svg"])["svg"])
        for stem, draw in drawings.items()
    }


def _table_contents(found: Mapping[str, Table | None], name: str) -> dict[str, str]:
    contents: dict[str, str] = {}
    for stem, table in found.items():
        if table:
            contents |= table_files(stem, table, name if stem == "table" else f"{name}-{stem}")
    return contents


def _write(folder: Path, contents: Mapping[str, Any]) -> list[Path]:
    write_atomically({folder / name: content for name, content in contents.items()})
    return [folder / name for name in contents]


def _run_page(run: Run, figures: dict[str, str], found: Mapping[str, Table | None]) -> str:
    has_overall = len(run.levels) > 1 and len(run.overall) > 0
    return render(
        "report.html",
        run=run,
        description=words.description(run),
        notices=_run_notices(run),
        figures=figures,
        tables=found,
        settings=_chosen_settings(run),
        level_of_b=words.percent(run.level_nearest(USUAL_LEVEL)),
        verdict=_verdict(run),
        comparisons=tables.comparison_table(run, run.comparisons),
        overall=tables.comparison_table(run, run.overall) if has_overall else None,
        failures=_failures(run),
    )


def _run_notices(run: Run) -> list[str]:
    notices = []
    if len(run.failed):
        notices.append(
            f"{len(run.failed)} of {len(run.trials)} trials failed, and are left out of every "
            "number here."
        )
    if run.manifest["selection"] == "test" and words.has_choices(run):
        notices.append(
            "Each method is shown at the setting that does best on the test samples, as in the "
            "paper. That flatters every method, and most those with many settings."
        )
    return notices + run.notices


def _sweep_notices(sweep: Sweep) -> list[str]:
    """Each once, with the points that gave it unless all did."""
    points = defaultdict(list)
    for name, run in zip(_point_names(sweep), sweep.runs, strict=True):
        for notice in _run_notices(run):
            points[notice].append(name)
    return [
        notice if len(names) == len(sweep.runs) else f"{'; '.join(names)}: {notice}"
        for notice, names in points.items()
    ]


def _point_names(sweep: Sweep) -> list[str]:
    return [", ".join(map(words.swept_value, each.values())) for each in words.point_values(sweep)]


def _chosen_settings(run: Run) -> Rows:
    names = words.names_in(run)
    chosen = {(r["method"], r["noise"]): words.setting(r) for r in run.summary.to_dict("records")}
    rows = [[names[m], *(chosen[m, level] for level in run.levels)] for m in run.classifiers]
    return [["Method", *map(words.percent, run.levels)], *rows]


def _failures(run: Run) -> Rows:
    names = words.names_in(run)
    rows = [
        [
            names[row["method"]],
            words.setting(row),
            str(row["split"]),
            words.percent(row["noise"]),
            row["status"],
        ]
        for row in run.failed.head(_MOST_FAILURES_SHOWN).to_dict("records")
    ]
    return [["Method", "Setting", "Split", "Noise", "Status"], *rows]


def _verdict(run: Run) -> str:
    if run.n_splits == 1:
        return "No two methods can be told apart, since one split gives no interval."
    n_differ = (run.comparisons["verdict"] != NOT_DISTINGUISHABLE).sum()
    of_all = counted(len(run.comparisons), "comparison")
    return f"The test tells two methods apart in {n_differ or 'none'} of {of_all}."
