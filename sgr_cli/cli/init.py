"""The command `sgr init`, which copies one of the configs that come with the package."""

from pathlib import Path

import click

from sgr_cli.common.errors import InputError

_PACKAGE = Path(__file__).parents[1]


def shipped_configs() -> dict[str, Path]:
    """Return the files of the configs that come with the package, by their names."""
    in_wheel, in_checkout = _PACKAGE / "configs", _PACKAGE.parent / "configs"
    folder = in_wheel if in_wheel.is_dir() else in_checkout
    return dict(sorted((path.stem, path) for path in folder.glob("*.yaml")))


@click.command()
@click.argument("name")
def init(name: str) -> None:
    """Write a ready-made study into NAME.yaml, to run or to edit.

    Start with demo, which downloads nothing, or with yale, the paper's study. An unknown NAME
    lists them all.
    """
    configs, name = shipped_configs(), name.removesuffix(".yaml")
    if name not in configs:
        choices = ", ".join(configs)
        raise InputError(f"There is no ready-made study {name!r}. Choose from: {choices}.")
    path = Path(f"{name}.yaml")
    try:
        with path.open("xb") as file:
            file.write(configs[name].read_bytes())
    except FileExistsError as error:
        raise InputError(f"{path} already exists. Move it away to get a new copy.") from error
    click.echo(f"Wrote {path}. Run it with: sgr run {path}")
