"""A study's tables, as rows of text."""

import math
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from sgr_cli.report import words
from sgr_cli.report.words import names_in, percent
from sgr_cli.study.results.comparisons import BETTER, WORSE
from sgr_cli.study.results.metrics import DETECTION_MEASURES
from sgr_cli.study.results.run import Run, Sweep

Rows = list[list[str]]  # the first is the header
WORSE_MARK, BETTER_MARK = "•", "◦"
_MOST_METHODS_WITH_SPREAD = 6  # in columns; a wider table would be too small to read on a page


class Cell(str):
    """Text that pages and LaTeX may set in bold, or follow with a mark of significance."""

    is_bold: bool
    mark: str

    def __new__(cls, text: str, is_bold: bool = False, mark: str = "") -> Self:
        cell = super().__new__(cls, text)
        cell.is_bold, cell.mark = is_bold, mark
        return cell


@dataclass(frozen=True)
class Table:
    rows: Rows
    caption: str
    n_text_columns: int = 1
    key: str = ""  # what bold and the marks mean
    has_footer: bool = False  # its last row sums up the others


def main_tables(finished: Run | Sweep) -> list[Table]:
    """What the terminal shows."""
    if isinstance(finished, Run):
        runs, found = [finished], [score_table(finished)]
    else:
        runs, found = finished.runs, [sweep_table(finished), ranks_table(finished)]
    if any(run.manifest["detectors"] for run in runs):
        found.append(detection_table(finished))
    return [table for table in found if table]


def error_table(run: Run) -> Rows:
    """The run's metric, with a row for each method and a column for each level."""
    columns, names = [_cells_at(run, level) for level in run.levels], names_in(run)
    rows = [[names[label], *(cells[label] for cells in columns)] for label in run.classifiers]
    return [["Method", *map(percent, run.levels)], *rows]


def score_table(run: Run) -> Table | None:
    if not run.classifiers:
        return None
    levels = "by share of wrong training labels"
    if run.manifest["noise_kind"] == "given":
        levels = f"against the true labels, where {percent(run.levels[0])} of the given are wrong"
    caption = f"{run.metric.title} in %{_spread_words([run])} {levels}: {words.description(run)}."
    rows = error_table(run)
    return Table(rows, caption, key=_key(rows, [run]))


def sweep_table(sweep: Sweep) -> Table | None:
    """A row for each point and level, and a column for each method."""
    with_spread = _has_spread(sweep)
    entries = [
        ([*values, percent(level)], _cells_at(run, level, with_spread))
        for values, run in _points(sweep)
        for level in run.levels
    ]
    return _joint_table(sweep, ["Wrong labels"], entries, "")


def overall_table(sweep: Sweep) -> Table | None:
    """A row for each point, with the mean over its levels."""
    if all(len(run.levels) == 1 for run in sweep.runs):
        return None
    with_spread = _has_spread(sweep)
    entries = [(values, _cells_overall(run, with_spread)) for values, run in _points(sweep)]
    return _joint_table(sweep, [], entries, ", averaged over the levels of noise")


def ranks_table(sweep: Sweep) -> Table | None:
    if not (ranking := sweep.ranking):
        return None
    names = names_in(*sweep.runs)
    rows = [[names[label], f"{rank:.2f}"] for label, rank in ranking.mean_ranks.items()]
    caption = f"Mean ranks, where 1 is best. {words.ranking_verdict(ranking)}"
    return Table([["Method", "Mean rank"], *rows], caption)


def _points(sweep: Sweep) -> list[tuple[list[str], Run]]:
    shown = [list(map(words.swept_value, point.values())) for point in words.point_values(sweep)]
    return list(zip(shown, sweep.runs, strict=True))


def _joint_table(
    sweep: Sweep, titles: list[str], entries: list[tuple[list[str], dict[str, str]]], remark: str
) -> Table | None:
    labels = list(dict.fromkeys(label for run in sweep.runs for label in run.classifiers))
    if not labels:
        return None
    names, keys = names_in(*sweep.runs), list(map(words.key_title, sweep.keys))
    rows = [[*keys, *titles, *(names[label] for label in labels)]]
    rows += [[*start, *(cells.get(label, "–") for label in labels)] for start, cells in entries]
    spread = _spread_words(sweep.runs) if _has_spread(sweep) else ""
    caption = (
        f"{words.metric_title(sweep)} in %{spread} by "
        f"{' and '.join(keys).lower()}{remark}: {words.sweep_description(sweep)}."
    )
    n_text_columns, key = len(keys) + len(titles), _key(rows, sweep.runs)
    if ranking := sweep.ranking:
        ranks = [f"{ranking.mean_ranks[m]:.2f}" if m in ranking.mean_ranks else "–" for m in labels]
        rows.append(["Mean rank", *[""] * (n_text_columns - 1), *ranks])
        key = f"{key} {words.ranking_verdict(ranking)}".strip()
    return Table(rows, caption, n_text_columns, key, has_footer=bool(ranking))


def _has_spread(sweep: Sweep) -> bool:
    labels = {label for run in sweep.runs for label in run.classifiers}
    return len(labels) <= _MOST_METHODS_WITH_SPREAD


def _spread_words(runs: list[Run]) -> str:
    return ", mean ± standard deviation," if any(run.n_splits > 1 for run in runs) else ""


def _cells_at(run: Run, level: float, with_spread: bool = True) -> dict[str, str]:
    scores, tests = run.scores, run.comparisons
    return _cells(
        run, scores[scores["noise"] == level], tests[tests["noise"] == level], with_spread
    )


