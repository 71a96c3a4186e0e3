"""Reading the folders of each format, and refusing damaged ones."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from support.paths import STORED_FORMATS
from support.studies import RUN, SMALLER, csv_bytes, manifest, table, text

from sgr_cli import load_run
from sgr_cli.common.errors import InputError
from sgr_cli.study.results.reading import read_run, read_sweep


def drop_last_line(path):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize("name", ["1", "run-1-checksums", "run-2"])
def test_a_folder_of_each_format_opens_whole_and_can_be_extended(sgr, name):
    shutil.copytree(STORED_FORMATS / name, "old")
    loaded = load_run("old")
    assert loaded.manifest == manifest("old")
    for stem in {Path(file).stem for file in csv_bytes("old")} & vars(loaded).keys():
        stored, types = table(stem, "old"), {"class": int, "label": int} if stem == "noise" else {}
        found = getattr(loaded, stem)[list(stored)].astype(types)
        pd.testing.assert_frame_equal(found, stored, check_dtype=False)
    Path("mine.yaml").write_text(text("config.yaml", "old"))
    sgr("run", "mine.yaml", "--out", "old", "--set", "splits.count=3")
    assert read_run(Path("old")).n_splits == 3
    assert "count: 3" in text("config.yaml", "old")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("comparisons.csv", drop_last_line),
        ("comparisons.csv", lambda path: path.write_text(path.read_text()[:-9])),
        ("trials.csv", drop_last_line),
        ("overall.csv", drop_last_line),
        ("summary.csv", drop_last_line),
        ("manifest.json", lambda path: path.write_text(path.read_text().replace('"data"', '"x"'))),
        ("manifest.json", lambda path: path.write_text("[]")),
        ("manifest.json", Path.unlink),
    ],
)
def test_a_damaged_run_is_refused_with_a_command_that_repairs_it(sgr, finished, name, damage):
    whole = csv_bytes()
    shutil.rmtree(RUN / ".resume")
    damage(RUN / name)
    output = sgr("plot", RUN, status=2).err
    assert "damaged" in output
    sgr(*output.split("Repair it with: sgr ")[1].split())
    assert read_run(RUN).n_splits == 3
    assert csv_bytes() == whole


def test_a_sweep_whose_points_have_since_changed_is_refused(sgr, study):
    sgr("run", study, *SMALLER, "--set=sweep.loss=[squared, l2]")
    sgr("run", RUN / "loss=l2/config.yaml", "--out", RUN / "loss=l2", "--set=seed=1", "--fresh")
    with pytest.raises(InputError, match="does not agree with the points"):
        read_sweep(RUN)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"\nsvm,0", b"\nsvm,x", "summary.csv has text in the column noise"),
        (b"\nsvm,0", b"\n\xff,0", "summary.csv cannot be read"),
        (b"error_mean", b"mean", "summary.csv lacks the column error_mean"),
    ],
)
def test_damage_is_found_in_a_folder_without_checksums(tmp_path, old, new, cause):
    folder = shutil.copytree(STORED_FORMATS / "1", tmp_path / "old")
    (folder / "summary.csv").write_bytes((folder / "summary.csv").read_bytes().replace(old, new))
    with pytest.raises(InputError, match=cause):
        load_run(folder)
