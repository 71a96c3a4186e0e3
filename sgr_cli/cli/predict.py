"""The command `sgr predict`."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from sgr_cli.classifiers import prediction
from sgr_cli.cli import console
from sgr_cli.cli.sources import (
    out_option,
    parse_source_options,
    read_second_source,
    read_source,
    source_options,
)
from sgr_cli.common.csv_text import csv_text
from sgr_cli.common.errors import InputError, pluralize
from sgr_cli.common.files import check_outputs, write_atomically
from sgr_cli.correction.verdicts import read_verdicts
from sgr_cli.correction.verdicts.protection import check_no_verdicts
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.datasets.labels import match_number_format
from sgr_cli.features.featurize import check_and_featurize
from sgr_cli.features.leakage import check_no_leakage

_COLUMNS_SHOWN = 50
_SECONDS_WITHOUT_PROGRESS = 1
_OTHER_FORMATS = (".parquet", ".pq", ".xlsx", ".xls", ".json", ".jsonl", ".npy", ".npz")
_SHOWN_IF_ANY = ("giveaways", "encoder", "n_several_labels", "n_groups", "split_sizes")
log = logging.getLogger(__name__)


@click.command()
@click.argument("train")
@click.argument("query")
@out_option
@click.option(
    "--method",
    default="sgrc_repair",
    show_default=True,
    help="A method's type. --set method.PARAM=VALUE sets its parameters.",
)
@click.option(
    "--reviewed",
    type=Path,
    multiple=True,
    metavar="FILE.csv",
    help="Verdicts on TRAIN to train with. Repeatable.",
)
@source_options
def predict(
    train: str, query: str, out: Path, method: str, reviewed: tuple[Path, ...], **options: Any
) -> None:
    """Label the samples of QUERY, after training on TRAIN."""
    config = parse_source_options(train, has_method=True, **options)
    if out.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"Predictions are written as CSV, so {out} must end in .csv.")
    dataset = read_source(config, [out], query, *reviewed)
    check_no_verdicts(out)
    dataset, verified = prediction.training_part(dataset, read_verdicts(reviewed, dataset))
    check_no_leakage(dataset)
    data = check_and_featurize(dataset, config.features)
    queries = read_second_source(query, data.dataset, config, labelled=False)
    check_outputs([out], [*data.dataset.origin.files, *queries.origin.files])
    problem = prediction.problem_of(data, verified, queries)
    with console.exit_if_not_converged():
        chunks = prediction.predictions(method, config.method, problem)
        table = pd.concat(_with_progress(chunks, len(queries)), ignore_index=True)
        table.insert(0, "sample", list(queries.names))
        write_atomically({out: csv_text(table)}, private_as=Path(query))
        click.echo(f"Wrote {pluralize(len(table), 'prediction')} by {method} to {out}.")
        _print_accuracy(table["predicted"].to_numpy(str), queries, problem.classes.astype(str))
        is_shared = query == train or set(queries.origin.files) & set(dataset.origin.files)
        if is_shared and queries.splits is None:
            click.echo("These samples were trained on, so expect less of new ones.")


def _with_progress(chunks: Iterator[pd.DataFrame], total: int) -> Iterator[pd.DataFrame]:
    """A bar appears once the work has taken a while."""
    started, done = time.monotonic(), 0
    for chunk in chunks:
        yield chunk
        done += len(chunk)
        if done < total and time.monotonic() - started > _SECONDS_WITHOUT_PROGRESS:
            with console.progress_bar(total, "Predicting") as advance:
                advance(done)
                for rest in chunks:
                    advance(len(rest))
                    yield rest


def _print_accuracy(predicted: np.ndarray, queries: Dataset, classes: np.ndarray) -> None:
    """For each split apart, so that samples which were trained on never flatter the others."""
    codes = queries.labels if queries.true_labels is None else queries.true_labels
    if (codes < 0).all():
        return
    labels = match_number_format(queries.classes.astype(str), classes)[codes]
    if not np.isin(labels[codes >= 0], classes).any():  # such as the names of folders of photos
        return
    splits = np.full(len(queries), "") if queries.splits is None else queries.splits
    for split in ("", "train", "val", "test"):
        is_right = (predicted == labels)[(codes >= 0) & (splits == split)]
        if len(is_right):
            click.echo(
                f"Accuracy{split and f' on {split}'}: {is_right.mean():.1%} ({is_right.sum():,} of "
                f"{pluralize(len(is_right), 'labelled sample')})."
            )
