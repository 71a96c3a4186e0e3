"""From the panel's votes to a verdict on each label."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from sgr_cli.detection.blocks import one_blas_thread, stacked
from sgr_cli.detection.copies import FEWEST_TO_JUDGE, find_copies, is_mixed, voices
from sgr_cli.detection.panel import Panel
from sgr_cli.detection.witnesses import LocalCode, OwnModel, call_witnesses, is_table

STEPS = 4  # how often `judge` calls `begin`
TOO_FEW = (
    f"most classes have fewer than {FEWEST_TO_JUDGE} distinct samples, which is too few to judge "
    "their labels. Add samples, or merge classes"
)
NO_AGREEMENT = (
    "similar samples agree on their labels hardly more often than by chance. Try other features, "
    "or more samples for each class"
)
_LARGE_CLASS_DISCOUNT = 0.8
_SHARPNESS_GRID = np.geomspace(0.1, 6, 36)
_RATE_GRID = np.linspace(0.045, 0.95, 46) ** 2
_AS_GOOD_A_FIT = 0.5  # in log likelihood
_FLAG_ODDS = 8.0
_FLAG_LEAD = 0.35
_SMALL_CLASS_CAUTION = 4.0
_FALSE_FLAGS_OF_SAMPLES, _FALSE_FLAGS_OF_FLAGS = 0.03, 0.4
_LEAST_CONFIDENCE, _LEAST_CONFIDENCE_ALONE = 0.6, 0.75


@dataclass(frozen=True)
class Predictor:
    """Class chances for new samples, from the same witnesses."""

    panel: Panel
    origin: np.ndarray
    unit: float
    sharpness: float

    def votes(self, queries: np.ndarray) -> np.ndarray:
        # In single precision, a query's seventh digit would depend on the size of its batch.
        with one_blas_thread():
            return self.panel.votes_on(_single(queries, self.origin, self.unit).astype(float))

    def chances(self, queries: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * self.votes(queries), axis=1)


@dataclass(frozen=True)
class Judgement:
    """The verdict on each sample. Classes and labels are positions, and −1 is no label."""

    labels: np.ndarray
    chances: np.ndarray  # of each class, by the other samples alone (n_samples, n_classes)
    alternative: np.ndarray  # the likeliest class but the given one
    scores: np.ndarray  # from 0 to 1, and ½ at the flag's margin
    doubtful: np.ndarray
    withheld: np.ndarray  # not to be changed unseen, whatever the score
    flag_margin: float  # the log odds against a label from which it is flagged
    is_weak: bool  # the witnesses are unsure of most samples, so nothing is flagged
    obstacle: str | None  # why the labels cannot be judged. Then nothing is doubtful
    copies: np.ndarray  # a number that a sample shares with its near copies
    places: np.ndarray  # each sample's row among the witnesses' samples, or −1
    predictor: Predictor

    @property
    def flagged(self) -> np.ndarray:
        return self.doubtful & (self.scores > 0.5) & ~self.withheld

    @property
    def suggested(self) -> np.ndarray:
        return np.where(self.flagged | (self.labels < 0), self.alternative, self.labels)

    @property
    def noise_rate(self) -> float:
        return float(self.scores[self.labels >= 0].mean())

    def copy_sets(self) -> list[tuple[np.ndarray, bool]]:
        """The rows in each set of near copies and whether their labels differ, such sets first."""
        rows = np.flatnonzero(
            (self.copies >= 0) & (np.bincount(self.copies + 1)[self.copies + 1] > 1)
        )
        if not len(rows):
            return []
        groups = np.unique(self.copies[rows], return_inverse=True)[1]
        members = np.split(rows[groups.argsort(kind="stable")], np.bincount(groups).cumsum()[:-1])
        sets = zip(members, is_mixed(groups, self.labels[rows]).tolist(), strict=True)
        return sorted(sets, key=lambda entry: not entry[1])

    def supporters(self, row: int, label: int, count: int) -> np.ndarray:
        """The nearest samples that have this label, those whose label is in no doubt first."""
        seen, place = self.predictor.panel.witnesses["neighbours"], self.places[row]
        assert isinstance(seen, LocalCode)
        rows = np.flatnonzero((self.labels == label) & (self.places != place))
        rows = rows[np.unique(self.places[rows], return_index=True)[1]]
        if place < 0:  # an unlabelled sample: those that the panel sees in the same way
            gaps = self.chances[rows] - self.chances[row]
        else:
            gaps = seen.samples[self.places[rows]] - seen.samples[place]
        return rows[np.lexsort((np.einsum("ij,ij->i", gaps, gaps), self.doubtful[rows]))[:count]]


def judge(
    rows: np.ndarray,
    labels: np.ndarray,
    probabilities: np.ndarray | None = None,
    begin: Callable[[str], None] = lambda step: None,
) -> Judgement:
    """Judge labels that are numbered from 0. `probabilities` come from the user's own model."""
    known = labels >= 0
    with one_blas_thread():
        begin("Looking for near copies")
        origin = rows.mean(axis=0)
        unit = float(np.maximum(rows.max(axis=0) - origin, origin - rows.min(axis=0)).max()) or 1.0
        samples = _single(rows if known.all() else rows[known], origin, unit)
        copies, places = np.full((2, len(labels)), -1)
        copies[known] = find_copies(samples, labels[known])
        places[known] = voices(copies[known], labels[known])
        firsts, given = _merged(places[known], labels[known])

        samples = samples if len(firsts) == len(samples) else samples[firsts]
        witnesses = call_witnesses(samples, given, is_table(rows), begin)
        if probabilities is not None:
            own = probabilities.astype(np.float32)
            witnesses["own model"] = OwnModel(own[known][firsts], own[~known])

        begin("Weighing the votes")
        panel = Panel(witnesses, given)
        sharpness, flip_rate = _calibration(panel.votes / panel.spread, given)
        predictor = Predictor(panel, origin, unit, sharpness / panel.spread)
        votes = panel.votes[places]
        if not known.all():
            votes[~known] = predictor.votes(rows[~known])

    return _verdict(votes, labels, flip_rate, predictor, copies, places)