def _cells_overall(run: Run, with_spread: bool) -> dict[str, str]:
    chosen = run.trials[run.trials["selected"]]
    by_split = chosen.groupby(["method", "split"])[run.metric.column].agg(["mean", "size"])
    whole = by_split.loc[by_split["size"] == len(run.levels), "mean"]
    scores = whole.groupby("method").agg(mean="mean", std="std", n_splits="size")
    scores = scores.reindex(run.classifiers).fillna({"n_splits": 0})
    return _cells(run, scores.reset_index(), run.overall, with_spread)


def _cells(
    run: Run, scores: pd.DataFrame, tests: pd.DataFrame, with_spread: bool
) -> dict[str, str]:
    """A cell for each method. The best as printed is bold, unless it owes that to lost splits."""
    means = scores[scores["n_splits"] == run.n_splits].set_index("method")["mean"]
    best = (run.metric.sign * means).idxmin() if len(means) > 1 else None
    marks = _marks(tests, run.manifest.get("compare") or best)

    def cell(row: Any) -> str:
        if not row.n_splits:
            return "failed"
        text = _spread(100 * row.mean, 100 * row.std if with_spread else math.nan)
        if row.n_splits < run.n_splits:
            text += f" ({row.n_splits:g} of {run.n_splits} splits)"
        is_best = best is not None and row.method in means
        is_best = is_best and f"{100 * row.mean:.1f}" == f"{100 * means[best]:.1f}"
        return Cell(text, is_best, marks.get(row.method, ""))

    return {row.method: cell(row) for row in scores.itertuples()}


def _marks(tests: pd.DataFrame, reference: Any) -> dict[str, str]:
    """For the methods that the test tells apart from the reference."""
    marks = {}
    for test in tests[tests["verdict"].isin([BETTER, WORSE])].itertuples():
        if reference == test.method_a:
            marks[test.method_b] = WORSE_MARK if test.verdict == BETTER else BETTER_MARK
        elif reference == test.method_b:
            marks[test.method_a] = BETTER_MARK if test.verdict == BETTER else WORSE_MARK
    return marks


def _key(rows: Rows, runs: list[Run]) -> str:
    if not any(isinstance(cell, Cell) and cell.is_bold for row in rows for cell in row):
        return ""
    if all(run.n_splits == 1 for run in runs):
        return "Bold marks the best."
    chosen = {run.manifest.get("compare") for run in runs}
    marks = f"{WORSE_MARK} a method that is significantly worse than the best"
    if chosen != {None}:
        name = names_in(*runs)[str(chosen.pop())] if len(chosen) == 1 else "the one compared"
        marks = (
            f"{WORSE_MARK} or {BETTER_MARK} a method that is significantly worse or better than "
            f"{name}"
        )
    return f"Bold marks the best mean, and {marks} (paired test at 5%, with Holm's correction)."


def _spread(mean: float, deviation: float) -> str:
    if math.isnan(mean):
        return "–"
    return f"{mean:.1f}" if math.isnan(deviation) else f"{mean:.1f} ± {deviation:.1f}"


def measures_in(detection: pd.DataFrame) -> dict[str, str]:
    """The names of those that are defined anywhere, or else of all."""
    defined = {
        key: name for key, name in DETECTION_MEASURES.items() if detection[key].notna().any()
    }
    return defined or DETECTION_MEASURES


def detection_table(finished: Run | Sweep) -> Table | None:
    """A row for each method, setting and level, over the splits where a measure is defined."""
    points: list[tuple[list[str], Run]]
    if isinstance(finished, Run):
        points, keys, about = [([], finished)], [], words.description(finished)
        measures = measures_in(finished.detection)
    else:
        points, keys = _points(finished), list(map(words.key_title, finished.keys))
        about = words.sweep_description(finished)
        measures = measures_in(finished.joined("detection"))
    rows = [[*keys, "Method", "Wrong labels", *measures.values()]]
    for values, run in points:
        for (name, level), splits in words.detection_rows(run).groupby(
            ["name", "noise"], sort=False
        ):
            cells = [_spread(100 * splits[m].mean(), 100 * splits[m].std()) for m in measures]
            rows.append([*values, name, percent(level), *cells])
    spread = _spread_words([run for _, run in points]).removesuffix(",")
    caption = f"How well the wrong labels are found, in %{spread}: {about}."
    return Table(rows, caption, len(keys) + 1) if rows[1:] else None


def comparison_table(run: Run, tests: pd.DataFrame) -> Rows:
    """Of the run's comparisons, or of those on the mean over its levels."""
    names = names_in(run)
    rows = [
        [
            f"{names[row.method_a]} − {names[row.method_b]}",
            percent(row.noise),
            f"{100 * row.mean_difference:+.1f}" if row.n_splits else "–",
            f"{100 * row.ci_low:+.1f} to {100 * row.ci_high:+.1f}" if row.n_splits > 1 else "–",
            f"{row.p_adjusted:.2g}" if row.n_splits > 1 else "–",
            Cell(row.verdict, is_bold=True) if row.verdict in (BETTER, WORSE) else "–",
        ]
        for row in tests.itertuples()
    ]
    header = ["Pair", "Wrong labels", "Difference", "95% interval", "Adjusted p", "The first is"]
    if tests["noise"].isna().all():
        return [[pair, *rest] for pair, _, *rest in [header, *rows]]
    return [header, *rows]
