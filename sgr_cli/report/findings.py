"""Summing up a study's results in a few sentences, which are computed from its trials."""

from collections.abc import Sequence

import pandas as pd

from sgr_cli.common.errors import join_words, listing, pluralize
from sgr_cli.report import aggregation, display
from sgr_cli.report.descriptions import point_names, point_values
from sgr_cli.report.display import MeasureFormat, RunOrSweep, format_level, list_runs
from sgr_cli.study.results.comparisons import ALPHA, BETTER, NOT_DISTINGUISHABLE, select_tests
from sgr_cli.study.results.ranks import Ranking
from sgr_cli.study.results.reading import Run, Sweep

_MAX_METHODS_NAMED = 6
_MAX_RUNS_NAMED = 4
_AUDIT_METHODS = {  # a note on each type of method that builds on the audit
    "sgrc_repair": "The vote is sgr's own method: its audit weighs the training labels, and the "
    "training samples then vote on each test sample.",
    "repaired": "A method after repair is trained on the labels that sgr's audit keeps or "
    "corrects.",
}
_AUDIT_CAVEAT = (
    "The audit was developed on most of the built-in data sets, so results on those are optimistic."
)


def summarise_study(study: RunOrSweep) -> list[str]:
    """Return paragraphs on the best method, its tests, each measure, λ and the detectors."""
    runs = list_runs(study)
    opening, best = _describe_best_method(study)
    significance = ""
    if method := runs[0].manifest.compare or best:
        tests = SignificanceSummary(runs, point_names(study), method)
        if tests.depends_on_level():
            opening = (
                "Which method is better depends on the noise level, so a mean over the levels "
                "would mislead."
            )
            significance = f"{tests.describe_levels()} {tests.describe_largest_differences()}"
        else:
            significance = f"{tests.describe_overall()} {tests.describe_levels()}"
    types = {name for run in runs for name in run.manifest.types.values()}
    if notes := [note for name, note in _AUDIT_METHODS.items() if name in types]:
        opening = " ".join([opening, *notes, _AUDIT_CAVEAT])

    paragraphs = [opening, significance]
    paragraphs += [_describe_measure(study, name) for name in aggregation.extra_measures(study)]
    if isinstance(study, Sweep):
        paragraphs.append(_describe_lambdas(study))
    if any(len(run.detection) for run in runs):
        paragraphs.append(_describe_detectors(study))
    return [paragraph.strip() for paragraph in paragraphs if paragraph.strip()]


def _describe_best_method(study: RunOrSweep) -> tuple[str, str | None]:
    """Return a sentence that compares the methods by rank or by mean, and the best one's label.

    Only the methods with a result in every run, level and split take part.
    """
    runs = list_runs(study)
    names = display.method_names(*runs)
    if isinstance(study, Sweep) and study.ranking:
        losses = pd.Series(study.ranking.mean_ranks)
        text = _describe_ranks(study.ranking, names)
    else:
        complete = aggregation.average_over_splits(study).query("n_splits == total_splits")
        means = complete.groupby("method", sort=False)["mean"].agg(["mean", "size"])
        n_conditions = sum(len(run.levels) for run in runs)
        losses = runs[0].metric.sign * means.loc[means["size"] == n_conditions, "mean"]
        are_comparable = len(losses) and len({run.metric for run in runs}) == 1
        text = _describe_means(runs, losses.rename(names)) if are_comparable else ""
    if incomplete := [names[label] for label in runs[0].classifiers if label not in losses]:
        text += f" Some results are missing for {join_words(incomplete)}, so no mean is given."
    best = str(losses.idxmin()) if len(losses) else None
    return text, best


def _describe_means(runs: list[Run], losses: pd.Series) -> str:
    """Name the best method and list the others, given their mean metrics, signed as losses."""
    run, metric = runs[0], runs[0].metric
    if len(runs) > 1:
        scope = f"Averaged over all {len(runs)} runs and their levels of noise"
    elif len(run.levels) > 1:
        scope = f"Averaged over {len(run.levels)} levels of noise"
    else:
        scope = f"With {display.noise_wording(run).describe(run.levels[0])}"
    means = metric.sign * losses.sort_values(kind="stable")
    texts = _format_values(means, display.measure_format(run))
    is_best = texts == texts.iloc[0]
    if is_best.all():
        return f"{scope}, the {metric.noun} is {_list_by_method(texts)}."
    return (
        f"{scope}, {join_words(texts.index[is_best])} {'has' if is_best.sum() == 1 else 'have'} "
        f"the {'lowest' if metric.lower_is_better else 'highest'} {metric.noun}: "
        f"{texts.iloc[0]}, against {_list_by_method(texts[~is_best])}."
    )


