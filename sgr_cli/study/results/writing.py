"""Writing a finished run into its folder, with where its numbers came from."""

import logging
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

import sgr_cli
from sgr_cli.classifiers.outcomes import NOT_CONVERGED, SOUND
from sgr_cli.common.errors import counted, listing
from sgr_cli.study import provenance
from sgr_cli.study.computing import Computed
from sgr_cli.study.config.loading import config_text
from sgr_cli.study.measures import ACCURACY
from sgr_cli.study.plan import Study
from sgr_cli.study.results.comparisons import Design, compare, independent_samples, overall
from sgr_cli.study.results.edges import edge_notice
from sgr_cli.study.results.folder import publish, recorded_files, was_written_here
from sgr_cli.study.results.manifest import (
    FORMAT_VERSION,
    CorruptionFacts,
    DataFacts,
    RunManifest,
    Timings,
    checksum,
    find_manifest,
)
from sgr_cli.study.results.metrics import METRICS, UNKNOWN_LEVEL
from sgr_cli.study.results.replacing import conditions
from sgr_cli.study.results.run import CONFIG, Run
from sgr_cli.study.results.summary import (
    NOISE_COLUMNS,
    TIMING_COLUMNS,
    TRIAL_COLUMNS,
    detection_table,
    summarise,
    with_selection,
)
from sgr_cli.study.results.tables import RUN_TABLES, columns_of, parse_table, table_text

_UNTESTED = (
    "No two methods are tested against each other: every draw trains on the same samples of a "
    "fixed split, so their luck cannot be told from a real difference. For verdicts, train on a "
    "random part of each class, as with splits.train_fraction: 0.8."
)
log = logging.getLogger(__name__)


def sure_files(study: Study) -> list[str]:
    """The tables that the run writes, whatever its methods do."""
    timings = ["timings"] if "seconds" in (study.config.measures or []) else []
    return [
        f"{name}.csv" for name in ("trials", "summary", "comparisons", "overall", "noise", *timings)
    ]


def write_run(folder: Path, source: Path | None, study: Study, computed: Computed) -> Run:
    """`source` is the config's file, if it has one."""
    config, design = study.config, _design(study)
    trials = with_selection(computed.trials, config.selection, METRICS[config.metric])
    measures, measured, failures = _measures(study, trials)
    predicted = trials[trials["predicts"]]
    tables = {
        "summary": summarise(predicted, measures.drop(columns="seconds", errors="ignore")),
        "comparisons": compare(predicted, design),
        "overall": overall(predicted, design),
        "noise": _noise_table(study),
    }
    if len(detection := detection_table(trials)):
        tables["detection"] = detection
    if "seconds" in measures:
        tables["timings"] = trials.assign(seconds=measures["seconds"])[TIMING_COLUMNS]

    is_untested = not design.allows_test and len(tables["comparisons"]) and study.splits.count > 1
    remarks = [
        *_failure_notices(failures),
        _convergence_notice(trials),
        _UNTESTED if is_untested else None,
        edge_notice(study.methods, trials),
    ]
    for remark in filter(None, remarks):
        log.warning("%s: %s", config.name, remark)
    notices = [_without_paths(notice, study) for notice in study.notices]
    facts = {
        "measures": list(measures),
        "measured": measured,
        "measures_failed": len(failures),
        "is_tested": design.allows_test,
        "notices": [*notices, *filter(None, remarks)],
        "detection_rows": len(detection),
    }
    manifest = _manifest(study, computed).model_copy(update=facts)
    whole = trials[[*TRIAL_COLUMNS, "validation_accuracy"]].join(measures)
    tables = {"trials": whole[columns_of("trials", manifest)], **tables}

    texts = {f"{name}.csv": table_text(table) for name, table in tables.items()}
    stated, before = config_text(config, study.folder, folder), find_manifest(folder, RunManifest)
    is_copy = not was_written_here(folder)
    verdict = _reproduction(folder, texts | {CONFIG: stated})
    has_same_data = before is not None and before.data.checksum == study.data_checksum
    manifest = publish(folder, texts, stated, manifest, source, is_copy and has_same_data)
    if verdict and computed.trials_reused < (study.n_trials if is_copy else 1):
        log.log(*verdict)
    contents = {Path(name).stem: text.encode() for name, text in texts.items()}
    parsed = {name: parse_table(name, contents.get(name), manifest) for name in RUN_TABLES}
    return Run(**parsed, config=stated, manifest=manifest)


