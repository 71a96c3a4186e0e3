"""The Python interface to studies: `run_study` and `load_run`."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from sgr_cli.common.errors import InputError
from sgr_cli.study.config.loading import config_from_dict, load_config
from sgr_cli.study.results.reading import Run, Sweep, is_sweep, read_run, read_sweep
from sgr_cli.study.results.tables import RUN_TABLES, mask_unknown_level
from sgr_cli.study.runner import Runner, warn_of_failures
from sgr_cli.study.workers import LocalWorkers


@dataclass(frozen=True, repr=False, eq=False)
class StudyResults:
    """The tables of a finished study. `run_study` describes them."""

    trials: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame
    overall: pd.DataFrame
    detection: pd.DataFrame
    manifest: dict[str, Any]
    ranks: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["method", "mean_rank"])
    )
    noise: pd.DataFrame = field(default_factory=pd.DataFrame)
    timings: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        return f"<StudyResults {self.manifest['name']!r}: {len(self.trials):,} trials>"


def run_study(
    config: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    *,
    jobs: int | None = 1,
    fresh: bool = False,
) -> StudyResults:
    """Run a study, as `sgr run` does.

    Parameters
    ----------
    config : path or dict
        A config file, or its keys as a dict. In a dict, paths start at the working folder, and a
        method's "type" may be a class, and a measure or a kind of noise a function.
    out : path, optional
        The run's folder, whose finished trials are reused. Without it, no file is kept.
    jobs : int or None, default=1
        How many processes compute. None gives one for each core.
    fresh : bool, default=False
        Discard the finished trials in `out`.

    Returns
    -------
    StudyResults
        Its DataFrames `trials`, `summary`, `comparisons`, `overall`, `detection`, `noise`,
        `timings` and `ranks` hold the CSV files of those names, and are empty where the study has
        no such file. For a sweep, each joins the tables of all points, with a column for each swept
        key. The dict `manifest` says where the numbers came from.

    Examples
    --------
    >>> study = run_study({
    ...     "data": {"source": "digits"},
    ...     "splits": {"count": 2, "train_per_class": 5},
    ...     "noise": {"levels": [0, 0.4]},
    ...     "methods": {"svm": {"C": 10}},
    ... })
    >>> study.trials["n_flipped"].tolist()
    [0, 20, 0, 20]
    """
    if isinstance(config, Mapping):
        path, parsed = None, config_from_dict(config)
    else:
        path = Path(config).expanduser()
        parsed = load_config(path)
    with ExitStack() as stack:
        folder = Path(out or stack.enter_context(tempfile.TemporaryDirectory())).expanduser()
        runner = Runner(parsed, path, folder, fresh)
        runner.check()
        workers = stack.enter_context(closing(LocalWorkers(jobs)))
        finished = runner.run(workers, on_progress=lambda n_units: None)
    warn_of_failures(finished)
    return _to_study_results(finished)


def load_run(folder: str | os.PathLike[str]) -> StudyResults:
    """Read the results of a finished study or sweep.

    Parameters
    ----------
    folder : path
        A folder that `sgr run` or `run_study` wrote.

    Returns
    -------
    StudyResults
        As from `run_study`.

    Examples
    --------
    >>> load_run("results/yale").summary["method"].unique().tolist()  # in the checkout
    ['svm', 'src', 'group_lasso', 'sgrc']
    """
    folder = Path(folder).expanduser()
    if is_sweep(folder):
        return _to_study_results(read_sweep(folder))
    if not (folder / "trials.csv").exists():
        raise InputError(f"There is no trials.csv in {folder}. Name a folder that `sgr run` wrote.")
    return _to_study_results(read_run(folder))


def _to_study_results(finished: Run | Sweep) -> StudyResults:
    """Return the public form of a run's tables, or of a sweep's joined ones."""
    if isinstance(finished, Run):
        tables = {name: getattr(finished, name) for name in RUN_TABLES}
    else:
        tables = {name: finished.joined(name) for name in RUN_TABLES}
        if finished.ranking:
            tables["ranks"] = finished.ranking.table
    published = {name: mask_unknown_level(table) for name, table in tables.items()}
    return StudyResults(**published, manifest=finished.manifest.as_dict())
