"""Writing a finished run into its folder, with where its numbers came from."""

import logging
import platform
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

import sgr_cli
from sgr_cli.classifiers.outcomes import NOT_CONVERGED, SUCCESS_STATUSES
from sgr_cli.common.errors import listing, pluralize
from sgr_cli.study import provenance
from sgr_cli.study.computing import Computed
from sgr_cli.study.config.loading import config_text
from sgr_cli.study.measures import tabulate
from sgr_cli.study.metrics import METRICS, UNKNOWN_LEVEL
from sgr_cli.study.plan import Study
from sgr_cli.study.results.comparisons import (
    Design,
    compare_by_level,
    compare_overall,
    count_independent_samples,
)
from sgr_cli.study.results.folder import publish, recorded_files, was_written_here
from sgr_cli.study.results.grid_edges import grid_edge_notice
from sgr_cli.study.results.manifest import (
    FORMAT_VERSION,
    CorruptionFacts,
    DataFacts,
    RunManifest,
    Timings,
    checksum,
    find_manifest,
)
from sgr_cli.study.results.reading import CONFIG, Run
from sgr_cli.study.results.replacing import conditions
from sgr_cli.study.results.summary import (
    NOISE_COLUMNS,
    TRIAL_COLUMNS,
    detection_table,
    summarise,
    with_selection,
)
from sgr_cli.study.results.tables import RUN_TABLES, columns_of, parse_table, table_text

_UNTESTED = (
    "No two methods are tested against each other. The split is fixed, so a training set that "
    "happens to suit one method cannot be told from a real difference. For verdicts, train on a "
    "random part of each class, as with splits.train_fraction: 0.5."
)
log = logging.getLogger(__name__)


def sure_files(study: Study) -> list[str]:
    """The tables that the run writes, whatever its methods do."""
    names = ["trials.csv", "summary.csv", "comparisons.csv", "overall.csv", "noise.csv"]
    return [*names, "timings.csv"] if "seconds" in (study.config.measures or []) else names


def write_run(folder: Path, source: Path | None, study: Study, computed: Computed) -> Run:
    """`source` is the config's file, if it has one."""
    config, design = study.config, _design(study)
    trials = with_selection(computed.trials, config.selection, METRICS[config.metric])
    measured = tabulate(config, study.measures, trials)
    remarks = [*measured.failures, *_remarks(study, design, trials)]
    for remark in remarks:
        log.warning("%s: %s", config.name, remark)
    tables = _tables(study, design, trials, measured.table)
    facts = {
        "measures": list(measured.table),
        "measured": measured.names,
        "measures_failed": len(measured.failures),
        "notices": [*(_without_paths(notice, study) for notice in study.notices), *remarks],
        "detection_rows": len(tables.get("detection", [])),
    }
    manifest = _manifest(study, computed, design).model_copy(update=facts)
    texts = {
        f"{name}.csv": table_text(table[columns_of(name, manifest)])
        for name, table in tables.items()
    }
    config_yaml = config_text(config, study.folder, folder)

    # Results from a checkout keep their manifest if they are reproduced, so Git sees no change.
    earlier, recorded = find_manifest(folder, RunManifest), recorded_files(folder)
    is_checked_out = not was_written_here(folder)
    has_same_data = earlier is not None and earlier.data.checksum == study.data_checksum
    keep_manifest = is_checked_out and has_same_data
    manifest = publish(folder, texts, config_yaml, manifest, source, keep_manifest)
    if not computed.trials_reused or (is_checked_out and computed.trials_reused < study.n_trials):
        _tell_if_reproduced(folder, recorded, texts | {CONFIG: config_yaml})

    contents = {Path(name).stem: text.encode() for name, text in texts.items()}
    parsed = {name: parse_table(name, contents.get(name), manifest) for name in RUN_TABLES}
    return Run(**parsed, config=config_yaml, manifest=manifest)


