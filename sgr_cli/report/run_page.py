"""Everything that `sgr plot` writes for a run or a sweep."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from sgr_cli.common.errors import InputError
from sgr_cli.common.files import write_atomically
from sgr_cli.report import figure, tables, words
from sgr_cli.report.drawing import Look, figure_files
from sgr_cli.report.html import data_address, render
from sgr_cli.report.sweep_figure import draw_sweep
from sgr_cli.study.results.comparisons import NOT_DISTINGUISHABLE
from sgr_cli.study.results.run import Run, read_run, read_sweep

_MOST_FAILURES_SHOWN = 200
_PAGE_LOOK = Look(width=6, title=False)
_LACKING = {
    "figure1b": "none of its methods has a λ",
    "differences": "it has one method",
    "detection": "none of its methods scores labels",
}


def write_report(folder: Path, look: Look, formats: Sequence[str], panel: str | None) -> list[Path]:
    """The page and the tables, with Figure 1 or else the one panel that is asked for."""
    run = read_run(folder)
    drawings = _drawings(run)
    stem = {None: "figure1", "a": "figure1a", "b": "figure1b"}.get(panel, str(panel))
    if stem not in drawings:
        raise InputError(f"{folder} has no panel {panel}, since {_LACKING[stem]}. Choose another.")
    files = figure_files(drawings[stem], look, formats)
    whole = files if (stem, look) == ("figure1", Look()) else None
    png = (whole or figure_files(drawings["figure1"], Look(), ["png"]))["png"]
    figures = {"figure1": data_address("image/png", png)}
    for name in drawings.keys() & {"differences", "detection"}:
        svg = figure_files(drawings[name], _PAGE_LOOK, ["svg"])["svg"]
        figures[name] = data_address("image/svg+xml", svg)

    contents = {
        **{f"{stem}.{kind}": content for kind, content in files.items()},
        "report.html": _page(run, figures),
        **tables.table_files(tables.error_table(run), tables.caption(run), run.manifest["name"]),
    }
    return _write(folder, contents)


def write_sweep_report(folder: Path, look: Look, formats: Sequence[str]) -> list[Path]:
    sweep = read_sweep(folder)
    files = figure_files(partial(draw_sweep, sweep), look, formats)
    contents = {
        **{f"sweep.{kind}": content for kind, content in files.items()},
        **tables.table_files(tables.sweep_table(sweep), tables.sweep_caption(sweep), sweep.name),
    }
    return _write(folder, contents)


def _write(folder: Path, contents: Mapping[str, Any]) -> list[Path]:
    write_atomically({folder / name: content for name, content in contents.items()})
    return [folder / name for name in contents]


def _drawings(run: Run) -> dict[str, Callable[[Look], Figure]]:
    """The figures that this run has, by the names of their files."""
    drawings: dict[str, Callable[[Look], Figure]] = {
        "figure1": partial(figure.draw, run),
        "figure1a": partial(figure.draw, run, letters="a"),
    }
    if figure.has_lambda(run):
        drawings["figure1b"] = partial(figure.draw, run, letters="b")
    if len(run.comparisons):
        drawings["differences"] = partial(figure.draw_differences, run)
    if len(run.detection):
        drawings["detection"] = partial(figure.draw_detection, run)
    return drawings


def _page(run: Run, figures: dict[str, str]) -> str:
    names = words.method_names(run.manifest["methods"])
    chosen = {
        (row["method"], row["noise"]): words.setting(row) for _, row in run.summary.iterrows()
    }
    header, *_ = errors = tables.error_table(run)
    settings = [[name, *(chosen[m, level] for level in run.levels)] for m, name in names.items()]
    failures = [
        [
            names[row["method"]],
            words.setting(row),
            f"{row['split']:g}",
            words.percent(row["noise"]),
            row["status"],
        ]
        for _, row in run.failed.head(_MOST_FAILURES_SHOWN).iterrows()
    ]
    return render(
        "report.html",
        run=run,
        description=words.description(run),
        caption=tables.caption(run),
        figures=figures,
        errors=errors,
        settings=[header, *settings],
        detection=tables.detection_table(run) if len(run.detection) else None,
        flattered=run.manifest["selection"] == "test" and words.has_choices(run),
        verdict=_verdict(run),
        comparisons=tables.comparison_table(run),
        failures=[["Method", "Setting", "Split", "Noise", "Status"], *failures],
    )


def _verdict(run: Run) -> str:
    if run.n_splits == 1:
        return "No two methods can be told apart, since one split gives no interval."
    n_differ = (run.comparisons["verdict"] != NOT_DISTINGUISHABLE).sum()
    of_all = words.counted(len(run.comparisons), "comparison")
    return f"The test tells two methods apart in {n_differ or 'none'} of {of_all}."
