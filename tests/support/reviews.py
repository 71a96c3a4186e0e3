"""Small sources with known wrong labels, and `sgr review` in a thread of the test's process."""

import csv
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
from PIL import Image

from sgr_cli.cli import review as command
from sgr_cli.review.server import make_review_server

MARKUP = "<img src=x onerror=window.ran=1>"
CLASSES = ["ash", "birch", "cedar"]
TRUTH = np.repeat(CLASSES, 30)
FLIPS = {3: "birch", 17: "cedar", 34: "cedar", 50: "ash", 65: "ash", 81: "birch"}
GIVEN = [FLIPS.get(row, label) for row, label in enumerate(TRUTH)]
NAMES = [f"s{row}" for row in range(len(TRUTH))]


@contextmanager
def running_review(*arguments):
    """Run the command with verdicts.csv, and yield its server. Leaving the block is like Ctrl-C."""
    started = Future()

    def make_server(session, listener):
        server, address = make_review_server(session, listener)
        server.serve_forever = lambda serve=server.serve_forever: serve(poll_interval=0.02)
        started.set_result(SimpleNamespace(server=server, address=address, session=session))
        return server, address

    arguments = [*arguments, "--reviewed", "verdicts.csv", "--no-browser"]
    with (
        mock.patch.object(command, "make_review_server", make_server),
        mock.patch("signal.signal"),  # which only the main thread may call
        ThreadPoolExecutor(1) as pool,
    ):
        ended = pool.submit(command.review.main, arguments, standalone_mode=False)
        wait([started, ended], return_when=FIRST_COMPLETED)
        running = started.result() if started.done() else ended.result()
        try:
            yield running
        finally:
            running.server.shutdown()
        assert ended.result() == 130


def saved(path="verdicts.csv"):
    """Return each reviewed sample's label, "drop", or "" for a skip."""
    with Path(path).open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["picked"]]
    return {row["sample"]: "drop" if row["drop"] else row["label"] for row in rows}


def truth_of(name):
    return TRUTH[NAMES.index(Path(name).stem)]


def photos():
    rng = np.random.default_rng(0)
    patterns = {name: rng.uniform(0, 255, (6, 6, 3)) for name in CLASSES}
    for truth in TRUTH:
        pixels = (patterns[truth] + rng.normal(0, 20, (6, 6, 3))).clip(0, 255).astype(np.uint8)
        yield Image.fromarray(pixels).resize((36, 36))


def write_photos():
    for name, given, photo in zip(NAMES, GIVEN, photos(), strict=True):
        Path("photos", given).mkdir(parents=True, exist_ok=True)
        photo.save(f"photos/{given}/{name}.png")
    return "photos"


def texts(n_words=14):
    rng = np.random.default_rng(0)
    topics = {
        "ash": "grey bark with black buds and winged keys that hang through winter",
        "birch": "white paper peels from slender stems under yellow catkins in spring",
        "cedar": "evergreen needles on level boughs bear upright cones of scented resin",
    }
    return [" ".join(rng.choice(topics[truth].split(), n_words)) for truth in TRUTH]


def measurements():
    rng = np.random.default_rng(0)
    centres = 8 * np.eye(3)[np.searchsorted(CLASSES, TRUTH)]
    table = pd.DataFrame(rng.normal(centres).round(2), columns=["height", "girth", MARKUP])
    return table.assign(soil=rng.choice(["clay", MARKUP], len(table)))


def write_csv(columns, labels=GIVEN):
    table = pd.DataFrame({"id": NAMES[: len(labels)], **columns, "label": labels})
    table.to_csv("trees.csv", index=False, encoding="utf-8")
    return "trees.csv"


def write_texts():
    return write_csv({"note": [f"{MARKUP} {text}" for text in texts()]})


def write_table():
    return write_csv(measurements())


def write_votes():
    """One annotator is careless, and outvotes the careful one where a label is flipped."""
    rng = np.random.default_rng(0)
    careless = np.where(rng.random(len(TRUTH)) < 0.3, rng.choice(CLASSES, len(TRUTH)), TRUTH)
    careless[list(FLIPS)] = list(FLIPS.values())
    votes = {"sample": NAMES, "careful": TRUTH, "fair": GIVEN, "careless": careless}
    pd.DataFrame(votes).to_csv("votes.csv", index=False, encoding="utf-8")
    return "votes.csv"
