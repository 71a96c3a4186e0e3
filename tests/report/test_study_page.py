"""The content of report.html."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.reports import IRIS_STUDY, draw_figure1, legend_texts
from support.studies import KNN, RUN, sets, table, text

from sgr_cli import run_study
from sgr_cli.report.curve_figures import detection_figure
from sgr_cli.report.display import method_names
from sgr_cli.report.rendering import Layout
from sgr_cli.report.score_tables import metric_table
from sgr_cli.report.study_page import noise_matrices
from sgr_cli.study.metrics import DETECTION_METRICS
from sgr_cli.study.results.reading import read_run

TWELVE = ", ".join(f"m{i}: {{type: src, lambda: 0.{i + 1}5}}" for i in range(12))


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        (["methods={svm: {}}", "noise.levels=0.3"], "nothing to compare"),
        (["splits.count=1"], "one split gives no interval"),
        ([f"methods={{{TWELVE}}}"], "m10 − m11"),
        ([KNN, "methods.guess={type: sklearn.dummy.DummyClassifier}"], '"strong">better'),
    ],
)
def test_any_run_gets_a_complete_page_that_opens_offline(sgr, study, changes, phrase):
    sgr("run", study, *sets(*changes))
    sgr("plot", "results")
    page = text("report.html")
    assert phrase in page
    assert set(re.findall(r'(?:src|srcset|href)="(.{5})', page)) == {"data:"}
    assert (RUN / "figure1.pdf").read_bytes().startswith(b"%PDF")
    for name in ("report.html", "table.md", "table.tex"):
        assert all(f"{100 * mean:.1f}" in text(name) for mean in table("summary")["error_mean"])
        assert not re.search(r"\bnan\b", re.sub(r'"data:.*?"', "", text(name)))


def test_methods_have_the_same_names_everywhere(sgr, study):
    names = ["SVM", "SRC", "Group lasso", "SGRC", "knn"]
    terminal = sgr("run", study, "--set", KNN).out
    sgr("plot", RUN)
    assert legend_texts(draw_figure1(RUN)) == [*names, "± 1 SD"]
    for name in names:
        assert f"\n{name}  " in terminal
        assert f"\n| {name} |" in text("table.md")
        assert f"\n{name} &" in text("table.tex")
        assert f'"row">{name}<' in text("report.html")
    assert "group_lasso" in set(table("summary")["method"])


def test_a_label_keeps_its_spelling_if_its_display_name_is_another_label(finished):
    run = read_run(RUN)
    run = replace(run, manifest=run.manifest.model_copy(update={"methods": ["src", "SRC"]}))
    assert method_names(run) == {"src": "src", "SRC": "SRC"}


def test_method_labels_are_escaped_in_every_format(sgr, study):
    labels = ["007", "NA", "=1+1", "<b>", r"$\x_a|b$"]
    methods = json.dumps({label: {"type": "src"} for label in labels})
    sgr("run", study, "--set", f"methods={methods}")
    sgr("plot", RUN)
    assert legend_texts(draw_figure1(RUN)) == [*labels, "± 1 SD"]
    assert "\n'=1+1," in text("summary.csv")
    for shown in ("007", "NA", "=1+1", "&lt;b&gt;"):
        assert f'<th scope="row">{shown}</th>' in text("report.html")
    assert r"\$\textbackslash{}x\_a\textbar{}b\$ &" in text("table.tex")
    assert r"| \$\\x_a\|b\$ |" in text("table.md")


def test_the_report_shows_how_well_wrong_labels_are_found(sgr, study):
    sgr("run", study, "--set", "methods={src: {}, sgrc_repair: {}}")
    sgr("plot", RUN, "--panel", "detection")
    assert (RUN / "detection.pdf").exists()
    means = 100 * table("detection").query("noise == 0.2")[list(DETECTION_METRICS)].mean().dropna()
    section = text("report.html").split("Finding the wrong labels")[1]
    for panel, mean in zip(detection_figure(read_run(RUN))(Layout()).axes, means, strict=True):
        (bars,) = panel.containers
        drawn = (
            bars[0].get_ydata() if panel.get_xlabel().startswith("Wrong") else bars[0].get_xdata()
        )
        assert drawn[-1] == pytest.approx(mean)
        assert f"{mean:.1f}" in section


def test_the_noise_matrix_has_the_shares_that_were_drawn(tmp_path):
    noise = {"kind": "asymmetric", "map": {"setosa": "virginica"}, "levels": [0, 0.3]}
    run_study(IRIS_STUDY | {"noise": noise}, tmp_path)
    (matrix,) = noise_matrices(read_run(tmp_path))
    assert matrix["shares"] == pytest.approx(np.array([[0.7, 0, 0.3], [0, 1, 0], [0, 0, 1]]))
    assert matrix["noise_rate"] == pytest.approx(0.1)
    assert "by noise level" in metric_table(read_run(tmp_path)).caption


def test_a_runs_notices_are_in_its_report(sgr, study):
    data = dict(np.load("digits.npz"))
    data["X"][1] = data["X"][0]
    np.savez("digits.npz", **data)
    changes = f"data.source={Path('digits.npz').resolve()}", "methods={src: {lambda: [0.1, 5, 9]}}"
    output = sgr("run", study, *sets(*changes)).err
    sgr("plot", RUN)
    for phrase in ("are identical", "edge of its grid"):
        assert phrase in output
        assert phrase in text("report.html")
    assert str(Path.cwd()) not in text("manifest.json")
