"""The shipped studies, and their tables in the docs."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pages import ROOT, fill, markdown, sgr

from sgr_cli import load_dataset
from sgr_cli.common.seeds import random_stream
from sgr_cli.report.tables import error_table
from sgr_cli.report.words import method_names, percent
from sgr_cli.study.config.loading import load_config
from sgr_cli.study.results.run import Run, read_run

REPAIR = "sgrc_repair"
OTHER_DATA = {"orl": "ORL", "yaleb": "Extended Yale B", "digits": "Digits"}
LEVELS_SHOWN = (0.0, 0.2, 0.5)


def config(name: str) -> Path:
    return Path("configs", f"{name}.yaml")


def run(name: str, *overrides: str, out: Path | None = None) -> Run:
    folder = out or Path("results", name)
    sgr("run", config(name), "--out", folder, *(f"--set={each}" for each in overrides))
    if not out:
        sgr("plot", folder)
    return read_run(ROOT / folder)


def run_whitened(name: str) -> Run:
    return run(name, "features.whiten=true", out=Path("results", f"{name}-whitened"))


def errors(study: Run) -> pd.DataFrame:
    """In percent, with a row for each method and a column for each level."""
    table = study.summary.pivot(index="method", columns="noise", values="error_mean")
    return 100 * table.loc[study.manifest["methods"]]


def at_their_best(title: str, plain: Run, whitened: Run) -> list[list[str]]:
    """Each baseline with whichever features suit it at a level. Repair gets no such choice."""
    as_is, white = errors(plain), errors(whitened)

    def cell(method: str, level: float) -> str:
        if method != REPAIR and white.at[method, level] < as_is.at[method, level]:
            return f"{white.at[method, level]:.1f}ʷ"
        return f"{as_is.at[method, level]:.1f}"

    return [[title, percent(p), *(cell(m, p) for m in as_is.index)] for p in LEVELS_SHOWN]


def hard_cases(name: str, scratch: Path) -> list[str]:
    """SGRC and repair under pair noise, and where classes keep 40% to 100% of their samples."""
    shipped = load_config(ROOT / config(name))
    data, rng = load_dataset(name), random_stream(shipped.seed, "class sizes")
    members = [np.flatnonzero(data.target == label) for label in np.unique(data.target)]
    shares = rng.permutation(np.linspace(0.4, 1, len(members)))
    pairs = zip(members, shares, strict=True)
    kept = np.concatenate([rng.permutation(rows)[: round(s * len(rows))] for rows, s in pairs])
    np.savez(scratch / "unequal.npz", X=data.images[kept], y=data.target[kept])
    fraction = shipped.splits.train_per_class / max(map(len, members))
    unequal = (
        f"data.source={scratch / 'unequal.npz'}",
        f"splits={{count: {shipped.splits.count}, train_fraction: {fraction}}}",
    )
    common = f"methods={{sgrc: {{}}, {REPAIR}: {{}}}}", "noise.levels=0.3"
    cases = [unequal, ("noise.kind=pair",), (*unequal, "noise.kind=pair")]
    found = [errors(run(name, *common, *case, out=scratch / name))[0.3] for case in cases]
    return [f"{each['sgrc']:.1f} / {each[REPAIR]:.1f}" for each in found]


def main() -> None:
    fill("reproduction.md", "five splits", markdown(error_table(run("yale"))))
    fill("reproduction.md", "penalties", markdown(error_table(run("penalties"))))

    repair = run("repair")
    rows = [["Data", "Noise", *method_names(repair.manifest["methods"]).values()]]
    rows += at_their_best("Yale 7×7", repair, run("whitened"))
    for name, title in {"hog": "Yale HOG", **OTHER_DATA}.items():
        rows += at_their_best(title, run(name), run_whitened(name))
    fill("repair.md", "studies", markdown(rows))

    with tempfile.TemporaryDirectory() as scratch:
        rows = [[title, *hard_cases(name, Path(scratch))] for name, title in OTHER_DATA.items()]
    header = ["Data", "Unequal classes", "Pair noise", "Both"]
    fill("repair.md", "hard cases", markdown([header, *rows]))


if __name__ == "__main__":
    main()
