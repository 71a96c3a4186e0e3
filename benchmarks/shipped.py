"""What the scripts behind the shipped results share."""

from pathlib import Path

from pages import ROOT, sgr


def run(name: str) -> Path:
    """Run configs/NAME.yaml into results/NAME. Finished trials are reused."""
    folder = Path("results", name)
    sgr("run", Path("configs", f"{name}.yaml"), "--out", folder, quiet=True)
    return ROOT / folder