def _verdict(
    votes: np.ndarray,
    labels: np.ndarray,
    flip_rate: float,
    predictor: Predictor,
    copies: np.ndarray,
    places: np.ndarray,
) -> Judgement:
    panel, known, counts = predictor.panel, labels >= 0, predictor.panel.counts
    obstacle = TOO_FEW if panel.has_too_few else None if panel.agrees_with_labels else NO_AGREEMENT
    votes *= predictor.sharpness * _discounts(counts)
    # A class of one or two samples may be a typing error, so it is passed over where that can be.
    is_common = np.bincount(labels[known], minlength=len(counts)) >= FEWEST_TO_JUDGE
    can_pass_over = is_common.sum() >= 2 and is_common[labels].mean() > 0.5
    alternative, margins = margins_of(votes, labels, is_common | (not can_pass_over))
    chances = softmax(votes, axis=1)
    # Past this margin, Bayes' rule prefers the alternative even if all flips are random.
    beyond_doubt = np.log(max(len(counts) - 1, 1) * (1 - flip_rate) / flip_rate)
    cautious = _flag_margin(margins[known], np.median(counts[labels[known]]))
    flag_margin = min(cautious, max(beyond_doubt, np.log(_FLAG_ODDS)))
    flag_margin = _past_overlap(flag_margin, chances[known], margins[known], flip_rate)
    # Beliefs echo between neighbours, so a local code with no other witness is too sure of itself.
    least = _LEAST_CONFIDENCE_ALONE if list(panel.says) == ["neighbours"] else _LEAST_CONFIDENCE
    is_weak = bool(chances.max(axis=1).mean() < least)
    scores = (
        1 - chances[np.arange(len(labels)), labels] if obstacle else expit(margins - flag_margin)
    )
    is_contested = ~panel.is_unanimous[places] & (margins < beyond_doubt)
    is_rare = counts[labels] < FEWEST_TO_JUDGE  # such a class may be real
    return Judgement(
        labels=labels,
        chances=chances,
        alternative=alternative,
        scores=np.where(known, scores, 0.0).astype(float),
        doubtful=(margins > 0) & known & (not obstacle),
        withheld=is_contested | is_rare | is_weak,
        flag_margin=flag_margin,
        is_weak=is_weak,
        obstacle=obstacle,
        copies=copies,
        places=places,
        predictor=predictor,
    )


