"""The options of the commands that read a person's own data."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sgr_cli.common.files import check_outputs

if TYPE_CHECKING:
    from sgr_cli.inputs import LabelledData
    from sgr_cli.study.config.schema import SourceConfig

_SOURCE_OPTIONS = [
    click.option("--label", metavar="COLUMN", help="The column of labels. [default: label]"),
    click.option("--labels", metavar="FILE", help="Labels kept apart from the samples."),
    click.option("--id", "id_column", metavar="COLUMN", help="The column that names the samples."),
    click.option("--drop", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable."),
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
        help="A config's data.* or features.* key, or method.PARAM.",
    ),
]
out_option = click.option("--out", type=Path, required=True, metavar="FILE.csv", help="To write.")


def source_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SOURCE_OPTIONS):
        command = option(command)
    return command


def configure(
    source: str,
    *,
    label: str | None,
    labels: str | None,
    id_column: str | None,
    drop: tuple[str, ...],
    size: str | None,
    kind: str | None,
    encoder: str | None,
    overrides: tuple[str, ...],
) -> "SourceConfig":
    from sgr_cli.study.config.loading import source_config

    data = {"source": source, "label": label, "labels": labels, "id": id_column, "drop": drop}
    features = {"size": size, "kind": kind, "encoder": encoder}
    return source_config({"data": data, "features": features}, overrides)


def named_inputs(config: "SourceConfig") -> list[str]:
    """The paths to give `check_outputs` before reading. `files_read` has them all afterwards."""
    return [config.data.source, *filter(None, [config.data.labels])]


def read_guarded(
    config: "SourceConfig", outputs: list[Path], *others: str | Path | None
) -> "LabelledData":
    """The data, unless an output would replace one of its files or of the `others`."""
    from sgr_cli.inputs import read_labelled

    named = [*named_inputs(config), *filter(None, others)]
    check_outputs(outputs, named)  # already here, since reading may take minutes
    data = read_labelled(config.data, config.features)
    check_outputs(outputs, [*named, *data.dataset.files_read])
    return data
