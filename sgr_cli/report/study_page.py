"""The files that `sgr plot` writes for a run or a sweep: report.html, its figures and its tables.

Figures and tables are kept in dicts by the stem of their files, which the templates also use.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from sgr_cli.common.errors import InputError
from sgr_cli.report import comparison_tables, curve_figures, display, score_tables
from sgr_cli.report.aggregation import extra_measures
from sgr_cli.report.comparison_figures import draw_differences, draw_ranks
from sgr_cli.report.descriptions import describe_study, is_tuned, point_names, split_about
from sgr_cli.report.display import RunOrSweep, format_level, format_setting
from sgr_cli.report.html import render
from sgr_cli.report.rendering import Drawing, Renderer, file_stem, narrow_url
from sgr_cli.report.result_table import ResultTable, Rows
from sgr_cli.study.results.reading import Run, Sweep

Files = dict[str, str | bytes]  # the content of each file, by its name

_MAX_FAILURES_SHOWN = 200
_MAX_CLASSES_SHOWN = 30


def run_files(run: Run, findings: list[str], renderer: Renderer, panel: str | None = None) -> Files:
    """Return a run's page and tables, with its figures or else the one `panel` that is named."""
    figures = _make_figures(run, "figure1")
    tables = _make_tables(run)
    files = renderer.to_files(_choose_panel(run, panel, figures) if panel else figures)
    has_overall = len(run.levels) > 1 and len(run.overall) > 0
    page = _render_page(
        "run.html",
        run,
        findings=findings,
        notices=_run_notices(run),
        figures={stem: renderer.to_urls(draw) for stem, draw in figures.items()},
        tables=tables,
        settings=_selected_settings(run),
        differences=narrow_url(partial(draw_differences, run)) if len(run.comparisons) else None,
        comparisons=comparison_tables.paired_test_rows(run, run.comparisons),
        overall=comparison_tables.paired_test_rows(run, run.overall) if has_overall else None,
        noise_matrices=noise_matrices(run),
        failures=_failed_trials(run),
    )
    return {**files, **_table_files(run, tables), "report.html": page}


def sweep_files(sweep: Sweep, findings: list[str], renderer: Renderer) -> Files:
    """Return a sweep's page, figures and tables. Those of its runs are made by `run_files`."""
    names, figures = display.method_names(*sweep.runs), _make_figures(sweep, "sweep")
    if sweep.ranking:
        title = f"Ranks by {sweep.runs[0].metric.noun}: {describe_study(sweep)}"
        figures["ranks"] = partial(draw_ranks, sweep.ranking, names, title)
    tables = _make_tables(
        sweep,
        overall=score_tables.overall_table(sweep),
        wilcoxon=comparison_tables.wilcoxon_table(sweep.ranking, names),
    )
    files = renderer.to_files(figures)
    descriptions = map(describe_study, sweep.runs)
    page = _render_page(
        "sweep.html",
        sweep,
        findings=findings,
        notices=_sweep_notices(sweep),
        figures={stem: renderer.to_urls(draw) for stem, draw in figures.items()},
        tables=tables,
        ranks=comparison_tables.ranks_table(sweep.ranking, names),
        detectors=comparison_tables.detector_tables(sweep) if "detection" in figures else [],
        points=zip(point_names(sweep), sweep.manifest.points, descriptions, strict=True),
    )
    return {**files, **_table_files(sweep, tables), "report.html": page}


def _measures_by_stem(study: RunOrSweep) -> dict[str, str]:
    return {file_stem(f"measure-{name}"): name for name in extra_measures(study)}


def _make_figures(study: RunOrSweep, main_stem: str) -> dict[str, Drawing]:
    """Return the figures of the measures, detection and the metric, where there are values."""
    measures = _measures_by_stem(study)
    figures = {stem: curve_figures.main_figure(study, name) for stem, name in measures.items()}
    figures["detection"] = curve_figures.detection_figure(study)
    figures[main_stem] = curve_figures.main_figure(study)
    return {stem: draw for stem, draw in figures.items() if draw}


def _choose_panel(run: Run, panel: str, figures: dict[str, Drawing]) -> dict[str, Drawing]:
    """Return the figure that --panel asks for, or say why the run has none."""
    if panel == "detection":
        stem, draw, reason = panel, figures.get(panel), "none of its methods scores labels"
    elif panel == "differences":
        stem, reason = panel, "it has no two methods that predict"
        draw = partial(draw_differences, run) if len(run.comparisons) else None
    else:
        stem = f"figure1{panel}"
        reason = "none of its methods " + ("predicts" if panel == "a" else "has a λ")
        draw = curve_figures.single_panel_figure(run, curve_figures.figure1_panels(run).get(panel))
    if not draw:
        raise InputError(
            f"{run.manifest.name} has no panel {panel}, since {reason}. Choose another."
        )
    return {stem: draw}


