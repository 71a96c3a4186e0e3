"""The command `sgr plot`: its options, the folders that it accepts, and index.html."""

import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest
from PIL import Image
from support.paths import STORED_FORMATS
from support.studies import RUN, sets, table, text

from sgr_cli import load_run
from sgr_cli.report.findings import summarise_study
from sgr_cli.study.results.reading import read_run

FORMATS = sorted(path.parent for path in STORED_FORMATS.glob("*/manifest.json"))


def test_width_panel_and_title_options_fit_a_figure_to_a_paper(sgr, finished):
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
    output = sgr("plot", "runs", status=2).err
    assert "damaged" in output
    assert "Upgrade sgr" in output
    assert (whole / "report.html").exists()


def test_run_and_plot_need_no_home_and_no_display(study):
    bare = {k: v for k, v in os.environ.items() if not k.startswith(("XDG", "DISPLAY", "MPL"))}
    bare |= {"HOME": str(study.resolve() / "below a file"), "MPLBACKEND": "TkAgg"}
    for arguments in (["run", study], ["plot", RUN]):
        subprocess.run([sys.executable, "-m", "sgr_cli", *arguments], env=bare, check=True)
    assert (RUN / "figure1.png").exists()


def test_a_sweep_without_its_trials_is_skipped(sgr, study):
    changes = "sweep={features.size: [4x4, [6, 6]]}", "methods={svm: {}}", "noise.levels=0.2"
    sgr("run", study, *sets(*changes))
    kept = shutil.copytree(RUN, "results/kept", ignore=shutil.ignore_patterns("trials.csv"))
    sgr("plot", "results")
    assert (RUN / "sweep.png").exists()
    assert not list(Path(kept).rglob("*.png"))
    assert r"6$\times$6 & 20\%" in text("table.tex")


def test_a_folder_of_studies_gets_an_index_whose_path_alone_is_printed(sgr, study):
    shared = "methods={src: {}, guess: {type: sklearn.dummy.DummyClassifier}}", "compare=src"
    about = r'about="As <first> planned\n\nIs SRC better than a guess?"'
    sgr("run", study, *sets(*shared, about), "--out", "results/a b/base")
    sgr("run", study, *sets(*shared, "noise.kind=pair"), "--out", "results/a b/pair")
    sgr("run", study, *sets("methods={svm: {}}", "sweep.seed=[1]"))
    assert sgr("plot", "results").out.splitlines() == [str(Path("results/index.html"))]

    page = text("index.html", "results")
    links = {unquote(link) for link in re.findall(r'href="\./(.*?)"', page)}
    assert links == {
        "a b/index.html",
        *(f"{x}/report.html" for x in ("a b/base", "a b/pair", "small")),
    }
    assert all(Path("results", link).exists() for link in links)
    assert ">As &lt;first&gt; planned</a>" in page and "Is SRC better than a guess?" in page
    assert all(
        item in html.unescape(page) for item in summarise_study(read_run(Path("results/a b/pair")))
    )
    side_by_side = text("index.html", "results/a b")
    assert "better than guess in 2 of 2 runs" in side_by_side
    for name in ("base", "pair"):
        difference = 100 * table("overall", f"results/a b/{name}")["mean_difference"].item()
        assert f"−{-difference:.1f} (" in side_by_side


def test_plot_keeps_a_users_files_and_refuses_a_csv_from_another_run(sgr, finished):
    (RUN / "table.tex").write_text("mine")
    assert "table.tex" in sgr("plot", RUN).err
    assert text("table.tex") == "mine"
    sgr("run", finished, "--set", "seed=1", "--out", "other")
    shutil.copy("other/summary.csv", RUN)
    assert "summary.csv" in sgr("plot", RUN, status=2).err