def _describe_ranks(ranking: Ranking, names: dict[str, str]) -> str:
    """Name the method with the best mean rank, and those that are significantly behind it."""
    ranks = pd.Series(ranking.mean_ranks).rename(names)
    is_best = ranks == ranks.iloc[0]
    text = f"Over {ranking.n_data_sets} data sets, the best mean rank is {ranks.iloc[0]:.2f}, for "
    text += join_words(ranks.index[is_best])
    if not is_best.all():
        text += f", against {_list_by_method(ranks[~is_best].map('{:.2f}'.format))}"
    behind = ranks.index[ranks - ranks.iloc[0] >= ranking.critical_difference]
    if ranking.friedman_p >= ALPHA or behind.empty:
        return f"{text}. No difference between the ranks is significant."
    return f"{text}. By Nemenyi's test, the best is significantly ahead of {join_words(behind)}."


def _describe_measure(study: RunOrSweep, name: str) -> str:
    """State each method's value at the lowest and highest level where all runs have the measure."""
    runs, measure = list_runs(study), display.measure_format(study, name)
    means = aggregation.average_over_splits(study, name)
    is_in_all_runs = means.groupby(["curve", "noise"])["point"].transform("size") == len(runs)
    if not is_in_all_runs.any():
        return ""
    by_level = means[is_in_all_runs].pivot_table("mean", "curve", "noise", sort=False)
    low, high = min(by_level.columns), max(by_level.columns)
    first, last = (_format_values(by_level[level].dropna(), measure) for level in (low, high))
    if first.equals(last):
        scope, texts = f"with {display.noise_wording(*runs).describe(low)}", first
    else:
        scope = f"as the noise goes from {format_level(low)} to {format_level(high)}"
        texts = ("from " + first + " to " + last).reindex(by_level.index).dropna()
    if isinstance(study, Sweep):
        scope = f"averaged over the {len(runs)} runs, {scope}"
    return f"{measure.title}, {scope}: {_list_by_method(texts)}." if len(texts) else ""


def _describe_lambdas(sweep: Sweep) -> str:
    """State how the selected λ moves between the two ends of a sweep of one number."""
    values = point_values(sweep)
    key, *other_keys = values.columns
    if other_keys or key == "seed" or values.select_dtypes("number").empty:
        return ""
    order = values[key].argsort()
    ends = sweep.runs[order.iloc[0]], sweep.runs[order.iloc[-1]]
    trials = [run.trials.assign(lam=aggregation.trial_lambdas(run)) for run in ends]
    n_tried = trials[0].groupby("method")["lam"].nunique()
    first, last = (rows[rows["selected"]].groupby("method")["lam"].median() for rows in trials)
    changes = [
        f"from {first[label]:g} to {last[label]:g} for {name}"
        for label, name in display.method_names(*ends).items()
        if n_tried.get(label, 0) > 1 and label in first and label in last
    ]
    if not changes:
        return ""
    return (
        f"As {key} goes from {values[key].min():g} to {values[key].max():g}, the median of the "
        f"chosen λ goes {join_words(changes)}."
    )


def _describe_detectors(study: RunOrSweep) -> str:
    """List the detectors by their mean average precision over all runs and levels."""
    means = aggregation.detector_precisions(study).mean(skipna=False).dropna()
    means = means.sort_values(ascending=False, kind="stable")
    texts = _format_values(means, display.measure_format(study, "average_precision"))
    opening = "On average, the wrong labels are found with an average precision of"
    return f"{opening} {_list_by_method(texts)}." if len(texts) else ""


def _format_values(values: pd.Series, measure: MeasureFormat) -> pd.Series:
    unit = "%" if measure.is_share else ""
    return values.map(lambda value: measure.format(value) + unit)


def _list_by_method(texts: pd.Series) -> str:
    """List the first few values with their methods, as in "1% for SVM and 2% for SRC"."""
    if len(texts) > 1 and texts.nunique() == 1:
        return f"{texts.iloc[0]} for each of {join_words(texts.index)}"
    items = [f"{text} for {name}" for name, text in texts.items()]
    if len(items) > _MAX_METHODS_NAMED:
        return listing(items, _MAX_METHODS_NAMED)
    return join_words(items)


