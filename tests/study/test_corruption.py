"""Corrupted images and features."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.studies import RUN, record_spy_calls, sets

from sgr_cli.study.corruption import corrupt
from sgr_cli.study.results.replay import replay


@pytest.mark.parametrize("part", ["train", "test", "both"])
@pytest.mark.parametrize("kind", ["bounded", "gaussian", "pixels"])
def test_corruption_changes_only_its_part_of_the_samples_and_no_label(sgr, study, kind, part):
    options = sets("methods={support.studies.Spy: {}}", "splits.count=1", "noise.levels=0.2")
    clean = record_spy_calls(sgr, study, *options)
    corruption = f"--set=corruption={{kind: {kind}, level: 0.5, part: {part}}}"
    corrupted = record_spy_calls(sgr, study, *options, corruption)
    assert corrupted[0][2] == clean[0][2]
    deviations = np.std(clean[0][1], axis=0)
    for side, before, after in zip(("train", "test"), clean, corrupted, strict=True):
        moves = np.subtract(after[1], before[1])
        assert moves.any() == (part in (side, "both"))
        if moves.any() and kind == "bounded":
            assert np.linalg.norm(moves, axis=1) == pytest.approx(0.5)  # the rows have norm 1
        if moves.any() and kind == "gaussian":
            assert (moves / deviations).std() == pytest.approx(0.5, abs=0.03)


@given(st.integers(4, 40), st.integers(4, 40), st.integers(0, 100), st.booleans())
def test_corruption_replaces_its_share_of_pixels(height, width, percent, in_colour):
    image, share = np.zeros((height, width, 3)[: 2 + in_colour]), percent / 100

    def hit(kind):
        corrupted = corrupt(image, kind, share, (1, 2), np.random.default_rng(0))
        assert ((corrupted == 0) | ((corrupted >= 1) & (corrupted <= 2))).all()
        return corrupted.all(axis=2) if in_colour else corrupted > 0

    assert abs(hit("pixels").sum() - share * height * width) <= 0.5 + 1e-9
    block = hit("block")
    assert block.sum() == block.any(axis=0).sum() * block.any(axis=1).sum()
    assert abs(block.mean() - share) <= 0.5 / min(height, width) + 1e-9
    assert not image.any()


@pytest.mark.parametrize("source", ["digits.npz", "pictures"])
def test_only_test_images_are_corrupted_and_before_resizing(sgr, study, source):
    with np.load("digits.npz") as data:
        for row, (image, label) in enumerate(zip(data["X"], data["y"], strict=True)):
            Path(f"pictures/{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray((15 * image).astype(np.uint8)).save(f"pictures/{label}/{row}.png")
    options = [
        f"--set=data.source={source}",
        "--set=methods={spy: {type: support.studies.Spy, n_neighbors: [1, 3]}}",
        "--set=features={size: 4x4, center: false, normalize: false}",
        "--set=selection=validation",
    ]
    clean = record_spy_calls(sgr, study, *options)
    corrupted = record_spy_calls(sgr, study, *options, "--set=corruption.level=0.25")
    differing = [call for call, other in zip(corrupted, clean, strict=True) if call != other]
    assert {(call[0], len(call[1])) for call in differing} == {("predict", 28)}
    replayed = replay(RUN, "spy")
    row = replayed.split.test[0]
    image = replayed.study.corrupted_images.image(row)
    assert replayed.X_test[0] == pytest.approx(image.reshape(4, 2, 4, 2).mean(axis=(1, 3)).ravel())
    pictures = replayed.query_picture(row), replayed.study.data.dataset.pictures[row]
    assert 13 <= np.not_equal(*map(np.asarray, pictures)).any(axis=2).sum() <= 16
