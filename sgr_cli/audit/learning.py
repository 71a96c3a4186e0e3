"""What a person's verdicts teach about the samples that nobody has looked at.

A conditional logit of the true class is fitted to the reviewed samples. It starts from the audit's
own chances, and priors hold it there while verdicts are few. It can learn how far to trust the
audit and the given labels, which classes are mistaken for which, and what was found on similar
samples. Which samples were reviewed depends only on what the model sees, so picking suspects does
not bias it.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, softmax

from sgr_cli.detection.blocks import one_blas_thread
from sgr_cli.detection.copies import FEWEST_TO_JUDGE
from sgr_cli.detection.judgement import Judgement, margins_of

# The priors of the logit's weights, in the order of the clues in `_revise`. Their means move from
# the audit's own answer to the usual one as verdicts come in.
_AUDITS_WEIGHTS = np.array([1.0, 0.0, 0.0, 0.0, 0.0])
_USUAL_WEIGHTS = np.array([0.7, 0.0, 2.0, 0.0, 0.8])
_CLUE_SPREADS = np.array([0.3, 0.7, 2.0, 3.0, 0.4])
# The other weights act on every sample, so that a single verdict must not move them far.
_IS_LOCAL = np.array([False, False, True, True, False])
_CLASS_SPREAD = 0.5
_KERNEL_RIDGE = 0.3
_SLIPS = 0.05  # the share of verdicts that name any class by mistake, and that keep a wrong label
_FLOOR = 0.02  # spread over all classes, so that a verdict can overturn any chance
_MOST_LESSONS = 3000  # the cost grows with their cube
_FLAG_ODDS = 2.0  # lower than the audit's, since verdicts calibrate the chances
_MOST_MARGIN = 3.0  # clear classes give the audit a margin that revised chances hardly reach
_VERDICTS_FOR_HALF_TRUST = 20
_BLOCK = 2000


def learn(
    judgement: Judgement, rows: np.ndarray, truths: dict[int, int], dropped: list[int]
) -> tuple[Judgement, float]:
    """The judgement after the true classes of some rows are known, and the share of wrong labels.

    A true class may be one that no sample was given. A reviewed label is final: if it differs
    from the given one it is flagged, with the score 1, and else it has the score 0.
    """
    labels, known = judgement.labels, judgement.labels >= 0
    revised, risks = judgement, judgement.scores.copy()
    if truths:
        n_new = max(max(truths.values()) + 1 - judgement.chances.shape[1], 0)
        with one_blas_thread():
            chances = _revise(rows, labels, np.pad(judgement.chances, [(0, 0), (0, n_new)]), truths)
        trust = _trust(len(truths))
        revised = _judged_by(chances, trust, list(truths.values()), judgement)
        risks += trust * (1 - chances[np.arange(len(labels)), labels] - risks)

    seen, classes = np.array(list(truths), int), np.array(list(truths.values()), int)
    differs = classes != labels[seen]
    alternative, scores = revised.alternative.copy(), revised.scores.copy()
    doubtful, withheld = revised.doubtful.copy(), revised.withheld.copy()
    withheld[seen] = False
    alternative[seen[differs]] = classes[differs]
    scores[seen] = risks[seen] = doubtful[seen] = differs & known[seen]
    scores[dropped], doubtful[dropped], risks[dropped] = 0, False, 1
    final = replace(
        revised, alternative=alternative, scores=scores, doubtful=doubtful, withheld=withheld
    )
    return final, float(risks[known].mean())


def _trust(n_verdicts: int) -> float:
    return n_verdicts / (n_verdicts + _VERDICTS_FOR_HALF_TRUST)


def _judged_by(
    chances: np.ndarray, trust: float, named: list[int], judgement: Judgement
) -> Judgement:
    """The audit's caution gives way as `trust` in the revised chances grows from 0 to 1."""
    labels, known = judgement.labels, judgement.labels >= 0
    is_rare = np.bincount(labels[known], minlength=chances.shape[1]) < FEWEST_TO_JUDGE
    # A rare class may be a typing error, unless a verdict or the audit itself has proposed it.
    is_offered = ~is_rare
    is_offered[named] = is_offered[judgement.alternative] = True
    alternative, margins = margins_of(np.log(chances.clip(1e-30)), labels, is_offered)
    audits_margin, withheld = judgement.flag_margin, judgement.withheld
    if audits_margin > _MOST_MARGIN:  # it still holds for the audit's own suspects
        audits_margin, withheld = _MOST_MARGIN, withheld | (judgement.doubtful & ~judgement.flagged)
    flag_margin = trust * np.log(_FLAG_ODDS) + (1 - trust) * audits_margin
    return replace(
        judgement,
        chances=chances,
        alternative=alternative,
        scores=expit(margins - flag_margin) * known,
        doubtful=(margins > 0) & known & (not judgement.obstacle),
        withheld=withheld if trust < 0.5 else is_rare[labels],
        flag_margin=flag_margin,
    )


def _revise(
    rows: np.ndarray, labels: np.ndarray, chances: np.ndarray, truths: dict[int, int]
) -> np.ndarray:
    """Each sample's class chances, given its label and the verdicts on the other samples."""
    seen, classes = np.array(sorted(truths)), np.arange(chances.shape[1])
    lessons = seen[np.linspace(0, len(seen) - 1, min(len(seen), _MOST_LESSONS)).astype(int)]
    truth = np.array([truths[row] for row in lessons])[:, None] == classes
    clues = [
        np.log(chances + _FLOOR / len(classes)),
        labels[:, None] == classes,
        *_from_similar(rows, labels, lessons, truth - 1 / len(classes), truth - chances[lessons]),
    ]
    # The verdicts alone are too few to tell which classes are mistaken for which. So a first fit
    # guesses the class of every sample, and a second uses the confusions that these guesses imply.
    guesses = _logit(clues, lessons, truth)
    guesses[lessons] = truth
    return _logit([*clues, _confusions(guesses, labels)], lessons, truth)


def _from_similar(
    rows: np.ndarray, labels: np.ndarray, lessons: np.ndarray, truth: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    """Two kernel ridge fits over the lessons, each of which is left out of its own value.

    One is of the true classes. The other is of the audit's errors, among samples with one label.
    """
    some = rows[:: len(rows) // _BLOCK + 1]
    centre, spread = some.mean(axis=0), np.sqrt(some.var(axis=0).sum()) or 1.0
    anchors = ((rows[lessons] - centre) / spread).astype(np.float32)

    def kernels(which: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        points = ((rows[which] - centre) / spread).astype(np.float32)
        lengths = (points**2).sum(axis=1)[:, None] + (anchors**2).sum(axis=1)
        near = np.exp(np.minimum(2 * points @ anchors.T - lengths, 0))
        return near, near * (labels[which, None] == labels[lessons])

    coefficients, left_out = [], []
    for kernel, targets in zip(kernels(lessons), (truth, errors), strict=True):
        inverse = np.linalg.inv(kernel + _KERNEL_RIDGE * np.eye(len(lessons)))
        coefficients.append((inverse @ targets).astype(np.float32))
        left_out.append(targets - coefficients[-1] / np.diag(inverse)[:, None])
    fits = np.empty((2, len(rows), truth.shape[1]), np.float32)
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        fits[:, block] = list(map(np.matmul, kernels(block), coefficients))
    fits[:, lessons] = left_out
    return fits


def _confusions(guesses: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each sample and class, the log chance that other samples of the class get its label."""
    n_samples, n_classes = guesses.shape
    known = labels >= 0
    members = sparse.csr_array(
        (known.astype(np.float32), (labels.clip(0), np.arange(n_samples))), (n_classes, n_samples)
    )
    counts = members @ guesses + 0.5
    others = (counts[labels] - guesses).clip(0.5)
    return np.log(others / counts.sum(axis=0)) * known[:, None]


def _logit(clues: list[np.ndarray], lessons: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Fit a weight for each clue and an offset for each class, and give all samples' chances."""
    taught, (n_lessons, n_classes) = np.array([x[lessons] for x in clues], float), truth.shape
    trust = _trust(n_lessons)
    usual = _AUDITS_WEIGHTS + trust * (_USUAL_WEIGHTS - _AUDITS_WEIGHTS)
    leeway = _CLUE_SPREADS * np.where(_IS_LOCAL, 1, np.sqrt(trust))
    means = np.append(usual[: len(clues)], np.zeros(n_classes))
    spreads = np.append(leeway[: len(clues)], np.full(n_classes, _CLASS_SPREAD))
    by_mistake = _SLIPS * (1 / n_classes + taught[1][truth])  # the second clue is the given label

    def loss(standard: np.ndarray) -> tuple[float, np.ndarray]:
        weights, offsets = np.split(means + spreads * standard, [len(clues)])
        chances = softmax(np.tensordot(weights, taught, 1) + offsets, axis=1)
        meant = (1 - 2 * _SLIPS) * chances[truth]
        pull = (chances - truth) * (meant / (meant + by_mistake))[:, None]
        slopes = np.append(np.tensordot(taught, pull, 2), pull.sum(axis=0))
        misfit = standard @ standard / 2 - np.log(meant + by_mistake).sum()
        return misfit, standard + spreads * slopes

    best = minimize(loss, np.zeros(len(means)), jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    weights, offsets = np.split((means + spreads * best.x).astype(np.float32), [len(clues)])
    return softmax(sum(map(np.multiply, weights, clues)) + offsets, axis=1)
