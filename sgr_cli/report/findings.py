"""What a study found, in a few sentences that are computed from its trials."""

import pandas as pd

from sgr_cli.common.errors import join_words, listing
from sgr_cli.report import words
from sgr_cli.report.comparison_tables import detector_precisions
from sgr_cli.report.conditions import point_names, point_values
from sgr_cli.report.scores import scores
from sgr_cli.report.significance import Significance
from sgr_cli.report.words import Quantity, Study, names_in, runs_of
from sgr_cli.study.results.comparisons import ALPHA
from sgr_cli.study.results.ranks import Ranking
from sgr_cli.study.results.reading import Sweep

_MOST_METHODS_NAMED = 6
_OWN_METHODS = {
    "sgrc_repair": "The vote is sgr's own method: its audit weighs the training labels, and the "
    "training samples then vote on a query.",
    "repaired": "A method after repair is trained on what sgr's audit keeps or corrects.",
}
_CAVEAT = "The audit was developed on most of the built-in data sets, which flatters it there."


def finding(study: Study) -> list[str]:
    """Paragraphs: the best method and its tests, then each measure, then the best detector."""
    runs, names = runs_of(study), names_in(*runs_of(study))
    losses = runs[0].metric.sign * _complete_means(study)
    if isinstance(study, Sweep) and study.ranking:
        lead, losses = _by_ranks(study.ranking, names), pd.Series(study.ranking.mean_ranks)
    elif len(losses) and len({run.metric for run in runs}) == 1:
        lead = _by_means(study, losses.rename(names))
    else:
        lead = ""
    lacking = [names[label] for label in runs[0].classifiers if label not in losses]
    if lacking:
        lead += f" Some results are missing for {join_words(lacking)}, so no mean is given."
    details = []
    if subject := runs[0].manifest.compare or (losses.idxmin() if len(losses) else None):
        tests = Significance(runs, point_names(study), str(subject))
        if tests.turns_with_the_noise:
            lead = (
                "Which method is better turns with the noise, so a mean over the levels hides it."
            )
            details = [f"{tests.at_single_levels()} {tests.widest_gaps()}"]
        else:
            details = [f"{tests.over_all_levels()} {tests.at_single_levels()}"]
    types = {name for run in runs for name in run.manifest.types.values()}
    if notes := [note for name, note in _OWN_METHODS.items() if name in types]:
        lead = " ".join([lead, *notes, _CAVEAT])

    details += [_of_measure(study, name) for name in words.measures_in(study)]
    details += [_of_lambdas(study)] if isinstance(study, Sweep) else []
    details += [_of_detectors(study)] if any(len(run.detection) for run in runs) else []
    return [paragraph.strip() for paragraph in (lead, *details) if paragraph.strip()]


def _complete_means(study: Study) -> pd.Series:
    """The metric over all runs and levels, for each method that has a result in all of them."""
    found = scores(study).query("n_splits == of_splits")
    means = found.groupby("method", sort=False)["mean"].agg(["mean", "size"])
    return means.loc[means["size"] == sum(len(run.levels) for run in runs_of(study)), "mean"]


def _by_means(study: Study, losses: pd.Series) -> str:
    metric, measure = runs_of(study)[0].metric, words.measure_of(study)
    means = metric.sign * losses.sort_values(kind="stable")
    is_best = means.map(measure.number) == measure.number(means.iloc[0])
    if is_best.all():
        return f"{_over(study)}, the {metric.noun} is {_listed(_numbers(means, measure))}."
    return (
        f"{_over(study)}, {join_words(means.index[is_best])} "
        f"{'has' if is_best.sum() == 1 else 'have'} "
        f"the {'lowest' if metric.lower_is_better else 'highest'} {metric.noun}: "
        f"{measure.number(means.iloc[0])}%, against {_listed(_numbers(means[~is_best], measure))}."
    )


def _by_ranks(ranking: Ranking, names: dict[str, str]) -> str:
    ranks = pd.Series(ranking.mean_ranks).rename(names)
    is_first = ranks == ranks.iloc[0]
    text = f"Over {ranking.n_data_sets} data sets, the best mean rank is {ranks.iloc[0]:.2f}, for "
    text += join_words(ranks.index[is_first])
    if not is_first.all():
        text += f", against {_listed(ranks[~is_first].map('{:.2f}'.format))}"
    behind = ranks.index[ranks - ranks.iloc[0] >= ranking.critical_difference]
    if ranking.friedman_p >= ALPHA or behind.empty:
        return f"{text}. The ranks alone tell no two methods apart."
    return f"{text}. Nemenyi's test tells the first from {join_words(behind)}."


def _of_measure(study: Study, name: str) -> str:
    """Each method's value at the lowest and at the highest level where the measure is defined."""
    measure, found = words.measure_of(study, name), scores(study, name)
    in_all_runs = found.groupby(["curve", "noise"])["point"].transform("size") == len(
        runs_of(study)
    )
    if not in_all_runs.any():
        return ""
    means = found[in_all_runs].pivot_table("mean", "curve", "noise", sort=False)
    low, high = min(means), max(means)
    first, last = (_numbers(means[level].dropna(), measure) for level in (low, high))
    where = f"with {words.levels_of(study).at(low)}"
    if not first.equals(last):
        where = f"as the noise goes from {words.percent(low)} to {words.percent(high)}"
        first = ("from " + first + " to " + last).reindex(means.index).dropna()
    over = f", averaged over the {len(runs_of(study))} runs" if isinstance(study, Sweep) else ""
    return f"{measure.title}{over}, {where}: {_listed(first)}." if len(first) else ""


def _of_detectors(study: Study) -> str:
    means = detector_precisions(study).mean(skipna=False).dropna()
    means = means.sort_values(ascending=False, kind="stable")
    texts = _numbers(means, words.measure_of(study, "average_precision"))
    opening = "On average, the wrong labels are found with an average precision of"
    return f"{opening} {_listed(texts)}." if len(texts) else ""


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
    return f"{opening} {join_words(moves)}." if moves else ""


def _over(study: Study) -> str:
    runs = runs_of(study)
    if len(runs) > 1:
        return f"Averaged over all {len(runs)} runs and their levels of noise"
    levels = runs[0].levels
    if len(levels) > 1:
        return f"Averaged over {len(levels)} levels of noise"
    return f"With {words.levels_of(study).at(levels[0])}"


def _numbers(values: pd.Series, measure: Quantity) -> pd.Series:
    return values.map(lambda value: measure.number(value) + "%" * measure.is_share)


def _listed(texts: pd.Series) -> str:
    """The first few methods, each with its value."""
    if len(texts) > 1 and texts.nunique() == 1:
        return f"{texts.iloc[0]} for each of {join_words(texts.index)}"
    items = [f"{text} for {name}" for name, text in texts.items()]
    if len(items) > _MOST_METHODS_NAMED:
        return listing(items, _MOST_METHODS_NAMED)
    return join_words(items)
