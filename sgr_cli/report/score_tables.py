"""The tables of a study's mean scores: its metric, its other measures, and detection."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd

from sgr_cli.common.errors import join_words
from sgr_cli.report import display
from sgr_cli.report.aggregation import average_over_levels, average_over_splits, extra_measures
from sgr_cli.report.comparison_tables import describe_rank_tests, ranks_table
from sgr_cli.report.descriptions import describe_study, point_columns
from sgr_cli.report.display import MISSING, MeasureFormat, RunOrSweep, format_level, list_runs
from sgr_cli.report.result_table import BETTER_MARK, WORSE_MARK, Cell, ResultTable
from sgr_cli.study.metrics import DETECTION_METRICS
from sgr_cli.study.results.comparisons import BETTER, WORSE, select_tests
from sgr_cli.study.results.reading import Run, Sweep

Cells = dict[tuple[str, int, float], str]  # by method name, position of the run, and noise level

_MAX_METHODS_WITH_STD = 6  # in columns. A wider table would be too small to read on a page


def terminal_tables(study: RunOrSweep) -> list[ResultTable]:
    """Return the tables that `sgr run` prints."""
    tables = [metric_table(study)]
    if isinstance(study, Sweep):
        tables.append(ranks_table(study.ranking, display.method_names(*study.runs)))
    tables += [measure_table(study, name) for name in extra_measures(study)]
    if any(run.manifest.detectors for run in list_runs(study)):
        tables.append(detection_table(study))
    return [table for table in tables if table]


def metric_table(study: RunOrSweep) -> ResultTable | None:
    """Tabulate the metric at each noise level, with the best in bold and marks of significance."""
    names = _classifier_names(study)
    if not names:
        return None
    cells: Cells = {}
    for point, run in enumerate(list_runs(study)):
        summary, tests = run.scores, run.comparisons
        for level in run.levels:
            at_level = summary[summary["noise"] == level], tests[tests["noise"] == level]
            by_label = _metric_cells(run, *at_level, _shows_std(study))
            for label, name in names.items():
                cells[name, point, level] = by_label.get(label, MISSING)
    return _annotate(_pivot(study, cells, _metric_caption(study)), study)


def overall_table(sweep: Sweep) -> ResultTable | None:
    """Tabulate the metric's mean over the noise levels, with a row for each run."""
    names = _classifier_names(sweep)
    if not names or all(len(run.levels) == 1 for run in sweep.runs):
        return None
    titles, points = point_columns(sweep)
    rows = [[*titles, *names.values()]]
    for point, run in zip(points, sweep.runs, strict=True):
        by_split = average_over_levels(run).groupby("method")
        summary = by_split.agg(mean="mean", std="std", n_splits="size")
        summary = summary.reindex(run.classifiers).fillna({"n_splits": 0}).reset_index()
        by_label = _metric_cells(run, summary, run.overall, _shows_std(sweep))
        rows.append([*point, *(by_label.get(label, MISSING) for label in names)])
    caption = _metric_caption(sweep, ", averaged over the levels of noise")
    return _annotate(ResultTable(rows, caption, len(titles)), sweep)


def measure_table(study: RunOrSweep, name: str) -> ResultTable | None:
    """Tabulate one of the config's measures, in the layout of `metric_table`."""
    cells = _measure_cells(study, name)
    if not cells:
        return None
    measure, noise = display.measure_format(study, name), display.noise_wording(*list_runs(study))
    title = f"{measure.title} in %" if measure.is_share else measure.title
    caption = f"{title}{_std_note(study)} by {noise.in_caption}: {describe_study(study)}."
    return _pivot(study, cells, caption)


def detection_table(study: RunOrSweep) -> ResultTable | None:
    """Tabulate the detection metrics, with a row for each run, detector and noise level."""
    runs = list_runs(study)
    if not any(len(run.detection) for run in runs):
        return None
    columns = {title: _measure_cells(study, name) for name, title in DETECTION_METRICS.items()}
    columns = {title: cells for title, cells in columns.items() if cells}
    if not columns:
        return None
    keys = dict.fromkeys(key for cells in columns.values() for key in cells)
    names = list(dict.fromkeys(name for name, _, _ in keys))
    titles, points = point_columns(study)
    titles += ["Method", display.noise_wording(*runs).column_title]
    rows = [[*titles, *columns]]
    for name, point, level in sorted(keys, key=lambda key: (key[1], names.index(key[0]), key[2])):
        numbers = [cells.get((name, point, level), MISSING) for cells in columns.values()]
        rows.append([*points[point], name, format_level(level), *numbers])
    std_note = _std_note(study).removesuffix(",")
    caption = f"How well the wrong labels are found, in %{std_note}: {describe_study(study)}."
    return ResultTable(rows, caption, len(titles))


def _pivot(study: RunOrSweep, cells: Cells, caption: str) -> ResultTable:
    """Arrange cells with a row for each method of a run, or a column for each of a sweep."""
    names = list(dict.fromkeys(name for name, _, _ in cells))
    conditions = sorted({(point, level) for _, point, level in cells})
    if isinstance(study, Run):
        rows = [["Method", *(format_level(level) for _, level in conditions)]]
        for name in names:
            rows.append([name, *(cells.get((name, *where), MISSING) for where in conditions)])
        return ResultTable(rows, caption)
    titles, points = point_columns(study)
    rows = [[*titles, display.noise_wording(*study.runs).column_title, *names]]
    for point, level in conditions:
        numbers = [cells.get((name, point, level), MISSING) for name in names]
        rows.append([*points[point], format_level(level), *numbers])
    return ResultTable(rows, caption, len(titles) + 1)


