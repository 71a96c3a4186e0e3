"""What reports say that a study found, and the front page of several studies."""

import html
import re
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from support.paths import ROOT
from support.studies import RUN, sets, table, text

from sgr_cli.report.findings import finding
from sgr_cli.study.results.reading import read_run

RESULTS = ROOT / "results"


def test_the_finding_counts_the_test_over_all_levels():
    run = read_run(RESULTS / "sensitivity" / "l2-unsquared")
    assert run.overall.set_index("method_b")["verdict"]["src"] == "better"
    means = 100 * run.summary.groupby("method")["error_mean"].mean()
    lead, tests = finding(run)
    assert f"{means.min():.1f}%, against" in lead and f"{means['src']:.1f}% for SRC" in lead
    assert tests.startswith("Over all levels, SGRC is significantly better than SRC.")
    assert "none" not in tests


def test_a_verdict_that_turns_with_the_noise_is_told_from_the_best_methods_side(finished):
    run = read_run(RUN)
    best = run.summary.groupby("method")["error_mean"].mean().idxmin()
    rival = "svm" if best != "svm" else "src"
    tests = run.comparisons.head(2).assign(
        method_a=rival, method_b=best, noise=[0, 0.2], verdict=["worse", "better"]
    )
    run = replace(run, comparisons=tests, overall=run.overall.assign(verdict="not distinguishable"))
    assert "turns with the noise" in finding(run)[0]
    assert "significantly better with 0%, and worse with 20% wrong labels" in finding(run)[1]


def test_a_method_that_failed_somewhere_is_not_called_the_best(finished):
    run = read_run(RUN)
    best = finding(run)[0].split(", ")[1].partition(" ha")[0]
    label = run.summary.groupby("method")["error_mean"].mean().idxmin()
    lost = (run.trials["method"] == label) & (run.trials["split"] == 1)
    trials = run.trials.assign(status=run.trials["status"].mask(lost, "failed: no"))
    lead, _, lacking = finding(replace(run, trials=trials))[0].partition(" Some results are ")
    assert best not in lead and lacking.startswith(f"missing for {best},")


def test_a_folder_of_studies_gets_a_front_page_and_one_line(sgr, study):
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
    assert all(each in html.unescape(page) for each in finding(read_run(Path("results/a b/pair"))))
    side_by_side = text("index.html", "results/a b")
    assert "better than guess in 2 of 2 runs" in side_by_side
    for name in ("base", "pair"):
        difference = 100 * table("overall", f"results/a b/{name}")["mean_difference"].item()
        assert f"−{-difference:.1f} (" in side_by_side


def test_plot_keeps_a_users_files_and_draws_no_foreign_numbers(sgr, finished):
    (RUN / "table.tex").write_text("mine")
    assert "table.tex" in sgr("plot", RUN).err
    assert text("table.tex") == "mine"
    sgr("run", finished, "--set", "seed=1", "--out", "other")
    shutil.copy("other/summary.csv", RUN)
    assert "summary.csv" in sgr("plot", RUN, status=2).err
