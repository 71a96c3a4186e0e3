"""`sgr audit`: its files, its exit status and its page."""

import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from support.audits import CLASSES, as_long, as_table, clusters, crowd, mislabel

from sgr_cli import audit_labels, load_dataset
from sgr_cli.common.rows import unit_rows

WRONG = np.arange(0, 140, 14)


def save(path, X, **columns):
    pd.DataFrame({"vector": list(X), **columns}).to_parquet(path)


@pytest.fixture
def pets(sgr):
    X, truth = clusters(150)
    save("pets.parquet", X, label=mislabel(truth, WRONG))
    return X, truth


def test_the_command_writes_what_python_gets(sgr, pets):
    output = sgr("audit", "pets.parquet", "--out", "audit.parquet", "--json")
    audit = audit_labels(load_dataset("pets.parquet"))
    assert json.loads(output.out) == audit.to_dict() and audit.to_dict()["n_flagged"] == 10
    written = pd.read_parquet("audit.parquet")
    assert written["fingerprint"].tolist() == audit.to_frame()["fingerprint"].tolist()
    assert sorted(written["sample"][:10].astype(int)) == WRONG.tolist()


def test_a_verdict_may_add_a_class_to_numeric_labels(sgr, pets):
    np.savez("pets.npz", X=pets[0], y=np.arange(150) % 3)
    Path("verdicts.csv").write_text("sample,label\n0,0\n1,7\n", encoding="utf-8")
    sgr("audit", "pets.npz", "--reviewed", "verdicts.csv", "--out", "audit.parquet")
    table = pd.read_parquet("audit.parquet").query("reviewed")
    assert table[["given", "suggested"]].to_numpy().tolist() == [["1", "7"], ["0", "0"]]


@pytest.mark.parametrize("name", ["audit.xlsx", "audit.json", "audit.tsv"])
def test_csv_is_not_written_under_another_extension(sgr, pets, name):
    assert ".csv or .parquet" in sgr("audit", "pets.parquet", "--out", name, status=2).err


def test_the_check_fails_above_the_share_and_still_writes(sgr, pets):
    sgr("audit", "pets.parquet", "--fail-above", 10 / 150)
    output = sgr(
        "audit", "pets.parquet", "--fail-above", 0.06, "--json", "--out", "a.csv", status=1
    )
    assert "6.67%" in output.err and json.loads(output.out)["n_flagged"] == 10
    assert len(pd.read_csv("a.csv")) == 150
    sgr("audit", "pets.parquet", "--fail-above", 5, status=2)


def test_noise_in_images_fails_the_check_and_asks_for_an_embedding(sgr):
    np.savez("photos.npz", X=np.random.default_rng(0).random((90, 8, 8)), y=np.arange(90) % 3)
    output = sgr("audit", "photos.npz", "--fail-above", 1, "--html", "a.html", status=1)
    page = Path("a.html").read_text("utf-8")
    assert "cannot judge" in output.err
    for text in (output.out, page):
        assert "--features embedding" in text and "Wrong labels: about" not in text


def test_verdicts_of_several_files_count_and_are_not_overwritten(sgr, pets):
    sgr("audit", "pets.parquet", "--out", "a.csv")
    table = pd.read_csv("a.csv")
    table.assign(label=table["suggested"][:3]).to_csv("a.csv", index=False)
    typed = Path("a.csv").read_bytes()
    assert "verdicts" in sgr("audit", "pets.parquet", "--out", "a.csv", status=2).err
    assert Path("a.csv").read_bytes() == typed
    Path("b.csv").write_text("sample,label\n1,dog\n", encoding="utf-8")
    output = sgr("audit", "pets.parquet", "--reviewed", "a.csv", "--reviewed", "b.csv")
    assert "Reviewed: 4, of which 3 corrected" in output.out


def test_a_batch_is_checked_against_trusted_samples(sgr):
    X, truth = clusters(150, seed=1)
    save("batch.parquet", X, label=pd.Series(truth).replace({"cat": "dog", "dog": "cat"}))
    known, right = clusters(45)
    save("known.parquet", known, label=right)
    arguments = "audit", "batch.parquet", "--trusted", "known.parquet"
    check = "--fail-above", 0.05
    facts = json.loads(sgr(*arguments, "--json", "--html", "a.html", *check, status=1).out)
    assert (facts["n_samples"], facts["n_trusted"]) == (150, 45) and facts["n_flagged"] >= 95
    page = Path("a.html").read_text("utf-8")
    assert "(trusted)" in page and "45 trusted samples" in page and "The check failed" in page
    assert "Estimated by comparing the labels with the trusted samples" in page
    assert "would replace" in sgr(*arguments, "--out", "known.parquet", status=2).err


