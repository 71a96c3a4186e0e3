"""Reading, validating and saving a config."""

from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sgr_cli.common.errors import InputError
from sgr_cli.study.config.loading import dump_config, load_config
from sgr_cli.study.plan import plan_study

ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)
)
KEYS = [
    *("name", "seed", "data", "data.source", "data.label", "data.image_shape", "data.variable"),
    *("features", "features.size", "features.kind", "features.whiten", "splits", "splits.count"),
    *("splits.files", "splits.train_fraction", "splits.train_per_class", "noise.kind"),
    *("noise.levels", "noise.matrix", "lambdas", "loss", "methods", "methods.sgrc", "methods.x"),
    *("methods.sgrc.clip", "methods.sgrc.type", "methods.sgrc.lambda", "methods.sgrc.loss"),
    *("methods.svm.C", "methods.svm.gamma", "methods.overlapping_group_lasso.groups"),
]
words = st.sampled_from(["matrix", "hog", "src", "*", "", "a.b", "~x", ".", "sklearn.svm.SVC"])
numbers = st.integers(-2, 9) | st.floats() | st.just(10**400)
values = st.recursive(
    st.none() | st.booleans() | numbers | words | st.text("a1 \0\n=é{", max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2),
    max_leaves=5,
)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new), "utf-8")


def test_exponents_are_numbers_in_the_file_in_overrides_and_after_saving(study):
    edit(study, "[0.01, 0.1]", "[1e-3, 1.0e3]")
    config = load_config(study, ["methods.svm.C=[1e-5, 1e20]"])
    study.write_text(dump_config(config, Path(), Path()))
    assert load_config(study) == config
    assert config.lambdas == [0.001, 1000]
    assert config.methods["svm"]["C"] == [0.00001, 10**20]


@pytest.mark.parametrize("name", ["no", "007", "1e3", "Zoë"])
def test_a_name_stays_text(study, name):
    study.write_text(dump_config(load_config(study, [f"name={name}"]), Path(), Path()), "utf-8")
    assert load_config(study).name == name


def test_one_level_is_a_list_of_one(study):
    assert load_config(study, ["noise.levels=0.2"]).noise.levels == [0.2]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_is_the_same(study, encoding):
    clean = load_config(study)
    study.write_text(study.read_text(), encoding, newline="\r\n")
    assert load_config(study) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("count: 3", "count: yes", "line 5: splits.count needs a number"),
        ("selection: test", "name: other", "line 10: 'name' is already on line 1"),
        ("lambdas:", "lamdas:", "line 9: unknown key 'lamdas'. Did you mean 'lambdas'?"),
        ("[0, 0.2]", "[10, 20]", "levels are shares of 1"),
        ("[0, 0.2]", "0,2", "Write a number as 0.2"),
        ("[0.01, 0.1]", "[0.01, 2]", "methods.sgrc: Without mu2"),
        ("name: small", "name: ../x", "names a folder"),
        ("name: small", "name: !!python/object/apply:os.getcwd []", "is not allowed"),
        ("name: small", ALIAS_BOMB, "Too many"),
        ("name: small", "#" * 1_000_001, "past the limit"),
        ("  count", "\tcount", "Use spaces, not tabs"),
        ("name: small", "name:\xa0small", "no-break spaces"),
        ("count: 3", "count: 99999999", "Too many trials"),
        ("per_class: 5", "per_class: 12", "class '1' has 12"),
        ("digits.npz", "gone.npz", "No such file or folder: gone.npz"),
        ("sgrc: {}", "sgrcc: {}", "Did you mean 'sgrc'?"),
        ("sgrc: {}", "sgrc: {clips: 1}", "Did you mean 'clip'?"),
        ("sgrc: {}", "x: {type: pathlib.Path}", "not a scikit-learn estimator"),
        ("sgrc: {}", "x: {type: sklearn.svm.SVR}", "not a classifier"),
        ("sgrc: {}", "x: {type: sklearn.svm.SVC, C: -1}", "'C' parameter"),
        ("sgrc: {}", "l0: {loss: l1}", "methods.l0:"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_config_is_refused_before_any_work(sgr, study, old, new, message):
    edit(study, old, new)
    assert message in sgr("run", study, status=2).err
    assert not Path("results").exists()


@settings(max_examples=600)
@given(st.sampled_from(KEYS), values)
def test_any_value_gives_a_study_or_a_clear_error(study, key, value):
    try:
        planned = plan_study(load_config(study, [f"{key}={yaml.safe_dump(value)}"]), Path())
    except InputError as error:
        assert 0 < len(str(error)) < 600
    else:
        assert planned.n_trials > 0


@settings(max_examples=300)
@given(
    st.integers(0, 200),
    st.integers(0, 9),
    st.binary(max_size=5) | st.text("-:[]{}&*!\n'\"#?", max_size=4).map(str.encode),
)
def test_any_edit_of_the_text_gives_a_config_or_an_input_error(study, start, length, junk):
    text, damaged = study.read_bytes(), Path("damaged.yaml")
    damaged.write_bytes(text[:start] + junk + text[start + length :])
    with suppress(InputError):
        assert load_config(damaged).methods
