"""Running shipped studies, and writing their tables into the docs."""

import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]


def sgr(*arguments: str | Path, quiet: bool = False) -> None:
    """Run the command in the checkout, and stop with it if it fails."""
    command, tables = (
        [sys.executable, "-m", "sgr_cli", *arguments],
        subprocess.DEVNULL if quiet else None,
    )
    done = subprocess.run(command, cwd=ROOT, stdout=tables, check=False)
    if done.returncode:
        sys.exit(done.returncode)


def chosen(parts: dict[str, Callable]) -> list[Callable]:
    """The parts that the command line names, or all of them."""
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(f"Choose from: {', '.join(parts)}.")
    return [parts[name] for name in sys.argv[1:] or parts]


def markdown(rows: Sequence[Sequence[str]], n_text_columns: int = 1) -> str:
    header, *body = rows
    rule = [":--" if position < n_text_columns else "--:" for position in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


def fill(page: str, name: str, table: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->` in a page of the docs."""
    path = ROOT / "docs" / page
    text, count = re.subn(
        rf"(<!-- {name} -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{table}\n{found[2]}",
        path.read_text("utf-8"),
        flags=re.DOTALL,
    )
    if count != 1:
        sys.exit(f"{path} needs one place marked <!-- {name} -->.")
    path.write_text(text, "utf-8")
    print(f"\n{table}\n")
