"""A run's folder: only what is still as sgr wrote it is believed, replaced or removed."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.paths import STORED_FORMATS
from support.studies import RUN, csv_bytes, manifest, sets, table, text

from sgr_cli import load_run
from sgr_cli.common.errors import InputError
from sgr_cli.study import provenance
from sgr_cli.study.results import extending
from sgr_cli.study.results.plot_files import write_plot_files
from sgr_cli.study.results.reading import read_run

FORMATS = STORED_FORMATS
MORE = "--set", "splits.count=4"
DETECTOR = "--set", "methods.x={type: support.studies.Detector}"


def files(folder=RUN):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def test_the_users_files_and_edits_outlive_new_numbers(sgr, finished):
    write_plot_files(
        RUN, {"figure1.png": b"\x89PNG", "table.tex": "drawn", "any-name.svg": "drawn"}
    )
    mine = ["detection.csv", "overall.md", "ranks.csv", "sweep.csv", "timings.csv", "table.tex"]
    for name in mine:
        (RUN / name).write_text("mine")
    sgr("run", finished)
    assert (RUN / "figure1.png").exists()
    assert "show earlier results: table.tex." in sgr("run", finished, *MORE).err
    assert not {"figure1.png", "any-name.svg"} & files().keys()
    for options in ([], ["--fresh"]):
        assert "belongs to no run" in sgr("run", finished, *MORE, *DETECTOR, *options, status=2).err
    assert write_plot_files(RUN, {"table.tex": "new", "table.md": "new"}) == [RUN / "table.md"]
    assert {text(name) for name in mine} == {"mine"}
    assert load_run(RUN).detection.empty


def test_a_study_may_keep_its_data_in_its_folder_under_a_tables_name(sgr, study):
    data = dict(np.load("digits.npz"))
    RUN.mkdir(parents=True)
    frame = pd.DataFrame(data["X"].reshape(48, -1)).add_prefix("p").assign(label=data["y"])
    frame.to_csv(RUN / "detection.csv", index=False)
    options = sets(f"data.source={RUN}/detection.csv", "methods={svm: {}}")
    for more in ([], MORE, ["--fresh"]):
        sgr("run", study, *options, *more)
    assert table("detection").equals(frame)


def test_an_edited_table_that_new_results_lack_stays(sgr, study):
    sgr("run", study, "--set=methods={svm: {C: 1}}", *DETECTOR)
    (RUN / "detection.csv").write_text(edited := text("detection.csv") + "my note\n")
    assert "detection.csv" in sgr("run", study, "--set=methods={svm: {C: 1}}", "--fresh").err
    assert text("detection.csv") == edited


def test_an_edited_config_stays_and_is_not_passed_off_as_the_runs(sgr, finished):
    (RUN / "config.yaml").write_text(edited := text("config.yaml").replace("seed: 0", "seed: 1"))
    assert "was edited after the run" in read_run(RUN).manifest.notices[0]
    sgr("run", finished, *MORE)
    assert text("config.yaml") == edited
    assert "seed: 0" in read_run(RUN).config


@pytest.mark.parametrize("name", ["summary", "trials", "noise"])
def test_a_table_that_the_manifest_disowns_is_neither_read_nor_replaced(sgr, finished, name):
    whole = csv_bytes()
    if name == "trials":
        table(name).to_csv(RUN / "trials.csv", sep=";", index=False)
    else:
        sgr("run", finished, "--set", "seed=1", "--out", "other")
        shutil.copy(f"other/{name}.csv", RUN)
    before = files()
    assert f"{name}.csv is not the file that the run wrote" in sgr("plot", RUN, status=2).err
    for options in ([], MORE, ["--set", "seed=2"]):
        assert f"{name}.csv is not as this run" in sgr("run", finished, *options, status=2).err
    assert files() == before
    sgr("run", finished, "--fresh")
    assert csv_bytes() == whole


def test_a_sweeps_own_table_is_heeded_too(sgr, study):
    options = sets("methods={svm: {C: 1}}", "sweep.seed=[1, 2]")
    sgr("run", study, *options)
    table("sweep").assign(error_std=0).to_csv(RUN / "sweep.csv", index=False)
    with pytest.raises(InputError, match=r"sweep\.csv is not the file"):
        load_run(RUN)
    sgr("run", study, *options, status=2)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_reproduction_computes_and_leaves_a_checkout_as_it_is(
    sgr, finished, monkeypatch, line_end
):
    write_plot_files(RUN, {"table.md": "drawn\n"})
    shutil.rmtree(RUN / ".resume")
    for name, content in files().items():
        (RUN / name).write_bytes(content.replace(b"\n", line_end))
    before = files()
    monkeypatch.setattr(provenance, "source_digest", lambda: "a later commit")
    assert "\n0 of 48" in sgr("run", finished, "--dry-run").out
    assert "--fresh" in sgr("run", finished, "--set", "splits.count=2", status=2).err
    said = sgr("run", finished).err
    assert "byte for byte" in said and "Reused" not in said
    assert "Reused 48 of 48" in sgr("run", finished).err
    write_plot_files(RUN, {"table.md": "drawn\n"})
    assert files() == before


def test_a_reproduction_that_fails_says_so(sgr, finished, monkeypatch):
    shutil.rmtree(RUN / ".resume")
    monkeypatch.setattr("sgr_cli.study.tasks._round_like_csv", lambda x: dict.fromkeys(x, 0))
    assert "and differ in trials.csv, summary.csv" in sgr("run", finished).err


def test_a_programming_error_is_not_taken_for_a_damaged_folder(sgr, finished, monkeypatch):
    monkeypatch.setattr(extending, "read_table", lambda *_: {}["typo"])
    with pytest.raises(KeyError):
        sgr("run", finished, "--set", "seed=1")


def test_what_a_release_without_a_record_drew_is_kept_beside_the_new(study):
    RUN.mkdir(parents=True)
    old = {"report.html": "<title>Label noise study: x</title>", "table.tex": "perhaps edited"}
    for name, content in old.items():
        (RUN / name).write_text(content)
    assert len(write_plot_files(RUN, dict.fromkeys(old, "new"))) == 2
    assert (text("table.tex"), text("table.old.tex")) == ("new", "perhaps edited")


@pytest.mark.parametrize("name", ["1", "run-1-checksums", "run-2"])
def test_a_folder_of_each_format_opens_whole_and_can_be_extended(sgr, name):
    shutil.copytree(FORMATS / name, "old")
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
