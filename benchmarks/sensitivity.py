"""The paper's claims under each config in configs/sensitivity, for docs/reproduction.md.

A config's first line, a comment, names its row.
"""

from pathlib import Path

import pandas as pd
from pages import ROOT, fill, markdown, sgr

from sgr_cli.report.tables import error_table
from sgr_cli.study.results.comparisons import BETTER, WORSE, corrected_t_test, with_verdicts
from sgr_cli.study.results.run import Run, read_run

RIVALS = {"src": "SRC", "group_lasso": "group lasso", "svm": "SVM"}
WORDS = {BETTER: "**holds**", WORSE: "**reversed**"}


def claims(trials: pd.DataFrame) -> pd.DataFrame:
    """SGRC against each rival, on each split's error averaged over the noise levels."""
    chosen = trials[trials["selected"]]
    errors = chosen.pivot_table("error_rate", index="split", columns="method", aggfunc="mean")
    sizes = chosen["n_train"].mean(), chosen["n_test"].mean()
    tests = [corrected_t_test((errors["sgrc"] - errors[m]).to_numpy(), *sizes) for m in RIVALS]
    return with_verdicts(pd.DataFrame(tests))


def cells(trials: pd.DataFrame) -> list[str]:
    sgrc = trials[trials["selected"] & (trials["method"] == "sgrc")]
    verdicts = [
        f"{WORDS.get(test.verdict, 'not shown')}: {100 * test.mean_difference:+.1f} "
        f"[{100 * test.ci_low:+.1f}, {100 * test.ci_high:+.1f}]"
        for test in claims(trials).itertuples()
    ]
    clipped = sgrc["clipped_share"].mean()
    return [*verdicts, f"{100 * sgrc['error_rate'].mean():.1f}", f"{100 * clipped:.1f}"]


def run(config: Path) -> Run:
    folder = Path("results", "sensitivity", config.stem)
    sgr("run", config, "--out", folder)
    return read_run(ROOT / folder)


def main() -> None:
    configs = sorted((ROOT / "configs" / "sensitivity").glob("*.yaml"))
    configs.sort(key=lambda config: config.stem != "base")
    runs = [run(config) for config in configs]
    fill("reproduction.md", "fifty splits", markdown(error_table(runs[0])))
    header = [*(f"Against {name}" for name in RIVALS.values()), "SGRC error, %", "Codes clipped, %"]
    names = [config.read_text("utf-8").splitlines()[0].lstrip("# ") for config in configs]
    rows = [[name, *cells(each.trials)] for name, each in zip(names, runs, strict=True)]
    fill("reproduction.md", "choices", markdown([["Choice", *header], *rows], 4))


if __name__ == "__main__":
    main()
