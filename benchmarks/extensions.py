"""The studies that go beyond the paper's, for docs/studies.md. Name some to run only those."""

import sys
from pathlib import Path

import pandas as pd
from pages import ROOT, fill, markdown, sgr
from sensitivity import RIVALS, cells

from sgr_cli.report import tables
from sgr_cli.report.words import method_names, percent, swept_value
from sgr_cli.study.results.comparisons import NOT_DISTINGUISHABLE, with_verdicts
from sgr_cli.study.results.run import read_run, read_sweep

PAGE = "studies.md"


def interval(test: pd.Series, sign: int = 1) -> str:
    """In points, and in bold where the test tells the two methods apart."""
    low, high = sorted(100 * sign * test[["ci_low", "ci_high"]])
    text = (
        f"{100 * sign * test['mean_difference'] + 0.0:+.1f} [{low + 0.0:+.1f}, {high + 0.0:+.1f}]"
    )
    return text if test["verdict"] == NOT_DISTINGUISHABLE else f"**{text}**"


def agnews(folder: Path) -> None:
    """Each method against SGRC, with one correction for those comparisons."""
    run = read_run(folder)
    tests = run.comparisons.query("method_a == 'sgrc' or method_b == 'sgrc'")
    tests = with_verdicts(tests).set_index(["method_a", "method_b"])
    against = {b: interval(test, -1) for (a, b), test in tests.iterrows() if a == "sgrc"}
    against |= {a: interval(test) for (a, b), test in tests.iterrows() if b == "sgrc"}
    pairs = zip(tables.error_table(run)[1:], run.manifest["methods"], strict=True)
    errors = run.trials.query("selected").pivot(index="split", columns="method", values="errors")
    wins = errors.lt(errors["sgrc"], axis=0).sum()
    rows = [
        [*row, *([against[m], f"{wins[m]} of {run.n_splits}"] if m in against else ["", ""])]
        for row, m in pairs
    ]
    header = ["Method", "Test error, %", "Its error less SGRC's", "Splits where it beats SGRC"]
    fill(PAGE, "agnews", markdown([header, *rows]))
    fill(PAGE, "agnews detection", markdown(tables.detection_table(run)))


def yale_sizes(folder: Path) -> None:
    sweep = read_sweep(folder)
    sizes = map(swept_value, sweep.summary["features.size"].unique())
    rows = [[size, *cells(run.trials)[:-1]] for size, run in zip(sizes, sweep.runs, strict=True)]
    header = ["Size", *(f"Against {name}" for name in RIVALS.values()), "SGRC error, %"]
    fill(PAGE, "yale sizes", markdown([header, *rows], 4))


def yaleb_corruption(folder: Path) -> None:
    """Each method with grouping against its twin without, in a table with one correction."""
    sweep = read_sweep(folder)
    plain, grouped, robust, robust_grouped = labels = sweep.runs[0].manifest["methods"]
    twins = [(plain, grouped), (robust, robust_grouped)]
    every = pd.concat(
        run.comparisons.assign(corruption=run.manifest["corruption"]["level"]) for run in sweep.runs
    ).set_index(["method_a", "method_b"])
    tests = with_verdicts(every[every.index.isin(twins)])
    errors = 100 * sweep.summary.set_index(["corruption.level", "noise", "method"])["error_mean"]
    rows = []
    for (corruption, noise), found in tests.groupby(["corruption", "noise"]):
        rows.append([percent(corruption), percent(noise)])
        for pair in twins:
            rows[-1] += [f"{errors[corruption, noise, method]:.1f}" for method in pair]
            rows[-1].append(interval(found.loc[pair], -1))
    names = list(method_names(labels).values())
    header = ["Pixels replaced", "Wrong labels", *names[:2], "Change", *names[2:], "Change"]
    fill(PAGE, "yaleb corruption", markdown([header, *rows], 0))


STUDIES = {"agnews": agnews, "yale-sizes": yale_sizes, "yaleb-corruption": yaleb_corruption}


def main() -> None:
    for name in sys.argv[1:] or STUDIES:
        write_tables, folder = STUDIES[name], Path("results", name)
        sgr("run", Path("configs", f"{name}.yaml"))
        sgr("plot", folder)
        write_tables(ROOT / folder)


if __name__ == "__main__":
    main()
