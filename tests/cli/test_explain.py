"""The command `sgr explain`, and its page."""

import base64
import html
import io
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support.paths import STORED_FORMATS
from support.studies import KNN, RUN, table

from sgr_cli import SRC
from sgr_cli.study.results.replay import replay


def explain(sgr, method, *options, folder=RUN):
    """Return the page, and its section for each error."""
    sgr("explain", folder, "--method", method, "--out", "page.html", *options)
    page = Path("page.html").read_text("utf-8")
    return page, page.split('<section class="error">')[1:]


def sample_names(section):
    return re.findall(r'"quiet">Sample (.*?)<', section)


def pictures(section):
    found = re.findall(r'src="data:image/\w+;base64,(.*?)"', section)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in found]


def recorded_errors(method, split, noise, folder=RUN):
    chosen = "selected and method == @method and split == @split and noise == @noise"
    return table("trials", folder).query(chosen)["errors"].item()


def test_every_method_shows_the_errors_that_the_trials_count(sgr, study):
    forest = "methods.forest={type: sklearn.ensemble.RandomForestClassifier, n_estimators: 3}"
    changes = KNN, forest, "noise.levels=[0, 0.4]", "selection=validation"
    sgr("run", study, *(f"--set={change}" for change in changes))
    for method in ("svm", "src", "group_lasso", "sgrc", "knn", "forest"):
        page, errors = explain(sgr, method, "--split", 2, "--noise", 0.4)
        assert len(errors) == recorded_errors(method, 2, 0.4) > 0
        assert ("Residual" in page) == (method in ("src", "group_lasso", "sgrc"))
        headings = Counter(re.findall(r"Class (\d), predicted as (\d)", page))
        listed = re.findall(r'"row">(\d)</th><td>(\d)</td><td>(\d+) of 7<', page)
        assert {(true, taken): int(count) for true, taken, count in listed} == headings
    assert explain(sgr, "Group lasso") == explain(sgr, "group_lasso")


def test_the_weights_residuals_and_marks_are_those_of_the_trial(sgr, study):
    sgr("run", study, "--set", "noise.levels=0.4", "--set", "methods={src: {lambda: 0.1}}")
    _, errors = explain(sgr, "src")
    trial, saved = replay(RUN, "src"), np.load("digits.npz")
    rows = saved["X"].reshape(48, -1) - saved["X"].mean(axis=(1, 2))[:, None]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    train, given = trial.split.train, np.unique(saved["y"])[trial.y_train]
    model, n_marked = SRC(0.1).fit(rows[train], given), 0
    for error in errors:
        query, *shown = map(int, sample_names(error))
        (code,) = model.encode(rows[[query]])
        heaviest = [i for i in np.argsort(-np.abs(code))[:5] if code[i]]
        assert shown == list(train[heaviest])
        weights = list(map(float, re.findall(r"Weight (\S+)", error)))
        assert weights == pytest.approx(code[heaviest], rel=0.01)
        marked = ["marked" in kind for kind in re.findall(r'<figure class="(.*?)"', error)[1:]]
        assert marked == list(given[heaviest] != saved["y"][shown])
        n_marked += sum(marked)
        bars = re.findall(r'"row">(\d).*?\n<td>(.*?)<', error)
        assert len(bars) == 4
        for label, residual in bars:
            rebuilt = (code * (given == int(label))) @ rows[train]
            assert float(residual) == pytest.approx(np.linalg.norm(rows[query] - rebuilt), abs=1e-3)
    assert n_marked


def test_a_corrupted_query_is_shown_as_it_was_tested(sgr, study):
    corruption = "corruption={kind: pixels, level: 0.5}"
    sgr("run", study, "--set", corruption, "--set", "methods={robust_src: {}}")
    _, errors = explain(sgr, "robust_src", "--noise", 0.2)
    assert len(errors) == recorded_errors("robust_src", 1, 0.2) > 0
    trial, clean = replay(RUN, "robust_src", 1, 0.2), np.load("digits.npz")["X"]
    for error in errors:
        (query, first, *_), (shown, sample, *_) = map(int, sample_names(error)), pictures(error)
        seen = trial.X_test[list(trial.split.test).index(query)]
        assert np.corrcoef(shown[..., 0].ravel(), seen)[0, 1] > 0.999
        assert np.corrcoef(shown[..., 0].ravel(), clean[query].ravel())[0, 1] < 0.95
        assert np.corrcoef(sample[..., 0].ravel(), clean[first].ravel())[0, 1] > 0.999


