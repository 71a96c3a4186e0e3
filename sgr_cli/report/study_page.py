"""The files that `sgr plot` writes for a run or a sweep: its report, figures and tables."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from sgr_cli.common.errors import InputError, check_choice, suggest
from sgr_cli.report import comparison_tables, figures, words
from sgr_cli.report import score_tables as tables
from sgr_cli.report.conditions import (
    description,
    has_choices,
    point_names,
    point_values,
    title_and_question,
)
from sgr_cli.report.differences_figure import draw_differences
from sgr_cli.report.drawing import Drawing, FigureFiles
from sgr_cli.report.html import render
from sgr_cli.report.noise_picture import noise_grids
from sgr_cli.report.ranks_figure import draw_ranks
from sgr_cli.report.score_tables import ResultTable, Rows
from sgr_cli.report.scores import IN_EVERY_RUN, parameters_of
from sgr_cli.report.table_files import table_files
from sgr_cli.report.words import Study
from sgr_cli.study.results.reading import Run, Sweep

Contents = dict[str, str | bytes]  # by the names of the files

_MOST_FAILURES_SHOWN = 200
_LONGEST_STEM = 100
_LACKING = {
    "figure1a": "none of its methods predicts",
    "figure1b": "none of its methods has a λ",
    "differences": "it has no two methods that predict",
    "detection": "none of its methods scores labels",
}


def run_files(run: Run, finding: list[str], files: FigureFiles, panel: str | None) -> Contents:
    """The page and the tables, with the main figures or else the one panel that is asked for."""
    by_letter = figures.figure1_panels(run)
    drawings = _shared_drawings(run)
    if by_letter:
        drawings["figure1"] = figures.lettered(run, by_letter)
    parts = {f"figure1{letter}": figures.alone(run, each) for letter, each in by_letter.items()}
    if len(run.comparisons):
        parts["differences"] = partial(draw_differences, run)
    wanted = drawings
    if panel:
        stem = f"figure1{panel}" if panel in ("a", "b") else panel
        if stem not in drawings | parts:
            raise InputError(
                f"{run.manifest.name} has no panel {panel}, since {_LACKING[stem]}. Choose another."
            )
        wanted = {stem: (drawings | parts)[stem]}
    found = {"table": tables.score_table(run), **_shared_tables(run)}
    contents: Contents = {**files.of(wanted), **_table_contents(found, run.manifest.name)}
    has_overall = len(run.levels) > 1 and len(run.overall) > 0
    return contents | _page(
        "report.html",
        run,
        files,
        drawings,
        finding=finding,
        notices=_run_notices(run),
        differences=files.narrow(parts["differences"]) if "differences" in parts else None,
        tables=found,
        settings=_chosen_settings(run),
        comparisons=comparison_tables.comparison_table(run, run.comparisons),
        overall=comparison_tables.comparison_table(run, run.overall) if has_overall else None,
        noise=[(grid, words.levels_of(run).at(grid.level)) for grid in noise_grids(run)],
        failures=_failures(run),
    )


def sweep_files(sweep: Sweep, finding: list[str], files: FigureFiles) -> Contents:
    names, drawings = words.names_in(*sweep.runs), _shared_drawings(sweep)
    if panels := figures.panels(sweep):
        drawings["sweep"] = figures.drawing(sweep, panels)
    if sweep.ranking:
        title = f"Ranks by {sweep.runs[0].metric.noun}: {description(sweep)}"
        drawings["ranks"] = partial(draw_ranks, sweep.ranking, names, title)
    found = {
        "table": tables.sweep_table(sweep),
        "overall": tables.overall_table(sweep),
        "wilcoxon": comparison_tables.wilcoxon_table(sweep.ranking, names),
        **_shared_tables(sweep),
    }
    contents: Contents = {**files.of(drawings), **_table_contents(found, sweep.name)}
    found["ranks"] = tables.ranks_table(sweep.ranking, names)
    if "detection" in drawings:
        precisions = comparison_tables.detector_precisions(sweep)
        ranking = comparison_tables.detector_ranking(sweep, precisions)
        found["detectors"] = comparison_tables.detectors_table(sweep, precisions)
        found["detector_ranks"] = tables.ranks_table(ranking, {})
        found["detector_wilcoxon"] = comparison_tables.wilcoxon_table(ranking, {})
    return contents | _page(
        "sweep.html",
        sweep,
        files,
        drawings,
        finding=finding,
        notices=_sweep_notices(sweep),
        tables=found,
        points=zip(
            point_names(sweep), sweep.manifest.points, map(description, sweep.runs), strict=True
        ),
    )


def chosen_figure(
    study: Study, measure: str | None, against: str | None, methods: Sequence[str]
) -> dict[str, Drawing]:
    """The figure that --measure, --against and --methods ask for, under a name of its own."""
    runs = words.runs_of(study)
    measure = "error" if measure == "error_rate" else measure
    if measure:
        check_choice(
            "--measure", measure, dict.fromkeys([*words.measures_in(study), *IN_EVERY_RUN])
        )
    labels = _labels(methods, words.names_in(*runs))
    panels = figures.panels(study, measure, against, labels)
    measure, against = measure or runs[0].metric.name, against or figures.usual_axis(study)
    if not panels:
        axes = ["noise", *point_values(study)[0], *parameters_of(study)]
        hint = "Choose others." if against in axes else suggest(against, axes)
        raise InputError(
            f"In {study.manifest.name}, no {'chosen ' * bool(labels)}method has values of "
            f"{measure} against {against}. {hint}"
        )
    stem = _stem("-".join([measure, "against", against, *labels]))
    return {stem: figures.drawing(study, panels)}


def _labels(methods: Sequence[str], names: dict[str, str]) -> list[str]:
    """The methods' labels, from lists of labels or of the names that tables show."""
    known = {name: label for label, name in names.items()} | {label: label for label in names}
    whole_names = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))  # may hold commas
    asked = re.findall(rf"\s*({whole_names}|[^,]+?)\s*(?:,|$)", ",".join(methods))
    for name in asked:
        check_choice("--methods", name, known)
    return list(dict.fromkeys(known[name] for name in asked))


