"""The review's server and session, through the requests that the page makes."""

import mimetypes
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from support.reviews import (
    GIVEN,
    NAMES,
    measurements,
    running_review,
    saved,
    texts,
    truth_of,
    write_csv,
    write_votes,
)

from sgr_cli.audit.result import Audit
from sgr_cli.review.server import listen, make_app


class Tab:
    def __init__(self, running, name="tab"):
        self.running, self.name = running, name
        self.client = make_app(running.session, "token").test_client()

    def state(self, queue="labelled"):
        return self.client.get(f"/token/state?queue={queue}").json

    def post(self, path, queue="labelled", **body):
        return self.client.post(f"/token/{path}?queue={queue}&tab={self.name}", json=body)

    def judge(self, queue="labelled", **verdict):
        card = self.state(queue)["card"]
        return self.post(
            "verdict", queue, **{"row": card["row"], "picked": card["picked"], **verdict}
        )


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield lambda *arguments: Tab(stack.enter_context(running_review(*arguments)))


@pytest.fixture
def review(start):
    X, y = make_blobs(24, 3, centers=2, random_state=0)
    np.savez("data.npz", X=X, y=np.array(["cat", "dog"])[y])
    return start("data.npz")


def verdicts():
    table = pd.read_csv("verdicts.csv", keep_default_na=False).query("picked != ''")
    return table.sort_values("review_step", key=pd.to_numeric)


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
def test_requests_need_the_token_and_a_local_host_and_origin(review, path, headers, status):
    assert review.client.get(path, headers=headers).status_code == status


@pytest.mark.parametrize(
    ("verdict", "status"),
    [
        ({"row": -1}, 404),
        ({"row": "0"}, 400),
        ({"label": ""}, 400),
        *(({"label": x}, 409) for x in ("#N/A", "-1", "cat;dog")),
    ],
)
def test_a_bad_verdict_is_not_saved(review, verdict, status):
    assert review.judge(**verdict).status_code == status
    assert saved() == {}


def test_every_sample_comes_once_and_every_fourth_is_a_draw(review):
    for _ in range(24):
        state = review.judge(label="CAT").json
    assert (state["card"], state["progress"]["measured"]["remaining"]["high"]) == (None, 0)
    assert list(verdicts()["picked"]) == [*["suspect"] * 3, "random"] * 6
    assert set(saved().values()) == {"cat"}


def test_neither_undo_nor_skip_evades_a_draw(review):
    for _ in range(4):
        review.judge(label="cat")
    draw = verdicts()["sample"].iloc[-1]
    for _ in range(2):
        review.post("undo")
    review.judge(label="cat")
    review.judge()
    review.judge(label="cat")
    assert list(verdicts().iloc[3][["sample", "label", "picked"]]) == [draw, "", "random"]
    review.judge("skipped", label="cat")
    assert list(verdicts().iloc[3][["sample", "label", "picked"]]) == [draw, "cat", "random"]


def test_a_failed_save_is_reported_and_the_sample_stays_on_show(review):
    card = review.judge(label="cat").json["card"]
    Path("verdicts.csv").chmod(0o444)
    assert review.judge(label="cat").json["error"].startswith("Not saved. The file is read-only")
    Path("verdicts.csv").chmod(0o644)
    review.judge(label="dog")
    assert list(saved().items())[1:] == [(card["name"], "dog")]


def test_verdicts_are_taken_while_the_ranking_is_under_way_and_then_change_it(review, monkeypatch):
    may_finish, learnt, with_verdicts = (
        threading.Event(),
        threading.Semaphore(0),
        Audit.with_verdicts,
    )

    def slowly(audit, verdicts):
        may_finish.wait()
        found = with_verdicts(audit, verdicts)
        if len(verdicts) > 8:
            learnt.release()  # so the ranking before this one is in use
        return found

    monkeypatch.setattr(Audit, "with_verdicts", slowly)
    for _ in range(9):
        card = review.judge(label="fox").json["card"]
    assert "fox" not in [each["label"] for each in card["choices"]]
    may_finish.set()
    for _ in range(2):
        assert learnt.acquire(timeout=60)
        card = review.judge(label="fox").json["card"]
    assert card["choices"][1]["label"] == "fox"
    assert card["choices"][1]["supporters"]


def test_an_unsafe_file_of_verdicts_or_a_busy_port_is_refused(review, sgr):
    command = "review", "data.npz", "--no-browser", "--reviewed"
    assert "would replace" in sgr(*command, "data.npz", status=2).err
    with listen(0) as taken:
        assert (taken.family, taken.getsockname()[0]) == (socket.AF_INET, "127.0.0.1")
        assert "--port" in sgr(*command, "v.csv", "--port", taken.getsockname()[1], status=2).err
    assert "`sgr review`" in sgr(*command, "verdicts.csv", status=2).err  # the one that is running
    Path("notes.csv").write_text("name,size\na,1\n")
    assert "not a file of verdicts" in sgr(*command, "notes.csv", status=2).err
    assert Path("notes.csv").read_text() == "name,size\na,1\n"


def test_media_types_do_not_depend_on_the_system(review, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_, **__: ("text/plain", None))
    types = [
        review.client.get(f"/token/{x}").mimetype for x in ("", "page/review.js", "page/review.css")
    ]
    assert types == ["text/html", "text/javascript", "text/css"]