def _measure_cells(study: RunOrSweep, name: str) -> Cells:
    measure, means = display.measure_format(study, name), average_over_splits(study, name)
    rows: Any = means.itertuples()
    return {(row.curve, row.point, row.noise): _format_mean(measure, row) for row in rows}


def _metric_cells(
    run: Run, summary: pd.DataFrame, tests: pd.DataFrame, with_std: bool
) -> dict[str, str]:
    """Format each method's row of `summary`, and mark its test against the reference method.

    The reference is the config's `compare`, or else the best method. Only a method with a result
    on every split can be the best. All that look equal to it, as printed, are bold.
    """
    metric = display.measure_format(run)
    means = summary[summary["n_splits"] == run.n_splits].set_index("method")["mean"]
    best = (run.metric.sign * means).idxmin() if len(means) > 1 else None
    tests = select_tests(tests, run.manifest.compare or best)
    marks = {BETTER: WORSE_MARK, WORSE: BETTER_MARK}  # the verdict is on the reference
    verdicts = dict(zip(tests["rival"], tests["verdict"], strict=True))

    def format_cell(row: Any) -> str:
        if not row.n_splits:
            return "failed"
        is_candidate = best is not None and row.method in means
        is_bold = is_candidate and metric.format(row.mean) == metric.format(means[best])
        mark = marks.get(verdicts.get(row.method, ""), "")
        return Cell(_format_mean(metric, row, with_std), is_bold, mark)

    rows = summary.assign(total_splits=run.n_splits).itertuples()
    return {str(row.method): format_cell(row) for row in rows}


def _format_mean(measure: MeasureFormat, row: Any, with_std: bool = True) -> str:
    """Format a row's mean and deviation, and count its splits if some are missing."""
    text = measure.format(row.mean, row.std if with_std else math.nan)
    if row.n_splits < row.total_splits:
        text += f" ({row.n_splits:g} of {row.total_splits} splits)"
    return text


def _metric_caption(study: RunOrSweep, remark: str = "") -> str:
    """Return the caption of a table of the metric, with a `remark` before the conditions."""
    if isinstance(study, Sweep):
        layout = f"by {join_words(point_columns(study)[0]).lower()}"
    elif study.manifest.noise_kind == "given":
        noise = display.noise_wording(study).describe(study.levels[0])
        layout = f"against the true labels, with {noise} as given"
    else:
        layout = f"by {display.noise_wording(study).in_caption}"
    title = display.measure_format(study).title
    std_note = _std_note(study) if _shows_std(study) else ""
    return f"{title} in %{std_note} {layout}{remark}: {describe_study(study)}."


def _annotate(table: ResultTable, study: RunOrSweep) -> ResultTable:
    """Add the legend to a table of the metric, and a last row of mean ranks if there are any."""
    has_bold = any(isinstance(cell, Cell) and cell.is_bold for row in table.rows for cell in row)
    legend = _explain_marks(list_runs(study)) if has_bold else ""
    if isinstance(study, Run) or not study.ranking:
        return replace(table, legend=legend)
    ranks = {label: f"{rank:.2f}" for label, rank in study.ranking.mean_ranks.items()}
    footer = ["Mean rank"] + [""] * (table.n_text_columns - 1)
    footer += [ranks.get(label, MISSING) for label in _classifier_names(study)]
    legend = f"{legend} {describe_rank_tests(study.ranking)}".strip()
    return replace(table, rows=[*table.rows, footer], legend=legend, has_footer=True)


def _explain_marks(runs: list[Run]) -> str:
    """Say what bold type and the marks of significance mean in a table of these runs."""
    if all(run.comparisons["p_value"].isna().all() for run in runs):
        return "Bold marks the best."
    reference, *others = {run.manifest.compare for run in runs}
    if reference is None and not others:
        marks = f"{WORSE_MARK} a method that is significantly worse than the best"
    else:
        name = "the one compared" if others else display.method_names(*runs)[str(reference)]
        marks = f"{WORSE_MARK} or {BETTER_MARK} a method that is significantly worse or better"
        marks += f" than {name}"
    return f"Bold marks the best mean, and {marks} (paired test at 5%, with Holm's correction)."


def _classifier_names(study: RunOrSweep) -> dict[str, str]:
    """Map the label of each method that predicts to its display name."""
    runs = list_runs(study)
    names = display.method_names(*runs)
    return {label: names[label] for run in runs for label in run.classifiers}


def _shows_std(study: RunOrSweep) -> bool:
    """Return whether a table of the metric has room for the standard deviations."""
    labels = {label for run in list_runs(study) for label in run.classifiers}
    return isinstance(study, Run) or len(labels) <= _MAX_METHODS_WITH_STD


def _std_note(study: RunOrSweep) -> str:
    has_std = any(run.n_splits > 1 for run in list_runs(study))
    return ", mean ± standard deviation," if has_std else ""
