"""Only files that are still as sgr wrote them are replaced or removed."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.studies import RUN, SMALLER, csv_bytes, file_bytes, manifest, sets, table, text

from sgr_cli import load_run
from sgr_cli.common.errors import InputError
from sgr_cli.study.results.checkpoint import Checkpoint
from sgr_cli.study.results.plot_files import write_plot_files
from sgr_cli.study.results.reading import read_run

MORE_SPLITS = "--set", "splits.count=4"
ADD_DETECTOR = "--set", "methods.x={type: support.studies.Detector}"


def test_the_users_files_and_edits_stay_when_the_results_change(sgr, finished):
    write_plot_files(
        RUN, {"figure1.png": b"\x89PNG", "table.tex": "drawn", "any-name.svg": "drawn"}
    )
    mine = ["detection.csv", "overall.md", "ranks.csv", "sweep.csv", "timings.csv", "table.tex"]
    for name in mine:
        (RUN / name).write_text("mine")
    sgr("run", finished)
    assert (RUN / "figure1.png").exists()
    assert "show earlier results: table.tex." in sgr("run", finished, *MORE_SPLITS).err
    assert not {"figure1.png", "any-name.svg"} & file_bytes().keys()
    for options in ([], ["--fresh"]):
        assert (
            "belongs to no run"
            in sgr("run", finished, *MORE_SPLITS, *ADD_DETECTOR, *options, status=2).err
        )
    assert write_plot_files(RUN, {"table.tex": "new", "table.md": "new"}) == [RUN / "table.md"]
    assert {text(name) for name in mine} == {"mine"}
    assert load_run(RUN).detection.empty


def test_a_study_may_keep_its_data_in_its_folder_under_a_tables_name(sgr, study):
    data = dict(np.load("digits.npz"))
    RUN.mkdir(parents=True)
    frame = pd.DataFrame(data["X"].reshape(48, -1)).add_prefix("p").assign(label=data["y"])
    frame.to_csv(RUN / "detection.csv", index=False)
    options = sets(f"data.source={RUN}/detection.csv", "methods={svm: {}}")
    for more in ([], MORE_SPLITS, ["--fresh"]):
        sgr("run", study, *options, *more)
    assert table("detection").equals(frame)


def test_an_edited_table_that_new_results_lack_stays(sgr, study):
    sgr("run", study, "--set=methods={svm: {C: 1}}", *ADD_DETECTOR)
    (RUN / "detection.csv").write_text(edited := text("detection.csv") + "my note\n")
    assert "detection.csv" in sgr("run", study, "--set=methods={svm: {C: 1}}", "--fresh").err
    assert text("detection.csv") == edited


def test_an_edited_config_stays_and_gives_a_notice(sgr, finished):
    (RUN / "config.yaml").write_text(edited := text("config.yaml").replace("seed: 0", "seed: 1"))
    assert "was edited after the run" in read_run(RUN).manifest.notices[0]
    sgr("run", finished, *MORE_SPLITS)
    assert text("config.yaml") == edited
    assert "seed: 0" in read_run(RUN).config


@pytest.mark.parametrize("name", ["summary", "trials", "noise"])
def test_a_table_with_a_wrong_checksum_is_neither_read_nor_replaced(sgr, finished, name):
    whole = csv_bytes()
    if name == "trials":
        table(name).to_csv(RUN / "trials.csv", sep=";", index=False)
    else:
        sgr("run", finished, "--set", "seed=1", "--out", "other")
        shutil.copy(f"other/{name}.csv", RUN)
    before = file_bytes()
    assert f"{name}.csv is not the file that the run wrote" in sgr("plot", RUN, status=2).err
    for options in ([], MORE_SPLITS, ["--set", "seed=2"]):
        assert f"{name}.csv is not as this run" in sgr("run", finished, *options, status=2).err
    assert file_bytes() == before
    sgr("run", finished, "--fresh")
    assert csv_bytes() == whole


def test_an_edited_sweep_table_is_neither_read_nor_replaced(sgr, study):
    options = sets("methods={svm: {C: 1}}", "sweep.seed=[1, 2]")
    sgr("run", study, *options)
    table("sweep").assign(error_std=0).to_csv(RUN / "sweep.csv", index=False)
    with pytest.raises(InputError, match=r"sweep\.csv is not the file"):
        load_run(RUN)
    assert "sweep.csv is not as this run" in sgr("run", study, *options, status=2).err


def test_plots_of_a_release_without_checksums_are_backed_up(study):
    RUN.mkdir(parents=True)
    old = {"report.html": "<title>Label noise study: x</title>", "table.tex": "perhaps edited"}
    for name, content in old.items():
        (RUN / name).write_text(content)
    assert len(write_plot_files(RUN, dict.fromkeys(old, "new"))) == 2
    assert (text("table.tex"), text("table.old.tex")) == ("new", "perhaps edited")


def test_a_refused_run_leaves_the_earlier_results_unchanged(sgr, finished):
    before = csv_bytes()
    assert (
        "holds the study 'small'"
        in sgr("run", finished, "--set", "name=b", "--out", RUN, status=2).err
    )
    with Checkpoint(RUN).lock("small"):
        assert "is running" in sgr("run", finished, "--fresh", status=2).err
    Path("digits.npz").write_bytes(Path("digits.npz").read_bytes()[:300])
    assert "digits.npz" in sgr("run", finished, "--fresh", status=2).err
    assert csv_bytes() == before


def test_a_users_files_are_never_replaced_or_removed(sgr, study):
    RUN.mkdir(parents=True)
    (RUN / "summary.csv").write_text("mine")
    assert "belongs to no run" in sgr("run", study, status=2).err
    shutil.move(RUN / "summary.csv", RUN / "notes.txt")
    sgr("run", study)
    sgr("run", study, "--fresh")
    assert (RUN / "notes.txt").read_text() == "mine"
    assert manifest()["units_reused"] == 0


def test_figures_are_removed_when_the_results_change(sgr, finished):
    sgr("plot", RUN)
    sgr("run", finished)
    assert (RUN / "figure1.png").exists()
    sgr("run", finished, "--set", "seed=1", "--fresh")
    assert not (RUN / "figure1.png").exists()


def test_a_users_config_in_the_runs_folder_is_kept(sgr, study):
    mine = "# why I run this\n" + study.read_text().replace("digits.npz", "../digits.npz")
    Path("E").mkdir()
    Path("E/config.yaml").write_text(mine)
    for source in ("E/config.yaml", study):
        sgr("run", source, "--out", "E", "--set", "seed=3")
        assert Path("E/config.yaml").read_text() == mine
        assert "seed: 3" in read_run(Path("E")).config
    sgr("run", "E/config.resolved.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes("E")


def test_a_run_and_a_sweep_of_one_name_replace_each_other_whole(sgr, study):
    sgr("run", study, *SMALLER)
    assert "--fresh" in sgr("run", study, *SMALLER, "--set=sweep.seed=[1, 2]", status=2).err
    sgr("run", study, *SMALLER, "--set=sweep.seed=[1, 2]", "--fresh")
    assert set(csv_bytes()) == {"sweep.csv"}
    sgr("run", study, *SMALLER)
    assert set(csv_bytes()) == {
        "trials.csv",
        "summary.csv",
        "comparisons.csv",
        "overall.csv",
        "noise.csv",
    }