def test_a_verdict_that_two_tabs_gave_is_undone_by_neither(review):
    other, card = Tab(review.running, "other"), review.state()["card"]
    for tab in (review, other):
        tab.post("verdict", row=card["row"], picked=card["picked"], label="cat")
    assert [tab.post("undo").json["event"]["kind"] for tab in (review, other)] == ["overtaken"] * 2
    other.post("reopen", row=card["row"], label="dog")  # not the verdict that stands
    assert saved() == {card["name"]: "cat"}


def test_the_fix_command_reads_the_data_as_the_review_did(start):
    Path(write_csv(measurements())).rename("my trees.csv")
    tab = start("my trees.csv", "--drop", "soil", "--drop", "girth", "--port", "0")
    assert tab.state()["fix_command"] == (
        "sgr fix 'my trees.csv' --reviewed verdicts.csv --drop soil --drop girth "
        "--out 'my trees-fixed.csv'"
    )


def test_the_fix_command_repeats_flags(start, sgr):
    measurements().assign(label=GIVEN).to_csv("bare.csv", header=False, index=False)
    command = start("bare.csv", "--no-header", "--unlabelled", "-1").state()["fix_command"]
    assert "--no-header" in command
    assert "--unlabelled -1" in command
    sgr(*command.split()[1:])
    assert Path("bare-fixed.csv").read_bytes() == Path("bare.csv").read_bytes()


def test_an_old_copy_that_is_saved_after_the_last_verdict_loses_none(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    path = Path("verdicts.csv")
    with caplog.at_level("INFO", "sgr_cli"), running_review(write_csv(measurements())) as running:
        tab = Tab(running)
        tab.judge(label="ash")
        old_copy = path.read_bytes()
        tab.judge(drop=True)
        path.write_bytes(old_copy)
    assert path.read_bytes() == old_copy and list(saved("verdicts-2.csv").values()) == [
        "ash",
        "drop",
    ]
    assert "sgr fix trees.csv --reviewed verdicts-2.csv" in caplog.text


def test_random_draws_are_counted_over_all_reviews(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source = write_csv(measurements(), ["", *GIVEN[1:]])
    for asked, n_left in [("5", 5), ("12", 7), ("500", 77)]:
        with running_review(source, "--random", asked) as running:
            tab = Tab(running)
            assert tab.state()["progress"]["queues"] == {"labelled": n_left, "skipped": 0}
            assert tab.state("unlabelled")["card"] is None
            for _ in range(min(n_left, 7)):
                tab.judge(label=truth_of(tab.state()["card"]["name"]))
            assert (tab.state()["card"] is None) == (n_left <= 7)
            assert "--random" not in tab.state()["fix_command"]
    assert list(verdicts()["picked"]) == ["random"] * 19
    assert re.search(r"as delivered: about .*95% interval.* 19 random", capsys.readouterr().out)


def test_with_votes_the_least_certain_consensus_comes_first(start):
    tab = start(write_csv(measurements()), "--votes", write_votes())
    audit = tab.running.session.audit
    first = tab.state()["card"]
    assert first["row"] == audit.detection.posterior.max(axis=1).argmin()
    votes = {x["name"]: tally["label"] for tally in first["votes"] for x in tally["annotators"]}
    assert votes == pd.read_csv("votes.csv", index_col="sample").loc[first["name"]].to_dict()


def test_no_drop_is_suggested_for_an_outlier_by_word_counts(start):
    notes = ["quarterly invoices were reconciled by the auditors yesterday", *texts()[1:]]
    card = start(write_csv({"note": notes})).state("outlier")["card"]
    assert card["name"] == "s0" and None not in [each["label"] for each in card["choices"]]


@pytest.mark.parametrize(("spread", "is_shown"), [(0, True), (6, False)])
def test_probabilities_are_shown_only_where_the_noise_rate_is_known(start, spread, is_shown):
    table = measurements().iloc[:, :3] + np.random.default_rng(0).normal(0, spread, (90, 3))
    tab = start(write_csv(table))
    shown = [tab.judge().json["card"]["choices"][0]["probability"] is not None for _ in range(3)]
    assert shown == [is_shown, is_shown, False]  # The last is a random draw.


def test_trusted_samples_are_shown_as_neighbours_and_are_not_queued(start):
    table = measurements().assign(id=NAMES, label=list(map(truth_of, NAMES)))
    table[::2].to_csv("trusted.csv", index=False)
    table[1::2].assign(label=GIVEN[1::2]).to_csv("batch.csv", index=False)
    state = start("batch.csv", "--trusted", "trusted.csv").state()
    names = [x["name"] for choice in state["card"]["choices"] for x in choice["supporters"]]
    assert any(name.endswith("(trusted)") for name in names)
    assert state["progress"]["total"] == 45


def test_ctrl_c_names_the_fix_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = ["review", write_csv(measurements()), "--reviewed", "verdicts.csv", "--no-browser"]
    with subprocess.Popen(
        [sys.executable, "-m", "sgr_cli", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        address = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        output = process.communicate()[1]
    assert (address[:17], process.returncode) == ("http://127.0.0.1:", 130)
    assert output.endswith("sgr fix trees.csv --reviewed verdicts.csv --out trees-fixed.csv\n")