def _stem(name: str) -> str:
    """A name for a file. Where something has to go, a hash keeps different names apart."""
    plain = re.sub(r"[^\w.=+-]+", "_", name, flags=re.ASCII)[:_LONGEST_STEM]
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _measure_stems(study: Study) -> dict[str, str]:
    return {name: _stem(f"measure-{name}") for name in words.measures_in(study)}


def _shared_drawings(study: Study) -> dict[str, Drawing]:
    """The figures of the config's measures, and of the detection of wrong labels."""
    drawings = {}
    for name, stem in _measure_stems(study).items():
        if isinstance(study, Run) and (by_letter := figures.figure1_panels(study, name)):
            drawings[stem] = figures.lettered(study, by_letter)
        elif panels := figures.panels(study, name):
            drawings[stem] = figures.drawing(study, panels)
    if panels := figures.detection_panels(study):
        drawings["detection"] = figures.drawing(study, panels)
    return drawings


def _shared_tables(study: Study) -> dict[str, ResultTable | None]:
    found = {
        stem: tables.measure_table(study, name) for name, stem in _measure_stems(study).items()
    }
    return found | {"detection": tables.detection_table(study)}


def _table_contents(found: Mapping[str, ResultTable | None], name: str) -> dict[str, str]:
    contents: dict[str, str] = {}
    for stem, table in found.items():
        if table:
            contents |= table_files(stem, table, name if stem == "table" else f"{name}-{stem}")
    return contents


def _page(
    template: str, study: Study, files: FigureFiles, drawings: Mapping[str, Drawing], **values: Any
) -> Contents:
    title, question = title_and_question(study)
    stems = _measure_stems(study).items()
    return {
        "report.html": render(
            template,
            study=study,
            title=title,
            question=question,
            description=description(study),
            figures={stem: files.on_a_page(draw) for stem, draw in drawings.items()},
            measures={stem: words.measure_of(study, name).title for name, stem in stems},
            **values,
        )
    }


def _run_notices(run: Run) -> list[str]:
    notices = []
    if len(run.failed):
        notices.append(
            f"{len(run.failed)} of {len(run.trials)} trials failed, and are left out of every "
            "number here."
        )
    if run.manifest.selection == "test" and has_choices(run):
        notices.append(
            "Each method is shown at the setting that does best on the test samples, as in the "
            "paper. That flatters every method, and most those with many settings."
        )
    return notices + run.notices


def _sweep_notices(sweep: Sweep) -> list[str]:
    """Each once, with the points that gave it unless all did."""
    points = defaultdict(list)
    for name, run in zip(point_names(sweep), sweep.runs, strict=True):
        for notice in _run_notices(run):
            points[notice].append(name)
    return [
        notice if len(names) == len(sweep.runs) else f"{'; '.join(names)}: {notice}"
        for notice, names in points.items()
    ]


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
