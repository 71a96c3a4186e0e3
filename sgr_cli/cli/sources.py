"""The options of the commands that read a person's own data."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sgr_cli.errors import InputError

if TYPE_CHECKING:
    from sgr_cli.config.schema import SourceConfig

_SOURCE_OPTIONS = [
    click.option("--size", metavar="HxW", help="Resize images."),
    click.option("--features", "kind", type=click.Choice(["pixels", "hog"]), help="For images."),
    click.option("--label", metavar="COLUMN", help="A table's label column. [default: label]"),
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
    source: str, size: str | None, kind: str | None, label: str | None, overrides: tuple[str, ...]
) -> "SourceConfig":
    from sgr_cli.config.loading import source_config

    values = {"data": {"source": source, "label": label}, "features": {"size": size, "kind": kind}}
    return source_config(values, overrides)


def check_outputs(outputs: list[Path], sources: list[str]) -> None:
    taken = {Path(source).resolve() for source in sources}
    for path in outputs:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.resolve() in taken:
            raise InputError(f"Writing {path} would replace an input or output. Name another file.")
        taken.add(path.resolve())
