"""Unsupported input is refused, and the command in the message converts it."""

import json
import pickle
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError

X, LABELS = np.arange(6.0).reshape(3, 2), ["a", "b", "a"]
FRAME = pd.DataFrame({"text": ["one", 'two, "2"', "three"], "label": LABELS})
ANSWERS = FRAME.assign(label=[[{"user": "u", "value": label}] for label in LABELS])


@pytest.fixture
def convert(tmp_path, monkeypatch):
    """Runs the command that reading suggests, and gives the file that it wrote."""
    monkeypatch.chdir(tmp_path)

    def run_conversion(source, **options):
        with pytest.raises(InputError, match="unsupported") as caught:
            load_dataset(source, **options)
        _, command = str(caught.value).replace("FIELD", "value").splitlines()
        python, flag, program, *arguments = shlex.split(command)
        assert (python, flag) == ("python", "-c")
        monkeypatch.setattr(sys, "argv", [flag, *arguments])
        exec(program, {})
        return next(Path().glob("converted.*"))

    return run_conversion


@pytest.mark.parametrize("name", ["my data.pkl", "data_batch_1"])
@pytest.mark.parametrize("content", [FRAME, {"X": X, "y": LABELS}, (X, LABELS)])
def test_a_pickle_is_refused_with_a_working_conversion(convert, name, content):
    Path(name).write_bytes(pickle.dumps(content))
    assert load_dataset(convert(name)).target.tolist() == LABELS


def test_pytorch_labels_are_refused_with_a_working_conversion(convert):
    torch = pytest.importorskip("torch")
    np.save("X.npy", X)
    torch.save({"clean": np.array([0, 1, 1]), "worse": torch.tensor([0, 1, 0])}, "human.pt")
    labels = convert("X.npy", labels="human.pt")
    assert load_dataset("X.npy", labels=labels, label="worse").target.tolist() == [0, 1, 0]


def test_fasttext_is_refused_with_a_working_conversion(convert):
    Path("t.txt").write_text("".join(f"__label__{y} {text}\n" for text, y in FRAME.to_numpy()))
    pd.testing.assert_frame_equal(pd.read_csv(convert("t.txt")), FRAME)


def test_a_taxonomy_is_refused_with_a_working_conversion(convert):
    answers = [{"result": [{"value": {"taxonomy": [["top", y]]}}]} for y in LABELS]
    Path("t.json").write_text(json.dumps([{"data": {"x": 1}, "annotations": [x]} for x in answers]))
    assert load_dataset(convert("t.json")).target.tolist() == ["top/a", "top/b", "top/a"]


@pytest.mark.parametrize("is_listed", [True, False])
@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl", "t.csv"])
def test_object_labels_are_refused_with_a_working_conversion(convert, name, is_listed):
    answers = ANSWERS if is_listed else ANSWERS.explode("label")
    answers.to_parquet("t.parquet")
    answers.to_json("t.jsonl", orient="records", lines=True)
    answers.to_csv("t.csv", index=False)
    assert load_dataset(convert(name)).target.tolist() == LABELS
