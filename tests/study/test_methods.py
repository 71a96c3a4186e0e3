"""Estimators of other libraries and of the user's own, and penalties, in a study."""

import random
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support.studies import RUN, csv_bytes, manifest, noisy_split, sets, table, write
from support.user_code import BASE_ESTIMATOR, OWN_METHOD

from sgr_cli import run_study
from sgr_cli.study.results.replay import replay

NETWORK = f"""{BASE_ESTIMATOR}
    class Network(Base):
        def fit(self, X, y):
            import torch

            layers = torch.nn.Linear(X.shape[1], 8), torch.nn.Dropout(), torch.nn.Linear(8, 4)
            self.net_ = torch.nn.Sequential(*layers)
            for _ in range(5):
                self.net_.zero_grad()
                scores = self.net_(torch.tensor(X).float())
                torch.nn.functional.cross_entropy(scores, torch.tensor(y)).backward()
                for weights in self.net_.parameters():
                    weights.data -= weights.grad
            return self

        def predict(self, X):
            import torch

            return self.net_(torch.tensor(X).float()).argmax(dim=1)
"""
LOSES_A_CLASS = "noise={kind: asymmetric, map: {3: 1}, levels: 1}"


def test_a_users_module_with_the_name_of_an_installed_one_is_refused(sgr, own_method):
    Path("mine/json.py").write_text(OWN_METHOD)
    output = sgr("run", own_method, "--set", "methods={x: {type: json.Nearest}}", status=2)
    assert "rename json.py" in output.err


def test_xgboost_gets_its_parameters_and_consecutive_labels(sgr, study):
    xgboost = pytest.importorskip("xgboost")
    boosted = (
        "{type: xgboost.XGBClassifier, n_estimators: 3, max_depth: 1, min_child_weight: [0, 9]}"
    )
    sgr("run", study, "--set", f"methods={{x: {boosted}}}")
    trials = table("trials")
    for row, weight in zip(trials.itertuples(), np.repeat([0, 9], 6), strict=True):
        train, noisy, test, truth = noisy_split(study, row.split, row.noise)
        model = xgboost.XGBClassifier(n_estimators=3, max_depth=1, min_child_weight=weight)
        classes, codes = np.unique(noisy, return_inverse=True)
        assert row.errors == (classes[model.fit(train, codes).predict(test)] != truth).sum()
    assert trials["errors"][:6].sum() < trials["errors"][6:].sum()

    changes = f"methods={{x: {boosted}}}", LOSES_A_CLASS, "selection=validation", "splits.count=1"
    sgr("run", study, *sets(*changes, "measures=memorised"), "--fresh")
    assert set(replay(RUN, "x").predicted) == {0, 2, 3}
    assert table("summary")["memorised_mean"][0] > 0.5
    hidden = "methods={x: {type: xgboost.XGBClassifier, kwargs: {max_depth: 1}}}"
    assert "unknown parameter 'kwargs'" in sgr("run", study, "--set", hidden, status=2).err


@pytest.mark.parametrize("noise", ["noise.levels=0.2", LOSES_A_CLASS])
def test_class_weights_name_the_datas_classes(sgr, study, noise):
    weighted = "{type: sklearn.linear_model.LogisticRegression, class_weight: {3: 2, 8: 50}}"
    sgr("run", study, *sets(f"methods={{x: {weighted}}}", noise))
    replayed, names = replay(RUN, "x"), np.array([1, 3, 8, 9])
    weights = {name: {3: 2, 8: 50}.get(name, 1) for name in names[replayed.y_train]}
    model = LogisticRegression(class_weight=weights).fit(replayed.X_train, names[replayed.y_train])
    assert names[replayed.predicted].tolist() == model.predict(replayed.X_test).tolist()
    assert np.mean(names[replayed.predicted] == 8) > 0.5
    output = sgr("run", study, "--set", f"methods={{x: {weighted.replace('3:', '0:')}}}", status=2)
    assert "names the class '0', but the classes are 1, 3, 8, 9" in output.err


