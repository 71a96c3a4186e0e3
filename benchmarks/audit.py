"""How well the audit finds wrong labels, beside cleanlab.

`real`, `text` and `tables` write tables of docs/audit-results.md, and `trusted` and `flags` print
theirs. Name parts to run only those:
python benchmarks/audit.py real tables
"""

import logging
from collections.abc import Iterable
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import peer
from pages import chosen, fill, markdown
from sets import (
    SEED,
    LabelledSet,
    eleven_sets,
    other_tables,
    real_sets,
    separated_clusters,
    text_sets,
    uci_tables,
    weak_outcomes,
    with_flips,
)
from sklearn.metrics import average_precision_score, f1_score

from sgr_cli import audit_labels
from sgr_cli.audit.feedback import Verdict
from sgr_cli.common.seeds import random_stream
from sgr_cli.detection import flagging
from sgr_cli.features import take_rows
from sgr_cli.review.queues import Queues

PAGE = "audit-results.md"
N_BATCHES, BATCH_SHARE = 5, 0.02
N_TRUSTED, N_TRUSTED_DRAWS = 300, 3


def max_class_share(labels: np.ndarray, flagged: np.ndarray) -> float:
    return float(pd.Series(flagged).groupby(labels).mean().max())


def measure(data: LabelledSet, with_review: bool = False) -> dict[str, float]:
    audit, wrong = audit_labels(data.X, data.given), data.wrong
    figures = {
        "wrong": wrong.mean(),
        "flagged": audit.flagged.mean(),
        "floor": audit.detection.min_noise_rate or 0,
        "of a class": max_class_share(data.given, audit.flagged),
        "left": np.mean(audit.suggested != data.truth),
    }
    if wrong.any():
        figures["AP"] = average_precision_score(wrong, audit.scores)
        figures["F1"] = f1_score(wrong, audit.doubtful)
        with patch.object(flagging, "LARGE_CLASS_DISCOUNT", 0):
            plain = audit.detection.with_verdicts({})  # which runs the last stages again
        figures["AP undiscounted"] = average_precision_score(wrong, plain.scores)
    if not with_review:
        return figures

    queues, latest = Queues(audit.labels.tolist()), audit
    verdicts: dict[int, Verdict] = {}
    for _ in range(N_BATCHES):
        queues.rank(latest.labels, latest.detection.posterior)
        for _ in range(round(BATCH_SHARE * len(audit))):
            pick = queues.next_labelled(verdicts)
            verdicts[pick.row] = replace(pick, label=data.truth[pick.row])
        latest = audit.with_verdicts(list(verdicts.values()))
    return figures | {"reviewed": np.mean(latest.suggested != data.truth)}


def by_cleanlab(data: LabelledSet) -> dict[str, float]:
    """Each figure is that of its better score or filter, chosen in hindsight."""
    probabilities = peer.best_model(data.matrix, data.given, data.is_table)[1]
    flags, wrong = peer.cleanlab_flags(data.given, probabilities), data.wrong
    fixed = [np.where(each, probabilities.argmax(axis=1), data.given) for each in flags]
    figures = {
        "flagged": min(each.mean() for each in flags),
        "of a class": min(max_class_share(data.given, each) for each in flags),
        "left": min(np.mean(each != data.truth) for each in fixed),
    }
    if wrong.any():
        rankings = peer.cleanlab_scores(data.given, probabilities)
        figures["AP"] = max(average_precision_score(wrong, each) for each in rankings)
        figures["F1"] = max(f1_score(wrong, each) for each in flags)
    return figures


def compared(sets: Iterable[LabelledSet], with_review: bool = False) -> pd.DataFrame:
    rows = {}
    for data in sets:
        theirs = {f"their {name}": value for name, value in by_cleanlab(data).items()}
        rows[data.name] = measure(data, with_review) | theirs
    results = pd.DataFrame(rows).T
    print(results.round(3).to_string(), flush=True)
    return results


def real() -> None:
    results = compared(real_sets(), with_review=True)
    results.loc["**Mean**"] = results.mean()
    rows = [
        [
            name,
            f"{row['wrong']:.1%}",
            f"{row['floor']:.1%}",
            f"{row['AP']:.3f} ({row['their AP']:.3f})",
            f"{row['AP undiscounted']:.3f}",
            f"{row['F1']:.3f} ({row['their F1']:.3f})",
            f"{row['left']:.1%} ({row['their left']:.1%})",
            f"{row['reviewed']:.1%}",
        ]
        for name, row in results.iterrows()
    ]
    header = ["Set", "Wrong", "Floor", "AP", "Undiscounted", "F1", "Left", "Left after review"]
    fill(PAGE, "real", markdown([header, *rows]))


