"""The command `sgr inspect`, which shows how a source is read."""

import json
import logging
from collections import Counter
from pathlib import Path
from typing import Any

import click
import numpy as np

from sgr_cli.cli import console
from sgr_cli.cli.sources import parse_source_options, read_source, source_options
from sgr_cli.common.errors import InputError, listing
from sgr_cli.common.escaping import printable
from sgr_cli.datasets.digests import find_duplicates
from sgr_cli.features.featurize import featurize, format_name_sets
from sgr_cli.features.leakage import find_leakage, without_leakage
from sgr_cli.study.config.schema import SourceConfig

_MAX_ITEMS = 50  # of a list, and of the plain numeric columns in the table
_MAX_DUPLICATE_SETS = 10
_OMITTED_IF_EMPTY = ("giveaways", "encoder", "n_several_labels", "n_groups", "split_sizes")
log = logging.getLogger(__name__)


@click.command()
@click.argument("source")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@source_options
def inspect(source: str, as_json: bool, **options: Any) -> None:
    """Show how SOURCE, a built-in name or a path, is read."""
    summary = _summarise(parse_source_options(source, **options))
    if as_json:
        click.echo(json.dumps(summary, indent=2))
        return
    roles, n_blanks = summary.pop("columns"), summary.pop("blanks")
    for key, value in summary.items():
        if value or key not in _OMITTED_IF_EMPTY:
            click.echo(printable(f"{key}: {_format_value(key, value) or 'none'}"))
    if roles:
        _print_columns(roles, n_blanks)


def _format_value(key: str, value: Any) -> str:
    if key == "duplicates" and value:
        return f"these samples are identical: {format_name_sets(value, _MAX_DUPLICATE_SETS)}"
    if isinstance(value, dict):
        return listing((f"{name} ({count})" for name, count in value.items()), _MAX_ITEMS)
    if isinstance(value, list):
        return listing(value, _MAX_ITEMS)
    return "" if value is None else str(value)


def _print_columns(roles: dict[str, str], n_blanks: dict[str, int]) -> None:
    """Print each column's role and blanks. A wide table's later plain numbers are only counted."""
    rows = [
        [name, role, str(n_blanks.get(name, ""))]
        for position, (name, role) in enumerate(roles.items())
        if position < _MAX_ITEMS or role != "number" or n_blanks.get(name) != 0
    ]
    click.echo()
    console.print_table([["column", "role", "blanks"], *rows], n_text_columns=2)
    if n_omitted := len(roles) - len(rows):
        click.echo(f"{n_omitted:,} more columns hold numbers, with no blanks.")


def _summarise(config: SourceConfig) -> dict[str, Any]:
    """Describe the data as an audit would use it, under the keys that --json prints."""
    dataset = read_source(config, [])
    leakage = find_leakage(dataset)
    try:
        dataset = without_leakage(dataset, leakage)
    except InputError as error:  # no feature would be left
        log.warning("%s", error)
    data = featurize(dataset, config.features, Path())
    dataset, features = data.dataset, data.features
    sizes = np.bincount(dataset.labels[dataset.labelled], minlength=len(dataset.classes))
    images = None if features.kind == "embedding" else dataset.images
    steps = ("center", "standardize", "reduce", "whiten", "normalize")
    return {
        "kind": "images" if dataset.has_images else "table",
        "n_samples": len(dataset),
        "n_features": features.n_features_out(data.rows),
        "n_classes": len(dataset.classes),
        "class_sizes": dict(zip(map(str, dataset.classes), sizes.tolist(), strict=True)),
        "image_shape": None if images is None else list(images.shape[1:]),
        "feature_steps": [step for step in steps if getattr(features, step)],
        "duplicates": find_duplicates(dataset),
        "skipped": dataset.origin.skipped,
        "n_unlabelled": int(dataset.unlabelled.sum()),
        "columns": dataset.roles,
        "blanks": dataset.samples.isna().sum().to_dict() if dataset.is_table else {},
        "giveaways": leakage.columns,
        "encoder": features.encoder,
        "n_several_labels": int(dataset.multilabel.sum()),
        "n_groups": None if dataset.groups is None else len(np.unique(dataset.groups)),
        "split_sizes": {} if dataset.splits is None else dict(Counter(dataset.splits.tolist())),
    }
