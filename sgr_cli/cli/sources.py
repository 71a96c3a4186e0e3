"""The options of the commands that read a person's own data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sgr_cli.audit.votes import read_votes, with_votes
from sgr_cli.common.errors import InputError
from sgr_cli.common.files import check_outputs
from sgr_cli.datasets import read_dataset, read_labels, read_samples
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.study.config.loading import source_config
from sgr_cli.study.config.schema import SourceConfig

_SOURCE_OPTIONS = [
    click.option("--label", metavar="COLUMN", help="The column of labels. [default: label]"),
    click.option("--labels", metavar="FILE", help="Labels kept apart from the samples."),
    click.option("--id", "id_column", metavar="COLUMN", help="The column that names the samples."),
    click.option("--drop", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable."),
    click.option(
        "--keep", multiple=True, metavar="COLUMN", help="Use a column that would be left out."
    ),
    click.option("--group", metavar="COLUMN", help="Marks samples that belong together."),
    click.option("--split", metavar="COLUMN", help="Says train, val or test for each sample."),
    click.option("--annotator", metavar="COLUMN", help="Says whose vote each row is."),
    click.option(
        "--unlabelled",
        multiple=True,
        metavar="VALUE",
        help="The label that means none, in place of the usual marks such as ? and -1.",
    ),
    click.option("--no-header", is_flag=True, help="Name the columns 1, 2, 3 and so on."),
    click.option("--encoding", metavar="NAME", help="The encoding of a text file."),
    click.option("--size", metavar="HxW", help="Resize images."),
    click.option(
        "--features",
        "kind",
        metavar="KIND",
        help="For images: pixels, hog, or embedding by a pretrained model, which serves text too.",
    ),
    click.option("--encoder", metavar="NAME", help="That model: its hub name, or its folder."),
    click.option(
        "--set",
        "overrides",
        multiple=True,
        metavar="KEY.PATH=VALUE",
        help="A config's data.* or features.* key.",
    ),
]
out_option = click.option("--out", type=Path, required=True, metavar="FILE.csv", help="To write.")


def source_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SOURCE_OPTIONS):
        command = option(command)
    return command


def parse_source_options(source: str, has_method: bool = False, **options: Any) -> SourceConfig:
    """The settings that `source_options` gave."""
    features = {key: options.pop(key) for key in ("size", "kind", "encoder")}
    overrides = options.pop("overrides")
    data = {"source": source, "id": options.pop("id_column")}
    if options.pop("no_header"):
        data["header"] = False
    data |= {key: value for key, value in options.items() if value != ()}
    config = source_config({"data": data, "features": features}, overrides)
    if config.method and not has_method:
        raise InputError(
            f"unknown key 'method.{next(iter(config.method))}'. Only `sgr predict` has a method."
        )
    return config


def input_paths(config: SourceConfig) -> list[str]:
    """The paths to give `check_outputs` before reading. `origin.files` has them all afterwards."""
    return [config.data.source, *filter(None, [config.data.labels])]


def read_source(
    config: SourceConfig,
    outputs: list[Path],
    *others: str | Path | None,
    votes: Path | None = None,
    features: bool = True,
) -> Dataset:
    """The data set, unless an output would replace one of its files or of the `others`.

    `votes` give it their majority for labels. Without `features`, a table's cells are not typed.
    """
    named = [*input_paths(config), *filter(None, others)]
    check_outputs(outputs, named)  # already here, since reading may take minutes
    data, size, resampling = config.data, config.features.size, config.features.filter
    if votes and data.labels:
        raise InputError("--votes and --labels both give the labels. Use one of them.")
    if votes:
        source = data.model_copy(update={"annotator": None})  # which is a column of the votes
        dataset = read_samples(source, size=size, filter=resampling)
        table = read_votes(votes, dataset, data.encoding, data.annotator)
        dataset = with_votes(dataset, table, str(votes), data.unlabelled)
    else:
        dataset = (
            read_dataset(data, size=size, filter=resampling) if features else read_labels(data)
        )
    check_outputs(outputs, [*named, *dataset.origin.files])
    return dataset


def read_second_source(
    source: str | Path, first: Dataset, config: SourceConfig, labelled: bool
) -> Dataset:
    """A second source, read as the first one was. Unless `labelled`, it may lack labels."""
    size, resampling = config.features.size, config.features.filter
    options = config.data.for_source(source)
    read = read_dataset if labelled else read_samples
    return read(options, first, size=size, filter=resampling)