class SignificanceSummary:
    """Sentences on the paired tests of one method against its rivals, in one run or several."""

    def __init__(self, runs: Sequence[Run], run_titles: Sequence[str], method: str) -> None:
        self.runs, self.run_titles, self.method = runs, run_titles, method
        self.has_one_run = len(runs) == 1
        self.names = display.method_names(*runs)
        self.noise = display.noise_wording(*runs)
        self.significant_by_level = _significant(self._select([run.comparisons for run in runs]))
        # The first release wrote no test over all levels.
        self.overall = self._select([r.overall if len(r.overall) else r.comparisons for r in runs])

    def depends_on_level(self) -> bool:
        """Return whether the method beats some rival at one level, and loses to it at another."""
        verdicts = self.significant_by_level.groupby(["run", "rival"])["verdict"]
        return bool((verdicts.nunique() > 1).any())

    def describe_overall(self) -> str:
        """Name the rivals that differ from the method over all levels, and then the others."""
        if self.overall.empty:
            return ""
        n_splits = self.runs[0].n_splits
        if self.overall["p_value"].isna().all():
            reason = "one split gives no interval" if n_splits == 1 else "no test applies"
            return f"No difference can be tested, since {reason}."

        name, significant = self.names[self.method], _significant(self.overall)
        sentences = []
        if len(significant):
            clauses = []
            for verdict, tests in significant.groupby("verdict"):
                rivals = [self._describe_rival(str(m), rows) for m, rows in tests.groupby("rival")]
                clauses.append(f"{verdict} than {join_words(rivals)}")
            sentences.append(f"{name} is significantly {', and '.join(clauses)}.")
        differing = set(significant["rival"])
        if rivals := [m for m in self.overall["rival"].unique() if m not in differing]:
            where = f"on {n_splits} splits" if self.has_one_run else "in any run"
            sentences.append(
                f"{'It' if sentences else name} does not differ significantly from "
                f"{join_words((self.names[m] for m in rivals), 'or')} {where}, which does not "
                "prove them equal."
            )
            if self.has_one_run:
                sentences.append(self._describe_wins(rivals))
        has_levels = any(len(run.levels) > 1 for run in self.runs)
        return ("Over all levels, " if has_levels else "") + " ".join(sentences)

    def describe_levels(self) -> str:
        """Name the differences at single levels that the test over all levels does not show."""
        where = "" if self.has_one_run else " in some runs"
        sentences = []
        for rival, tests in self.significant_by_level.groupby("rival"):
            overall_verdicts = self.overall.loc[self.overall["rival"] == rival, "verdict"]
            if set(tests["verdict"]) - set(overall_verdicts):
                clauses = [
                    f"{verdict} with {join_words(map(format_level, sorted(set(levels))))}"
                    for verdict, levels in tests.groupby("verdict")["noise"]
                ]
                sentences.append(
                    f"Against {self.names[str(rival)]}, {self.names[self.method]} is "
                    f"significantly {', and '.join(clauses)} {self.noise.noun}{where}."
                )
        return " ".join(sentences)

    def describe_largest_differences(self) -> str:
        """State the largest significant difference in each direction."""
        sentences = []
        for verdict, tests in self.significant_by_level.groupby("verdict"):
            test = tests.loc[tests["mean_difference"].abs().idxmax()]
            rival, level = test["rival"], test["noise"]
            means = 100 * self.runs[test["run"]].scores.set_index(["method", "noise"])["mean"]
            where = "" if self.has_one_run else f" ({self.run_titles[test['run']]})"
            sentences.append(
                f"Where it is furthest {'ahead' if verdict == BETTER else 'behind'}, it has "
                f"{means[self.method, level]:.1f}% against {means[rival, level]:.1f}% for "
                f"{self.names[rival]}, with {self.noise.describe(level)}{where}."
            )
        return " ".join(sentences)

    def _select(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """Join the method's tests from a table of each run, with the position of that `run`."""
        numbered = [table.assign(run=position) for position, table in enumerate(tables)]
        return select_tests(pd.concat(numbered, ignore_index=True), self.method)

    def _describe_rival(self, rival: str, tests: pd.DataFrame) -> str:
        """Name a rival, and count the runs that gave these tests. A few runs are named too."""
        if self.has_one_run:
            return self.names[rival]
        n_runs = self.overall.loc[self.overall["rival"] == rival, "run"].nunique()
        text = f"{self.names[rival]} in {tests['run'].nunique()} of {pluralize(n_runs, 'run')}"
        if len(_significant(self.overall)) > _MAX_RUNS_NAMED or len(tests) == n_runs:
            return text
        return f"{text} ({'; '.join(self.run_titles[run] for run in tests['run'])})"

    def _describe_wins(self, rivals: list[str]) -> str:
        """Count the splits on which the method is ahead, which is all that a few splits show."""
        (run,) = self.runs
        losses = run.metric.sign * aggregation.average_over_levels(run).round(10)
        by_split = losses.unstack("method").reindex(columns=[self.method, *rivals])
        wins = {self.names[m]: (by_split[self.method] < by_split[m]).sum() for m in rivals}
        if set(wins.values()) == {run.n_splits}:
            return f"Still, it is ahead of {join_words(wins)} in every split."
        counts = join_words(f"of {name} in {count}" for name, count in wins.items())
        return f"Of those splits, it is ahead {counts}."


def _significant(tests: pd.DataFrame) -> pd.DataFrame:
    return tests[tests["verdict"] != NOT_DISTINGUISHABLE]
