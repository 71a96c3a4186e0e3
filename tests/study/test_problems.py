"""What a method is given for testing and for validation."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from support.studies import (
    FIXED_SPLIT,
    GROUPED,
    KNN,
    noisy_split,
    record_spy_calls,
    spy_fits,
    table,
)

from sgr_cli.common.seeds import random_stream
from sgr_cli.study.splits import draw_folds


def test_validation_rows_are_scored_against_noisy_labels_and_never_trained_on(sgr, patients):
    patients.loc[100:149, "part"] = "val"
    patients.to_csv("patients.csv", index=False)
    calls = spy_fits(sgr, patients, *FIXED_SPLIT, "splits.count=1", "noise.levels=1")
    assert [{*train["part"]} for train, _, _ in calls] == [{"train"}] * 4
    assert [{*queries["part"]} for _, _, queries in calls] == [{"test"}] * 2 + [{"val"}] * 2
    # With every label flipped, a method agrees with the noisy labels and not with the true ones.
    assert table("trials")["validation_error"].max() < 0.4 < table("trials")["error_rate"].min()


def test_groups_stay_whole_in_validation_folds(sgr, patients):
    calls = spy_fits(sgr, patients, GROUPED)
    assert len(calls) == 2 * 2 * 6
    for train, _, queries in calls:
        assert not set(train["patient"]) & set(queries["patient"])
    assert set(table("trials")["n_train"]) == {100}


def test_true_labels_reach_no_method_and_no_validation(sgr, people):
    shown, before = record_spy_calls(sgr, "people.yaml"), table("trials")
    people.assign(truth=np.roll(people["truth"], 1)).to_csv("people.csv", index=False)
    assert record_spy_calls(sgr, "people.yaml") == shown
    assert len(shown) == 2 * 2 * 6 * 2  # splits, settings, the test and five draw_folds, two calls
    choice = ["validation_error", "selected"]
    assert table("trials")[choice].equals(before[choice])
    assert (table("trials")["errors"] > before["errors"]).all()


def test_validation_scores_settings_on_the_noisy_training_labels_alone(sgr, study):
    sgr("run", study, "--set", "selection=validation", "--set", KNN)
    trials = table("trials").query("method == 'knn'")
    for (number, level), group in trials.groupby(["split", "noise"]):
        train, noisy, _, _ = noisy_split(study, int(number), level)
        wrong = np.zeros(3)
        for part in draw_folds(20, 5, random_stream(0, "folds", int(number))):
            for position, k in enumerate([1, 3, 5]):
                model = KNeighborsClassifier(k).fit(train[part.train], noisy[part.train])
                wrong[position] += (model.predict(train[part.test]) != noisy[part.test]).sum()
        assert group["validation_error"].to_numpy() == pytest.approx(wrong / 20)
        assert np.flatnonzero(group["selected"]).tolist() == [wrong.argmin()]
