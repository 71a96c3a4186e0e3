"""A study's tables, as rows of text."""

import math
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from sgr_cli.common.errors import join_words
from sgr_cli.report import words
from sgr_cli.report.conditions import description, point_values
from sgr_cli.report.scores import scores
from sgr_cli.report.words import Quantity, Study, levels_of, names_in, percent, runs_of
from sgr_cli.study.metrics import DETECTION_METRICS
from sgr_cli.study.results.comparisons import ALPHA, BETTER, WORSE
from sgr_cli.study.results.ranks import Ranking
from sgr_cli.study.results.reading import Run, Sweep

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
class ResultTable:
    rows: Rows
    caption: str
    n_text_columns: int = 1
    key: str = ""  # what bold and the marks mean
    has_footer: bool = False  # its last row sums up the others


def terminal_tables(study: Study) -> list[ResultTable]:
    """What the terminal shows."""
    if isinstance(study, Run):
        found = [score_table(study)]
    else:
        found = [sweep_table(study), ranks_table(study.ranking, names_in(*study.runs))]
    found += [measure_table(study, name) for name in words.measures_in(study)]
    if any(run.manifest.detectors for run in runs_of(study)):
        found.append(detection_table(study))
    return [table for table in found if table]


def score_table(run: Run) -> ResultTable | None:
    """The run's metric, with a row for each method and a column for each level."""
    if not run.classifiers:
        return None
    columns, names = [_cells_at(run, level) for level in run.levels], names_in(run)
    rows = [["Method", *map(percent, run.levels)]]
    rows += [[names[label], *(cells[label] for cells in columns)] for label in run.classifiers]
    levels = f"by {levels_of(run).meaning}"
    if run.manifest.noise_kind == "given":
        levels = f"against the true labels, with {levels_of(run).at(run.levels[0])} as given"
    caption = f"{run.metric.title} in %{_spread_words(run)} {levels}: {description(run)}."
    return ResultTable(rows, caption, key=_key(rows, [run]))


def sweep_table(sweep: Sweep) -> ResultTable | None:
    """A row for each point and level, and a column for each method."""
    with_spread = _has_spread(sweep)
    entries = [
        ([*values, percent(level)], _cells_at(run, level, with_spread))
        for values, run in zip(point_labels(sweep), sweep.runs, strict=True)
        for level in run.levels
    ]
    return _joint_table(sweep, [levels_of(sweep).title], entries, "")


def overall_table(sweep: Sweep) -> ResultTable | None:
    """A row for each point, with the mean over its levels."""
    if all(len(run.levels) == 1 for run in sweep.runs):
        return None
    cells = [_cells_overall(run, _has_spread(sweep)) for run in sweep.runs]
    entries = list(zip(point_labels(sweep), cells, strict=True))
    return _joint_table(sweep, [], entries, ", averaged over the levels of noise")


def measure_table(study: Study, name: str) -> ResultTable | None:
    """One of the config's measures, laid out as the study's metric is."""
    measure, found = words.measure_of(study, name), scores(study, name)
    if found.empty:
        return None
    found["cell"] = [_number(measure, row) for row in found.itertuples()]
    if isinstance(study, Run):
        cells = _spread_out(found, ["curve"], "noise")[sorted(set(found["noise"]))]
        rows = [["Method", *map(percent, cells)], *map(list, cells.itertuples())]
    else:
        cells, labels = _spread_out(found, ["point", "noise"], "curve"), point_labels(study)
        rows = [[*point_titles(study), levels_of(study).title, *cells]]
        rows += [[*labels[n], percent(p), *row] for (n, p), *row in cells.sort_index().itertuples()]
    caption = (
        f"{measure.title}{' in %' * measure.is_share}{_spread_words(study)} by "
        f"{levels_of(study).meaning}: {description(study)}."
    )
    return ResultTable(rows, caption, len(rows[0]) - cells.shape[1])


def detection_table(study: Study) -> ResultTable | None:
    """A row for each point, detector and level, and a column for each measure."""
    parts = []
    for name in DETECTION_METRICS if any(len(run.detection) for run in runs_of(study)) else ():
        measure, found = words.measure_of(study, name), scores(study, name)
        cells = [_number(measure, row) for row in found.itertuples()]
        parts += [found.assign(measure=measure.title, cell=cells)] if cells else []
    if not parts:
        return None
    found = pd.concat(parts)
    found["order"] = pd.factorize(found["curve"])[0]
    found = found.sort_values(["point", "order", "noise"], kind="stable")
    table = _spread_out(found, ["point", "curve", "noise"], "measure")
    table, labels = table[[part["measure"].iloc[0] for part in parts]], point_labels(study)
    rows = [[*point_titles(study), "Method", levels_of(study).title, *table]]
    rows += [[*labels[n], name, percent(p), *row] for (n, name, p), *row in table.itertuples()]
    spread = _spread_words(study).removesuffix(",")
    caption = f"How well the wrong labels are found, in %{spread}: {description(study)}."
    return ResultTable(rows, caption, len(rows[0]) - table.shape[1])


def ranks_table(ranking: Ranking | None, names: dict[str, str]) -> ResultTable | None:
    if not ranking:
        return None
    rows = [[names.get(label, label), f"{rank:.2f}"] for label, rank in ranking.mean_ranks.items()]
    caption = f"Mean ranks, where 1 is best. {_ranking_verdict(ranking)}"
    return ResultTable([["Method", "Mean rank"], *rows], caption)


