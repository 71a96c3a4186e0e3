"""The figures of any measure against the noise, a swept key or a parameter."""

from dataclasses import replace
from pathlib import Path

import pytest
from support.reports import IRIS_STUDY, draw, draw_figure1, run_sweep
from support.studies import RUN, table

from sgr_cli import run_study
from sgr_cli.report.aggregation import detector_precisions, trial_lambdas
from sgr_cli.report.comparison_tables import detector_tables
from sgr_cli.report.curve_figures import figure1_panels, main_figure
from sgr_cli.report.rendering import Layout, Renderer
from sgr_cli.report.score_tables import detection_table, metric_table
from sgr_cli.report.study_page import sweep_files
from sgr_cli.study.results.reading import read_run, read_sweep

NEIGHBOURS = "sklearn.neighbors.KNeighborsClassifier"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run with measures, grids of several kinds, and a detector."""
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
        "detector": {"type": "support.studies.Detector", "k": [2, 5]},
    }
    run_study(IRIS_STUDY | {"methods": methods, "measures": ["memorised", "seconds"]}, folder)
    return folder


def heights(panel):
    return {bars.get_label(): list(bars[0].get_ydata()) for bars in panel.containers}


def test_figure1_shows_the_means_and_deviations_of_the_csvs(sgr, study):
    sgr("run", study, "--set", "noise.levels=[0.4, 0, 0.25]")
    against_noise, against_lambda = draw_figure1(RUN).axes
    for bars, (_, rows) in zip(
        against_noise.containers, table("summary").groupby("method", sort=False), strict=True
    ):
        rows = rows.sort_values("noise")
        assert list(bars[0].get_ydata()) == pytest.approx(list(100 * rows["error_mean"]))
        lengths = [top[1] - bottom[1] for bottom, top in bars[2][0].get_segments()]
        assert lengths == pytest.approx(list(200 * rows["error_std"]))
    src = table("trials").query("method == 'src' and noise == 0.25").groupby("lambda")["error_rate"]
    assert list(against_lambda.lines[0].get_ydata()) == pytest.approx(list(100 * src.mean()))
    assert "25%" in against_lambda.get_title()


def test_the_title_names_whitened_and_hog_features(sgr, study):
    features = "features={size: 32x32, kind: hog, whiten: true}"
    sgr("run", study, "--set", features, "--set", "methods={svm: {}}")
    assert "whitened HOG features" in draw_figure1(RUN).get_suptitle()


def test_a_curve_against_a_parameter_holds_the_others_at_their_selected_values(folder):
    figure = draw(read_run(folder), "memorised", "n_neighbors")
    trials = table("trials", folder).query("method == 'k, near'")
    for panel, (level, rows) in zip(figure.axes, trials.groupby("noise"), strict=True):
        p = rows.loc[rows["selected"], "params"].iloc[0].partition(",")[2]
        means = rows[rows["params"].str.endswith(p)].groupby("params")["memorised"].mean()
        assert heights(panel) == {"k, near": pytest.approx(list(100 * means))}
        assert panel.get_title(loc="center") == f"{level:.0%} wrong labels"
    # A method with one setting is a level line. One with a grid of other parameters is left out.
    legend = [item.get_text() for item in figure.legends[0].get_texts()]
    assert legend == ["k, near", "bayes", "± 1 SD"]


def test_panel_b_has_a_curve_for_lam_and_for_a_nested_lambda(folder):
    points = figure1_panels(read_run(folder))["b"].data
    trials = table("trials", folder).query("noise == 0.2")
    for method in ("own", "nested"):
        means = trials[trials["method"] == method].groupby("params")["error_rate"].mean()
        own = points[points["method"] == method]
        assert dict(zip(own["x"], own["mean"], strict=True)) == pytest.approx(
            dict(zip([0.01, 0.3], means, strict=True))
        )
    assert "svm" not in set(points["method"])


def test_a_trials_lambda_is_found_under_the_name_lam_and_in_a_nested_estimator(folder):
    run = read_run(folder)
    lambdas = trial_lambdas(run).dropna().groupby(run.trials["method"]).agg(set)
    assert lambdas.to_dict() == {"own": {0.01, 0.3}, "nested": {0.01, 0.3}}


def test_a_detection_metric_is_drawn_against_a_parameter(folder):
    means = table("detection", folder).query("noise == 0.4").groupby("params")["auroc"].mean()
    panel = draw(read_run(folder), "auroc", "k").axes[1]
    assert heights(panel) == {"detector": pytest.approx(list(100 * means))}


def test_a_custom_figure_gets_its_own_file_and_bad_options_get_a_hint(sgr, folder):
    options = "--measure", "seconds", "--against", "C", "--methods", "k, near,SVM"
    png, pdf = map(Path, sgr("plot", folder, *options).out.splitlines())
    assert png.name.startswith("seconds-against-C-k_near-svm") and pdf.stat().st_size
    assert not (folder / "figure1.png").exists()
    assert "'memorised'" in sgr("plot", folder, "--measure", "memorized", status=2).err
    assert "'n_neighbors'" in sgr("plot", folder, "--against", "neighbors", status=2).err
    assert "'bayes'" in sgr("plot", folder, "--methods", "svm,baies", status=2).err
    assert "against C" in sgr("plot", folder, "--against", "C", "--methods", "own", status=2).err
    assert "not both" in sgr("plot", folder, "--against", "C", "--panel", "a", status=2).err


def test_a_mean_over_fewer_splits_is_marked_in_the_figure_and_the_table(folder):
    run = read_run(folder)
    lost = run.detection["auroc"].mask(run.detection["split"] == 1)
    run = replace(run, detection=run.detection.assign(auroc=lost))
    assert {note.get_text() for note in draw(run, "auroc").axes[0].texts} == {"2/3"}
    rows = detection_table(run).rows[1:]
    assert all("(2 of 3 splits)" in row[2] and "splits" not in row[3] for row in rows)


def test_a_sweep_gets_one_figure_and_one_table(sgr, study):
    sweep = "sweep={features.whiten: [false, true], splits.train_per_class: [3, 4, 8]}"
    terminal = sgr("run", study, "--set", sweep, "--set", "methods={svm: {}, src: {}}").out
    swept = read_sweep(RUN)
    contents = sweep_files(swept, [], Renderer())
    assert "sweep.png" in contents
    points, panels = table("sweep"), main_figure(swept)(Layout()).axes
    groups = points.groupby(["features.whiten", "noise"])
    for panel, ((whiten, noise), rows) in zip(panels, groups, strict=True):
        assert (
            panel.get_title().lower()
            == f"features.whiten: {whiten}\n{noise:.0%} wrong labels".lower()
        )
        assert list(panel.get_xticks()) == [3, 4, 8]
        for bars, method in zip(panel.containers, ("svm", "src"), strict=True):
            errors = rows.loc[rows["method"] == method, "error_mean"]
            assert list(bars[0].get_ydata()) == pytest.approx(list(100 * errors))
    last = points.query("noise == 0.2").tail(2)
    cells = [f"{100 * row.error_mean:.1f} ± {100 * row.error_std:.1f}" for row in last.itertuples()]
    assert contents["table.md"].endswith(f"| true | 8 | 20% | {' | '.join(cells)} |\n")
    assert all(cell in terminal for cell in cells)


def test_noise_kinds_set_by_data_entries_get_their_own_rows_and_panels(tmp_path):
    kinds = "uniform", "pair", "instance"
    entries = [{"source": name, "noise": {"kind": k}} for name in ("iris", "wine") for k in kinds]
    sweep = run_sweep(tmp_path, {"data": entries}, splits={"count": 1, "train_per_class": 5})
    header, *rows = metric_table(sweep).rows
    assert header[:3] == ["Data set", "Noise", "Wrong labels"]
    assert [row[:2] for row in rows[:12:2]] == [[n, k] for n in ("Iris", "Wine") for k in kinds]
    panels = draw(sweep).axes
    assert panels[4].get_title(loc="center") == "Wine\npair noise"
    assert panels[0].get_subplotspec().get_geometry()[:2] == (2, 3)


def test_no_line_joins_seeds(tmp_path):
    (panel,) = draw(run_sweep(tmp_path, {"seed": [0, 1, 2]}, noise={"levels": [0.2]})).axes
    assert panel.containers[0][0].get_linestyle() == "None"


def test_a_detector_gets_a_curve_for_each_setting_that_matters_in_its_own_colour(tmp_path):
    methods = {"svm": {"C": 1}, "edited_knn": {"k": [1, 5], "n_neighbors": [1, 3]}}
    sweep = run_sweep(tmp_path, {"data.source": ["iris", "wine"]}, methods=methods)
    precisions = detector_precisions(sweep)
    assert list(precisions) == ["Edited k-NN (k = 1)", "Edited k-NN (k = 5)"]
    rows = table("detection", tmp_path)
    means = rows.groupby(["data.source", rows["params"].str[:7]])["average_precision"].mean()
    assert precisions.to_numpy().ravel() == pytest.approx(means.to_numpy())
    assert "over 2 data sets" in detector_tables(sweep)[1].caption
    colours = [
        {bars[0].get_color() for bars in draw(sweep, name, None, ["edited_knn"]).axes[0].containers}
        for name in ("error", "average_precision")
    ]
    assert colours[0] == colours[1]
