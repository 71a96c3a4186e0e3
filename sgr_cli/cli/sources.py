"""The options that the commands on a user's own data share, and the reading of that data."""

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
    click.option("--labels", metavar="FILE", help="A separate file that holds the labels."),
    click.option("--id", "id_column", metavar="COLUMN", help="The column that names the samples."),
    click.option("--drop", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable."),
    click.option(
        "--keep", multiple=True, metavar="COLUMN", help="Use a column that would be left out."
    ),
    click.option("--group", metavar="COLUMN", help="The column of groups of related samples."),
    click.option("--split", metavar="COLUMN", help="The column that says train, val or test."),
    click.option("--annotator", metavar="COLUMN", help="The column that says whose vote a row is."),
    click.option(
        "--unlabelled",
        multiple=True,
        metavar="VALUE",
        help="A value that means no label, in place of the usual ones such as ? and -1.",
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
    click.option(
        "--encoder", metavar="NAME", help="The embedding's model: a hub name or a folder."
    ),
    click.option(
        "--set",
        "overrides",
        multiple=True,
        metavar="KEY.PATH=VALUE",
        help="Set a data.* or features.* key, as in a config.",
    ),
]
out_option = click.option(
    "--out", type=Path, required=True, metavar="FILE.csv", help="The file to write."
)


def source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a command."""
    for option in reversed(_SOURCE_OPTIONS):
        command = option(command)
    return command


def parse_source_options(source: str, has_method: bool = False, **options: Any) -> SourceConfig:
    """Turn the values of `source_options` into a config. Only `sgr predict` has a method."""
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
    """Return the inputs that are known before reading. Afterwards, `origin.files` has all."""
    return [config.data.source, *filter(None, [config.data.labels])]


def read_source(
    config: SourceConfig,
    outputs: list[Path],
    *others: str | Path | None,
    votes: Path | None = None,
    features: bool = True,
) -> Dataset:
    """Read the data set, and check that no output would replace its files or the `others`.

    A file of `votes` gives it their majority for labels. If `features` is false, a table's features
    are not parsed.
    """
    inputs = [*input_paths(config), *filter(None, others)]
    check_outputs(outputs, inputs)  # already here, since reading may take minutes
    data, size, resampling = config.data, config.features.size, config.features.filter
    if votes and data.labels:
        raise InputError("--votes and --labels both give the labels. Use one of them.")
    if votes:
        source = data.model_copy(update={"annotator": None})  # which is a column of the votes
        dataset = read_samples(source, size=size, filter=resampling)
        table = read_votes(votes, dataset, data.encoding, data.annotator)
        dataset = with_votes(dataset, table, str(votes), data.unlabelled)
    elif features:
        dataset = read_dataset(data, size=size, filter=resampling)
    else:
        dataset = read_labels(data)
    check_outputs(outputs, [*inputs, *dataset.origin.files])
    return dataset


def read_second_source(
    source: str | Path, first: Dataset, config: SourceConfig, labelled: bool
) -> Dataset:
    """Read a second source as the first was read. Unless `labelled`, it may lack labels."""
    size, resampling = config.features.size, config.features.filter
    options = config.data.for_source(source)
    read = read_dataset if labelled else read_samples
    return read(options, first, size=size, filter=resampling)