def _reproduction(folder: Path, texts: dict[str, str]) -> tuple[int, str] | None:
    """What to say of the results in the folder, if they are those of the same study."""
    recorded = recorded_files(folder)
    agrees = {
        name: recorded[name] == checksum(text.encode())
        for name, text in texts.items()
        if name in recorded and name != "timings.csv"
    }
    is_same_study = agrees.pop(CONFIG, False)
    if agrees and all(agrees.values()):
        return logging.INFO, f"This reproduces the results in {folder} byte for byte."
    if not is_same_study:
        return None
    differing = listing(name for name in agrees if not agrees[name])
    return logging.WARNING, f"The new results replace those in {folder}, and differ in {differing}."


def _measures(study: Study, trials: pd.DataFrame) -> tuple[pd.DataFrame, list[str], pd.DataFrame]:
    """The measures' columns, the measures that filled any, and each failure with its `cause`."""
    config, filled = study.config, []
    asked = [Path(name).name.rpartition(".")[2] for name in config.measures or []]
    parts = (
        {ACCURACY: trials[[ACCURACY]]}
        if ACCURACY in (config.metric, *(config.measures or []))
        else {}
    )
    found = trials["measures"].dropna() if "measures" in trials else pd.Series()
    failures = [
        (name, trials["method"][row], cause)
        for row in found.index
        for name, cause in trials["measure_failures"][row].items()
        if name in asked
    ]
    for each in study.measures:
        part = pd.DataFrame([numbers.get(each.key, {}) for numbers in found], found.index)
        part = part if len(part.columns) else pd.DataFrame(columns=[each.name], dtype=float)
        taken = [name for other in parts.values() for name in other if name in part]
        failures += [(each.name, "", f"another measure gives {name} too") for name in taken]
        parts.setdefault(each.name, part.drop(columns=taken))
        filled += [each.name] if part.notna().any(axis=None) else []
    ordered = [parts[name] for name in dict.fromkeys([*asked, *parts])]
    table = pd.concat([trials[[]], *ordered], axis="columns")
    return table, filled, pd.DataFrame(failures, columns=["measure", "method", "cause"])


def _failure_notices(failures: pd.DataFrame) -> list[str]:
    notices = []
    for name, own in failures.groupby("measure", sort=False):
        _, method, cause = own.iloc[0]
        where = (
            f" in {counted(len(own), 'trial')}, first with the method {method}" if method else ""
        )
        notices.append(f"The measure {name} failed{where}: {cause.rstrip('.')}. The trials stand.")
    return notices


def _convergence_notice(trials: pd.DataFrame) -> str | None:
    counts = trials[trials["status"] == NOT_CONVERGED].groupby("method", sort=False).size()
    if counts.empty:
        return None
    where = listing(f"{label} in {counted(count, 'trial')}" for label, count in counts.items())
    return f"A method warned that it had not converged: {where}. These results count."


def _noise_table(study: Study) -> pd.DataFrame:
    """How many training samples of each class got each label, where that is known and not 0."""
    names, rows = study.shared.classes, []
    for number, labellings in study.labellings.items():
        clean = study.truth[study.splits.split(number).train]
        for each in labellings if clean.min() >= 0 else []:
            cells, counts = np.unique(clean * len(names) + each.train, return_counts=True)
            rows += [
                (number, each.level, names[cell // len(names)], names[cell % len(names)], count)
                for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
            ]
    return pd.DataFrame(rows, columns=NOISE_COLUMNS)


def _design(study: Study) -> Design:
    config, groups = study.config, study.data.dataset.groups
    tested = study.splits.split(1).test if study.splits.is_fixed else np.arange(len(study.truth))
    if not len(tested):
        return Design()
    return Design(
        metric=config.metric,
        focus=config.compare,
        fixed_split=study.splits.is_fixed,
        trained_share=study.splits.trained_share,
        given_labels=config.noise.kind == "given",
        n_independent=independent_samples(
            study.truth[tested], None if groups is None else groups[tested], config.metric
        ),
    )


def _without_paths(notice: str, study: Study) -> str:
    data = study.config.data.located(study.folder)
    for path in filter(None, [data.source, data.labels]):
        notice = notice.replace(path, Path(path).name or path)
    return notice


def _manifest(study: Study, computed: Computed) -> RunManifest:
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
        detectors=[method.label for method in study.methods if not method.kind.predicts],
        selection=config.selection,
        metric=config.metric,
        compare=config.compare,
        noise_kind=Path(config.noise.kind).name,
        levels=[None if level == UNKNOWN_LEVEL else level for level in study.levels],
        fixed_split=study.splits.is_fixed,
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
        trials_failed=int((~trials["status"].isin(SOUND)).sum()),
        trials_reused=computed.trials_reused,
        units=study.n_units,
        units_reused=computed.units_reused,
        conditions=conditions(study),
    )