def point_titles(study: Study) -> list[str]:
    return list(map(words.key_title, point_values(study)[0]))


def point_labels(study: Study) -> list[list[str]]:
    return [list(map(words.shown, point.values())) for point in point_values(study)]


def _ranking_verdict(ranking: Ranking) -> str:
    test = (
        f"Friedman's test over {ranking.n_data_sets} data sets gives p = {ranking.friedman_p:.2g}"
    )
    if ranking.friedman_p >= ALPHA:
        return f"{test}, so it tells no methods apart."
    return (
        f"{test}. By Nemenyi's test at {ALPHA:.0%}, two methods differ if their mean ranks are "
        f"{ranking.critical_difference:.2f} or more apart."
    )


def _spread_out(found: pd.DataFrame, down: list[str], across: str) -> pd.DataFrame:
    """The column `cell` as a grid, in the order of `found`."""
    grid = found.set_index([*down, across])["cell"].unstack(across)
    return grid.reindex(found.set_index(down).index.unique())[found[across].unique()].fillna("–")


def _number(measure: Quantity, row: Any, with_spread: bool = True) -> str:
    """A mean with its deviation, and with its count of splits if it lacks some."""
    text = measure.number(row.mean, row.std if with_spread else math.nan)
    if row.n_splits < row.of_splits:
        text += f" ({row.n_splits:g} of {row.of_splits} splits)"
    return text


def _joint_table(
    sweep: Sweep, titles: list[str], entries: list[tuple[list[str], dict[str, str]]], remark: str
) -> ResultTable | None:
    labels = list(dict.fromkeys(label for run in sweep.runs for label in run.classifiers))
    if not labels:
        return None
    names, keys = names_in(*sweep.runs), point_titles(sweep)
    rows = [[*keys, *titles, *(names[label] for label in labels)]]
    rows += [[*start, *(cells.get(label, "–") for label in labels)] for start, cells in entries]
    spread = _spread_words(sweep) if _has_spread(sweep) else ""
    caption = (
        f"{words.measure_of(sweep).title} in %{spread} by "
        f"{join_words(keys).lower()}{remark}: {description(sweep)}."
    )
    n_text_columns, key = len(keys) + len(titles), _key(rows, sweep.runs)
    if ranking := sweep.ranking:
        ranks = [f"{ranking.mean_ranks[m]:.2f}" if m in ranking.mean_ranks else "–" for m in labels]
        rows.append(["Mean rank", *[""] * (n_text_columns - 1), *ranks])
        key = f"{key} {_ranking_verdict(ranking)}".strip()
    return ResultTable(rows, caption, n_text_columns, key, has_footer=bool(ranking))


def _has_spread(sweep: Sweep) -> bool:
    labels = {label for run in sweep.runs for label in run.classifiers}
    return len(labels) <= _MOST_METHODS_WITH_SPREAD


def _spread_words(study: Study) -> str:
    runs = runs_of(study)
    return ", mean ± standard deviation," if any(run.n_splits > 1 for run in runs) else ""


def _cells_at(run: Run, level: float, with_spread: bool = True) -> dict[str, str]:
    summary, tests = run.scores, run.comparisons
    return _cells(
        run, summary[summary["noise"] == level], tests[tests["noise"] == level], with_spread
    )


def _cells_overall(run: Run, with_spread: bool) -> dict[str, str]:
    chosen = run.trials.assign(value=run.values(run.metric.name))[run.trials["selected"]]
    by_split = chosen.groupby(["method", "split"])["value"].agg(["mean", "size"])
    whole = by_split.loc[by_split["size"] == len(run.levels), "mean"]
    summary = whole.groupby("method").agg(mean="mean", std="std", n_splits="size")
    summary = summary.reindex(run.classifiers).fillna({"n_splits": 0})
    return _cells(run, summary.reset_index(), run.overall, with_spread)


def _cells(
    run: Run, summary: pd.DataFrame, tests: pd.DataFrame, with_spread: bool
) -> dict[str, str]:
    """A cell for each method. The best as printed is bold, unless it owes that to lost splits."""
    means = summary[summary["n_splits"] == run.n_splits].set_index("method")["mean"]
    best = (run.metric.sign * means).idxmin() if len(means) > 1 else None
    marks = _marks(tests, run.manifest.compare or best)

    def cell(row: Any) -> str:
        if not row.n_splits:
            return "failed"
        text = _number(words.measure_of(run), row, with_spread)
        is_best = best is not None and row.method in means
        is_best = is_best and f"{100 * row.mean:.1f}" == f"{100 * means[best]:.1f}"
        return Cell(text, is_best, marks.get(row.method, ""))

    return {row.method: cell(row) for row in summary.assign(of_splits=run.n_splits).itertuples()}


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
    if all(run.comparisons["p_value"].isna().all() for run in runs):
        return "Bold marks the best."
    chosen = {run.manifest.compare for run in runs}
    marks = f"{WORSE_MARK} a method that is significantly worse than the best"
    if chosen != {None}:
        name = names_in(*runs)[str(chosen.pop())] if len(chosen) == 1 else "the one compared"
        marks = (
            f"{WORSE_MARK} or {BETTER_MARK} a method that is significantly worse or better than "
            f"{name}"
        )
    return f"Bold marks the best mean, and {marks} (paired test at 5%, with Holm's correction)."
