"""Any measure against the noise, a swept key or a parameter."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.studies import RUN, sets, table, text

from sgr_cli import run_study
from sgr_cli.report import figures
from sgr_cli.report import score_tables as tables
from sgr_cli.report.comparison_tables import detector_precisions, detector_ranking
from sgr_cli.report.drawing import Look
from sgr_cli.report.noise_picture import noise_grids
from sgr_cli.report.table_files import table_files
from sgr_cli.study.results.reading import read_run, read_sweep

NEIGHBOURS = "sklearn.neighbors.KNeighborsClassifier"
SMALL = {
    "data": {"source": "iris"},
    "splits": {"count": 3, "train_per_class": 10},
    "noise": {"levels": [0.2, 0.4]},
    "methods": {"svm": {"C": 1}},
    "selection": "test",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    methods = {
        "k, near": {"type": NEIGHBOURS, "n_neighbors": [1, 3, 9], "p": [1, 2]},
        "svm": {"C": [1, 10]},
        "bayes": {"type": "sklearn.naive_bayes.GaussianNB"},
        "own": {"type": "sgr_cli.SRC", "lam": [0.01, 0.3]},
        "nested": {
            "type": "sklearn.multiclass.OneVsOneClassifier",
            "estimator": {"type": "src", "lambda": [0.01, 0.3]},
        },
        "doubt": {"type": "support.studies.Detector", "k": [2, 5]},
    }
    run_study(SMALL | {"methods": methods, "measures": ["memorised", "seconds"]}, folder)
    return folder


def drawn(study, *arguments):
    return figures.drawing(study, figures.panels(study, *arguments))(Look())


def heights(panel):
    return {bars.get_label(): list(bars[0].get_ydata()) for bars in panel.containers}


def swept(tmp_path, sweep, **changes):
    run_study(SMALL | changes | {"sweep": sweep}, tmp_path)
    return read_sweep(tmp_path)


def test_a_measure_is_drawn_against_a_parameter_with_the_others_as_chosen(folder):
    figure = drawn(read_run(folder), "memorised", "n_neighbors")
    trials = table("trials", folder).query("method == 'k, near'")
    for panel, (level, rows) in zip(figure.axes, trials.groupby("noise"), strict=True):
        p = rows.loc[rows["selected"], "params"].iloc[0].partition(",")[2]
        means = rows[rows["params"].str.endswith(p)].groupby("params")["memorised"].mean()
        assert heights(panel) == {"k, near": pytest.approx(list(100 * means))}
        assert panel.get_title(loc="center") == f"{level:.0%} wrong labels"
    # A method with one setting is a level line. One with a grid of other parameters is left out.
    legend = [each.get_text() for each in figure.legends[0].get_texts()]
    assert legend == ["k, near", "bayes", "± 1 SD"]


def test_panel_b_has_a_curve_for_lam_and_for_a_nested_lambda(folder):
    points = figures.figure1_panels(read_run(folder))["b"].points
    trials = table("trials", folder).query("noise == 0.2")
    for method in ("own", "nested"):
        means = trials[trials["method"] == method].groupby("params")["error_rate"].mean()
        own = points[points["method"] == method]
        assert dict(zip(own["x"], own["mean"], strict=True)) == pytest.approx(
            dict(zip([0.01, 0.3], means, strict=True))
        )
    assert "svm" not in set(points["method"])


def test_a_detectors_measure_is_drawn_against_its_parameter(folder):
    means = table("detection", folder).query("noise == 0.4").groupby("params")["auroc"].mean()
    panel = drawn(read_run(folder), "auroc", "k").axes[1]
    assert heights(panel) == {"doubt": pytest.approx(list(100 * means))}


def test_a_chosen_figure_gets_a_name_of_its_own_and_bad_choices_get_one_line(sgr, folder):
    options = "--measure", "seconds", "--against", "C", "--methods", "k, near,SVM"
    png, pdf = map(Path, sgr("plot", folder, *options).out.splitlines())
    assert png.name.startswith("seconds-against-C-k_near-svm") and pdf.stat().st_size
    assert not (folder / "figure1.png").exists()
    assert "'memorised'" in sgr("plot", folder, "--measure", "memorized", status=2).err
    assert "'n_neighbors'" in sgr("plot", folder, "--against", "neighbors", status=2).err
    assert "'bayes'" in sgr("plot", folder, "--methods", "svm,baies", status=2).err
    assert "against C" in sgr("plot", folder, "--against", "C", "--methods", "own", status=2).err
    assert "not both" in sgr("plot", folder, "--against", "C", "--panel", "a", status=2).err


def test_measures_reach_the_terminal_the_tables_and_the_report(sgr, study):
    said = sgr("run", study, *sets("measures=[nonzeros]", "methods={svm: {}, src: {}}")).out
    sgr("plot", RUN)
    row = table("summary").iloc[-1]
    cell = f"{row['nonzeros_mean']:.2f} ± {row['nonzeros_std']:.2f}"
    assert all(cell in each for each in (said, text("measure-nonzeros.md"), text("report.html")))
    assert "SVM" not in text("measure-nonzeros.md")
    assert (RUN / "measure-nonzeros.pdf").exists()


def test_a_mean_over_fewer_splits_says_so(folder):
    run = read_run(folder)
    lost = run.detection["auroc"].mask(run.detection["split"] == 1)
    run = replace(run, detection=run.detection.assign(auroc=lost))
    assert {note.get_text() for note in drawn(run, "auroc").axes[0].texts} == {"2/3"}
    rows = tables.detection_table(run).rows[1:]
    assert all("(2 of 3 splits)" in row[2] and "splits" not in row[3] for row in rows)


def test_the_picture_of_the_noise_has_the_shares_that_were_drawn(tmp_path):
    noise = {"kind": "asymmetric", "map": {"setosa": "virginica"}, "levels": [0, 0.3]}
    run_study(SMALL | {"noise": noise}, tmp_path)
    (grid,) = noise_grids(read_run(tmp_path))
    assert grid.shares == pytest.approx(np.array([[0.7, 0, 0.3], [0, 1, 0], [0, 0, 1]]))
    assert grid.wrong_share == pytest.approx(0.1)
    assert "by noise level" in tables.score_table(read_run(tmp_path)).caption


def test_one_data_set_under_several_noises_shows_its_noise_and_joins_no_kinds(tmp_path):
    kinds = "uniform", "pair", "instance"
    entries = [{"source": name, "noise": {"kind": k}} for name in ("iris", "wine") for k in kinds]
    sweep = swept(tmp_path, {"data": entries}, splits={"count": 1, "train_per_class": 5})
    header, *rows = tables.sweep_table(sweep).rows
    assert header[:3] == ["Data set", "Noise", "Wrong labels"]
    assert [row[:2] for row in rows[:12:2]] == [[n, k] for n in ("Iris", "Wine") for k in kinds]
    panels = drawn(sweep).axes
    assert panels[4].get_title(loc="center") == "Wine\npair noise"
    assert panels[0].get_subplotspec().get_geometry()[:2] == (2, 3)


def test_no_line_joins_seeds(tmp_path):
    (panel,) = drawn(swept(tmp_path, {"seed": [0, 1, 2]}, noise={"levels": [0.2]})).axes
    assert panel.containers[0][0].get_linestyle() == "None"


def test_a_swept_matrix_has_a_short_label(tmp_path):
    matrices = [(np.eye(3) * (1 - 3 * p) + p).tolist() for p in (0.125, 0.25)]
    noise = {"kind": "transition", "matrix": matrices[0]}
    rows = tables.sweep_table(swept(tmp_path, {"noise.matrix": matrices}, noise=noise)).rows
    assert [row[:2] for row in rows[1:]] == [["#1", "25%"], ["#2", "50%"]]


def test_detectors_count_once_for_each_setting_that_matters_and_keep_their_colour(tmp_path):
    methods = {"svm": {"C": 1}, "edited_knn": {"k": [1, 5], "n_neighbors": [1, 3]}}
    sweep = swept(tmp_path, {"data.source": ["iris", "wine"]}, methods=methods)
    precisions = detector_precisions(sweep)
    assert list(precisions) == ["Edited k-NN (k = 1)", "Edited k-NN (k = 5)"]
    rows = table("detection", tmp_path)
    means = rows.groupby(["data.source", rows["params"].str[:7]])["average_precision"].mean()
    assert precisions.to_numpy().ravel() == pytest.approx(means.to_numpy())
    assert detector_ranking(sweep, precisions).n_data_sets == 2
    colours = [
        {
            bars[0].get_color()
            for bars in drawn(sweep, name, None, ["edited_knn"]).axes[0].containers
        }
        for name in ("error", "average_precision")
    ]
    assert colours[0] == colours[1]


def test_latex_gets_no_character_that_it_would_refuse_or_join():
    table = tables.ResultTable([["Method"], ["α≤0.5 --fast μ₂ Ω"]], "1–2")
    latex = table_files("t", table, "t")["t.tex"]
    assert r"$\alpha$$\leq$0.5 -{}-fast $\mu$${}_{2}$ $\Omega$ \\" in latex
    assert "1--2" in latex and latex.isascii()


def test_a_measure_that_only_some_runs_have_is_shown_for_those(tmp_path):
    sweep = swept(tmp_path, {"measures": [["memorised"], []]})
    assert len(tables.measure_table(sweep, "memorised").rows) == 1 + len(sweep.runs[0].levels)