def _tables(
    study: Study, design: Design, trials: pd.DataFrame, measures: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    predicted = trials[trials["predicts"]]
    with_measures = trials[[*TRIAL_COLUMNS, "validation_accuracy"]].join(measures)
    tables = {
        "trials": with_measures,
        "summary": summarise(predicted, measures),
        "comparisons": compare_by_level(predicted, design),
        "overall": compare_overall(predicted, design),
        "noise": _noise_table(study),
    }
    if len(detection := detection_table(trials)):
        tables["detection"] = detection
    if "seconds" in measures:
        tables["timings"] = with_measures
    return tables


def _remarks(study: Study, design: Design, trials: pd.DataFrame) -> Iterator[str]:
    """What a reader of the results must know of the trials."""
    counts = trials[trials["status"] == NOT_CONVERGED].groupby("method", sort=False).size()
    if len(counts):
        where = listing(
            f"{label} in {pluralize(count, 'trial')}" for label, count in counts.items()
        )
        yield f"A method warned that it had not converged: {where}. These results count."
    n_classifiers = sum(method.type.predicts for method in study.methods)
    if not design.allows_test and n_classifiers > 1:
        yield _UNTESTED
    if at_the_edge := grid_edge_notice(study.methods, trials):
        yield at_the_edge


def _tell_if_reproduced(folder: Path, recorded: dict[str, str], texts: dict[str, str]) -> None:
    """Compare the new files with the checksums that the folder's earlier results had."""
    agrees = {
        name: recorded[name] == checksum(text.encode())
        for name, text in texts.items()
        if name in recorded and name != "timings.csv"
    }
    is_same_study = agrees.pop(CONFIG, False)
    if agrees and all(agrees.values()):
        log.info("This reproduces the results in %s byte for byte.", folder)
    elif is_same_study:
        differing = listing(name for name in agrees if not agrees[name])
        log.warning("The new results replace those in %s, and differ in %s.", folder, differing)


def _noise_table(study: Study) -> pd.DataFrame:
    """How many training samples of each class got each label, where that is known and not 0."""
    names, rows = study.shared.classes, []
    for number, labellings in study.labellings.items():
        clean = study.y_true[study.splits.split(number).train]
        for each in labellings if clean.min() >= 0 else []:
            cells, counts = np.unique(clean * len(names) + each.train, return_counts=True)
            rows += [
                (number, each.level, names[cell // len(names)], names[cell % len(names)], count)
                for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
            ]
    return pd.DataFrame(rows, columns=NOISE_COLUMNS)


def _design(study: Study) -> Design:
    config, groups = study.config, study.data.dataset.groups
    tested = study.splits.split(1).test if study.splits.is_fixed else np.arange(len(study.y_true))
    if not len(tested):
        return Design()
    return Design(
        metric=config.metric,
        focus=config.compare,
        fixed_split=study.splits.is_fixed,
        trained_share=study.splits.trained_share,
        given_labels=config.noise.kind == "given",
        n_independent=count_independent_samples(
            study.y_true[tested], None if groups is None else groups[tested], config.metric
        ),
    )


def _without_paths(notice: str, study: Study) -> str:
    data = study.config.data.located(study.folder)
    for path in filter(None, [data.source, data.labels]):
        notice = notice.replace(path, Path(path).name or path)
    return notice


def _manifest(study: Study, computed: Computed, design: Design) -> RunManifest:
    config, data, trials = study.config, study.data, computed.trials
    versions = {"sgr": sgr_cli.__version__, "python": platform.python_version()}
    versions |= provenance.library_versions()
    versions |= {name: version(name) for name in ("pillow", "scikit-image")}
    versions |= dict(sorted(study.code.versions.items()))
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
        levels=[None if level == UNKNOWN_LEVEL else level for level in study.levels],
        fixed_split=study.splits.is_fixed,
        is_tested=design.allows_test,
        validation_set=bool(len(study.splits.split(1).validation)),
        grouped=data.dataset.groups is not None,
        corruption=CorruptionFacts(**vars(config.corruption)) if config.corruption else None,
        data=DataFacts(
            source=Path(config.data.source).name or ".",
            name=config.data.name,
            checksum=study.data_checksum,
            n_samples=len(data.labels),
            n_features=study.n_features,
            feature_kind=config.features.kind,
            reduce=config.features.reduce,
            whitened=bool(config.features.whiten),
            n_classes=len(data.classes),
        ),
        classes=study.shared.classes,
        versions=versions,
        commit=provenance.commit(),
        source_checksum=provenance.source_digest(),
        timings=Timings(
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            compute_seconds=round(computed.seconds, 2),
        ),
        # JSON has no infinity, which stands for a solve that gave no bound at all.
        worst_duality_gap=float(trials["gap"].max()) if (trials["gap"] < np.inf).all() else None,
        trials=study.n_trials,
        trials_failed=int((~trials["status"].isin(SUCCESS_STATUSES)).sum()),
        trials_reused=computed.trials_reused,
        units=study.n_units,
        units_reused=computed.units_reused,
        conditions=conditions(study),
    )
