"""What the benchmark scripts share: running `sgr`, and writing tables into the docs' pages."""

import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]


def sgr(*arguments: str | Path, quiet: bool = False) -> None:
    """Run `sgr` in the checkout, and exit with its status if it fails."""
    command = [sys.executable, "-m", "sgr_cli", *arguments]
    stdout = subprocess.DEVNULL if quiet else None
    if status := subprocess.run(command, cwd=ROOT, stdout=stdout, check=False).returncode:
        sys.exit(status)


def run_config(name: str) -> Path:
    """Run configs/NAME.yaml into results/NAME, reusing finished trials, and return that folder."""
    folder = Path("results", name)
    sgr("run", Path("configs", f"{name}.yaml"), "--out", folder, quiet=True)
    return ROOT / folder


def chosen(parts: dict[str, Callable]) -> list[Callable]:
    """Return the parts of a script that its command line names, or else all of them."""
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(f"Choose from: {', '.join(parts)}.")
    return [parts[name] for name in sys.argv[1:] or parts]


def markdown(rows: Sequence[Sequence[str]], n_text_columns: int = 1) -> str:
    """Format a header and rows as a Markdown table, with the numbers aligned to the right."""
    header, *body = rows
    rule = [":--" if position < n_text_columns else "--:" for position in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


def fill(page: str, name: str, table: str) -> None:
    """Replace the text between `<!-- name -->` and `<!-- end -->` in a page of the docs."""
    path = ROOT / "docs" / page
    text, count = re.subn(
        rf"(<!-- {name} -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}{table}\n{match[2]}",
        path.read_text("utf-8"),
        flags=re.DOTALL,
    )
    if count != 1:
        sys.exit(f"{path} needs one place marked <!-- {name} -->.")
    path.write_text(text, "utf-8")
    print(f"\n{table}\n")
