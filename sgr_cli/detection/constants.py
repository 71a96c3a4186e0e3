"""The constants that shape the detector's answers, in the order of its stages."""

# Base estimators
N_NEIGHBOURS = 30  # enough for a local code, and for a set of near copies to end within them
N_LOCAL_AXES = 64  # weaker axes only blur the distances between neighbours
WHITENING_DAMPING = 0.3  # of the mean variance: keeps whitening from blowing up the weakest axes
RIDGE_PENALTY = 0.5  # in mean variances: slight, so that fine differences count
TERM_PENALTY = 3.0  # in squared norms of a text: strong, since most terms are rare
LEAST_PROBABILITY = 0.02  # added to a model's probabilities before their log: none is certain

# The likelihood
WEIGHT_PENALTY = 0.03  # keeps the weights finite where the classes are separable
EVENING_PENALTY = 0.5  # keeps them alike until the labels show which base estimator is better
OFFSET_PENALTY = 2.0  # holds each class's offset near the log of its size
FIRST_RATE = 0.1  # the share of wrong labels that is assumed until it has been measured

# EM on soft labels
N_EM_ITERATIONS = 10  # the soft labels have settled by then
SHARPNESS = 2.0  # the spread of the logits in EM: high, so that wrong labels lose weight
LOCAL_WEIGHT_IN_EM = 0.15  # low, since neighbours hand a sample's own label back most directly

# The rate of wrong labels
RATE_PRIOR = 5.0  # its prior is exponential with a mean of 1/5, so weak features are no proof
RATE_QUANTILES = (0.1, 0.8)  # of its posterior: the floor, and the ceiling
# The mean margin over its standard deviation, between which classes go from overlapping to
# separated. Two classes need more, since a single yes-or-no column can split the samples in two.
SEPARATION_OF_TWO, SEPARATION_OF_MORE = (2.3, 2.6), (1.95, 2.2)
PSEUDO_MISTAKES = 2.0  # for each pair of classes: fewer than that show no pattern
MOST_MISTAKEN = 0.5  # of a class's labels, so a rare class is never explained away whole

# Whether labels can be judged
FEWEST_TO_JUDGE = 3  # samples in a class. A smaller one may be real, or a typing error
LEAST_LIFT = 0.3  # from chance (0) to perfect (1), of the labels of each class's clearest samples
LEAST_SIGNIFICANCE = 3.0  # of that lift, in standard errors
# EM has found real classes if every base estimator agrees with so many of its soft labels, and
# those match the given labels so many times as often as chance would.
LEAST_CONSISTENCY, LEAST_TIMES_CHANCE = 0.8, 5.0

# Trusted samples
BOUND_ERRORS = 2.0  # standard errors that the bound allows for
LEAST_GAP = 2.5  # in standard errors. More, since without mistakes a fitted test varies more

# Verdicts
VERDICTS_FOR_HALF_TRUST = 20  # with that many, verdicts and labels have equal weight
VERDICT_SLIPS = 0.05  # the share of verdicts that are taken to be mistaken, when learning from them
UNSEEN_MISTAKES = 0.2  # a rate that verdicts may reveal, though the labels alone showed none
NEARBY_PULL = 2.0  # the usual weight, in log odds, of the ensemble's errors on similar samples
KERNEL_WIDTH = 0.5  # in variances: samples of different classes are then hardly similar
KERNEL_PENALTY = 0.3  # in the fit of the ensemble's errors on similar reviewed samples


class PriorScale:
    """How far verdicts may move each weight in a sample's log odds: the spread of its prior."""

    SCORES, LABEL, CLASS = 0.3, 1.5, 0.5
    NEARBY, NEARBY_SAME_LABEL = 2.0, 3.0


# The ranking and the flags
# A power of a class's size, by which its scores are divided in the ranking. Labels alone cannot
# show that unsure cases went to the large classes, so it is assumed: docs/audit-results.md has
# what it gains on real mistakes, and what it costs on random ones.
LARGE_CLASS_DISCOUNT = 1.25
FLAG_ODDS = 2.5  # that the label is wrong, with a cautious rate of wrong labels
MOST_FLAGS = 2.0  # times the wrong labels at that rate: more flags would surely do net harm
MOST_OVERLAP = 0.15  # of a class that looks like another: with more, no label moves there unseen
MOST_OF_A_SMALL_CLASS = 0.1  # that is flagged, unless the noise is heavier or the classes separated
MOST_FLAGS_IN_SMALL_CLASS = 1.5  # where it is heavier: times the rate of wrong labels
NEARLY_ALL = 0.7  # of a class's labels: with so many doubtful, it is doubtful as a whole

# Several annotators
FIRST_DOUBT = 0.3  # in votes, spread over the classes. Without it a lone vote proves itself right
PSEUDO_VOTES = 10.0  # pull an annotator's confusions towards the usual ones
VOTE_CORRELATION = 0.1  # votes on one sample err together, so each further one tells less
