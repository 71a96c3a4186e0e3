"""One trial of a finished run, computed again so that it can be looked into."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from threadpoolctl import threadpool_limits

from sgr_cli.classifiers.trial_fitting import fit_and_predict
from sgr_cli.common.errors import InputError, check_choice, listing
from sgr_cli.study.config.loading import load_config
from sgr_cli.study.plan import Study, plan_study
from sgr_cli.study.results.reading import DEFAULT_LEVEL, Run, config_file, is_sweep, read_run
from sgr_cli.study.splits import Split


@dataclass(frozen=True)
class Replay:
    """Labels are positions in `study.data.classes`, and `split` holds rows of its data set."""

    run: Run
    method: str
    record: pd.Series  # its row of trials.csv
    study: Study
    split_number: int
    level: float
    split: Split
    X_train: np.ndarray  # the features, as the method saw them
    X_test: np.ndarray
    y_train: np.ndarray  # that it was trained on
    y_train_true: np.ndarray  # the true labels of the training samples
    y_test: np.ndarray  # and of the queries
    model: Any  # fitted
    predicted: np.ndarray

    def query_picture(self, row: int) -> Image.Image | None:
        """A row of the data set as it was tested, with any corruption."""
        study, corruption = self.study, self.study.config.corruption
        if study.corrupted_images and corruption and corruption.applies_to("test"):
            return study.corrupted_images.picture(row)
        return None if study.data.dataset.pictures is None else study.data.dataset.pictures[row]


def replay(
    folder: Path, method: str, split: int | None = None, noise: float | None = None
) -> Replay:
    """The selected trial. By default it is of the first split, at the level nearest 0.2."""
    run = _read(folder)
    check_choice("--method", method, run.manifest.methods)
    if method not in run.classifiers:
        raise InputError(f"{method} only scores labels, so it has no test errors to show.")
    number, level = 1 if split is None else split, _level(run, noise)
    if not 1 <= number <= run.n_splits:
        raise InputError(f"--split cannot be {number}. This run has splits 1 to {run.n_splits}.")
    chosen = run.trials.query("method == @method and split == @number and noise == @level")
    if not chosen["selected"].any():
        raise InputError(f"{method} has no result on this split: {chosen['status'].iloc[0]}")
    position = int(chosen["selected"].to_numpy().argmax())  # the rows are in the order of the grid
    trial = chosen.iloc[position]

    study = plan_study(load_config(config_file(folder)), folder)
    hint = f"Run the study again: sgr run {config_file(folder)} --out {folder}"
    if study.data_checksum != run.manifest.data.checksum:
        raise InputError(f"The data has changed since this run. {hint}")
    same = next((each for each in study.methods if each.label == method), None)
    if not same or same.n_settings != len(chosen) or number > study.n_splits:
        raise InputError(f"The config has changed since this run. {hint}")
    setup, truth, setting = study.split_data(number), study.y_true, same.settings()[position]
    if same.type.is_coding and not run.manifest.has_metric:
        setting |= {"intercept": False}  # stored runs that name no metric have no intercept
    labelling = min(study.noisy_labels(number), key=lambda x: abs(x.level - level))
    with threadpool_limits(1):
        problem = setup.problem([labelling])
        ((outcome,),) = fit_and_predict(same.type.build(setting, setup.seed), problem)
    predicted = np.asarray(outcome.predicted)
    clean, truth = truth[setup.split.train], truth[setup.split.test]
    if (errors := np.count_nonzero(predicted != truth)) != trial["errors"]:
        raise InputError(
            f"{method} now makes {errors} errors on this split, and the run recorded "
            f"{trial['errors']:.0f}: the method or the config has changed. {hint}"
        )
    return Replay(
        run=run,
        method=method,
        record=trial,
        study=study,
        split_number=number,
        level=level,
        split=setup.split,
        X_train=problem.train,
        X_test=problem.queries,
        y_train=labelling.train,
        y_train_true=clean,
        y_test=truth,
        model=outcome.model,
        predicted=predicted,
    )


def _read(folder: Path) -> Run:
    if is_sweep(folder):
        points = sorted(path.parent for path in folder.glob("*/trials.csv"))
        raise InputError(f"{folder} is a sweep. Name one of its points: {listing(points, 2)}.")
    if not (folder / "trials.csv").exists():
        raise InputError(f"There is no trials.csv in {folder}. Name a folder that `sgr run` wrote.")
    return read_run(folder)


def _level(run: Run, noise: float | None) -> float:
    level = run.nearest_level(DEFAULT_LEVEL if noise is None else noise)
    # A level that follows from the data has more digits than anyone types.
    slack = 0.005 if run.manifest.noise_kind in ("given", "transition") else 1e-9
    if noise is not None and not abs(level - noise) <= slack:
        levels = listing(f"{level:g}" for level in run.levels)
        raise InputError(f"--noise cannot be {noise:g}. This run has the levels {levels}.")
    return level
