"""What a person's verdicts teach about the samples that nobody has looked at.

A conditional logit of the true class is fitted to the reviewed samples. It starts from the audit's
own chances, and priors hold it there while verdicts are few. It can learn how far to trust the
audit and the given labels, which classes are mistaken for which, and what was found on similar
samples. Which samples were reviewed depends only on what the model sees, so picking suspects does
not bias it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, softmax

from sgr_cli.detection.blocks import one_blas_thread
from sgr_cli.detection.copies import FEWEST_TO_JUDGE
from sgr_cli.detection.judgement import Judgement

# The prior standard deviations of the logit's weights
_CLUE_SPREADS = np.array([0.5, 1.0, 3.0, 3.0])  # in the order of the clues below
_CLASS_SPREAD = 0.5
_PAIR_SPREAD = 0.7
_SLIPS = 0.05  # the share of verdicts that are taken to be mistaken
_FLOOR = 0.02  # spread over all classes, so that a verdict can overturn any chance
_MOST_LESSONS = 3000  # the cost grows with their cube
_FLAG_ODDS = 2.0  # lower than the audit's, since verdicts calibrate the chances
_VERDICTS_FOR_HALF_TRUST = 50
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
        trust = len(truths) / (len(truths) + _VERDICTS_FOR_HALF_TRUST)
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


def _judged_by(
    chances: np.ndarray, trust: float, named: list[int], judgement: Judgement
) -> Judgement:
    """The audit's caution gives way as `trust` in the revised chances grows from 0 to 1."""
    labels, known, rows = judgement.labels, judgement.labels >= 0, np.arange(len(chances))
    is_rare = np.bincount(labels[known], minlength=chances.shape[1]) < FEWEST_TO_JUDGE
    # A rare class may be a typing error, unless a verdict or the audit itself has proposed it.
    is_offered = ~is_rare
    is_offered[named] = is_offered[judgement.alternative] = True
    rivals = np.where(is_offered, chances, -1)
    rivals[rows[known], labels[known]] = -1
    alternative = rivals.argmax(axis=1)
    odds = chances[rows, alternative].astype(float).clip(1e-30) / chances[rows, labels].clip(1e-30)
    flag_margin = trust * np.log(_FLAG_ODDS) + (1 - trust) * judgement.flag_margin
    return replace(
        judgement,
        chances=chances,
        alternative=alternative,
        scores=expit(np.log(odds) - flag_margin) * known,
        doubtful=(odds > 1) & known & (not judgement.obstacle),
        withheld=judgement.withheld if trust < 0.5 else is_rare[labels],
        flag_margin=flag_margin,
    )


def _revise(
    rows: np.ndarray, labels: np.ndarray, beliefs: np.ndarray, truths: dict[int, int]
) -> np.ndarray:
    """Each sample's class chances, given its label and the verdicts on the other samples."""
    seen = np.array(sorted(truths))
    lessons = seen[np.linspace(0, len(seen) - 1, min(len(seen), _MOST_LESSONS)).astype(int)]
    classes = np.arange(beliefs.shape[1])
    floor = _FLOOR / len(classes)
    truth = np.array([truths[row] for row in lessons])[:, None] == classes

    similarity = _Similarity.of(rows, lessons)
    near = similarity(rows[lessons]).astype(float)
    same_label = labels[lessons, None] == labels[lessons]
    by_near, near_classes = _kernel_ridge(near, truth - 1 / len(classes))
    by_fellows, fellows_errors = _kernel_ridge(near * same_label, truth - beliefs[lessons])
    clues = np.stack(
        [
            np.log(beliefs[lessons] + floor),
            labels[lessons, None] == classes,
            near_classes,  # the true classes of similar samples
            fellows_errors,  # the audit's errors on similar samples with the same given label
        ]
    )
    weights, offsets = _fit_logit(clues, labels[lessons], truth)

    by_near = (weights[2] * by_near).astype(np.float32)
    by_fellows = (weights[3] * by_fellows).astype(np.float32)
    revised = np.empty(beliefs.shape, np.float32)
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        near, given = similarity(rows[block]), labels[block, None]
        logits = weights[0] * np.log(beliefs[block] + floor) + weights[1] * (given == classes)
        logits += near @ by_near + (near * (given == labels[lessons])) @ by_fellows
        revised[block] = softmax(logits + offsets[labels[block]], axis=1)
    revised[lessons] = softmax(np.tensordot(weights, clues, 1) + offsets[labels[lessons]], axis=1)
    return revised


@dataclass(frozen=True)
class _Similarity:
    """A Gaussian kernel to the reviewed samples, as wide as the data's spread."""

    centre: np.ndarray
    spread: float
    anchors: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, lessons: np.ndarray) -> "_Similarity":
        some = rows[:: len(rows) // _BLOCK + 1]
        centre, spread = some.mean(axis=0), float(np.sqrt(some.var(axis=0).sum())) or 1.0
        return cls(centre, spread, ((rows[lessons] - centre) / spread).astype(np.float32))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        points = ((rows - self.centre) / self.spread).astype(np.float32)
        lengths = (points**2).sum(axis=1)[:, None] + (self.anchors**2).sum(axis=1)
        return np.exp(np.minimum(2 * points @ self.anchors.T - lengths, 0))


def _kernel_ridge(kernel: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and each sample's fitted value had it been left out."""
    inverse = np.linalg.inv(kernel + np.eye(len(kernel)))
    coefficients = inverse @ targets
    return coefficients, targets - coefficients / np.diag(inverse)[:, None]


def _fit_logit(
    clues: np.ndarray, labels: np.ndarray, truth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A weight for each clue, and an offset for each given label (-1 last) and true class."""
    n_clues, n_lessons, n_classes = clues.shape
    start = np.eye(n_clues)[0]  # the audit's own chances
    given, groups = np.unique(labels, return_inverse=True)
    members = sparse.csr_array((np.ones(n_lessons), (groups, np.arange(n_lessons))))

    def unpack(standard: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights, of_class, of_pair = np.split(standard, [n_clues, n_clues + n_classes])
        pairs = _PAIR_SPREAD * of_pair.reshape(len(given), n_classes)
        return start + _CLUE_SPREADS * weights, _CLASS_SPREAD * of_class, pairs

    def loss(standard: np.ndarray) -> tuple[float, np.ndarray]:
        weights, of_class, of_pair = unpack(standard)
        chances = softmax(np.tensordot(weights, clues, 1) + of_class + of_pair[groups], axis=1)
        meant = (1 - _SLIPS) * chances[truth]
        likelihood = meant + _SLIPS / n_classes
        pull = (chances - truth) * (meant / likelihood)[:, None]
        slopes = [
            _CLUE_SPREADS * np.tensordot(clues, pull, 2),
            _CLASS_SPREAD * pull.sum(axis=0),
            _PAIR_SPREAD * (members @ pull).ravel(),
        ]
        return standard @ standard / 2 - np.log(likelihood).sum(), standard + np.concatenate(slopes)

    size = n_clues + n_classes * (1 + len(given))
    best = minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    weights, of_class, of_pair = unpack(best.x)
    offsets = np.tile(of_class, (n_classes + 1, 1))
    offsets[given] += of_pair
    return weights, offsets
