"""The sentences that sum up a study."""

from dataclasses import replace

from support.paths import ROOT
from support.studies import RUN

from sgr_cli.report.findings import summarise_study
from sgr_cli.study.results.reading import read_run

RESULTS = ROOT / "results"


def test_the_findings_give_the_means_and_the_test_over_all_levels():
    run = read_run(RESULTS / "sensitivity" / "l2-unsquared")
    assert run.overall.set_index("method_b")["verdict"]["src"] == "better"
    means = 100 * run.summary.groupby("method")["error_mean"].mean()
    lead, tests = summarise_study(run)
    assert f"{means.min():.1f}%, against" in lead and f"{means['src']:.1f}% for SRC" in lead
    assert tests.startswith("Over all levels, SGRC is significantly better than SRC.")
    assert "none" not in tests


def test_a_verdict_that_depends_on_the_level_is_stated_for_the_best_method(finished):
    run = read_run(RUN)
    best = run.summary.groupby("method")["error_mean"].mean().idxmin()
    rival = "svm" if best != "svm" else "src"
    tests = run.comparisons.head(2).assign(
        method_a=rival, method_b=best, noise=[0, 0.2], verdict=["worse", "better"]
    )
    run = replace(run, comparisons=tests, overall=run.overall.assign(verdict="not distinguishable"))
    assert "depends on the noise level" in summarise_study(run)[0]
    assert (
        "significantly better with 0%, and worse with 20% wrong labels" in summarise_study(run)[1]
    )


def test_a_method_that_failed_somewhere_is_not_called_the_best(finished):
    run = read_run(RUN)
    best = summarise_study(run)[0].split(", ")[1].partition(" ha")[0]
    label = run.summary.groupby("method")["error_mean"].mean().idxmin()
    lost = (run.trials["method"] == label) & (run.trials["split"] == 1)
    trials = run.trials.assign(status=run.trials["status"].mask(lost, "failed: no"))
    lead, _, lacking = summarise_study(replace(run, trials=trials))[0].partition(
        " Some results are "
    )
    assert best not in lead and lacking.startswith(f"missing for {best},")
