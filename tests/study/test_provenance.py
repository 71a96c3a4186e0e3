"""A trial is computed again exactly when code or a file that it depends on changes."""

from importlib.metadata import version
from pathlib import Path

import pytest
from support.studies import RUN, csv_bytes, manifest, sets, table, write
from support.user_code import BASE_ESTIMATOR, OWN_TOOLS

from sgr_cli import run_study
from sgr_cli.study import provenance

NEAREST = f"""{BASE_ESTIMATOR}
    import utils

    class Nearest(Base):
        def predict(self, X):
            return self.labels_[np.argmax(utils.SIGN * X @ self.rows_.T, axis=1)]
"""


def test_the_manifest_has_the_versions_of_nested_libraries(sgr, study):
    pytest.importorskip("cleanlab")
    inner = "{type: cleanlab.classification.CleanLearning, find_label_issues_kwargs: {n_jobs: 1}}"
    changes = f"methods={{x: {{type: repaired, estimator: {inner}}}}}", "splits.train_per_class=10"
    sgr("run", study, *sets(*changes, "splits.count=1", "noise.levels=0"))
    assert manifest()["versions"]["cleanlab"] == version("cleanlab")


@pytest.mark.parametrize("part", ["source_digest", "library_versions"])
def test_another_version_of_sgr_or_a_library_invalidates_the_saved_trials(
    sgr, finished, monkeypatch, part
):
    monkeypatch.setattr(provenance, part, lambda: {"numpy": "0.1"})
    output = sgr("run", finished, "--dry-run")
    assert "\n0 of 48" in output.out
    assert "so are not reused" in output.err


def test_a_users_method_is_computed_again_only_if_its_own_code_changes(sgr, own_method):
    assert run_study(own_method, RUN).summary["error_mean"][0] < 0.5
    Path("mine/draw_figures.py").write_text("import own_method", "utf-8")
    assert run_study(own_method, RUN).manifest["trials_reused"] == 42
    Path("mine/own_tools.py").write_text(OWN_TOOLS.replace("SIGN = 1", "SIGN = -1"), "utf-8")
    edited = run_study(own_method, RUN)
    assert edited.manifest["trials_reused"] == 36
    assert edited.summary["error_mean"][0] > 0.5


@pytest.mark.parametrize("statement", ["import own_late", "__import__('own_late')"])
def test_a_module_that_is_imported_within_a_function_is_tracked(sgr, own_method, statement):
    Path("mine/own_tools.py").write_text(f"SIGN = 1\ndef on_fit():\n    {statement}", "utf-8")
    for content in ("", "EDITED = True"):
        Path("mine/own_late.py").write_text(content, "utf-8")
        sgr("run", own_method, "--set", "methods={own_method.Nearest: {}}")
        assert manifest()["trials_reused"] == 0


def test_a_nested_method_of_the_users_is_found_again_from_the_runs_folder(sgr, own_method):
    bagged = "{type: sklearn.ensemble.BaggingClassifier, estimator: {type: own_method.Nearest}}"
    sgr("run", own_method, "--set", f"methods={{bagged: {bagged}}}")
    sgr("run", RUN / "config.yaml", "--out", "again")
    assert csv_bytes("again") == csv_bytes()
    Path("mine/own_tools.py").write_text(OWN_TOOLS.replace("SIGN = 1", "SIGN = -1"), "utf-8")
    sgr("run", RUN / "config.yaml", "--out", RUN)
    assert table("summary")["error_mean"][0] > 0.5


def test_two_modules_of_one_name_are_never_mixed_up(sgr, study):
    for folder, sign in (("a", 1), ("b", -1)):
        write(f"{folder}/in_{folder}.py", NEAREST)
        write(f"{folder}/utils.py", f"SIGN = {sign}")
    both = "methods={a: {type: a/in_a.Nearest}, b: {type: b/in_b.Nearest}}"
    assert "Two modules are called utils" in sgr("run", study, "--set", both, status=2).err
    apart = "methods={x: {}}", "sweep.methods.x.type=[a/in_a.Nearest, b/in_b.Nearest]"
    sgr("run", study, *sets(*apart, "noise.levels=0"))
    nearest, farthest = table("sweep")["error_mean"]
    assert nearest < 0.3 < 0.9 < farthest


def test_a_method_is_computed_again_when_a_file_that_it_is_given_changes(sgr, study):
    code = """
    class Constant(Base):
        def __init__(self, path=None):
            self.path = path

        def predict(self, X):
            return np.loadtxt(self.path)[np.arange(len(X)) // 7]
    """
    write("constant.py", BASE_ESTIMATOR + code)
    for content, error, reused in (("0 1 2 3", 0, 0), ("0 1 2 3", 0, 6), ("0 1 2 2", 0.25, 0)):
        Path("answers.txt").write_text(content)
        sgr("run", study, "--set", "methods={constant.Constant: {path: answers.txt}}")
        assert (set(table("trials")["error_rate"]), manifest()["trials_reused"]) == (
            {error},
            reused,
        )


@pytest.mark.parametrize("pattern", provenance.TRIAL_CODE)
def test_each_pattern_of_the_trial_code_matches_a_file(pattern):
    assert any(provenance.PACKAGE.glob(pattern))
