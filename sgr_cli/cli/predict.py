"""The command `sgr predict`, which trains on one source and labels another."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from sgr_cli.classifiers.prediction import predict_in_chunks, select_training_samples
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

_SECONDS_BEFORE_PROGRESS = 1
_NON_CSV_EXTENSIONS = (".parquet", ".pq", ".xlsx", ".xls", ".json", ".jsonl", ".npy", ".npz")


@click.command()
@click.argument("train")
@click.argument("query")
@out_option
@click.option(
    "--method",
    default="sgrc_repair",
    show_default=True,
    help="The classifier, as a config's method type. --set method.PARAM=VALUE sets its parameters.",
)
@click.option(
    "--reviewed",
    type=Path,
    multiple=True,
    metavar="FILE.csv",
    help="A file of verdicts on TRAIN, to train with. Repeatable.",
)
@source_options
def predict(
    train: str, query: str, out: Path, method: str, reviewed: tuple[Path, ...], **options: Any
) -> None:
    """Label the samples of QUERY, after training on TRAIN."""
    config = parse_source_options(train, has_method=True, **options)
    if out.suffix.lower() in _NON_CSV_EXTENSIONS:
        raise InputError(f"Predictions are written as CSV, so {out} must end in .csv.")
    dataset = read_source(config, [out], query, *reviewed)
    check_no_verdicts(out)
    dataset, reviewed_labels = select_training_samples(dataset, read_verdicts(reviewed, dataset))
    check_no_leakage(dataset)
    data = check_and_featurize(dataset, config.features)
    queries = read_second_source(query, data.dataset, config, labelled=False)
    check_outputs([out], [*data.dataset.origin.files, *queries.origin.files])

    with console.exit_if_not_converged():
        chunks = predict_in_chunks(method, config.method, data, reviewed_labels, queries)
        table = pd.concat(_show_progress(chunks, len(queries)), ignore_index=True)
        table.insert(0, "sample", list(queries.names))
        write_atomically({out: csv_text(table)}, private_as=Path(query))
        click.echo(f"Wrote {pluralize(len(table), 'prediction')} by {method} to {out}.")
        classes = np.array([*map(str, data.classes), *reviewed_labels.values()])
        _print_accuracy(table["predicted"].to_numpy(str), queries, classes)
        is_same_source = query == train or set(queries.origin.files) & set(dataset.origin.files)
        if is_same_source and queries.splits is None:
            click.echo("These samples were trained on, so expect a lower accuracy on new ones.")


def _show_progress(chunks: Iterator[pd.DataFrame], total: int) -> Iterator[pd.DataFrame]:
    """Pass the chunks on, and show a progress bar for the rest once they have taken a while."""
    start, n_done = time.monotonic(), 0
    for chunk in chunks:
        yield chunk
        n_done += len(chunk)
        if n_done < total and time.monotonic() - start > _SECONDS_BEFORE_PROGRESS:
            break
    else:
        return
    with console.progress_bar(total, "Predicting") as advance:
        advance(n_done)
        for chunk in chunks:
            advance(len(chunk))
            yield chunk


def _print_accuracy(y_pred: np.ndarray, queries: Dataset, classes: np.ndarray) -> None:
    """Print the accuracy on the labelled queries, by split so that training samples stay apart."""
    codes = queries.labels if queries.true_labels is None else queries.true_labels
    is_labelled = codes >= 0
    if not is_labelled.any():
        return
    y_true = match_number_format(queries.classes.astype(str), classes)[codes]
    if not np.isin(y_true[is_labelled], classes).any():
        return  # They are something else, such as the names of folders of photos.
    splits = np.full(len(queries), "") if queries.splits is None else queries.splits
    for split in ("", "train", "val", "test"):
        is_correct = (y_pred == y_true)[is_labelled & (splits == split)]
        if len(is_correct):
            title = f"Accuracy on {split}" if split else "Accuracy"
            total = pluralize(len(is_correct), "labelled sample")
            click.echo(f"{title}: {is_correct.mean():.1%} ({is_correct.sum():,} of {total}).")
