import socket
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sgr_cli.cli.review import _claim, _fix_command
from sklearn.datasets import make_blobs

from sgr_cli.audit.auditing import audit_data
from sgr_cli.audit.verdicts import VerdictFile, read_verdicts
from sgr_cli.datasets.options import DataSection
from sgr_cli.features.options import FeaturesSection
from sgr_cli.inputs import read_labelled
from sgr_cli.review import session
from sgr_cli.review.server import listen, make_app


@pytest.fixture
def review(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = make_blobs(24, 3, centers=2, random_state=0)
    np.savez("data.npz", X=X, y=np.array(["cat", "dog"])[y])
    data, path = read_labelled(DataSection(source="data.npz"), FeaturesSection()), Path("v.csv")
    under_way = session.Session(data, audit_data(data, {}), VerdictFile(path, data.dataset), "", "")
    client = make_app(under_way, "token").test_client()

    def judge(queue="labelled", **verdict):
        card = client.get(f"/token/state?queue={queue}").json["card"]
        verdict = {"row": card["row"], "picked": card["picked"], **verdict}
        return client.post(f"/token/verdict?queue={queue}", json=verdict)

    return SimpleNamespace(
        client=client, judge=judge, saved=lambda: read_verdicts(path, data.dataset)
    )


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/token/state", {"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ("/token/state", {"Host": "127.0.0.1:9000"}, 200),
        ("/token/state", {"Host": "localhost.example"}, 403),
        ("/token/state", {"Origin": "http://localhost:9000"}, 403),
        ("/token/state", {"Origin": "null"}, 403),
        ("/", {}, 403),
        ("/other/state", {}, 403),
        ("/page/review.js", {}, 403),
        ("/token/page/../server.py", {}, 404),
        ("/token/picture/large/data.npz", {}, 404),
        ("/token/picture/large/24", {}, 404),
    ],
)
def test_only_its_own_page_is_answered(review, path, headers, status):
    assert review.client.get(path, headers=headers).status_code == status


@pytest.mark.parametrize(
    ("verdict", "status"),
    [({"row": -1}, 404), ({"row": "0"}, 400), ({"label": ""}, 400), ({"label": "#N/A"}, 409)],
)
def test_a_bad_verdict_is_not_saved(review, verdict, status):
    assert review.judge(**verdict).status_code == status
    assert not Path("v.csv").exists()


def test_every_sample_comes_once_and_every_fourth_is_a_draw(review):
    for _ in range(24):
        state = review.judge(label="CAT").json
    assert (state["card"], state["progress"]["remaining"]["high"]) == (None, 0)
    assert [each.picked for each in review.saved()] == [*["suspect"] * 3, "random"] * 6
    assert {each.label for each in review.saved()} == {"cat"}


def test_neither_undo_nor_skip_evades_a_draw(review):
    for _ in range(4):
        review.judge(label="cat")
    draw = review.saved()[-1]
    for _ in range(2):
        review.client.post("/token/undo", json={})
    review.judge(label="cat")
    review.judge()
    review.judge(label="cat")
    assert (review.saved()[3].row, review.saved()[3].settled) == (draw.row, False)
    review.judge("skipped", label="cat")
    assert review.saved()[3] == draw


def test_a_file_that_cannot_be_written_holds_the_page(review):
    card = review.judge(label="cat").json["card"]
    Path("v.csv").chmod(0o444)
    assert review.judge(label="cat").json["error"].startswith("Not saved. The file is read-only")
    Path("v.csv").chmod(0o644)
    review.judge(label="dog")
    assert [(each.row, each.label) for each in review.saved()[1:]] == [(card["row"], "dog")]


def test_verdicts_are_taken_while_the_ranking_is_under_way_and_then_change_it(review, monkeypatch):
    may_finish, learnt, with_verdicts = (
        threading.Event(),
        threading.Semaphore(0),
        session.with_verdicts,
    )

    def slowly(audit, verdicts):
        may_finish.wait()
        found = with_verdicts(audit, verdicts)
        if len(verdicts) > 8:
            learnt.release()  # so the ranking before this one is in use
        return found

    monkeypatch.setattr(session, "with_verdicts", slowly)
    for _ in range(9):
        card = review.judge(label="fox").json["card"]
    assert "fox" not in [each["label"] for each in card["choices"]]
    may_finish.set()
    for _ in range(2):
        assert learnt.acquire(timeout=60)
        card = review.judge(label="fox").json["card"]
    assert card["choices"][1]["label"] == "fox"
    assert card["choices"][1]["supporters"]


def test_the_command_refuses_what_it_cannot_keep_safe(review, sgr):
    command = "review", "data.npz", "--no-browser", "--reviewed"
    assert "would replace" in sgr(*command, "data.npz", status=2).err
    with listen(0) as taken:
        assert (taken.family, taken.getsockname()[0]) == (socket.AF_INET, "127.0.0.1")
        assert "--port" in sgr(*command, "v.csv", "--port", taken.getsockname()[1], status=2).err
    with _claim(Path("v.csv")):
        assert "Another `sgr review`" in sgr(*command, "v.csv", status=2).err
    Path("notes.csv").write_text("name,size\na,1\n")
    assert "no file of verdicts" in sgr(*command, "notes.csv", status=2).err
    assert Path("notes.csv").read_text() == "name,size\na,1\n"


def test_the_fix_command_reads_the_data_as_the_review_did():
    options = {"label": "tree kind", "drop": ("a", "b"), "id_column": None}
    assert _fix_command("my trees.xlsx", Path("v.csv"), Path("my trees.xlsx"), options) == (
        "sgr fix 'my trees.xlsx' --label 'tree kind' --drop a --drop b --reviewed v.csv "
        "--out 'my trees-fixed.xlsx'"
    )