def memory_needed(n_samples: int, n_features: int, n_classes: int) -> int:
    """About the most bytes that `judge` holds at a time."""
    return 4 * n_samples * (6 * n_features + 400 + 12 * n_classes) + 2**27


def _single(rows: np.ndarray, origin: np.ndarray, unit: float) -> np.ndarray:
    """In single precision, which halves time and memory, after removing offset and scale."""
    return stacked(lambda b: ((rows[b] - origin) / unit).astype(np.float32), len(rows), len(origin))


def _merged(places: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each place, its first sample, and the share of each label among its samples."""
    _, firsts, sizes = np.unique(places, return_index=True, return_counts=True)
    given = np.zeros((len(firsts), labels.max() + 1), np.float32)
    np.add.at(given, (places, labels), 1 / sizes[places])
    return firsts, given


def _discounts(counts: np.ndarray) -> np.ndarray:
    """Labellers send their unsure cases to the large classes, so votes for those count less."""
    usual = counts[counts >= min(FEWEST_TO_JUDGE, counts.max())].mean()
    return np.maximum(counts / usual, 1) ** -_LARGE_CLASS_DISCOUNT


def _calibration(votes: np.ndarray, given: np.ndarray) -> tuple[float, float]:
    """The s and ρ for which softmax(s·votes), with flips at a rate ρ, best fits the labels.

    Weak votes and wrong labels can explain the same disagreement. Choosing weak votes would call
    noisy labels clean, so this takes the largest s that fits about as well as the best.
    """
    step = max(len(votes) // 2_500, 1)
    votes, given, n_others = votes[::step], given[::step], max(given.shape[1] - 1, 1)
    rates = _RATE_GRID * n_others / (n_others + 1)
    fits = []
    for sharpness in _SHARPNESS_GRID:
        own = np.einsum("ij,ij->i", softmax(float(sharpness) * votes, axis=1), given)
        mixed = np.outer(1 - rates, own) + np.outer(rates, 1 - own) / n_others
        fits.append(np.log(mixed).sum(axis=1))
    best = np.flatnonzero(np.max(fits, axis=1) >= np.max(fits) - _AS_GOOD_A_FIT)[-1]
    return float(_SHARPNESS_GRID[best]), float(rates[fits[best].argmax()])


def margins_of(
    logits: np.ndarray, labels: np.ndarray, is_offered: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best offered class other than the given one, and its log odds against the given one."""
    rows, rivals = np.arange(len(labels)), np.where(is_offered, logits, -np.inf)
    rivals[rows[labels >= 0], labels[labels >= 0]] = -np.inf
    alternative = rivals.argmax(axis=1)
    return alternative, (rivals[rows, alternative] - logits[rows, labels]).astype(float)


def _flag_margin(margins: np.ndarray, class_size: float) -> float:
    """A flag needs long odds, and a fair part of the lead that a right label usually has.

    In a small class an unusual sample often has no like, so the part is larger there.
    """
    leads = -margins[(margins < 0) & np.isfinite(margins)]
    part = _FLAG_LEAD + _SMALL_CLASS_CAUTION / class_size
    return float(max(np.log(_FLAG_ODDS), part * np.median(leads) if len(leads) else 0.0))


def _past_overlap(
    least: float, chances: np.ndarray, margins: np.ndarray, flip_rate: float
) -> float:
    """The first margin from `least` up that few right labels would pass, going by the chances.

    Among many similar classes, a right label often has long odds against it.
    """
    chances = chances[:: max(chances.size // 500_000, 1)]
    gaps = np.log(chances.max(axis=1, keepdims=True) / (chances + 1e-30))
    for margin in least + np.arange(0, 15, 0.1):
        expected = (1 - flip_rate) * chances[gaps > margin].sum() / len(chances)
        if expected <= _FALSE_FLAGS_OF_SAMPLES + _FALSE_FLAGS_OF_FLAGS * np.mean(margins > margin):
            break
    return float(margin)
