"""The command `sgr audit` on a user's photos and tables, from the files to the ranking."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.sources import NAMES, read_output, write_pictures, write_wine

from sgr_cli import flip_labels


@pytest.fixture
def wine(sgr):
    return write_wine()


@pytest.fixture
def pictures(sgr):
    return write_pictures()


def test_audit_puts_the_misfiled_image_first(sgr, pictures):
    output = sgr("audit", pictures, "--out", "audit.csv", "--html", "audit.html")
    ranking, page = read_output("audit.csv"), Path("audit.html").read_text("utf-8")
    assert list(ranking)[:7] == [
        "sample",
        "given",
        "suggested",
        "score",
        "flagged",
        "doubtful",
        "alternative",
    ]
    assert ranking.drop(columns="score").iloc[0, :4].tolist() == ["<b>/0.png", "<b>", "007", True]
    assert ranking["score"].is_monotonic_decreasing
    assert set(ranking["given"]) == {"007", "NA", "Zoë", "'=1+1", "<b>"}
    assert "<b>/0.png" in output.out
    assert "<b>/0.png" not in page and "&lt;b&gt;/0.png" in page
    assert 'src="data:image/png' in page


def test_a_table_in_mixed_units_is_audited_well_with_no_options(sgr, wine):
    noisy = flip_labels(wine["Label"], 0.2, random_state=0)
    wine.assign(Label=noisy, id=[f"w{i}" for i in wine.index]).to_csv("noisy.csv", index=False)
    sgr("audit", "noisy.csv", "--out", "audit.csv")
    flagged = set(read_output("audit.csv").query("flagged")["sample"])
    flipped = {f"w{i}" for i in np.flatnonzero(noisy != wine["Label"])}
    doubtful = set(read_output("audit.csv").query("doubtful")["sample"])
    assert len(flagged & flipped) > max(0.9 * len(flagged), 0.6 * len(flipped))
    assert len(doubtful & flipped) > 0.9 * len(flipped)


def test_target_leakage_does_not_change_the_scores(sgr, wine):
    noisy = flip_labels(wine["Label"], 0.1, random_state=0)
    wine.assign(Label=noisy).to_csv("plain.csv", index=False)
    wine.assign(Label=noisy, grape=NAMES[noisy]).to_csv("twice.csv", index=False)
    sgr("audit", "plain.csv", "--out", "a.csv")
    assert "give the label away" in sgr("audit", "twice.csv", "--out", "b.csv").err
    assert read_output("a.csv")["score"].equals(read_output("b.csv")["score"])
    for options, role in ([], "dropped"), (["--keep", "grape"], "category"):
        facts = json.loads(sgr("inspect", "twice.csv", "--json", *options).out)
        assert facts["columns"]["grape"] == role


def test_random_labels_get_no_flags_and_no_all_clear(sgr):
    rng = np.random.default_rng(0)
    np.savez("noise.npz", X=rng.normal(size=(200, 20)), y=rng.integers(4, size=200))
    assert "no all-clear" in sgr("audit", "noise.npz", "--out", "a.csv", "--html", "a.html").out
    assert not read_output("a.csv")["flagged"].any()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit wine.csv --out wine.csv", "would replace the input"),
        ("audit wine.csv --out p.csv --label colour", "colour"),
        ("audit wine.csv --out p.csv --size 7x7", "need images"),
        ("audit one.csv --out p.csv", "one class only, '0'"),
        ("audit wine.csv --out p.csv --set method.lam=1", "unknown key"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(sgr, wine, command, message):
    wine[:20].to_csv("one.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in sgr(*command.split(), status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
