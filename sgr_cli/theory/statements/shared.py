"""What the checks share: their small problems, and the form of their findings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sgr_cli.penalties import Penalty
from sgr_cli.theory.distortion import Distortion, worst_distortion
from sgr_cli.theory.solving import solve

LAM = 0.2
# For counter-examples that can be followed by hand: w = (1, 3), and r = (3, 4).
HAND_SAMPLES, HAND_QUERY, HAND_CODE = np.eye(2), np.array([4.0, 7.0]), np.array([1.0, 3.0])


@dataclass(frozen=True, eq=False)
class Example:
    samples: np.ndarray
    labels: np.ndarray
    query: np.ndarray

    def solve(self, penalty: Penalty, lam: float = LAM, loss: str = "squared") -> np.ndarray:
        return solve(self.samples, self.query, penalty, lam, loss, self.labels)

    def misfit(self, code: np.ndarray) -> float:
        return float(np.linalg.norm(self.query - code @ self.samples))


def clusters(seed: int = 0, spread: float = 0.3) -> Example:
    """Three classes of four centred, unit-norm samples, and a query near the first class."""
    rng = np.random.default_rng(seed)
    centres, labels = rng.normal(size=(3, 16)), np.repeat(np.arange(3), 4)
    samples = centres[labels] + spread * rng.normal(size=(12, 16))
    rows = np.vstack([samples, centres[0] + 0.5 * rng.normal(size=16)])
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return Example(rows[:-1], labels, rows[-1])


def worst_cases(example: Example, penalty: Penalty, loss: str = "l2") -> Iterator[Distortion]:
    """The worst distortion at the minimiser, at a dense code and at a sparse code."""
    dense = np.random.default_rng(0).normal(size=len(example.samples))
    for code in (example.solve(penalty, LAM, loss), dense, dense * (dense > 0)):
        yield worst_distortion(
            example.samples, example.query, code, penalty, LAM, loss=loss, labels=example.labels
        )


def summarise(distortions: Iterable[Distortion]) -> tuple[bool, str]:
    """Whether all attain the bound inside the set, and a sentence with the numbers."""
    cases = list(distortions)
    miss = max(abs(case.distorted_loss - case.plain_loss - case.penalty) for case in cases)
    return all(case.attained and case.in_set for case in cases), (
        f"At {len(cases)} codes, the loss under the worst distortion is within {miss:.0e} of the "
        f"penalised loss, and the distortion's size is at most "
        f"{max(case.size for case in cases):.6f} of the set's limit."
    )


@dataclass(frozen=True)
class Finding:
    statement: str
    verdict: str  # "holds", "holds as corrected" or "fails as printed"
    evidence: str
    ok: bool  # False where something that should be true failed, which is a fault in this package


def judge(
    statement: str,
    evidence: str,
    *,
    printed: bool,
    corrected: bool | None = None,
    instead: bool | None = None,
) -> Finding:
    """The verdict from what the numbers showed.

    `corrected` is the outcome for a corrected form of the same claim, and `instead` for a different
    claim that takes its place. With neither, the printed claim is the one that should be true.
    """
    if printed:
        verdict = "holds"
    elif corrected:
        verdict = "holds as corrected"
    else:
        verdict = "fails as printed"
    replacements = [outcome for outcome in (corrected, instead) if outcome is not None]
    ok = all(replacements) if replacements else printed
    if not ok:
        evidence += " These numbers contradict the form that should hold. Please report this."
    return Finding(statement, verdict, evidence, ok)
