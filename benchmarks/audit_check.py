"""What the audit says of the share of wrong labels, and how often its check misleads.

Prints two tables: `check` on the sets with real mistakes, and `coverage` of simulated reviews.
"""

import logging

import numpy as np
from pages import chosen, markdown
from sets import SEED, LabelledSet, eleven_sets

from sgr_cli import audit_labels
from sgr_cli.audit.check import check_wrong_share
from sgr_cli.audit.feedback import RANDOM, Verdict, measure_noise
from sgr_cli.audit.result import Audit
from sgr_cli.common.seeds import random_stream
from sgr_cli.features import take_rows

SHARE, N_TRUSTED, N_DRAWS, N_REVIEWS = 0.02, 300, 100, 2000


def with_trusted(data: LabelledSet, labels: np.ndarray) -> Audit:
    order = random_stream(SEED, "trusted", data.source).permutation(len(labels))
    known, batch = order[:N_TRUSTED], order[N_TRUSTED:]
    trusted = take_rows(data.X, known), data.truth[known]
    return audit_labels(take_rows(data.X, batch), labels[batch], trusted=trusted)


def check() -> None:
    rows = [["Set", "Wrong", "Doubtful", "`noise_rate`", "Check"]]
    rows[0] += [f"With {N_TRUSTED} trusted", "Check", "Check of right labels"]
    on_right_labels: dict[str, str] = {}
    for data in eleven_sets():
        alone, helped = audit_labels(data.X, data.given), with_trusted(data, data.given)
        if data.source not in on_right_labels:
            on_right_labels[data.source] = check_wrong_share(
                with_trusted(data, data.truth), SHARE
            ).outcome
        rows.append(
            [
                data.name,
                f"{data.wrong.mean():.1%}",
                f"{alone.doubtful.mean():.1%}",
                "null" if alone.noise.rate is None else f"{alone.noise.rate:.1%}",
                check_wrong_share(alone, SHARE).outcome,
                f"{helped.noise.low:.1%} to {helped.noise.high:.0%}",
                check_wrong_share(helped, SHARE).outcome,
                on_right_labels[data.source],
            ]
        )
        print(*rows[-1], sep=", ", flush=True)
    print(markdown(rows))


def simulated_review(wrong: np.ndarray, n_suspects: int, rng: np.random.Generator) -> list[Verdict]:
    """Before each draw come so many suspects, of which most are wrong while such ones last."""
    orders = {
        "suspect": iter(np.argsort(rng.normal(-3.0 * wrong)).tolist()),
        RANDOM: iter(rng.permutation(len(wrong)).tolist()),
    }
    verdicts: dict[int, Verdict] = {}
    for picked in (["suspect"] * n_suspects + [RANDOM]) * N_DRAWS:
        row = next(row for row in orders[picked] if row not in verdicts)
        verdicts[row] = Verdict(row, "a", "b" if wrong[row] else "a", picked=picked)
    return list(verdicts.values())


def coverage() -> None:
    rates = 0.02, 0.18, 0.45
    rows = [["Review", *(f"{rate:.0%} wrong" for rate in rates)]]
    for name, n_suspects in (("Draws alone", 0), ("Three suspects before each draw", 3)):
        rows.append([name])
        for rate in rates:
            rng, wrong = random_stream(SEED, name, str(rate)), np.arange(1200) < rate * 1200
            reviews = (simulated_review(wrong, n_suspects, rng) for _ in range(N_REVIEWS))
            found = [measure_noise(each, len(wrong)).delivered for each in reviews]
            covered = np.mean([each.low <= wrong.mean() <= each.high for each in found])
            width = np.mean([each.high - each.low for each in found])
            rows[-1].append(f"{covered:.1%}, ±{50 * width:.1f}")
    print(markdown(rows))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in chosen({"check": check, "coverage": coverage}):
        part()
