"""How well the audit finds wrong labels, beside cleanlab.

Writes tables of docs/audit-results.md. Name parts to run only those:
python benchmarks/audit.py real tables
"""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import peer
from pages import chosen, fill, markdown
from sets import LabelledSet, other_tables, real_sets, uci_tables, with_flips
from sklearn.metrics import average_precision_score, f1_score

from sgr_cli import audit_labels
from sgr_cli.audit.verdict import Verdict
from sgr_cli.review.queues import Queues

PAGE = "audit-results.md"
N_BATCHES, BATCH_SHARE = 5, 0.02


def measured(data: LabelledSet, with_review: bool = False) -> dict[str, float]:
    audit, wrong = audit_labels(data.X, data.given), data.wrong
    figures = {
        "wrong": wrong.mean(),
        "flagged": audit.flagged.mean(),
        "estimate": audit.noise_rate,
        "left": np.mean(audit.suggested != data.truth),
    }
    if wrong.any():
        figures["AP"] = average_precision_score(wrong, audit.scores)
        figures["F1"] = f1_score(wrong, audit.doubtful)
    if not with_review:
        return figures

    queues, latest = Queues(audit.labels.tolist()), audit
    verdicts: dict[int, Verdict] = {}
    for _ in range(N_BATCHES):
        queues.rank(latest.labels, latest.posterior)
        for _ in range(round(BATCH_SHARE * len(audit))):
            pick = queues.next_labelled(verdicts)
            verdicts[pick.row] = replace(pick, label=data.truth[pick.row])
        latest = audit.with_verdicts(list(verdicts.values()))
    return figures | {"reviewed": np.mean(latest.suggested != data.truth)}


def by_cleanlab(data: LabelledSet) -> dict[str, float]:
    """Each figure is that of its better score or filter, chosen in hindsight."""
    chances = peer.best_model(data.matrix, data.given, data.is_table)[1]
    flags, wrong = peer.cleanlab_flags(data.given, chances), data.wrong
    fixed = [np.where(each, chances.argmax(axis=1), data.given) for each in flags]
    figures = {
        "flagged": min(each.mean() for each in flags),
        "left": min(np.mean(each != data.truth) for each in fixed),
    }
    if wrong.any():
        rankings = peer.cleanlab_suspicions(data.given, chances)
        figures["AP"] = max(average_precision_score(wrong, each) for each in rankings)
        figures["F1"] = max(f1_score(wrong, each) for each in flags)
    return figures


def compared(sets: Iterable[LabelledSet], with_review: bool = False) -> pd.DataFrame:
    rows = {}
    for data in sets:
        theirs = {f"their {name}": value for name, value in by_cleanlab(data).items()}
        rows[data.name] = measured(data, with_review) | theirs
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
            f"{row['estimate']:.1%}",
            f"{row['AP']:.3f} ({row['their AP']:.3f})",
            f"{row['F1']:.3f} ({row['their F1']:.3f})",
            f"{row['left']:.1%} ({row['their left']:.1%})",
            f"{row['reviewed']:.1%}",
        ]
        for name, row in results.iterrows()
    ]
    header = ["Set", "Wrong", "Estimate", "AP", "F1", "Left", "Left after review"]
    fill(PAGE, "real", markdown([header, *rows]))


def tables() -> None:
    columns = {}
    for title, sets in {"21 UCI tables": uci_tables(), "6 others †": other_tables()}.items():
        clean = list(sets)
        right, flipped = compared(clean), compared(with_flips(data, 0.1) for data in clean)

        def both(results: pd.DataFrame, name: str, statistic: str, form: str) -> str:
            ours, theirs = results[[name, f"their {name}"]].agg(statistic)
            return f"{ours:{form}} ({theirs:{form}})"

        for side in ("", "their "):
            flipped[f"{side}harm"] = 100 * (flipped[f"{side}left"] - flipped["wrong"]).clip(0)
        columns[title] = {
            "10% flipped: AP": both(flipped, "AP", "mean", ".3f"),
            "Left": both(flipped, "left", "mean", ".1%"),
            "Most harm, in points": both(flipped, "harm", "max", ".1f"),
            "Right labels: flagged": both(right, "flagged", "mean", ".1%"),
            "Most flagged": both(right, "flagged", "max", ".1%"),
            "Estimate": f"{right['estimate'].mean():.1%}",
        }
    table = pd.DataFrame(columns)
    fill(PAGE, "tables", markdown([["", *table.columns], *table.reset_index().to_numpy()]))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in chosen({each.__name__: each for each in (real, tables)}):
        part()
