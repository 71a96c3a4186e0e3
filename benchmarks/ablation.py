"""What each part of label repair adds: test error on Yale at 7×7. Prints Markdown.

The splits and the wrong labels are those of configs/repair.yaml.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from sgr_cli import SGRC, load_dataset
from sgr_cli.classifiers.label_repair import Evidence, Repair
from sgr_cli.classifiers.label_repair.calibration import calibrate_clean
from sgr_cli.classifiers.label_repair.codes import LINEAR, LOCAL
from sgr_cli.classifiers.label_repair.votes import Codes
from sgr_cli.features import Features
from sgr_cli.noise import flip_chances, flip_codes
from sgr_cli.rows import unit_rows
from sgr_cli.seeds import random_stream
from sgr_cli.splits import random_split
from sgr_cli.study.evaluation import Problem, evaluate_coding

SEED = 2026
N_SPLITS = 50
LEVELS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
LAMBDAS = (0.001, 0.005, 0.01, 0.05, 0.1, 0.2)
WHITENED = Features(whiten=True, normalize=True)


@dataclass(frozen=True)
class Trial:
    """The labels in `problem` are all that a method sees. The true ones are for scoring it."""

    number: int
    problem: Problem
    train_truth: np.ndarray
    test_truth: np.ndarray


def yale_trials() -> Iterator[Trial]:
    dataset = load_dataset("yale")
    rows = unit_rows(Features(size=(7, 7), center=True).extract(dataset))
    classes, truth = np.unique(dataset.target, return_inverse=True)
    chances = flip_chances("uniform", len(classes))
    for number in range(1, N_SPLITS + 1):
        split = random_split(truth, [8] * len(classes), random_stream(SEED, "split", number))
        labellings = [
            flip_codes(truth[split.train], p, chances, random_stream(SEED, "noise", number, p))
            for p in LEVELS
        ]
        problem = Problem(rows[split.train], labellings, rows[split.test])
        yield Trial(number, problem, truth[split.train], truth[split.test])


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")


def by_residual(problem: Problem) -> list[list[np.ndarray]]:
    outcomes = evaluate_coding([SGRC(lam) for lam in LAMBDAS], problem)
    return [[np.asarray(outcome.predicted) for outcome in row] for row in outcomes]


def by_votes(own: Codes, coded: Codes, labels: np.ndarray, repaired: bool) -> np.ndarray:
    if not (own.certified and coded.certified):
        raise RuntimeError("Some codes could not be certified.")
    if repaired:
        return Repair(own, labels).probabilities(coded).argmax(axis=1)
    given = np.eye(labels.max() + 1)[labels]
    return calibrate_clean(own.votes(given), given).probabilities(coded.votes(given)).argmax(axis=1)


def predictions(problem: Problem) -> Iterator[tuple[tuple[str, ...], list[list[np.ndarray]]]]:
    """Each variant's description, and its predictions for each setting and noise level."""
    train, queries = WHITENED.adapt(problem.train, problem.queries)
    yield ("no", "least residual (SGRC)", "no"), by_residual(problem)
    yield (
        ("yes", "least residual (SGRC)", "no"),
        by_residual(Problem(train, problem.labellings, queries)),
    )

    def plain_codes(rows: np.ndarray, leave_out: bool) -> Codes:
        linear, local = (coder(problem.train, rows, leave_out) for coder in (LINEAR, LOCAL))
        return Codes([linear[0], local[0]], max(linear[1], local[1]))

    evidence = Evidence(problem.train)
    full = evidence.codes, evidence.encode(problem.queries)
    views = {
        ("no", "linear and local votes"): (
            plain_codes(problem.train, True),
            plain_codes(problem.queries, False),
        ),
        ("yes", "linear votes"): tuple(Codes(c.views[:1], c.worst_gap) for c in full),
        ("yes", "linear and local votes"): full,
    }
    for repaired in (False, True):
        for name, (own, coded) in views.items():
            predicted = [by_votes(own, coded, labels, repaired) for labels in problem.labellings]
            yield (*name, "yes" if repaired else "no"), [predicted]


def main() -> None:
    errors = defaultdict(list)
    for trial in yale_trials():
        for variant, predicted in predictions(trial.problem):
            errors[variant].append(np.mean(np.array(predicted) != trial.test_truth, axis=2))
    print(f"Test error by noise level, mean of {N_SPLITS} splits. SGRC has its best λ at each.\n")
    print_table(
        ["Whitening", "Scoring rule", "Repair", *(f"{level:g}" for level in LEVELS)],
        (
            [*variant, *(f"{error:.3f}" for error in np.mean(found, axis=0).min(axis=0))]
            for variant, found in errors.items()
        ),
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
