"""The tables that compare methods: by paired tests within a run, and by ranks over data sets."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from sgr_cli.report import score_tables as tables
from sgr_cli.report.conditions import description
from sgr_cli.report.score_tables import Cell, ResultTable, Rows
from sgr_cli.report.scores import scores
from sgr_cli.report.words import Study, levels_of, names_in, percent
from sgr_cli.study.results.comparisons import ALPHA, BETTER, WORSE
from sgr_cli.study.results.ranks import Ranking, rank_methods
from sgr_cli.study.results.reading import DATA_KEYS, Run, Sweep


def comparison_table(run: Run, tests: pd.DataFrame) -> Rows:
    """The run's comparisons at each level, or those on the mean over its levels."""
    names = names_in(run)
    rows = [
        [
            f"{names[row.method_a]} − {names[row.method_b]}",
            percent(row.noise),
            f"{100 * row.mean_difference:+.1f}" if row.n_splits else "–",
            _interval(row) if pd.notna(row.ci_low) else "–",
            f"{row.p_adjusted:.2g}" if pd.notna(row.p_adjusted) else "–",
            Cell(row.verdict, is_bold=True) if row.verdict in (BETTER, WORSE) else "–",
        ]
        for row in tests.itertuples()
    ]
    header = [
        "Pair",
        levels_of(run).title,
        "Difference",
        "95% interval",
        "Adjusted p",
        "The first is",
    ]
    if tests["noise"].isna().all():
        return [[pair, *rest] for pair, _, *rest in [header, *rows]]
    return [header, *rows]


def differences_table(runs: Sequence[Run], titles: Sequence[str]) -> ResultTable:
    """A row for each of some runs that compare one method with its rivals, over all levels."""
    names, subject, metric = names_in(*runs), runs[0].manifest.compare, runs[0].metric
    rivals = list(dict.fromkeys(label for run in runs for label in run.overall["method_b"]))
    rows = [["Study", names[str(subject)], *(names[label] for label in rivals)]]
    for run, title in zip(runs, titles, strict=True):
        cells = {test.method_b: _difference(test) for test in run.overall.itertuples()}
        own = run.scores.loc[run.scores["method"] == subject, "mean"].mean()
        rows.append([title, f"{100 * own:.1f}", *(cells.get(label, "–") for label in rivals)])
    caption = (
        f"The {metric.noun} of {names[str(subject)]} in %, averaged over the levels of noise, and "
        "then that less each rival's, with its 95% interval."
    )
    return ResultTable(rows, caption, key="Bold marks a significant difference.")


def wilcoxon_table(ranking: Ranking | None, names: dict[str, str]) -> ResultTable | None:
    if not (ranking and ranking.wilcoxon):
        return None
    rows = [
        [
            " over ".join(names.get(test[side], test[side]) for side in ("method_a", "method_b")),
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
    key = f"Bold marks a difference at {ALPHA:.0%}."
    if len(rows) * 2 ** (1 - ranking.n_data_sets) >= ALPHA:
        key = (
            f"With only {ranking.n_data_sets} data sets, not even a win on all of them can reach "
            f"{ALPHA:.0%} after the correction."
        )
    return ResultTable([["Pair", "Data sets won", "p", "Adjusted p"], *rows], caption, key=key)


def detector_precisions(study: Study) -> pd.DataFrame:
    """The average precision over all levels, with a row for each run and a column per detector."""
    found = scores(study, "average_precision")
    by_level = found.pivot(index=["point", "noise"], columns="curve", values="mean")
    means = by_level.groupby("point").agg(lambda levels: levels.mean(skipna=False))
    return means[found["curve"].unique()]


def detector_ranking(sweep: Sweep, precisions: pd.DataFrame) -> Ranking | None:
    """The ranks by `detector_precisions`, where each data set counts once."""
    by_data_set = precisions.dropna(axis="columns").groupby(lambda n: sweep.data_sets[n]).mean()
    can_rank = set(DATA_KEYS) & set(sweep.keys) and min(by_data_set.shape) > 1
    return rank_methods(-by_data_set) if can_rank else None


def detectors_table(sweep: Sweep, precisions: pd.DataFrame) -> ResultTable:
    labels, titles = tables.point_labels(sweep), tables.point_titles(sweep)
    rows = [[*titles, *precisions]]
    for point, *values in precisions.mul(100).round(1).itertuples():
        best = pd.Series(values).max() if len(values) > 1 else None
        cells = [
            Cell(f"{value:.1f}", value == best) if pd.notna(value) else "–" for value in values
        ]
        rows.append([*labels[point], *cells])
    caption = f"Average precision in %, averaged over the levels of noise: {description(sweep)}."
    return ResultTable(
        rows, caption, len(titles), "Bold marks the best." * (precisions.shape[1] > 1)
    )


def _interval(test: Any) -> str:
    return f"{100 * test.ci_low:+.1f} to {100 * test.ci_high:+.1f}"


def _difference(test: Any) -> str:
    if not test.n_splits:
        return "–"
    interval = f" ({_interval(test)})" if pd.notna(test.ci_low) else ""
    text = f"{100 * test.mean_difference:+.1f}{interval}".replace("-", "−")
    return Cell(text, is_bold=test.verdict in (BETTER, WORSE))
