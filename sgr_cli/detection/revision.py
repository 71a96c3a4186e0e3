"""What verdicts teach about how the labels went wrong."""

import numpy as np
from scipy.optimize import minimize

from sgr_cli.detection import constants as K
from sgr_cli.detection.evidence import Evidence
from sgr_cli.detection.likelihood import misfit_of, posterior_of, softmax, subsample, weighted_sum
from sgr_cli.detection.witness import Panel

O = dict(s=[0.3, 1.5, 1, 3, 3], m=[0, 0, 0, 0, 0], clip=1e-4, k=1.0, b=0.3)


def revised_likelihoods(
    panel: Panel, evidence: Evidence, logits: np.ndarray, likelihoods: np.ndarray
) -> np.ndarray:
    labels, truths, classes = evidence.labels, evidence.truths, np.arange(evidence.n_classes)
    is_reviewed = evidence.is_audited & (truths >= 0)
    truth = (truths[:, None] == classes).astype(np.float32)
    given = (labels[:, None] == classes).astype(np.float32)
    rows, importance = subsample(is_reviewed * 1.0, len(classes))
    said = truth[rows] * (1 - 2 * K.VERDICT_SLIPS) + K.VERDICT_SLIPS * (
        1 / len(classes) + (given * truth)[rows].sum(1, keepdims=True)
    )
    clues = [logits - logits.max(axis=1, keepdims=True), given]
    start = logits + np.log(likelihoods)
    spreads = np.append(O["s"][:2], np.full(len(classes), O["b"]))
    stack = np.array([each[rows] for each in clues])

    def loss(point):
        w = spreads * point
        misfit, slopes = misfit_of(
            start[rows] + weighted_sum(w[:2], list(stack)) + w[2:], said, importance
        )
        return misfit + point @ point / 2, point + spreads * np.append(
            np.tensordot(stack, slopes, 2), slopes.sum(0)
        )

    w = spreads * minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B").x
    return (
        softmax(np.log(likelihoods) + weighted_sum(w[:2], clues) + w[2:].astype(np.float32)) + 1e-30
    )
