"""RepairedClassifier, which trains any estimator on the samples that an audit chooses."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sgr_cli import RepairedClassifier, audit_labels, flip_labels, load_dataset
from sgr_cli.audit import auditing
from sgr_cli.common.rows import unit_rows
from sgr_cli.detection import ensemble

RNG = np.random.default_rng(0)
TRUTH = np.arange(180) % 3
X = unit_rows(2.4 * np.eye(8)[TRUTH] + RNG.normal(size=(180, 8)))  # no table, so no slow trees
NOISY = flip_labels(TRUTH, 0.2, random_state=0)
NAMES = np.array(["s10", "s2", " Zoë"])  # which the audit sorts otherwise than NumPy
WORDS = np.array([["late", "parcel", "lost"], ["card", "refund", "paid"], ["app", "bug", "login"]])
TEXTS = [" ".join([*RNG.choice(WORDS[label], 3), f"w{RNG.integers(40)}"]) for label in TRUTH]


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.X_, self.y_, self.weights_, self.classes_ = X, y, sample_weight, np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[np.zeros(len(X), int)]


def test_a_rare_outcome_that_the_features_hardly_show_loses_nothing():
    audit = audit_labels(X, y := np.where(np.arange(180) < 12, 3, TRUTH))
    assert audit.doubtful[y == 3].mean() > 0.8
    assert audit.train_on[y == 3].all() and not audit.flagged[y == 3].any()


@pytest.mark.parametrize("with_votes", [False, True])
def test_the_fix_for_training_writes_what_the_classifier_trains_on(sgr, with_votes):
    table = pd.DataFrame(X).add_prefix("x").assign(id=[f"r{row}" for row in range(180)])
    table.assign(label=NOISY, split=["train"] * 150 + ["test"] * 30).to_csv("t.csv", index=False)
    pd.DataFrame({"sample": ["r0", "r1"], "label": [2, 1]}).to_csv("v.csv", index=False)
    votes = pd.DataFrame({"a": NOISY, "b": flip_labels(TRUTH, 0.3, random_state=1)})
    votes.assign(sample=table["id"]).to_csv("votes.csv", index=False)
    options = ["--reviewed", "v.csv", *["--votes", "votes.csv"] * with_votes]
    sgr("fix", "t.csv", "--for-training", "--out", "fixed.csv", *options)
    fixed, splits = pd.read_csv("fixed.csv"), pd.read_csv("t.csv")["split"]
    labels = {"votes": votes} if with_votes else {"y": NOISY}
    model = RepairedClassifier(Recorder()).fit(X, reviewed={0: 2, 1: 1}, splits=splits, **labels)
    trained = fixed[fixed["split"] == "train"]
    assert trained["id"].tolist() == table["id"][model.train_on_].tolist()
    assert trained["label"].tolist() == model.estimator_.y_.tolist()
    assert fixed["label"][-30:].tolist() == NOISY[-30:].tolist()
    assert with_votes or len(trained) < 150


def test_it_trains_on_what_the_audit_chooses_and_so_on_fewer_wrong_labels():
    audit, model = audit_labels(X, NOISY), RepairedClassifier(Recorder()).fit(X, NOISY)
    assert (model.train_on_ == audit.train_on).all()
    assert (model.label_scores_ == audit.scores).all()
    assert (X[audit.train_on] == model.estimator_.X_).all()
    assert (model.estimator_.y_ == audit.suggested[audit.train_on]).all()
    whole = RepairedClassifier(Recorder(), leave_out=False).fit(X, NOISY).estimator_
    assert (whole.y_ == audit.suggested).all()
    n_wrong = np.sum(model.estimator_.y_ != TRUTH[model.train_on_])
    assert n_wrong < np.sum(whole.y_ != TRUTH) <= np.sum(NOISY != TRUTH)


@pytest.mark.parametrize("leave_out", [True, False])
@pytest.mark.parametrize(
    ("labels", "mark"), [(NOISY, -1), (NOISY * 1.0, np.nan), (NAMES[NOISY].astype(object), None)]
)
def test_unlabelled_samples_are_no_class(labels, mark, leave_out):
    y = labels.copy()
    y[120:] = mark
    model = RepairedClassifier(LogisticRegression(), leave_out).fit(X, y)
    assert model.classes_.tolist() == model.estimator_.classes_.tolist() == sorted(set(labels))
    assert not model.train_on_[120:].any()
    assert model.score(X, y) == np.mean(model.predict(X[:120]) == labels[:120]) > 0.6


def test_minus_one_is_unlabelled_beside_two_classes_if_it_is_declared():
    y = np.where(TRUTH == 2, -1, NOISY % 2)
    model = RepairedClassifier(Recorder()).fit(X, y, unlabelled=-1)
    assert model.classes_.tolist() == [0, 1]


@pytest.mark.parametrize("labels", [NOISY == 0, pd.Series(NAMES[NOISY], dtype="category")])
def test_predictions_have_the_type_of_the_labels(labels):
    model = RepairedClassifier(LogisticRegression()).fit(X, labels)
    assert np.mean(model.predict(X) == labels) > 0.7
    assert np.asarray(labels).tolist()[0].__class__ is model.predict(X).tolist()[0].__class__


@pytest.mark.parametrize("as_array", [False, True])
def test_verdicts_are_final_and_held_out_samples_are_never_trained_on(as_array):
    y, splits = NOISY.copy(), np.repeat(["train", "val", "test"], [140, 20, 20])
    y[1] = -1
    verdicts = {0: 2, 1: 1, 2: 7, 179: 0}  # against the features, on a blank, and a new class
    reviewed = pd.Series(verdicts).reindex(range(180)) if as_array else verdicts
    model = RepairedClassifier(Recorder()).fit(X, y, reviewed=reviewed, splits=splits)
    assert model.estimator_.y_[:3].tolist() == [2, 1, 7]
    assert model.classes_.tolist() == [0, 1, 2, 7]
    assert model.classes_.dtype.kind == "i"
    assert not model.train_on_[140:].any()


def test_groups_votes_and_data_sets_reach_the_audit():
    groups, model = np.arange(180) // 30, RepairedClassifier(Recorder())
    scores = audit_labels(X, NOISY, groups=groups).scores
    assert (model.fit(X, NOISY, groups).label_scores_ == scores).all()
    assert (model.fit(X, NOISY).label_scores_ != scores).any()
    votes = pd.DataFrame({k: flip_labels(TRUTH, 0.3, random_state=i) for i, k in enumerate("ab")})
    consensus = audit_labels(X, votes=votes).consensus
    assert (model.fit(X, votes=votes).suggested_labels_ == consensus).all()
    digits = load_dataset("digits").subset(np.arange(100))
    np.testing.assert_array_equal(model.fit(digits).estimator_.X_, digits.samples[model.train_on_])


@pytest.mark.parametrize(
    "samples", [TEXTS, np.array(TEXTS), pd.Series(TEXTS, np.arange(180)[::-1])]
)
def test_raw_text_reaches_a_pipeline_unchanged(samples):
    inner = make_pipeline(TfidfVectorizer(), KNeighborsClassifier(1))
    assert RepairedClassifier(inner).fit(samples, NOISY).score(samples, TRUTH) > 0.95


def test_it_ends_a_pipeline_of_sparse_rows_and_survives_joblib(tmp_path):
    model = make_pipeline(TfidfVectorizer(), RepairedClassifier(KNeighborsClassifier(1)))
    joblib.dump(model.fit(TEXTS, NAMES[NOISY]), tmp_path / "model")
    assert joblib.load(tmp_path / "model").score(TEXTS, NAMES[TRUTH]) > 0.95
    given = RepairedClassifier(Recorder()).fit(sparse.coo_array(X), NOISY).estimator_.X_
    assert sparse.issparse(given)


def test_categories_and_blanks_reach_the_estimator_unchanged():
    holes = np.where(RNG.random(X.shape) < 0.1, np.nan, X)[:45]
    table = pd.DataFrame({"size": holes[:, 0], "shop": NAMES[TRUTH[:45]]}, np.arange(45)[::-1])
    model = RepairedClassifier(Recorder()).fit(table, NOISY[:45])
    pd.testing.assert_frame_equal(model.estimator_.X_, table[model.train_on_])
    encode = make_column_transformer((OneHotEncoder(), ["shop"]))
    model = RepairedClassifier(make_pipeline(encode, LogisticRegression())).fit(table, NOISY[:45])
    assert model.score(table, TRUTH[:45]) == 1
    assert list(model.feature_names_in_) == ["size", "shop"]
    boosted = RepairedClassifier(HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3))
    assert boosted.fit(holes, NOISY[:45]).score(holes, TRUTH[:45]) > 0.6


@pytest.mark.parametrize("routing", [False, True])
def test_sample_weights_stay_with_their_samples(routing):
    weights, scaler, last = np.arange(180.0), StandardScaler(), Recorder()
    with config_context(enable_metadata_routing=routing):
        if routing:
            scaler.set_fit_request(sample_weight=False), last.set_fit_request(sample_weight=True)
        model = RepairedClassifier(make_pipeline(scaler, last))
        model.fit(X, NOISY, sample_weight=weights)
    assert model.estimator_[-1].weights_.tolist() == np.flatnonzero(model.train_on_).tolist()


def test_a_grid_search_cuts_the_verdicts_and_audits_each_fold_once(monkeypatch):
    calls = []

    def counted(X, y, **options):
        calls.append(all(y[row] == label for row, label in options["reviewed"].items()))
        return audit_labels(X, y, **options)

    monkeypatch.setattr(auditing, "audit_labels", counted)
    grid = {"estimator__C": [1e-1, 1], "leave_out": [True, False]}
    search = GridSearchCV(RepairedClassifier(LogisticRegression()), grid, cv=3, error_score="raise")
    search.fit(X, NOISY, reviewed=np.where(NOISY == TRUTH, TRUTH, np.nan))
    assert calls == [True] * 4
    assert search.score(X, TRUTH) > 0.85


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (RepairedClassifier(StandardScaler()), {}, "must be a classifier"),
        (RepairedClassifier(leave_out="no"), {}, "true or false"),
        (RepairedClassifier(), {"reviewed": [0, 1]}, "each of the 180 samples"),
        (RepairedClassifier(), {"reviewed": np.r_[0, [-1] * 179]}, "None for the unchecked"),
        (RepairedClassifier(), {"sample_weight": [1, 2]}, "inconsistent"),
        (RepairedClassifier(), {"sample_weight": np.ones(180)}, "SGRC takes no sample_weight"),
    ],
)
def test_bad_arguments_are_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, NOISY, **options)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks(monkeypatch):
    monkeypatch.setattr(
        ensemble, "_MIN_ROWS_FOR_CLASSIFIERS", 1000
    )  # trees would take half a minute
    results = check_estimator(RepairedClassifier(LogisticRegression()), on_fail=None)
    assert len(results) > 40
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []
