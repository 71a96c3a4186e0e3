"""The tables that compare methods: by paired tests within a run, and by ranks over data sets."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from sgr_cli.report import display
from sgr_cli.report.aggregation import detector_precisions
from sgr_cli.report.descriptions import count_data_sets, describe_study, point_columns
from sgr_cli.report.display import MISSING
from sgr_cli.report.result_table import Cell, ResultTable, Rows
from sgr_cli.study.results.comparisons import ALPHA, BETTER, WORSE
from sgr_cli.study.results.ranks import Ranking, rank_methods
from sgr_cli.study.results.reading import Run, Sweep


def paired_test_rows(run: Run, tests: pd.DataFrame) -> Rows:
    """Format `run.comparisons`, or `run.overall`, which gets no column for the noise level."""
    names, level_title = display.method_names(run), display.noise_wording(run).column_title
    rows = [["Pair", level_title, "Difference", "95% interval", "Adjusted p", "Verdict"]]
    rows += [
        [
            f"{names[test.method_a]} − {names[test.method_b]}",
            display.format_level(test.noise),
            f"{100 * test.mean_difference:+.1f}" if test.n_splits else MISSING,
            _format_interval(test) if pd.notna(test.ci_low) else MISSING,
            f"{test.p_adjusted:.2g}" if pd.notna(test.p_adjusted) else MISSING,
            Cell(test.verdict, is_bold=True) if test.verdict in (BETTER, WORSE) else MISSING,
        ]
        for test in tests.itertuples()
    ]
    if tests["noise"].isna().all():
        return [[pair, *numbers] for pair, _, *numbers in rows]
    return rows


def variants_table(runs: Sequence[Run], titles: Sequence[str]) -> ResultTable:
    """Tabulate how one method differs from its rivals in several runs with the same `compare`."""
    names, reference = display.method_names(*runs), str(runs[0].manifest.compare)
    rivals = list(dict.fromkeys(label for run in runs for label in run.overall["method_b"]))
    rows = [["Study", names[reference], *(names[label] for label in rivals)]]
    for run, title in zip(runs, titles, strict=True):
        cells = {test.method_b: _format_difference(test) for test in run.overall.itertuples()}
        mean = run.scores.loc[run.scores["method"] == reference, "mean"].mean()
        rows.append([title, f"{100 * mean:.1f}", *(cells.get(label, MISSING) for label in rivals)])
    caption = (
        f"The {runs[0].metric.noun} of {names[reference]} in %, averaged over the levels of noise. "
        "The other columns give this minus each rival's, with the 95% interval."
    )
    return ResultTable(rows, caption, legend="Bold marks a significant difference.")


def ranks_table(ranking: Ranking | None, names: dict[str, str]) -> ResultTable | None:
    """Tabulate the methods' mean ranks over the data sets, if they were ranked."""
    if not ranking:
        return None
    rows = [[names[label], f"{rank:.2f}"] for label, rank in ranking.mean_ranks.items()]
    caption = f"Mean ranks, where 1 is best. {describe_rank_tests(ranking)}"
    return ResultTable([["Method", "Mean rank"], *rows], caption)


def describe_rank_tests(ranking: Ranking) -> str:
    """State the result of Friedman's test and, if it is significant, that of Nemenyi's."""
    friedman = (
        f"Friedman's test over {ranking.n_data_sets} data sets gives p = {ranking.friedman_p:.2g}"
    )
    if ranking.friedman_p >= ALPHA:
        return f"{friedman}, so no difference is significant."
    return (
        f"{friedman}. By Nemenyi's test at {ALPHA:.0%}, two methods differ if their mean ranks are "
        f"{ranking.critical_difference:.2f} or more apart."
    )


def wilcoxon_table(ranking: Ranking | None, names: dict[str, str]) -> ResultTable | None:
    """Tabulate Wilcoxon's test for each pair of ranked methods, the smallest p-value first."""
    if not (ranking and ranking.wilcoxon):
        return None
    rows = [
        [
            f"{names[test['method_a']]} over {names[test['method_b']]}",
            f"{test['wins']} to {test['losses']}",
            f"{test['p_value']:.2g}",
            Cell(f"{test['p_adjusted']:.2g}", is_bold=test["p_adjusted"] < ALPHA),
        ]
        for test in sorted(ranking.wilcoxon, key=lambda test: test["p_value"])
    ]
    caption = (
        "Wilcoxon's signed-rank test over the data sets, with Holm's correction. Unlike Nemenyi's, "
        "its p for a pair does not depend on which other methods were ranked."
    )
    legend = f"Bold marks a difference at {ALPHA:.0%}."
    smallest_possible_p = len(rows) * 2 ** (1 - ranking.n_data_sets)  # after Holm's correction
    if smallest_possible_p >= ALPHA:
        legend = (
            f"With only {ranking.n_data_sets} data sets, not even a win on all of them can reach "
            f"{ALPHA:.0%} after the correction."
        )
    return ResultTable([["Pair", "Data sets won", "p", "Adjusted p"], *rows], caption, 1, legend)


def detector_tables(sweep: Sweep) -> list[ResultTable]:
    """Tabulate the detectors' average precision in each run, and rank them over the data sets."""
    precisions = detector_precisions(sweep)
    has_rivals = precisions.shape[1] > 1
    titles, points = point_columns(sweep)
    rows = [[*titles, *precisions.columns]]
    for point, *values in precisions.mul(100).round(1).itertuples():
        best = pd.Series(values).max() if has_rivals else None
        cells = [Cell(f"{x:.1f}", x == best) if pd.notna(x) else MISSING for x in values]
        rows.append([*points[point], *cells])
    caption = "Average precision in %, averaged over the levels of noise"
    legend = "Bold marks the best." if has_rivals else ""
    tables = [ResultTable(rows, f"{caption}: {describe_study(sweep)}.", len(titles), legend)]

    # Each data set counts once in the ranks, however many runs use it.
    complete = precisions.dropna(axis="columns")
    by_data_set = complete.groupby(lambda point: sweep.data_sets[point]).mean()
    if count_data_sets(sweep) > 1 and min(by_data_set.shape) > 1:
        ranking, names = rank_methods(-by_data_set), {name: name for name in precisions.columns}
        tables += filter(None, [ranks_table(ranking, names), wilcoxon_table(ranking, names)])
    return tables


def _format_interval(test: Any) -> str:
    return f"{100 * test.ci_low:+.1f} to {100 * test.ci_high:+.1f}"


def _format_difference(test: Any) -> str:
    """Format a test's mean difference and its interval, in bold if it is significant."""
    if not test.n_splits:
        return MISSING
    interval = f" ({_format_interval(test)})" if pd.notna(test.ci_low) else ""
    text = f"{100 * test.mean_difference:+.1f}{interval}".replace("-", "−")
    return Cell(text, is_bold=test.verdict in (BETTER, WORSE))
