"""Write a finished run or sweep into its folder: the tables, the config and the manifest."""

import logging
import platform
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sgr_cli
from sgr_cli.classifiers.outcomes import NOT_CONVERGED, SUCCESS_STATUSES
from sgr_cli.common.errors import listing, pluralize
from sgr_cli.study import provenance
from sgr_cli.study.computing import Computation
from sgr_cli.study.config.loading import dump_config
from sgr_cli.study.config.schema import Config
from sgr_cli.study.config.sweeps import Point, format_value
from sgr_cli.study.metrics import METRICS, UNKNOWN_LEVEL
from sgr_cli.study.plan import Study
from sgr_cli.study.results import summary
from sgr_cli.study.results.checkpoint import Checkpoint
from sgr_cli.study.results.comparisons import (
    Design,
    compare_by_level,
    compare_overall,
    count_independent_samples,
)
from sgr_cli.study.results.extending import trial_conditions
from sgr_cli.study.results.folder import recorded_checksums, replace_results
from sgr_cli.study.results.grid_edges import grid_edge_notice
from sgr_cli.study.results.manifest import (
    FORMAT_VERSION,
    CorruptionInfo,
    DataInfo,
    PointInfo,
    RunManifest,
    SweepManifest,
    Timings,
    checksum,
    find_manifest,
)
from sgr_cli.study.results.ranks import Ranking, rank_methods
from sgr_cli.study.results.reading import CONFIG, DATA_KEYS, Run, Sweep
from sgr_cli.study.results.tables import (
    RUN_TABLES,
    SUMMARY_COLUMNS,
    TRIAL_COLUMNS,
    format_table,
    parse_table,
    table_columns,
)
from sgr_cli.study.splits import stratification_labels

_NO_TEST_NOTICE = (
    "No two methods are tested against each other. The split is fixed, so a training set that "
    "happens to suit one method cannot be told from a real difference. For verdicts, train on a "
    "random part of each class, as with splits.train_fraction: 0.5."
)
log = logging.getLogger(__name__)


def expected_files(study: Study) -> list[str]:
    """Return the CSV files that a run is sure to write. detection.csv depends on its methods."""
    names = ["trials.csv", "summary.csv", "comparisons.csv", "overall.csv", "noise.csv"]
    return [*names, "timings.csv"] if "seconds" in (study.config.measures or []) else names


def write_run(
    folder: Path, computation: Computation, trials: pd.DataFrame, config_path: Path | None
) -> Run:
    """Write the results of these trials, and return them as `read_run` would.

    `config_path` is the file of the config that is being run, which is never replaced.
    """
    study, config = computation.study, computation.study.config
    design = _make_design(study)
    trials = summary.select_settings(trials, config.selection, METRICS[config.metric])
    measures = summary.collect_measures(study, trials)
    notices = [*measures.failures, *_trial_notices(study, design, trials)]
    for notice in notices:
        log.warning("%s: %s", config.name, notice)
    tables = _make_tables(study, design, trials, measures.table)
    manifest = _make_manifest(computation, design, trials).model_copy(
        update={
            "measures": list(measures.table),
            "measured": measures.names,
            "measures_failed": len(measures.failures),
            "notices": [*(_strip_paths(notice, study) for notice in study.notices), *notices],
            "detection_rows": len(tables.get("detection", [])),
        }
    )
    texts = {
        f"{name}.csv": format_table(table[table_columns(name, manifest)])
        for name, table in tables.items()
    }
    config_yaml = dump_config(config, study.folder, folder)

    # Results from a checkout keep their manifest if they are reproduced, so Git sees no change.
    old_manifest, old_checksums = find_manifest(folder, RunManifest), recorded_checksums(folder)
    is_checkout = not Checkpoint(folder).written_flag.exists()
    has_same_data = old_manifest is not None and old_manifest.data.checksum == study.data_checksum
    manifest = replace_results(
        folder,
        texts,
        config_yaml,
        manifest,
        config_path,
        keep_manifest=is_checkout and has_same_data,
    )
    n_reused = computation.n_trials_reused
    if not n_reused or (is_checkout and n_reused < study.n_trials):
        _log_whether_reproduced(folder, old_checksums, texts | {CONFIG: config_yaml})

    contents = {Path(name).stem: text.encode() for name, text in texts.items()}
    parsed = {name: parse_table(name, contents.get(name), manifest) for name in RUN_TABLES}
    return Run(**parsed, config=config_yaml, manifest=manifest)


