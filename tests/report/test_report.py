import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.paths import STORED_FORMATS
from support.studies import KNN, RUN, sets, table, text

from sgr_cli import load_run
from sgr_cli.report import figures
from sgr_cli.report.differences_figure import draw_differences
from sgr_cli.report.drawing import FigureFiles, Look
from sgr_cli.report.score_tables import score_table
from sgr_cli.report.study_page import sweep_files
from sgr_cli.report.words import method_names
from sgr_cli.study.metrics import DETECTION_METRICS
from sgr_cli.study.results.reading import read_run, read_sweep

FORMATS = sorted(x.parent for x in STORED_FORMATS.glob("*/manifest.json"))
TWELVE = ", ".join(f"m{i}: {{type: src, lambda: 0.{i + 1}5}}" for i in range(12))


def figure1():
    run = read_run(RUN)
    return figures.lettered(run, figures.figure1_panels(run))(Look())


def detection_figure():
    run = read_run(RUN)
    return figures.drawing(run, figures.detection_panels(run))(Look())


def legend(figure):
    return [each.get_text() for each in figure.legends[0].get_texts()]


def test_the_figure_draws_the_numbers_of_the_csvs(sgr, study):
    sgr("run", study, "--set", "noise.levels=[0.4, 0, 0.25]")
    against_noise, against_lambda = figure1().axes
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


def test_the_figure_names_whitened_and_hog_features(sgr, study):
    features = "features={size: 32x32, kind: hog, whiten: true}"
    sgr("run", study, "--set", features, "--set", "methods={svm: {}}")
    assert "whitened HOG features" in figure1().get_suptitle()


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        (["methods={svm: {}}", "noise.levels=0.3"], "nothing to compare"),
        (["splits.count=1"], "one split gives no interval"),
        ([f"methods={{{TWELVE}}}"], "m10 − m11"),
        ([KNN, "methods.guess={type: sklearn.dummy.DummyClassifier}"], '"strong">better'),
    ],
)
def test_any_run_gets_a_whole_page_that_opens_offline(sgr, study, changes, phrase):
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
    assert legend(figure1()) == [*names, "± 1 SD"]
    for name in names:
        assert f"\n{name}  " in terminal
        assert f"\n| {name} |" in text("table.md")
        assert f"\n{name} &" in text("table.tex")
        assert f'"row">{name}<' in text("report.html")
    assert "group_lasso" in set(table("summary")["method"])
    assert method_names(["src", "SRC"]) == {"src": "src", "SRC": "SRC"}


def test_latex_has_a_label_and_the_least_errors_in_bold(sgr, study):
    sgr("run", study, "--set", "methods.twin={type: src}")
    sgr("plot", RUN)
    assert r"\label{tab:small}" in text("table.tex")
    body = text("table.tex").split("\\midrule\n")[1].splitlines()[:5]
    bold = [["textbf" in cell for cell in line.split("&")[1:]] for line in body]
    errors = table("summary")["error_mean"].to_numpy().reshape(5, 2).round(3)
    assert bold == (errors == errors.min(axis=0)).tolist()


def test_the_plot_of_differences_draws_the_comparisons(sgr, study):
    sgr("run", study, "--set", "methods.guess={type: sklearn.dummy.DummyClassifier}")
    tests = table("comparisons")
    (panel,) = draw_differences(read_run(RUN), Look()).axes
    intervals, dots = panel.collections
    ends = [[left[0], right[0]] for left, right in intervals.get_segments()]
    assert ends == pytest.approx(100 * tests[["ci_low", "ci_high"]].to_numpy())
    differences, places = dots.get_offsets().T
    assert list(differences) == pytest.approx(list(100 * tests["mean_difference"]))
    names, rows = method_names(tests["method_a"]), panel.get_yticklabels()
    for place, first in zip(places, tests["method_a"], strict=True):
        assert rows[round(place)].get_text().startswith(f"{names[first]} − ")
    filled = (dots.get_facecolors() < 1).any(axis=1)
    assert 0 < filled.sum() < len(filled)
    assert list(filled) == list(tests["verdict"] != "not distinguishable")


