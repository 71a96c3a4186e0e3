"""The saved config and the manifest, and the reproduction of stored results."""

import shutil
from pathlib import Path

import pytest
from support.studies import RUN, csv_bytes, file_bytes

from sgr_cli.study import provenance
from sgr_cli.study.results.plot_files import write_plot_files


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_reproduction_computes_and_leaves_a_checkout_as_it_is(
    sgr, finished, monkeypatch, line_end
):
    write_plot_files(RUN, {"table.md": "drawn\n"})
    shutil.rmtree(RUN / ".resume")
    for name, content in file_bytes().items():
        (RUN / name).write_bytes(content.replace(b"\n", line_end))
    before = file_bytes()
    monkeypatch.setattr(provenance, "source_digest", lambda: "a later commit")
    assert "\n0 of 48" in sgr("run", finished, "--dry-run").out
    assert "--fresh" in sgr("run", finished, "--set", "splits.count=2", status=2).err
    output = sgr("run", finished).err
    assert "byte for byte" in output and "Reused" not in output
    assert "Reused 48 of 48" in sgr("run", finished).err
    write_plot_files(RUN, {"table.md": "drawn\n"})
    assert file_bytes() == before


def test_a_reproduction_that_differs_names_the_files(sgr, finished, monkeypatch):
    shutil.rmtree(RUN / ".resume")
    monkeypatch.setattr("sgr_cli.study.tasks._round_like_csv", lambda x: dict.fromkeys(x, 0))
    assert "and differ in trials.csv, summary.csv" in sgr("run", finished).err


def test_the_saved_config_repeats_the_study_byte_for_byte(sgr, study):
    forest = "methods.forest={type: sklearn.ensemble.RandomForestClassifier, n_estimators: 2}"
    sgr("run", study, "--set", "methods.sgrc.clip=null", "--set", forest, "--set", "seed=4")
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert len(csv_bytes()) == 5
    assert csv_bytes("again") == csv_bytes()
    for name in ("manifest.json", "config.yaml"):
        assert str(Path.cwd()) not in (RUN / name).read_text()


def test_checked_out_results_that_are_reproduced_stay_untouched(sgr, finished):
    shutil.rmtree(RUN / ".resume")
    manifest = (RUN / "manifest.json").read_bytes()
    for _ in range(2):
        assert "byte for byte" in sgr("run", finished, "--fresh").err
        assert "Reused 48 of 48" in sgr("run", finished).err
    assert (RUN / "manifest.json").read_bytes() == manifest
    sgr("run", finished, "--set", "seed=1", "--fresh")
    assert (RUN / "manifest.json").read_bytes() != manifest
