"""What a study found, in a few sentences that are computed from its trials."""

from collections.abc import Sequence

import pandas as pd

from sgr_cli.common.errors import counted
from sgr_cli.report import words
from sgr_cli.report.conditions import point_names, point_values
from sgr_cli.report.scores import scores
from sgr_cli.report.words import Measure, Study, names_in, runs_of, series
from sgr_cli.study.results.comparisons import ALPHA, BETTER, NOT_DISTINGUISHABLE, WORSE
from sgr_cli.study.results.ranks import Ranking
from sgr_cli.study.results.run import Run, Sweep

_MOST_METHODS_NAMED = 6
_VOTE_TYPES = {"sgrc_repair", "repaired"}
_VOTE = (
    "The vote is sgr's own method: its audit weighs the training labels, and the training samples "
    "then vote on a query. Repair rests on the same audit. It was developed on most of the "
    "built-in data sets, which flatters it there."
)


def finding(study: Study) -> list[str]:
    """Paragraphs: the best method and its tests, then each measure, then the best detector."""
    runs, names = runs_of(study), names_in(*runs_of(study))
    ranking = study.ranking if isinstance(study, Sweep) else None
    losses = runs[0].metric.sign * _means(study, None, "method")
    if ranking:
        lead, losses = _by_ranks(ranking, names), pd.Series(ranking.mean_ranks)
    elif len(losses) and len({run.metric for run in runs}) == 1:
        lead = _by_means(study, losses.rename(names))
    else:
        lead = "No method has a result in every trial." if runs[0].classifiers else ""
    has_vote = any(_VOTE_TYPES & set(run.manifest.types.values()) for run in runs)
    paragraphs = [f"{lead} {_VOTE * has_vote}".strip()]
    if subject := runs[0].manifest.compare or (losses.idxmin() if len(losses) else None):
        paragraphs.append(by_tests(runs, point_names(study), str(subject)))
    paragraphs += [_of_measure(study, name) for name in words.measures_in(study)]
    if isinstance(study, Sweep):
        paragraphs.append(_of_lambdas(study))
    if any(len(run.detection) for run in runs):
        precisions = _means(study, "average_precision", "curve").sort_values(ascending=False)
        if len(precisions):
            listed = _listed(precisions, words.measure_of(study, "average_precision"))
            paragraphs.append(f"The wrong labels are found with an average precision of {listed}.")
    return list(filter(None, paragraphs))


def by_tests(runs: Sequence[Run], titles: Sequence[str], subject: str) -> str:
    """How a method does against each other one, over all levels and, if that differs, at each."""
    names = names_in(*runs)
    by_level = pd.concat(_against(run.comparisons, subject) for run in runs)
    overall = pd.concat(
        _against(run.overall if len(run.overall) else run.comparisons, subject).assign(run=title)
        for run, title in zip(runs, titles, strict=True)
    )
    if overall.empty:
        return ""
    if overall["p_value"].isna().all():
        why = "one split gives no interval" if runs[0].n_splits == 1 else "no test applies"
        return f"No two methods can be told apart, since {why}."

    clauses = []
    for verdict in (BETTER, WORSE):
        rivals = [
            names[str(rival)] + _in_which_runs(tests, verdict) * (len(runs) > 1)
            for rival, tests in overall.groupby("rival", sort=False)
            if (tests["verdict"] == verdict).any()
        ]
        clauses += [f"{verdict} than {series(rivals)}"] if rivals else []
    sentences = [f"{names[subject]} is significantly {', and '.join(clauses)}."] if clauses else []
    is_open = (
        (overall["verdict"] == NOT_DISTINGUISHABLE).groupby(overall["rival"], sort=False).all()
    )
    if is_open.any():
        rivals = [names[rival] for rival in is_open.index[is_open]]
        where = "in any run" if runs[1:] else f"on {counted(runs[0].n_splits, 'split')}"
        sentences.append(
            f"The test does not tell {'it' if clauses else names[subject]} from "
            f"{series(rivals, 'or')} {where}, which does not show them equal."
        )
        if len(runs) == 1:
            sentences.append(_splits_won(runs[0], subject, list(is_open.index[is_open])))
    if any(len(run.levels) > 1 for run in runs):
        sentences[0] = f"Over all levels, {sentences[0].replace('The test', 'the test', 1)}"
        sentences += _at_single_levels(by_level, overall, names[subject], names)
    return " ".join(sentences)


def _splits_won(run: Run, subject: str, rivals: list[str]) -> str:
    """How often a method is ahead of each rival, which still tells something of a few splits."""
    chosen = run.trials.assign(loss=run.metric.sign * run.values(run.metric.name))
    chosen = chosen[chosen["selected"]].groupby(["split", "method"])["loss"].agg(["mean", "size"])
    losses = chosen.loc[chosen["size"] == len(run.levels), "mean"].round(10).unstack()
    losses, names = losses.reindex(columns=[subject, *rivals]), names_in(run)
    wins = [f"of {names[rival]} in {(losses[subject] < losses[rival]).sum()}" for rival in rivals]
    return f"It is ahead {series(wins)} of the {run.n_splits} splits."


def _in_which_runs(tests: pd.DataFrame, verdict: str) -> str:
    """How many runs gave the verdict, and which ones if they are few."""
    titles = tests.loc[tests["verdict"] == verdict, "run"]
    text = f" in {len(titles)} of {counted(len(tests), 'run')}"
    return f"{text} ({'; '.join(titles)})" if len(titles) <= 2 < len(tests) else text