def test_texts_and_table_rows_are_shown_escaped(sgr):
    rng = np.random.default_rng(0)
    words = ["rain", "wind", "goal", "match", "vote", "bank", "<script>", "a&b"]
    notes = [f"note {i} " + " ".join(rng.choice(words, 12)) for i in range(60)]
    rows = {"note": notes, "size": rng.integers(100, 999, 60), "label": ["<i>", "b"] * 30}
    pd.DataFrame(rows).to_csv("notes.csv", index=False)
    config = "data: {source: notes.csv}\nsplits: {count: 1, train_fraction: 0.7}\n"
    Path("small.yaml").write_text(config + "noise: {levels: 0.2}\nmethods: {sgrc: {}}")
    sgr("run", "small.yaml")
    page, errors = explain(sgr, "sgrc")
    assert len(errors) == recorded_errors("sgrc", 1, 0.2) > 0
    assert not re.search("<script>|<i>", page)
    for error in errors:
        for row in map(int, sample_names(error)):
            assert notes[row] in html.unescape(error)
            assert f"<dt>size</dt><dd>{rows['size'][row]}</dd>" in error


def test_photos_keep_their_colour(sgr):
    rng = np.random.default_rng(0)
    for number in range(24):
        Path("photos", "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        pixels = (rng.random((12, 16, 3)) * [255, 90, 0]).astype(np.uint8)
        Image.fromarray(pixels).save(f"photos/{'ab'[number % 2]}/{number}.png")
    config = "data: {source: photos}\nsplits: {count: 1, train_per_class: 6}\n"
    Path("small.yaml").write_text(config + "noise: {levels: 0}\nmethods: {svm: {}}")
    sgr("run", "small.yaml")
    _, (error, *_) = explain(sgr, "svm")
    for name, picture in zip(sample_names(error), pictures(error), strict=True):
        assert np.array_equal(picture, Image.open(Path("photos", name)))
    victim = Path("photos", sample_names(error)[0])
    sgr("explain", RUN, "--method", "svm", "--out", victim, status=2)
    assert Image.open(victim).size == (16, 12)


def test_a_run_of_format_1_lists_the_errors_beyond_those_that_are_explained(sgr):
    old = Path(shutil.copytree(STORED_FORMATS / "1", "old"))
    for trial in table("trials", old).query("selected and split == 2 and noise > 0").itertuples():
        page, errors = explain(sgr, trial.method, "--split", 2, "--noise", trial.noise, folder=old)
        others = page.partition("The other errors")[2].count('"row"')
        assert len(errors) + others == trial.errors > 300
        pairs = re.findall(r'"row">(\d)</th><td>(\d)</td><td>\d+ of', page)
        assert set(re.findall(r"Class (\d), predicted as (\d)", page)) == set(pairs)


def test_bad_options_and_changed_data_are_refused_and_nothing_is_written(sgr, finished):
    def refusal(*options, out="page.html"):
        return sgr("explain", RUN, "--out", out, *options, status=2).err

    assert "sgrc" in refusal("--method", "sgcr")
    assert "3" in refusal("--method", "src", "--split", 4)
    assert "0.2" in refusal("--method", "src", "--noise", 20)
    for kept in (RUN / "trials.csv", Path("digits.npz")):
        before = kept.read_bytes()
        refusal("--method", "src", out=kept)
        assert kept.read_bytes() == before
    saved = dict(np.load("digits.npz"))
    saved["X"][0, 0, 0] += 1
    np.savez("digits.npz", **saved)
    assert "changed" in refusal("--method", "src")
    assert not Path("page.html").exists()


def test_a_stored_run_on_a_table_is_replayed_without_an_intercept(sgr):
    config = "{data: {source: wine}, splits: {count: 1, train_fraction: 0.5}, lambdas: 0.01, "
    Path("old.yaml").write_text(config + "noise: {levels: 0.2}, methods: {src: {intercept: no}}}")
    sgr("run", "old.yaml", "--out", "old")
    config, manifest = Path("old/config.yaml"), Path("old/manifest.json")
    config.write_text(config.read_text("utf-8").replace(", intercept: false", ""), "utf-8")
    explain = "explain", "old", "--method", "src", "--out", "errors.html"
    assert "has changed" in sgr(*explain, status=2).err
    manifest.write_text(manifest.read_text("utf-8").replace('"metric"', '"unknown"'), "utf-8")
    sgr(*explain)


def test_the_page_is_as_private_as_the_samples(sgr, finished):
    Path("digits.npz").chmod(0o600)
    explain(sgr, "src")
    assert Path("page.html").stat().st_mode & 0o077 == 0


def test_a_repaired_method_shows_the_code_of_its_estimator(sgr, study):
    methods = "methods={repaired: {estimator: {type: src, lambda: 0.1}}}"
    sgr("run", study, "--set", methods, "--set", "noise.levels=0.4")
    page, errors = explain(sgr, "repaired")
    trial = replay(RUN, "repaired")
    kept = trial.split.train[trial.model.train_on_]
    assert errors and "gives no weights" not in page
    for error in errors:
        query, heaviest, *_ = map(int, sample_names(error))
        (code,) = trial.model.estimator_.encode(trial.X_test[trial.split.test == query])
        assert heaviest == kept[np.abs(code).argmax()]
