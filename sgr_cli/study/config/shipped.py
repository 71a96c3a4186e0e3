"""The configs that come with the package."""

from pathlib import Path

from sgr_cli.common.errors import InputError

_PACKAGE = Path(__file__).parents[2]


def shipped_configs() -> dict[str, Path]:
    in_wheel, in_checkout = _PACKAGE / "configs", _PACKAGE.parent / "configs"
    folder = in_wheel if in_wheel.is_dir() else in_checkout
    return {path.stem: path for path in sorted(folder.glob("*.yaml"), key=lambda x: x.stem)}


def write_shipped(name: str) -> Path:
    """Copy a shipped config into the working folder. Never overwrites."""
    configs = shipped_configs()
    name = name.removesuffix(".yaml")
    if name not in configs:
        raise InputError(
            f"There is no ready-made study {name!r}. Choose from: {', '.join(configs)}."
        )
    target = Path(f"{name}.yaml")
    try:
        with target.open("xb") as file:
            file.write(configs[name].read_bytes())
    except FileExistsError as error:
        raise InputError(f"{target} already exists. Move it away to get a new copy.") from error
    return target