def _at_single_levels(
    by_level: pd.DataFrame, overall: pd.DataFrame, subject: str, names: dict[str, str]
) -> list[str]:
    """The rivals against which some level has a verdict that the test over all levels lacks."""
    sentences = []
    for rival, tests in by_level.query("verdict != @NOT_DISTINGUISHABLE").groupby(
        "rival", sort=False
    ):
        if set(tests["verdict"]) - set(overall.loc[overall["rival"] == rival, "verdict"]):
            clauses = [
                f"{verdict} at {series(map(words.percent, sorted(set(levels))))}"
                for verdict, levels in tests.groupby("verdict")["noise"]
            ]
            sentences.append(
                f"At single levels of noise, {subject} is {', and '.join(clauses)}, against "
                f"{names[str(rival)]}."
            )
    return sentences


def _against(tests: pd.DataFrame, subject: str) -> pd.DataFrame:
    """The tests of a method, each with its `rival` and with the verdict on that method."""
    own = tests[(tests["method_a"] == subject) | (tests["method_b"] == subject)]
    is_first = own["method_a"] == subject
    reverse = own["verdict"].replace({BETTER: WORSE, WORSE: BETTER})
    return own.assign(
        rival=own["method_b"].where(is_first, own["method_a"]),
        verdict=own["verdict"].where(is_first, reverse),
    ).reset_index(drop=True)


def _means(study: Study, measure: str | None, by: str) -> pd.Series:
    """The mean over all runs and levels. A method that lacks one that another has is left out."""
    found = scores(study, measure)
    if measure is None:  # nor may a method win by having failed on the hard splits
        found = found[found["n_splits"] == found["of_splits"]]
    means = found.groupby(by, sort=False)["mean"].agg(["mean", "size"])
    return means.loc[means["size"] == len(found.drop_duplicates(["point", "noise"])), "mean"]


def _by_means(study: Study, losses: pd.Series) -> str:
    metric, measure = runs_of(study)[0].metric, words.measure_of(study)
    means = metric.sign * losses.sort_values(kind="stable")
    is_best = means.map(measure.number) == measure.number(means.iloc[0])
    if is_best.all():
        return f"{_over(study)}, the {metric.words} is {_listed(means, measure)}."
    return (
        f"{_over(study)}, {series(means.index[is_best])} {'has' if is_best.sum() == 1 else 'have'} "
        f"the {'lowest' if metric.lower_is_better else 'highest'} {metric.words}: "
        f"{measure.number(means.iloc[0])}%, against {_listed(means[~is_best], measure)}."
    )


def _by_ranks(ranking: Ranking, names: dict[str, str]) -> str:
    ranks = pd.Series(ranking.mean_ranks).rename(names)
    is_first = ranks == ranks.iloc[0]
    text = f"Over {ranking.n_data_sets} data sets, the best mean rank is {ranks.iloc[0]:.3g}, for "
    text += series(ranks.index[is_first])
    text += "." if is_first.all() else f", against {_listed(ranks[~is_first], Measure(''))}."
    behind = ranks.index[ranks - ranks.iloc[0] >= ranking.critical_difference]
    if ranking.friedman_p >= ALPHA or behind.empty:
        return f"{text} The ranks alone tell no two methods apart."
    return f"{text} Nemenyi's test tells the first from {series(behind)}."


def _of_measure(study: Study, name: str) -> str:
    means, measure = _means(study, name, "curve").sort_values(), words.measure_of(study, name)
    if means.empty:
        return ""
    return f"{measure.title}, {_over(study).lower()}: {_listed(means, measure)}."


def _of_lambdas(sweep: Sweep) -> str:
    """How the chosen λ moves from the first to the last value of a sweep of one number."""
    values = pd.DataFrame(point_values(sweep))
    if values.shape[1] > 1 or values.select_dtypes("number").empty or "seed" in values:
        return ""
    key, order = values.columns[0], values.iloc[:, 0].argsort()
    ends = [sweep.runs[order.iloc[end]] for end in (0, -1)]
    tried = ends[0].lambdas.groupby(ends[0].trials["method"]).nunique()
    first, last = (
        run.lambdas[run.trials["selected"]].groupby(run.trials["method"], sort=False).median()
        for run in ends
    )
    moves = [
        f"from {first[label]:g} to {last[label]:g} for {name}"
        for label, name in names_in(*ends).items()
        if tried.get(label, 0) > 1 and label in first and label in last
    ]
    low, high = values[key].min(), values[key].max()
    opening = f"As {key} goes from {low:g} to {high:g}, the median of the chosen λ goes"
    return f"{opening} {series(moves)}." if moves else ""


def _over(study: Study) -> str:
    runs = runs_of(study)
    if len(runs) > 1:
        return f"Averaged over all {len(runs)} runs and their levels of noise"
    levels = runs[0].levels
    return (
        f"Averaged over {len(levels)} levels of noise"
        if levels[1:]
        else f"With {words.wrong_labels(levels[0])}"
    )


def _listed(values: pd.Series, measure: Measure) -> str:
    items = [
        f"{measure.number(v)}{'%' * measure.is_share} for {name}" for name, v in values.items()
    ]
    if len(items) > 1 and values.map(measure.number).nunique() == 1:
        return f"{items[0].partition(' ')[0]} for every method"
    if len(items) > _MOST_METHODS_NAMED:
        return f"{', '.join(items[: _MOST_METHODS_NAMED - 1])}, and so on to {items[-1]}"
    return series(items)