def _make_design(study: Study) -> Design:
    """Return what the paired tests must know about the study's splits."""
    config, groups, first = study.config, study.data.dataset.groups, study.splits[1]
    if not len(first.test):
        return Design()
    testable, trained_share = np.arange(len(study.y_true)), 1.0
    if study.has_fixed_split:
        testable, y = first.test, stratification_labels(config, study.data)
        n_available = np.bincount(y[study.predefined_splits[0].train])
        n_used = np.bincount(y[first.train], minlength=len(n_available))
        trained_share = float((n_used / np.maximum(n_available, 1)).max())  # of any one class
    return Design(
        metric=config.metric,
        focus=config.compare,
        fixed_split=study.has_fixed_split,
        trained_share=trained_share,
        given_labels=config.noise.kind == "given",
        n_independent=count_independent_samples(
            study.y_true[testable], None if groups is None else groups[testable], config.metric
        ),
    )


def _make_tables(
    study: Study, design: Design, trials: pd.DataFrame, measures: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Return the run's tables by their names. They may have more columns than their files."""
    of_classifiers = trials[trials["predicts"]]
    tables = {
        "trials": trials[[*TRIAL_COLUMNS, "validation_accuracy"]].join(measures),
        "summary": summary.summary_table(of_classifiers, measures),
        "comparisons": compare_by_level(of_classifiers, design),
        "overall": compare_overall(of_classifiers, design),
        "noise": summary.noise_table(study),
    }
    if len(detection := summary.detection_table(trials)):
        tables["detection"] = detection
    if "seconds" in measures:
        tables["timings"] = tables["trials"]
    return tables


def _trial_notices(study: Study, design: Design, trials: pd.DataFrame) -> Iterator[str]:
    """Yield what a reader of the results must know about the trials."""
    counts = trials[trials["status"] == NOT_CONVERGED].groupby("method", sort=False).size()
    if len(counts):
        where = listing(f"{label} in {pluralize(n, 'trial')}" for label, n in counts.items())
        yield f"A method warned that it had not converged: {where}. These results count."
    n_classifiers = sum(method.type.predicts for method in study.methods)
    if not design.allows_test and n_classifiers > 1:
        yield _NO_TEST_NOTICE
    if notice := grid_edge_notice(study.methods, trials):
        yield notice


def _strip_paths(notice: str, study: Study) -> str:
    """Reduce the data's paths in a notice to file names, so that the manifest can be shared."""
    data = study.config.data.located(study.folder)
    for path in filter(None, [data.source, data.labels]):
        notice = notice.replace(path, Path(path).name or path)
    return notice


def _make_manifest(computation: Computation, design: Design, trials: pd.DataFrame) -> RunManifest:
    """Return the manifest, apart from what follows from the measures, notices and tables."""
    study, config = computation.study, computation.study.config
    versions = {"sgr": sgr_cli.__version__, "python": platform.python_version()}
    versions |= provenance.library_versions()
    versions |= {name: version(name) for name in ("pillow", "scikit-image")}
    versions |= dict(sorted(study.external_code.versions.items()))
    return RunManifest(
        format_version=FORMAT_VERSION,
        name=config.name,
        about=config.about,
        methods=[method.label for method in study.methods],
        types={method.label: method.type_name for method in study.methods},
        detectors=[method.label for method in study.methods if not method.type.predicts],
        selection=config.selection,
        metric=config.metric,
        compare=config.compare,
        noise_kind=Path(config.noise.kind).name,
        levels=[None if level == UNKNOWN_LEVEL else level for level in study.noise.levels],
        fixed_split=study.has_fixed_split,
        is_tested=design.allows_test,
        validation_set=bool(len(study.splits[1].validation)),
        grouped=study.data.dataset.groups is not None,
        corruption=CorruptionInfo(**vars(config.corruption)) if config.corruption else None,
        data=DataInfo(
            source=Path(config.data.source).name or ".",
            name=config.data.name,
            checksum=study.data_checksum,
            n_samples=len(study.y_true),
            n_features=study.n_features,
            feature_kind=config.features.kind,
            reduce=config.features.reduce,
            whitened=bool(config.features.whiten),
            n_classes=len(study.data.classes),
        ),
        classes=study.shared_data.classes,
        versions=versions,
        commit=provenance.find_commit(),
        source_checksum=provenance.source_digest(),
        timings=Timings(
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            compute_seconds=round(computation.seconds, 2),
        ),
        # JSON has no infinity, which stands for a solve that gave no bound at all.
        worst_duality_gap=float(trials["gap"].max()) if (trials["gap"] < np.inf).all() else None,
        trials=study.n_trials,
        trials_failed=int((~trials["status"].isin(SUCCESS_STATUSES)).sum()),
        trials_reused=computation.n_trials_reused,
        units=study.n_units,
        units_reused=computation.n_units_reused,
        conditions=trial_conditions(study),
    )


def _log_whether_reproduced(
    folder: Path, old_checksums: dict[str, str], texts: dict[str, str]
) -> None:
    """Log that the new files equal the folder's earlier ones, or that one config gave both."""
    is_equal = {
        name: old_checksums[name] == checksum(text.encode())
        for name, text in texts.items()
        if name in old_checksums and name != "timings.csv"
    }
    has_same_config = is_equal.pop(CONFIG, False)
    if is_equal and all(is_equal.values()):
        log.info("This reproduces the results in %s byte for byte.", folder)
    elif has_same_config:
        differing = listing(name for name, equal in is_equal.items() if not equal)
        log.warning("The new results replace those in %s, and differ in %s.", folder, differing)


def write_sweep(
    folder: Path,
    config: Config,
    config_yaml: str,
    config_path: Path | None,
    points: list[Point],
    runs: list[Run],
) -> Sweep:
    """Write the tables that join the runs of a sweep's points, and return the sweep."""
    numeric_keys = [
        key
        for key in config.sweep
        if all(type(point.values[key]) in (int, float) for point in points)  # not bool
    ]
    manifest = SweepManifest(
        format_version=FORMAT_VERSION,
        name=config.name,
        about=config.about,
        points=[
            PointInfo(folder=point.folder, values=_point_cells(point, numeric_keys), data_set=name)
            for point, name in zip(points, _name_data_sets(points, runs), strict=True)
        ],
    )
    sweep = Sweep(manifest, runs)
    texts = {"sweep.csv": format_table(sweep.summary)}
    if len(detection := sweep.joined("detection")):
        texts["detection.csv"] = format_table(detection)
    if config.sweep.keys() & DATA_KEYS and (ranking := _rank_over_data_sets(sweep, config.compare)):
        manifest = manifest.model_copy(update={"ranking": ranking})
        texts["ranks.csv"] = format_table(ranking.table)
    return Sweep(replace_results(folder, texts, config_yaml, manifest, config_path), runs)


def _point_cells(point: Point, numeric_keys: list[str]) -> dict[str, Any]:
    """Return a point's values by their columns in sweep.csv. Only numeric keys stay numbers."""
    cells = {}
    for key, value in point.values.items():
        if key == "data" and value.get("name"):
            value = value["name"]
        elif key not in numeric_keys:
            value = format_value(value)
        cells[f"sweep.{key}" if key in SUMMARY_COLUMNS else key] = value
    return cells


def _name_data_sets(points: list[Point], runs: list[Run]) -> list[str]:
    """Return a name for each point's data set. Points with one source or one content share it."""
    known: dict[str, str] = {}  # by the source, and by the checksum of the content
    names: list[str] = []
    for point, run in zip(points, runs, strict=True):
        section, data = point.config.data, run.manifest.data
        source = repr((Path(section.source), section.variable, section.synthetic))
        name = known.get(source) or known.get(data.checksum)
        if name is None:
            name = data.name or data.source
            if name in names:
                name += f" ({len(names) + 1})"
        known[source] = known[data.checksum] = name
        names.append(name)
    return names


def _rank_over_data_sets(sweep: Sweep, focus: str | None) -> Ranking | None:
    """Rank the methods, if at least two have complete results in one metric on two data sets."""
    if len({run.metric for run in sweep.runs}) > 1 or len(losses := sweep.losses) < 2:
        return None
    complete = losses.dropna(axis="columns")
    if left_out := [label for label in losses if label not in complete]:
        log.warning("These methods lack some results, so are not ranked: %s.", listing(left_out))
    return rank_methods(complete, focus) if complete.shape[1] > 1 else None
