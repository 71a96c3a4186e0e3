"""The command `sgr inspect`."""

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

_COLUMNS_SHOWN = 50
_SECONDS_WITHOUT_PROGRESS = 1
_OTHER_FORMATS = (".parquet", ".pq", ".xlsx", ".xls", ".json", ".jsonl", ".npy", ".npz")
_SHOWN_IF_ANY = ("giveaways", "encoder", "n_several_labels", "n_groups", "split_sizes")
log = logging.getLogger(__name__)


@click.command()
@click.argument("source")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@source_options
def inspect(source: str, as_json: bool, **options: Any) -> None:
    """Say what is read from SOURCE, a built-in name or a path."""
    facts = _facts(parse_source_options(source, **options))
    if as_json:
        return click.echo(json.dumps(facts, indent=2))
    roles, blanks = facts.pop("columns"), facts.pop("blanks")
    for name, value in facts.items():
        if name in _SHOWN_IF_ANY and not value:
            continue
        if name == "duplicates":
            value = value and f"these samples are identical: {format_name_sets(value, 10)}"
        elif isinstance(value, dict):
            value = [f"{key} ({entry})" for key, entry in value.items()]
        text = listing(value, 50) if isinstance(value, list) else value
        click.echo(printable(f"{name}: {'none' if text in (None, '') else text}"))
    if roles:
        rows = [[name, role, str(blanks.get(name, ""))] for name, role in roles.items()]
        # A long table keeps every column that is more than plain numbers.
        shown = [x for i, x in enumerate(rows) if i < _COLUMNS_SHOWN or x[1:] != ["number", "0"]]
        click.echo()
        console.print_table([["column", "role", "blanks"], *shown], n_text_columns=2)
        if len(shown) < len(rows):
            click.echo(f"{len(rows) - len(shown):,} more columns hold numbers, with no blanks.")


def _facts(config: SourceConfig) -> dict[str, Any]:
    """Of the data as an audit would use it."""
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
