"""The noise rate that random draws in a review measure, and its interval."""

import numpy as np
import pytest
from scipy.stats import binomtest

from sgr_cli.audit.feedback import RANDOM, Verdict, measure_noise


def verdict(row, is_wrong, picked):
    return Verdict(row, "a", "b" if is_wrong else "a", picked=picked)


def remaining(verdicts, n_labelled):
    return measure_noise(verdicts, n_labelled).remaining


def test_draws_from_a_large_set_give_the_clopper_pearson_interval():
    found = measure_noise([verdict(row, row < 12, RANDOM) for row in range(80)], 10**8)
    for share in (found.delivered, found.remaining):
        expected = (12 / 80, *binomtest(12, 80).proportion_ci())
        assert (share.estimate, share.low, share.high) == pytest.approx(expected, abs=1e-5)


def test_corrected_labels_count_as_delivered_noise_but_not_as_remaining():
    draws = [verdict(row, row < 100, RANDOM) for row in range(400)]
    suspects = [verdict(row, True, "suspect") for row in range(400, 2400)]
    for verdicts, delivered in [(draws + suspects, 0.25), (suspects + draws, 0.4)]:
        found = measure_noise(verdicts, 10_000)
        assert found.delivered.estimate == pytest.approx(delivered, abs=0.005)
        assert found.remaining.estimate == pytest.approx(delivered - 0.21, abs=0.005)


def test_only_a_full_review_gives_an_upper_bound_of_zero():
    unlucky = [verdict(row, row >= 100, RANDOM if row < 100 else "suspect") for row in range(400)]
    assert remaining(unlucky, 1000).high > 0.01
    assert remaining(unlucky, 400).high == 0


def test_a_full_review_needs_no_random_draws():
    found = measure_noise([verdict(row, row < 2, "") for row in range(8)], 8).delivered
    assert (found.estimate, found.low, found.high) == (0.25, 0.25, 0.25)


def test_there_is_no_estimate_without_verdicts_on_labelled_draws():
    verdicts = [
        verdict(0, True, ""),
        Verdict(1, "a", picked=RANDOM),
        Verdict(2, None, "a", False, RANDOM),
    ]
    assert measure_noise(verdicts, 100) is None
    assert "too early" in str(remaining([*verdicts, verdict(3, True, RANDOM)], 100))


def test_a_dropped_sample_was_wrong_unless_its_label_was_confirmed():
    def share(label):
        drops = [Verdict(row, "a", label, True, RANDOM) for row in range(50)]
        return remaining(drops, 10_000).estimate

    assert share("a") < 0.01 < 0.99 < share(None)


@pytest.mark.parametrize(
    ("rate", "skips", "every"), [(0.03, 0, 4), (0.45, 0, 4), (0.2, 0.6, 4), (0.2, 0, 1)]
)
def test_the_interval_keeps_its_coverage_with_picked_suspects_and_skipped_draws(rate, skips, every):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(150):
        wrong = rng.random(1000) < rate
        suspects = iter(np.argsort(rng.normal(-3 * wrong)).tolist())
        draws, verdicts = iter(rng.permutation(1000).tolist()), {}
        for step in range(1, 60 * every + 1):
            picked = "suspect" if step % every else RANDOM
            row = next(x for x in (draws if picked == RANDOM else suspects) if x not in verdicts)
            is_skipped = picked == RANDOM and wrong[row] and rng.random() < skips
            verdicts[row] = (
                Verdict(row, "a", picked=picked) if is_skipped else verdict(row, wrong[row], picked)
            )
        left = (wrong.sum() - sum(each.corrects for each in verdicts.values())) / 1000
        found = measure_noise(list(verdicts.values()), 1000)
        pairs = (found.delivered, wrong.mean()), (found.remaining, left)
        covered.append([share.low <= true <= share.high for share, true in pairs])
        widths.append([share.high - share.low for share, _ in pairs])
    assert np.mean(covered, axis=0).min() >= 0.93
    assert np.mean(widths) < 0.25
