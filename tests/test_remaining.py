import numpy as np
import pytest
from scipy.stats import binomtest

from sgr_cli.audit.remaining import estimate_remaining
from sgr_cli.audit.verdict import RANDOM, Verdict


def verdict(row, is_wrong, picked):
    return Verdict(row, "a", "b" if is_wrong else "a", picked=picked)


def test_draws_from_a_large_set_give_the_clopper_pearson_interval():
    found = estimate_remaining([verdict(row, row < 12, RANDOM) for row in range(80)], 10**8)
    assert (found.low, found.high) == pytest.approx(binomtest(12, 80).proportion_ci(), abs=1e-5)
    assert found.share == pytest.approx(12 / 80, abs=0.002)


def test_wrong_labels_found_after_the_draws_no_longer_remain():
    draws = [verdict(row, row < 100, RANDOM) for row in range(400)]
    suspects = [verdict(row, True, "suspect") for row in range(400, 2400)]
    assert estimate_remaining(draws + suspects, 10_000).share == pytest.approx(0.04, abs=0.005)
    assert estimate_remaining(suspects + draws, 10_000).share == pytest.approx(0.19, abs=0.005)


def test_only_a_whole_review_gives_an_all_clear():
    unlucky = [verdict(row, row >= 100, RANDOM if row < 100 else "suspect") for row in range(400)]
    assert estimate_remaining(unlucky, 1000).high > 0.01
    assert estimate_remaining(unlucky, 400).high == 0


def test_there_is_no_estimate_without_a_verdict_on_a_labelled_draw():
    verdicts = [
        verdict(0, True, ""),
        Verdict(1, "a", picked=RANDOM),
        Verdict(2, None, "a", False, RANDOM),
    ]
    assert estimate_remaining(verdicts, 100) is None


def test_a_dropped_sample_was_wrong_unless_its_label_was_confirmed():
    def share(label):
        drops = [Verdict(row, "a", label, True, RANDOM) for row in range(50)]
        return estimate_remaining(drops, 10_000).share

    assert share("a") < 0.01 < 0.99 < share(None)


@pytest.mark.parametrize(("rate", "skips"), [(0.03, 0), (0.2, 0), (0.45, 0), (0.2, 0.6)])
def test_the_interval_covers_while_suspects_go_and_wrong_labels_are_skipped(rate, skips):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(150):
        wrong = rng.random(1000) < rate
        suspects = iter(np.argsort(rng.normal(-3 * wrong)).tolist())
        draws, verdicts = iter(rng.permutation(1000).tolist()), {}
        for step in range(240):
            picked = RANDOM if step % 4 == 3 else "suspect"
            row = next(x for x in (draws if picked == RANDOM else suspects) if x not in verdicts)
            is_skipped = picked == RANDOM and wrong[row] and rng.random() < skips
            verdicts[row] = (
                Verdict(row, "a", picked=picked) if is_skipped else verdict(row, wrong[row], picked)
            )
        left = (wrong.sum() - sum(each.corrects for each in verdicts.values())) / 1000
        found = estimate_remaining(list(verdicts.values()), 1000)
        covered.append(found.low <= left <= found.high)
        widths.append(found.high - found.low)
    assert np.mean(covered) >= 0.93
    assert np.mean(widths) < 0.25