def _make_tables(study: RunOrSweep, **others: ResultTable | None) -> dict[str, ResultTable]:
    """Return the tables of the metric, the measures and detection, where there are values."""
    tables = {"table": score_tables.metric_table(study), **others}
    for stem, name in _measures_by_stem(study).items():
        tables[stem] = score_tables.measure_table(study, name)
    tables["detection"] = score_tables.detection_table(study)
    return {stem: table for stem, table in tables.items() if table}


def _table_files(study: RunOrSweep, tables: Mapping[str, ResultTable]) -> dict[str, str]:
    """Return each table as LaTeX and Markdown, with a LaTeX label made from the study's name."""
    files: dict[str, str] = {}
    name = study.manifest.name
    for stem, table in tables.items():
        files |= table.to_files(stem, label=name if stem == "table" else f"{name}-{stem}")
    return files


def _render_page(template: str, study: RunOrSweep, **values: Any) -> str:
    """Render a report, adding the values that those of a run and of a sweep share."""
    title, about = split_about(study)
    measures = _measures_by_stem(study)
    return render(
        template,
        study=study,
        title=title,
        about=about,
        description=describe_study(study),
        measures={stem: display.measure_format(study, name) for stem, name in measures.items()},
        **values,
    )


def _run_notices(run: Run) -> list[str]:
    """List the caveats that a reader of the run's numbers should know."""
    notices = []
    if len(run.failed):
        notices.append(
            f"{len(run.failed)} of {len(run.trials)} trials failed, and are left out of every "
            "number here."
        )
    if run.manifest.selection == "test" and is_tuned(run):
        notices.append(
            "Each method is shown at the setting that does best on the test samples, as in the "
            "paper. That makes every result optimistic, above all for methods with many settings."
        )
    return notices + run.manifest.notices


def _sweep_notices(sweep: Sweep) -> list[str]:
    """List each notice of the runs once, with the names of its runs unless all have it."""
    run_names = defaultdict(list)
    for name, run in zip(point_names(sweep), sweep.runs, strict=True):
        for notice in _run_notices(run):
            run_names[notice].append(name)
    return [
        notice if len(names) == len(sweep.runs) else f"{'; '.join(names)}: {notice}"
        for notice, names in run_names.items()
    ]


def _selected_settings(run: Run) -> Rows:
    """Tabulate the setting that was selected for each method at each noise level."""
    names, summary = display.method_names(run), run.summary.to_dict("records")
    settings = {(row["method"], row["noise"]): format_setting(row) for row in summary}
    rows = [[names[m], *(settings[m, level] for level in run.levels)] for m in run.classifiers]
    return [["Method", *map(format_level, run.levels)], *rows]


def _failed_trials(run: Run) -> Rows:
    """Tabulate the first failed trials, with the status that says what went wrong."""
    names, rows = display.method_names(run), [["Method", "Setting", "Split", "Noise", "Status"]]
    for trial in run.failed.head(_MAX_FAILURES_SHOWN).to_dict("records"):
        where = str(trial["split"]), format_level(trial["noise"])
        rows.append([names[trial["method"]], format_setting(trial), *where, trial["status"]])
    return rows


def noise_matrices(run: Run) -> list[dict[str, Any]]:
    """Count the noise that was drawn, over all splits, for each level with any wrong label.

    `shares` is the empirical transition matrix, with a row for each true class and a column for
    each label. Of many classes, it has only those with the highest noise rates.
    """
    matrices = []
    for level in run.levels:
        rows = run.noise[run.noise["noise"] == level]
        n_wrong = rows["count"].where(rows["class"] != rows["label"], 0)
        if not n_wrong.any():
            continue
        sizes = rows.groupby("class")["count"].sum()
        noise_rates = n_wrong.groupby(rows["class"]).sum() / sizes
        noisiest = set(noise_rates.nlargest(_MAX_CLASSES_SHOWN).index)
        classes = [name for name in run.manifest.classes if name in noisiest]
        shown = rows[rows["class"].isin(noisiest) & rows["label"].isin(noisiest)]
        counts = shown.groupby(["class", "label"])["count"].sum().unstack(fill_value=0)
        counts = counts.reindex(classes, columns=classes, fill_value=0)
        shares = counts.to_numpy() / sizes[classes].to_numpy()[:, None]
        matrices.append(
            {
                "title": display.noise_wording(run).describe(level),
                "noise_rate": n_wrong.sum() / sizes.sum(),
                "classes": classes,
                "n_classes": len(sizes),
                "shares": shares,
                "max_wrong_share": (shares - np.diag(np.diag(shares))).max(),
            }
        )
    return matrices
