"""`sgr run`. tests/study/ checks the studies that it runs."""

from pathlib import Path

from support.studies import manifest, sets, table


def test_fresh_discards_the_finished_trials(sgr, finished):
    assert "\n0 of 48" in sgr("run", finished, "--fresh", "--dry-run").out
    sgr("run", finished, "--set", "splits.count=1", "--fresh")
    assert (len(table("trials")), manifest()["trials_reused"]) == (16, 0)
    assert "seed was 0" in sgr("run", finished, *sets("splits.count=1", "seed=1"), status=2).err


def test_a_dry_run_writes_nothing(sgr, study):
    assert "48 trials" in sgr("run", study, "--dry-run").out
    assert not Path("results").exists()
