"""Computing one trial of a finished run again, to inspect its model and predictions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from threadpoolctl import threadpool_limits

from sgr_cli.classifiers.outcomes import Trial
from sgr_cli.classifiers.trial_fitting import fit_and_predict
from sgr_cli.common.errors import InputError, check_choice, listing
from sgr_cli.study.config.loading import load_config
from sgr_cli.study.plan import Study, plan_study
from sgr_cli.study.results.reading import DEFAULT_LEVEL, Run, config_file, is_sweep, read_run
from sgr_cli.study.splits import Split


@dataclass(frozen=True, eq=False, kw_only=True)
class Replay(Trial):
    """A trial with the run that it is from. Labels are positions in `study.data.classes`."""

    predicted: np.ndarray
    run: Run
    study: Study
    method: str
    record: pd.Series  # its row of trials.csv
    split_number: int
    split: Split  # the rows of the data set that it trained and tested on

    def query_picture(self, row: int) -> Image.Image | None:
        """Return a row of the data set as it was tested, with any corruption, if it is an image."""
        study, corruption = self.study, self.study.config.corruption
        if study.corrupted_images and corruption and corruption.applies_to("test"):
            return study.corrupted_images.picture(row)
        return None if study.data.dataset.pictures is None else study.data.dataset.pictures[row]


def replay(
    folder: Path, method: str, split: int | None = None, noise: float | None = None
) -> Replay:
    """Fit a method again at its selected setting, by default on split 1 and near 20% noise.

    Raises InputError if the data, the config or the number of errors has changed since the run.
    """
    run, split = _read_single_run(folder), 1 if split is None else split
    trials = _find_trials(run, method, split, noise)
    position = int(trials["selected"].to_numpy().argmax())  # the rows are in the order of the grid
    record = trials.iloc[position]

    study = plan_study(load_config(config_file(folder)), folder)
    hint = f"Run the study again: sgr run {config_file(folder)} --out {folder}"
    if study.data_checksum != run.manifest.data.checksum:
        raise InputError(f"The data has changed since this run. {hint}")
    planned = next((m for m in study.methods if m.label == method), None)
    if not planned or planned.n_settings != len(trials) or split > study.n_splits:
        raise InputError(f"The config has changed since this run. {hint}")

    data, setting = study.split_data(split), planned.settings()[position]
    if planned.type.is_coding and not run.manifest.has_metric:
        setting |= {"intercept": False}  # the first release had no intercept
    labels = min(study.noisy_labels(split), key=lambda x: abs(x.level - record["noise"]))
    with threadpool_limits(1):  # as in a study, so that the last digits agree
        problem = data.problem([labels])
        ((outcome,),) = fit_and_predict(planned.type.build(setting, data.seed), problem)
    predicted, y_test = np.asarray(outcome.predicted), study.y_true[data.split.test]
    if (n_errors := np.count_nonzero(predicted != y_test)) != record["errors"]:
        raise InputError(
            f"{method} now makes {n_errors} errors on this split, and the run recorded "
            f"{record['errors']:.0f}: the method or the config has changed. {hint}"
        )
    return Replay(
        model=outcome.model,
        X_train=problem.train,
        y_train=labels.train,
        y_train_true=study.y_true[data.split.train],
        X_test=problem.queries,
        y_test=y_test,
        predicted=predicted,
        transition=labels.transition,
        run=run,
        study=study,
        method=method,
        record=record,
        split_number=split,
        split=data.split,
    )


def _read_single_run(folder: Path) -> Run:
    """Read the run in a folder, or raise InputError if it holds a sweep or no run."""
    if is_sweep(folder):
        points = sorted(path.parent for path in folder.glob("*/trials.csv"))
        raise InputError(f"{folder} is a sweep. Name one of its points: {listing(points, 2)}.")
    if not (folder / "trials.csv").exists():
        raise InputError(f"There is no trials.csv in {folder}. Name a folder that `sgr run` wrote.")
    return read_run(folder)


def _find_trials(run: Run, method: str, split: int, noise: float | None) -> pd.DataFrame:
    """Return a method's trials at one split and level, or raise InputError if none is selected."""
    check_choice("--method", method, run.manifest.methods)
    if method not in run.classifiers:
        raise InputError(f"{method} only scores labels, so it has no test errors to show.")
    level = run.nearest_level(DEFAULT_LEVEL if noise is None else noise)
    # A level that follows from the data has more digits than anyone types.
    tolerance = 0.005 if run.manifest.noise_kind in ("given", "transition") else 1e-9
    if noise is not None and not abs(level - noise) <= tolerance:
        levels = listing(f"{level:g}" for level in run.levels)
        raise InputError(f"--noise cannot be {noise:g}. This run has the levels {levels}.")
    if not 1 <= split <= run.n_splits:
        raise InputError(f"--split cannot be {split}. This run has splits 1 to {run.n_splits}.")
    trials = run.trials.query("method == @method and split == @split and noise == @level")
    if not trials["selected"].any():
        raise InputError(f"{method} has no result on this split: {trials['status'].iloc[0]}")
    return trials
