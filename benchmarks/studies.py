"""The shipped studies, with their tables and figures in the docs. Name some to run only those."""

import textwrap

import pandas as pd
from matplotlib.figure import Figure
from pages import ROOT, chosen, fill, markdown, sgr
from shipped import run

from sgr_cli.report.conditions import point_values
from sgr_cli.report.drawing import Look, figure_files, framed, method_styles
from sgr_cli.report.findings import finding
from sgr_cli.report.score_tables import score_table
from sgr_cli.report.words import names_in
from sgr_cli.study.results.comparisons import BETTER, NOT_DISTINGUISHABLE, WORSE
from sgr_cli.study.results.ranks import rank_methods
from sgr_cli.study.results.reading import Run, Sweep, read_run, read_sweep

MARKS = {BETTER: "•", WORSE: "◦"}  # by the verdict on the method that is compared
PAIRS = [
    ("SGRC (μ₂ free)", "sgrc"),
    ("SGRC (μ₂ free)", "crc"),
    ("forward", "Logistic regression"),
    ("Forward (true matrix)", "Logistic regression"),
]


def on_the_papers_axes(study: Run, look: Look) -> Figure:
    """Our curves within the limits of the paper's Figure 1, with its panel (b) at two levels."""
    styles = method_styles(names_in(study))
    figure = framed(look, 3, "", {each["label"]: each for each in styles.values()})
    by_noise, *by_lambda = figure.subplots(1, 3)
    for method, rows in study.summary.groupby("method"):
        by_noise.errorbar(
            rows["noise"], rows["error_mean"], rows["error_std"], elinewidth=0.6, **styles[method]
        )
    by_noise.set(xlim=(0.1, 0.55), ylim=(0.2, 1), title="(a)")
    by_noise.set(xlabel="Class noise level", ylabel="Classification error rate")
    for panel, level in zip(by_lambda, (0.2, 0.4), strict=True):
        trials = study.trials[study.trials["noise"] == level].dropna(subset="lambda")
        for method, rows in trials.groupby("method"):
            panel.plot(rows.groupby("lambda")["error_rate"].mean(), **styles[method])
        panel.set(xlim=(0, 0.2), ylim=(0.25, 0.65), xlabel="λ", title=f"(b) at noise {level}")
    return figure


def yale() -> None:
    folder = run("yale")
    sgr("plot", folder)
    study = read_run(folder)
    fill("reproduction.md", "five splits", markdown(score_table(study).rows))
    files = figure_files(lambda look: on_the_papers_axes(study, look), Look(), ["png"])
    (ROOT / "docs" / "images" / "paper-axes.png").write_bytes(files["png"])


def repair() -> None:
    fill("comparison.md", "repair", markdown(score_table(read_run(run("repair"))).rows))


def agnews() -> None:
    study = read_run(run("agnews-large"))
    fill("comparison.md", "agnews", textwrap.fill(" ".join(finding(study)), 100))


def digits() -> None:
    """How many of the wide gaps the test sees, where the training set is small."""
    tests = read_run(run("digits")).comparisons
    wide = tests[tests["mean_difference"].abs() >= 0.1]
    seen = (wide["verdict"] != NOT_DISTINGUISHABLE).sum()
    fill(
        "reproduction.md",
        "digits",
        f"The test confirms {seen} of the {len(wide)} gaps of ten points or more.",
    )


def comparison_table(sweep: Sweep) -> list[list[str]]:
    """A row for each method: its errors under uniform noise, and its mean rank under each noise."""
    values, names = pd.DataFrame(point_values(sweep)), names_in(*sweep.runs)
    errors = pd.DataFrame(
        each.summary.groupby("method")["error_mean"].mean() for each in sweep.runs
    )
    errors, columns = errors.reset_index(drop=True), {}
    for point, data in values.loc[values["noise.kind"] == "uniform", "data"].items():
        marks = sweep.runs[point].overall.set_index("method_b")["verdict"].map(MARKS).dropna()
        texts = (100 * errors.loc[point]).map("{:.1f}".format)
        texts = texts.mask(texts == texts[errors.loc[point].idxmin()], "**" + texts + "**")
        columns[data] = texts + marks.reindex(texts.index, fill_value="")
    for kind, own in errors.groupby(values["noise.kind"], sort=False):
        ranks = pd.Series(rank_methods(own).mean_ranks)
        columns[f"Rank, {kind}"] = ranks.map("{:.1f}".format)
    table = pd.DataFrame(columns).loc[list(sweep.ranking.mean_ranks)].rename(names)
    return [["Method", *table], *map(list, table.itertuples())]


def pairs_table(sweep: Sweep) -> list[list[str]]:
    """Wilcoxon's test for the pairs of methods that differ in one thing."""
    names, rows = names_in(*sweep.runs), [["Pair", "Data sets won", "Mean difference", "p"]]
    for first, second in PAIRS:
        differences = (sweep.losses[first] - sweep.losses[second]).round(10)
        (test,) = rank_methods(sweep.losses[[first, second]]).wilcoxon
        rows.append(
            [
                f"{names[first]} − {names[second]}",
                f"{(differences < 0).sum()} to {(differences > 0).sum()}",
                f"{100 * differences.mean():+.1f}".replace("-", "−"),
                f"{test['p_value']:.2g}",
            ]
        )
    return rows


def comparison() -> None:
    folder = run("comparison")
    sgr("plot", folder)
    sweep = read_sweep(folder)
    fill("comparison.md", "finding", textwrap.fill(finding(sweep)[0], 100))
    fill("comparison.md", "comparison", markdown(comparison_table(sweep)))
    fill("comparison.md", "pairs", markdown(pairs_table(sweep)))


if __name__ == "__main__":
    for part in chosen(
        {part.__name__: part for part in (yale, repair, digits, comparison, agnews)}
    ):
        part()