def test_the_global_generators_are_seeded_for_each_trial_and_then_restored(study):
    guesses = "np.random.randint(4, size=len(X)) * random.choices([0, 1], k=len(X))"
    write(
        "guess.py",
        f"{BASE_ESTIMATOR}\n    class Guess(Base):\n        predict = lambda _, X: {guesses}",
    )
    study.write_text(study.read_text().replace("svm: {C: [1, 10]}", "guess.Guess: {}"))
    state = random.getstate()
    first = run_study(study).trials.query("method == 'guess.Guess'")
    assert random.getstate() == state
    random.random(), np.random.rand()
    assert run_study(study).trials.query("method == 'guess.Guess'").equals(first)
    assert first["macro_f1"].nunique() == 3


def test_a_pytorch_network_gives_the_same_results_twice(sgr, study):
    write("network.py", NETWORK)
    if not find_spec("torch"):
        pytest.skip("needs PyTorch")
    for out in ("first", "second"):  # only the method imports PyTorch, and late
        sgr("run", study, "--set", "methods={network.Network: {}}", "--out", out)
    assert csv_bytes("first") == csv_bytes("second")
    assert "torch" in manifest("first")["versions"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("['0'] * len(X)", "predict gave '0', but the labels are the whole numbers from 0 to 3"),
        ("np.full(len(X), np.nan)", "predict gave nan"),
        ("np.full(len(X), 9)", "predict gave 9"),
        ("np.zeros((len(X), 4))", "112 values for 28 samples"),
        ("sys.exit(0)", "it called sys.exit(0)"),
    ],
)
def test_a_prediction_that_is_no_label_fails_its_trial(sgr, study, answer, cause):
    write(
        "odd.py", f"{BASE_ESTIMATOR}\n    class Odd(Base):\n        predict = lambda _, X: {answer}"
    )
    assert cause in sgr("run", study, "--set", "methods={odd.Odd: {}, svm: {}}", status=1).err
    assert table("summary")["n_splits"].tolist() == [0, 0, 3, 3]


@pytest.mark.parametrize("stored", ["self.depth = k", "self.k = k + 1"])
def test_an_estimator_that_does_not_store_its_parameter_is_refused(sgr, study, stored):
    body = f"predict = Base.fit\n        def __init__(self, k=1): {stored}"
    write("odd.py", f"{BASE_ESTIMATOR}\n    class Odd(Base):\n        {body}")
    output = sgr("run", study, "--set", "methods={odd.Odd: {k: 2}}", status=2)
    assert "Write self.k = k in __init__" in output.err


def test_a_users_penalty_gives_the_results_of_an_equal_built_in_one(sgr, study):
    code = """
        from sgr_cli.penalties import SeparablePenalty

        class Scaled(SeparablePenalty):
            def __init__(self, factor):
                self.factor = factor

            def profile(self, m, lam):
                return self.factor * lam * m

            def slope(self, m, lam):
                return self.factor * lam + 0 * m

        class Half(SeparablePenalty):
            profile = Scaled.profile
    """
    write("penalty.py", code)
    methods = "methods={own: {type: penalty.Scaled, factor: 2}, src: {lambda: [0.02, 0.2]}}"
    sgr("run", study, *sets(methods, "measures=margin"))
    own, lasso = (rows for _, rows in table("trials").groupby("method"))
    assert set(own["lambda"]) == {0.01, 0.1}
    assert own["errors"].tolist() == lasso["errors"].tolist()
    assert own["margin"].to_numpy() == pytest.approx(lasso["margin"], abs=1e-3)
    for method, cause in (("Half: {}", "slope"), ("Scaled: {}", "factor")):
        assert cause in sgr("run", study, f"--set=methods={{penalty.{method}}}", status=2).err