def test_a_figure_can_be_cut_to_fit_a_paper(sgr, finished):
    sgr("plot", RUN, "--width", "8.89cm", "--svg")
    assert Image.open(RUN / "figure1.png").width == 700
    assert 'width="252pt"' in text("figure1.svg")
    assert "Data: digits" in text("figure1.svg")
    page = text("report.html")
    sgr("plot", RUN, "--panel", "b", "--no-title", "--svg")
    assert "<!-- λ -->" in text("figure1b.svg")
    assert not re.search("Data:|Against|Wrong training", text("figure1b.svg"))
    assert text("report.html") == page
    assert "3.3in" in sgr("plot", RUN, "--width", "240", status=2).err

    sgr("run", finished, "--set", "methods={svm: {}}", "--fresh")
    assert not [*RUN.glob("figure1*"), *RUN.glob("table.*"), *RUN.glob("*.html")]
    assert "has a λ" in sgr("plot", RUN, "--panel", "b", status=2).err


def test_labels_stay_text_everywhere(sgr, study):
    labels = ["007", "NA", "=1+1", "<b>", r"$\x_a|b$"]
    methods = json.dumps({label: {"type": "src"} for label in labels})
    sgr("run", study, "--set", f"methods={methods}")
    sgr("plot", RUN)
    assert legend(figure1()) == [*labels, "± 1 SD"]
    assert "\n'=1+1," in text("summary.csv")
    for shown in ("007", "NA", "=1+1", "&lt;b&gt;"):
        assert f'<th scope="row">{shown}</th>' in text("report.html")
    assert r"\$\textbackslash{}x\_a\textbar{}b\$ &" in text("table.tex")
    assert r"| \$\\x_a\|b\$ |" in text("table.md")


@pytest.mark.parametrize("saved", FORMATS, ids=lambda path: path.name)
def test_folders_of_every_released_format_open_whole(sgr, saved):
    folder = Path(shutil.copytree(saved, "old"))
    written = sgr("plot", folder).out.splitlines()
    run = read_run(folder)
    assert len(run.trials) == len(table("trials", saved))
    assert load_run(folder).trials.equals(run.trials)
    assert run.summary["error_mean"].equals(table("summary", saved)["error_mean"])
    stems = [f"measure-{name}" for name in run.measures if name != run.metric.name]
    stems += ["detection"] * bool(len(run.detection))
    assert {Path(line).name for line in written} == {
        *("figure1.png", "figure1.pdf", "report.html", "table.tex", "table.md"),
        *(f"{stem}.{kind}" for stem in stems for kind in ("png", "pdf", "tex", "md")),
    }
    sgr("run", folder / "config.yaml", "--out", folder)
    for name in ("trials", "summary", "comparisons"):
        old, new = table(name, saved), table(name, folder)
        assert list(new)[: old.shape[1]] == list(old)
        assert len(new) == len(old)


def test_plot_refuses_what_it_cannot_read_and_plots_the_rest(sgr):
    assert "no trials.csv" in sgr("plot", ".", status=2).err
    cut, newer, whole = (Path(shutil.copytree(FORMATS[0], f"runs/{name}")) for name in "abc")
    (cut / "trials.csv").write_text(text("trials.csv", cut)[:600])
    (newer / "manifest.json").write_text('{"format_version": 99}')
    said = sgr("plot", "runs", status=2).err
    assert "damaged" in said
    assert "Upgrade sgr" in said
    assert (whole / "report.html").exists()


def test_run_and_plot_need_no_home_and_no_display(study):
    bare = {k: v for k, v in os.environ.items() if not k.startswith(("XDG", "DISPLAY", "MPL"))}
    bare |= {"HOME": str(study.resolve() / "below a file"), "MPLBACKEND": "TkAgg"}
    for arguments in (["run", study], ["plot", RUN]):
        subprocess.run([sys.executable, "-m", "sgr_cli", *arguments], env=bare, check=True)
    assert (RUN / "figure1.png").exists()


def test_the_report_shows_how_well_wrong_labels_are_found(sgr, study):
    sgr("run", study, "--set", "methods={src: {}, sgrc_repair: {}}")
    sgr("plot", RUN, "--panel", "detection")
    assert (RUN / "detection.pdf").exists()
    means = 100 * table("detection").query("noise == 0.2")[list(DETECTION_METRICS)].mean().dropna()
    section = text("report.html").split("Finding the wrong labels")[1]
    for panel, mean in zip(detection_figure().axes, means, strict=True):
        (bars,) = panel.containers
        drawn = (
            bars[0].get_ydata() if panel.get_xlabel().startswith("Wrong") else bars[0].get_xdata()
        )
        assert drawn[-1] == pytest.approx(mean)
        assert f"{mean:.1f}" in section


def test_a_sweep_gets_one_figure_and_one_table(sgr, study):
    sweep = "sweep={features.whiten: [false, true], splits.train_per_class: [3, 4, 8]}"
    terminal = sgr("run", study, "--set", sweep, "--set", "methods={svm: {}, src: {}}").out
    swept = read_sweep(RUN)
    contents = sweep_files(swept, [], FigureFiles())
    assert "sweep.png" in contents
    points, panels = table("sweep"), figures.drawing(swept, figures.panels(swept))(Look()).axes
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


def test_a_sweep_is_drawn_only_where_its_trials_are(sgr, study):
    changes = "sweep={features.size: [4x4, [6, 6]]}", "methods={svm: {}}", "noise.levels=0.2"
    sgr("run", study, *sets(*changes))
    kept = shutil.copytree(RUN, "results/kept", ignore=shutil.ignore_patterns("trials.csv"))
    sgr("plot", "results")
    assert (RUN / "sweep.png").exists()
    assert not list(Path(kept).rglob("*.png"))
    assert r"6$\times$6 & 20\%" in text("table.tex")


def test_captions_tell_of_given_labels_and_of_corruption(sgr, study):
    sgr("run", study, "--set", "corruption={kind: block, level: 0.25}")
    assert "a block over test images, 25% of each image" in score_table(read_run(RUN)).caption
    rows = [f"{i % 2 + i / 100},{i % 7},{(i + (i < 5)) % 2},{i % 2}" for i in range(40)]
    Path("crowd.csv").write_text("\n".join(["x,z,label,truth", *rows]))
    changes = "data={source: crowd.csv, label: label, truth: truth}", "noise={kind: given}"
    changes += ("methods={sgrc_repair: {}, svm: {}, sgrc: {}}",)
    assert "wrong labels as given" in sgr("run", study, *sets(*changes), "--fresh").out
    panel = figure1().axes[0]
    errors = [bars[0].get_xdata()[0] for bars in panel.containers]
    assert errors == pytest.approx(list(100 * table("summary")["error_mean"]))
    assert panel.get_yticklabels()[-1].get_text() == "SGRC"
    dots = [panel.containers[0][0].get_xdata()[0] for panel in detection_figure().axes]
    means = 100 * table("detection")[list(DETECTION_METRICS)].mean()
    assert dots == pytest.approx(list(means.dropna()))


def test_a_runs_notices_are_in_its_report(sgr, study):
    data = dict(np.load("digits.npz"))
    data["X"][1] = data["X"][0]
    np.savez("digits.npz", **data)
    changes = f"data.source={Path('digits.npz').resolve()}", "methods={src: {lambda: [0.1, 5, 9]}}"
    said = sgr("run", study, *sets(*changes)).err
    sgr("plot", RUN)
    for phrase in ("are identical", "edge of its grid"):
        assert phrase in said
        assert phrase in text("report.html")
    assert str(Path.cwd()) not in text("manifest.json")
