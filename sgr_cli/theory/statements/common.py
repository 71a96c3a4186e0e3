"""What the checks share: their example problems, and the form of their results."""

from dataclasses import dataclass

import numpy as np

from sgr_cli.penalties import Penalty
from sgr_cli.solvers.coder import certified_code

LAM = 0.2


@dataclass(frozen=True, eq=False)
class Example:
    """A small coding problem with one query."""

    samples: np.ndarray
    labels: np.ndarray
    query: np.ndarray

    def solve(self, penalty: Penalty, lam: float = LAM, loss: str = "squared") -> np.ndarray:
        return certified_code(self.samples, self.query, penalty, lam, loss, self.labels)

    def residual_norm(self, code: np.ndarray) -> float:
        return float(np.linalg.norm(self.query - code @ self.samples))


def make_clusters(seed: int = 0, spread: float = 0.3) -> Example:
    """Return three classes of four centred, unit-norm samples, with a query near the first."""
    rng = np.random.default_rng(seed)
    centres, labels = rng.normal(size=(3, 16)), np.repeat(np.arange(3), 4)
    samples = centres[labels] + spread * rng.normal(size=(12, 16))
    rows = np.vstack([samples, centres[0] + 0.5 * rng.normal(size=16)])
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return Example(rows[:-1], labels, rows[-1])


@dataclass(frozen=True)
class CheckResult:
    """The result of checking one statement."""

    statement: str
    verdict: str  # "holds", "holds as corrected" or "fails as printed"
    evidence: str
    ok: bool  # False where something that should be true failed, which is a fault in this package


def make_result(
    statement: str,
    evidence: str,
    *,
    printed: bool,
    corrected: bool | None = None,
    instead: bool | None = None,
) -> CheckResult:
    """Return the verdict on a statement, given which of its forms held.

    `printed` is the paper's claim, `corrected` a corrected form of it, and `instead` a different
    claim that takes its place. Without either of those, the printed claim should be true.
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
    return CheckResult(statement, verdict, evidence, ok)