def test_probabilities_come_as_a_table_or_an_array(sgr):
    X, truth = clusters(150, spread=100)
    numbers = {"cat": 2, "dog": 9, "fox": 10}  # which sort otherwise as text
    save("blind.parquet", X, label=pd.Series(mislabel(truth, WRONG)).map(numbers))
    proba = 0.05 + 0.85 * (truth[:, None] == CLASSES)
    np.save("p.npy", proba)
    table = pd.DataFrame(proba, columns=numbers.values()).rename_axis("sample")
    table.iloc[::-1, ::-1].to_csv("p.csv", sep=";", decimal=",")
    table.rename_axis(None).to_csv("unnamed.csv")
    for name in ("p.npy", "p.csv", "unnamed.csv"):
        output = sgr("audit", "blind.parquet", "--probabilities", name, "--out", "a.csv")
        assert sorted(pd.read_csv("a.csv").query("doubtful")["sample"]) == WRONG.tolist()
        assert "Your probabilities carry" in output.out


def test_audit_has_no_method_option(sgr, pets):
    assert "method" not in sgr("audit", "--help").out
    sgr("audit", "pets.parquet", "--set", "method.lam=1", status=2)


def test_the_page_has_each_finding_and_commands_that_run(sgr):
    X, truth = clusters(150)
    X[149], X[148] = X[2], np.eye(24)[0]
    save("my pets.parquet", X, part=["train"] * 120 + ["test"] * 30)
    votes = as_long(crowd(truth, {"<b>ann": 0.1, "ben": 0.3, "cy": 0.3}))
    votes.to_csv("votes.csv", index=False)
    sgr("audit", "my pets.parquet", "--votes", "votes.csv", "--split", "part", "--html", "a.html")
    page = Path("a.html").read_text("utf-8")
    assert re.findall("<h2.*?>(.*)</h2>", page) == [
        "How sure this is",
        "What to do next",
        "Splits and leaks",
        "Annotators",
        "Outliers",
        "Near-duplicates",
        "Classes",
        "Suspects",
    ]
    assert "1 of 30 test samples" in page and "&lt;b&gt;ann" in page and "<b>ann" not in page

    *_, review, fix = (shlex.split(html.unescape(x)) for x in re.findall("<pre>(.*)</pre>", page))
    assert review[1] == "review" and review[2:] == fix[2:-2]
    Path("verdicts.csv").write_text("sample,label\n0,cat\n", encoding="utf-8")
    sgr(*fix[1:])
    fixed = pd.read_csv(fix[-1])
    assert len(fixed) == 150 and np.mean(fixed["label"][:120] == truth[:120]) > 0.95


def test_the_page_of_clean_data_has_no_empty_sections(sgr):
    X, truth = clusters(150)
    save("clean.parquet", X, label=truth)
    sgr("audit", "clean.parquet", "--html", "a.html")
    page = Path("a.html").read_text("utf-8")
    assert re.findall("<h2.*?>(.*)</h2>", page) == ["How sure this is", "What to do next"]
    assert "does not prove the others right" in page


def test_labels_typed_into_the_output_serve_as_verdicts(sgr):
    blobs, cluster = make_blobs(300, 8, centers=5, random_state=0)
    given = np.array(["a", "b", "c", "d", "a"])[cluster]  # the last cluster is all mislabelled
    hidden = np.flatnonzero(cluster == 4)
    as_table(unit_rows(blobs), label=given).to_csv("data.csv", index=False)
    sgr("audit", "data.csv", "--out", "first.csv")
    typed = pd.read_csv("first.csv", index_col="sample").assign(label="", drop="")
    assert not typed["reviewed"].any()
    typed.loc[hidden[:5], "label"], typed.loc[hidden[5], "drop"] = "e", "TRUE"
    typed.to_csv("typed.csv", sep=";", decimal=",", encoding="utf-8-sig")

    command = "audit", "data.csv", "--reviewed", "typed.csv"
    output = sgr(*command, "--out", "second.csv", "--html", "second.html").out
    second = pd.read_csv("second.csv", index_col="sample")
    assert set(second.index[second["reviewed"]]) == set(hidden[:6])
    assert set(second.index[second["doubtful"]]) == set(hidden) - {hidden[5]}
    assert "Reviewed: 6, of which 5 corrected and 1 dropped" in output
    assert "interval" not in output
    assert Path("second.html").read_text("utf-8").count("and looks like e") == len(hidden) - 6
    assert "would be lost" in sgr(*command, "--out", "typed.csv", status=2).err

    draws = pd.DataFrame({"label": np.where(cluster == 4, "b", given)[:80], "picked": "random"})
    draws.to_csv("typed.csv", index_label="sample")
    assert "(95% interval" in sgr(*command, "--out", "third.csv").out