def text() -> None:
    results = compared(text_sets())
    results.loc["**Mean**"] = results.mean()
    rows = [
        [
            name,
            f"{x['wrong']:.1%}",
            f"{x['AP']:.3f} ({x['their AP']:.3f})",
            f"{x['AP undiscounted']:.3f}",
        ]
        for name, x in results.iterrows()
    ]
    fill(PAGE, "text", markdown([["Set", "Wrong", "AP", "Undiscounted"], *rows]))


def with_trusted(data: LabelledSet, draw: int) -> dict[str, float]:
    order = random_stream(SEED, "trusted", data.source, draw).permutation(len(data.truth))
    known, batch = order[:N_TRUSTED], order[N_TRUSTED:]
    given, truth = data.given[batch], data.truth[batch]
    audit = audit_labels(
        take_rows(data.X, batch), given, trusted=(take_rows(data.X, known), data.truth[known])
    )
    return {
        "wrong": np.mean(given != truth),
        "bound": audit.detection.trusted_bound.low,
        "left": np.mean(audit.suggested != truth),
    }


def trusted() -> None:
    draws, on_right_labels = {}, {}
    for data in eleven_sets():
        for draw in range(N_TRUSTED_DRAWS):
            draws[data.name, draw] = with_trusted(data, draw)
            if (data.source, draw) not in on_right_labels:
                on_right_labels[data.source, draw] = with_trusted(
                    replace(data, given=data.truth), draw
                )
    noisy, right = pd.DataFrame(draws).T, pd.DataFrame(on_right_labels).T
    results = noisy.groupby(level=0, sort=False).mean()
    results["corrected"] = 1 - results["left"] / results["wrong"]
    results.loc["**Mean**"] = results.mean()
    rows = [[name, *(f"{x:.1%}" for x in row)] for name, row in results.iterrows()]
    harm = 100 * max((noisy["left"] - noisy["wrong"]).max(), 0)
    caption = (
        f"The most harm in any of these {len(noisy)} audits is {harm:.1f} points, and the bound is "
        f"over 2% in {np.sum(noisy['bound'] > 0.02)}. With right labels it is over 0 in "
        f"{np.sum(right['bound'] > 0)} of {len(right)} audits, and at most "
        f"{right['left'].max():.1%} of the labels are flagged."
    )
    header = ["Set", "Wrong", "Bound", "Left", "Share corrected"]
    print(f"{markdown([header, *rows])}\n\n{caption}")


def flags() -> None:
    recalls = [audit_labels(x.X, x.given).flagged[x.wrong].mean() for x in separated_clusters(240)]
    real_sets_once = {data.source: data for data in eleven_sets()}.values()
    right = {
        "30 weak outcomes": weak_outcomes(30),
        "7 real sets": (replace(data, given=data.truth) for data in real_sets_once),
        "4 sets of text": (replace(data, given=data.truth) for data in text_sets()),
    }
    missed = f"{np.mean(np.less(recalls, 0.5)):.1%}"
    rows = [
        [f"{len(recalls)} sets of separated clusters", "Sets with most flips unflagged", missed]
    ]
    for name, sets in right.items():
        most = max(measure(data)["of a class"] for data in sets)
        rows.append([f"{name}, right labels", "Most of any class flagged", f"{most:.1%}"])
    print(markdown([["Sets", "Measure", "Result"], *rows], n_text_columns=2))


def tables() -> None:
    columns = {}
    for title, sets in {"21 UCI tables": uci_tables(), "6 others": other_tables()}.items():
        clean = list(sets)
        right, flipped = compared(clean), compared(with_flips(data, 0.1) for data in clean)

        def both(results: pd.DataFrame, name: str, statistic: str, form: str) -> str:
            ours, theirs = results[[name, f"their {name}"]].agg(statistic)
            return f"{ours:{form}} ({theirs:{form}})"

        for side in ("", "their "):
            flipped[f"{side}harm"] = 100 * (flipped[f"{side}left"] - flipped["wrong"]).clip(0)
        columns[title] = {
            "10% flipped: AP": both(flipped, "AP", "mean", ".3f"),
            "Undiscounted": f"{flipped['AP undiscounted'].mean():.3f}",
            "Left": both(flipped, "left", "mean", ".1%"),
            "Most harm, in points": both(flipped, "harm", "max", ".1f"),
            "Right labels: flagged": both(right, "flagged", "mean", ".1%"),
            "Most flagged": both(right, "flagged", "max", ".1%"),
            "Most of any class flagged": both(right, "of a class", "max", ".1%"),
            "Floor": f"{right['floor'].mean():.1%}",
        }
    table = pd.DataFrame(columns)
    fill(PAGE, "tables", markdown([["", *table.columns], *table.reset_index().to_numpy()]))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in chosen({each.__name__: each for each in (real, text, trusted, tables, flags)}):
        part()
