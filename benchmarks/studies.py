"""Run the shipped studies, and write their tables and figures into the docs.

Name some studies to run only those. A few further figures are only printed.
"""

import textwrap
from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from pages import ROOT, chosen, fill, markdown, run_config, sgr

from sgr_cli.report.descriptions import point_values
from sgr_cli.report.display import method_names
from sgr_cli.report.findings import summarise_study
from sgr_cli.report.rendering import Layout, Renderer, method_styles, new_figure
from sgr_cli.report.score_tables import metric_table
from sgr_cli.study.results.comparisons import BETTER, NOT_DISTINGUISHABLE, WORSE
from sgr_cli.study.results.ranks import rank_methods
from sgr_cli.study.results.reading import Run, Sweep, read_run, read_sweep

MARKS = {BETTER: "•", WORSE: "◦"}  # on a rival, by the verdict on the config's `compare`
PAIRS = [
    ("SGRC (μ₂ free)", "sgrc"),
    ("SGRC (μ₂ free)", "crc"),
    ("forward", "Logistic regression"),
    ("Forward (true matrix)", "Logistic regression"),
]


def draw_on_paper_axes(run: Run, layout: Layout) -> Figure:
    """Draw our curves within the limits of the paper's Figure 1, with panel (b) at two levels."""
    styles = method_styles(method_names(run))
    figure = new_figure(layout, 3, "", {style["label"]: style for style in styles.values()})
    by_noise, *by_lambda = figure.subplots(1, 3)
    for method, rows in run.summary.groupby("method"):
        by_noise.errorbar(
            rows["noise"], rows["error_mean"], rows["error_std"], elinewidth=0.6, **styles[method]
        )
    by_noise.set(xlim=(0.1, 0.55), ylim=(0.2, 1), title="(a)")
    by_noise.set(xlabel="Class noise level", ylabel="Classification error rate")
    for ax, level in zip(by_lambda, (0.2, 0.4), strict=True):
        trials = run.trials[run.trials["noise"] == level].dropna(subset="lambda")
        for method, rows in trials.groupby("method"):
            ax.plot(rows.groupby("lambda")["error_rate"].mean(), **styles[method])
        ax.set(xlim=(0, 0.2), ylim=(0.25, 0.65), xlabel="λ", title=f"(b) at noise {level}")
    return figure


def yale() -> None:
    """Reproduce the paper's study, with a table and a figure to hold against the paper's."""
    folder = run_config("yale")
    sgr("plot", folder)
    run = read_run(folder)
    fill("reproduction.md", "five splits", markdown(metric_table(run).rows))
    for name, png in Renderer().to_files({"paper-axes": partial(draw_on_paper_axes, run)}).items():
        (ROOT / "docs" / "images" / name).write_bytes(png)


def repair() -> None:
    """Tabulate the methods that repair the labels before they train."""
    fill("comparison.md", "repair", markdown(metric_table(read_run(run_config("repair"))).rows))


def agnews() -> None:
    """Sum up the study of the large sample of AG News."""
    findings = summarise_study(read_run(run_config("agnews-large")))
    fill("comparison.md", "agnews", textwrap.fill(" ".join(findings), 100))


def digits() -> None:
    """Print how many large differences are significant, although the training set is small."""
    tests = read_run(run_config("digits")).comparisons
    large = tests[tests["mean_difference"].abs() >= 0.1]
    n_significant = (large["verdict"] != NOT_DISTINGUISHABLE).sum()
    print(f"The test confirms {n_significant} of the {len(large)} gaps of ten points or more.")


def comparison_table(sweep: Sweep) -> list[list[str]]:
    """Tabulate each method's errors under uniform noise, and its mean rank under each noise."""
    points, columns = point_values(sweep), {}
    errors = pd.DataFrame(run.summary.groupby("method")["error_mean"].mean() for run in sweep.runs)
    errors = errors.reset_index(drop=True)
    for point, data_set in points.loc[points["noise.kind"] == "uniform", "data"].items():
        marks = sweep.runs[point].overall.set_index("method_b")["verdict"].map(MARKS).dropna()
        texts = (100 * errors.loc[point]).map("{:.1f}".format)
        is_best = texts == texts[errors.loc[point].idxmin()]
        texts = texts.mask(is_best, "**" + texts + "**")
        columns[data_set] = texts + marks.reindex(texts.index, fill_value="")
    for kind, by_data_set in errors.groupby(points["noise.kind"], sort=False):
        ranks = pd.Series(rank_methods(by_data_set).mean_ranks)
        columns[f"Rank, {kind}"] = ranks.map("{:.1f}".format)
    best_first = list(sweep.ranking.mean_ranks)
    table = pd.DataFrame(columns).loc[best_first].rename(method_names(*sweep.runs))
    return [["Method", *table], *map(list, table.itertuples())]


def pairs_table(sweep: Sweep) -> list[list[str]]:
    """Tabulate Wilcoxon's test for the pairs of methods that differ in just one respect."""
    names, rows = method_names(*sweep.runs), [["Pair", "Data sets won", "Mean difference", "p"]]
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
    """Compare all methods on all data sets."""
    folder = run_config("comparison")
    sgr("plot", folder)
    sweep = read_sweep(folder)
    fill("comparison.md", "comparison", markdown(comparison_table(sweep)))
    print(textwrap.fill(summarise_study(sweep)[0], 100), markdown(pairs_table(sweep)), sep="\n\n")


if __name__ == "__main__":
    studies = yale, repair, digits, comparison, agnews
    for study in chosen({study.__name__: study for study in studies}):
        study()
