"""The tables of mean scores, and their export to Markdown and LaTeX."""

from pathlib import Path

import numpy as np
import pytest
from support.reports import draw_figure1, run_sweep
from support.studies import RUN, sets, table, text

from sgr_cli.report.curve_figures import detection_figure
from sgr_cli.report.rendering import Layout
from sgr_cli.report.result_table import ResultTable
from sgr_cli.report.score_tables import measure_table, metric_table
from sgr_cli.study.metrics import DETECTION_METRICS
from sgr_cli.study.results.reading import read_run


def test_latex_has_a_label_and_the_lowest_errors_in_bold(sgr, study):
    sgr("run", study, "--set", "methods.twin={type: src}")
    sgr("plot", RUN)
    assert r"\label{tab:small}" in text("table.tex")
    body = text("table.tex").split("\\midrule\n")[1].splitlines()[:5]
    bold = [["textbf" in cell for cell in line.split("&")[1:]] for line in body]
    errors = table("summary")["error_mean"].to_numpy().reshape(5, 2).round(3)
    assert bold == (errors == errors.min(axis=0)).tolist()


def test_latex_escapes_symbols_greek_letters_and_double_hyphens():
    table = ResultTable([["Method"], ["α≤0.5 --fast μ₂ Ω"]], "1–2")
    latex = table.to_latex("t")
    assert r"$\alpha$$\leq$0.5 -{}-fast $\mu$${}_{2}$ $\Omega$ \\" in latex
    assert "1--2" in latex and latex.isascii()


def test_measures_reach_the_terminal_the_tables_and_the_report(sgr, study):
    output = sgr("run", study, *sets("measures=[nonzeros]", "methods={svm: {}, src: {}}")).out
    sgr("plot", RUN)
    row = table("summary").iloc[-1]
    cell = f"{row['nonzeros_mean']:.2f} ± {row['nonzeros_std']:.2f}"
    assert all(cell in item for item in (output, text("measure-nonzeros.md"), text("report.html")))
    assert "SVM" not in text("measure-nonzeros.md")
    assert (RUN / "measure-nonzeros.pdf").exists()


def test_a_measure_that_only_some_runs_have_is_shown_for_those(tmp_path):
    sweep = run_sweep(tmp_path, {"measures": [["memorised"], []]})
    assert len(measure_table(sweep, "memorised").rows) == 1 + len(sweep.runs[0].levels)


def test_a_swept_matrix_has_a_short_label(tmp_path):
    matrices = [(np.eye(3) * (1 - 3 * p) + p).tolist() for p in (0.125, 0.25)]
    noise = {"kind": "transition", "matrix": matrices[0]}
    rows = metric_table(run_sweep(tmp_path, {"noise.matrix": matrices}, noise=noise)).rows
    assert [row[:2] for row in rows[1:]] == [["#1", "25%"], ["#2", "50%"]]


def test_captions_and_figures_cover_corruption_and_given_labels(sgr, study):
    sgr("run", study, "--set", "corruption={kind: block, level: 0.25}")
    assert "a block over test images, 25% of each image" in metric_table(read_run(RUN)).caption
    rows = [f"{i % 2 + i / 100},{i % 7},{(i + (i < 5)) % 2},{i % 2}" for i in range(40)]
    Path("crowd.csv").write_text("\n".join(["x,z,label,truth", *rows]))
    changes = "data={source: crowd.csv, label: label, truth: truth}", "noise={kind: given}"
    changes += ("methods={sgrc_repair: {}, svm: {}, sgrc: {}}",)
    assert "wrong labels as given" in sgr("run", study, *sets(*changes), "--fresh").out
    panel = draw_figure1(RUN).axes[0]
    errors = [bars[0].get_xdata()[0] for bars in panel.containers]
    assert errors == pytest.approx(list(100 * table("summary")["error_mean"]))
    assert panel.get_yticklabels()[-1].get_text() == "SGRC"
    dots = [
        panel.containers[0][0].get_xdata()[0]
        for panel in detection_figure(read_run(RUN))(Layout()).axes
    ]
    means = 100 * table("detection")[list(DETECTION_METRICS)].mean()
    assert dots == pytest.approx(list(means.dropna()))
