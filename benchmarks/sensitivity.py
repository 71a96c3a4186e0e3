"""Run the paper's study under each config in configs/sensitivity, for docs/reproduction.md.

With the argument `shipped`, only the runs that Git keeps are brought up to date, and with them the
first table.
"""

import pandas as pd
from pages import ROOT, chosen, fill, markdown, run_config, sgr

from sgr_cli.report.descriptions import split_about
from sgr_cli.report.display import method_names
from sgr_cli.study.results.comparisons import BETTER, WORSE, add_verdicts, paired_test
from sgr_cli.study.results.reading import Run, read_run

CONFIGS = ROOT / "configs" / "sensitivity"
RIVALS = {"src": "SRC", "group_lasso": "Group lasso", "svm": "SVM"}
SHIPPED = ("base", "clean", "ridge", "l2-unsquared", "unit-variance", "unit-variance-no-clip")
FIRST_TABLE_ONLY = ("clean", "ridge")  # these vary no choice that the paper leaves open


def format_differences(tests: pd.DataFrame) -> dict[str, str]:
    """Format the difference from each rival, with its interval, in bold if it is significant."""
    styles, cells = {BETTER: "**{}**", WORSE: "***{}***"}, {}
    for test in tests.itertuples():
        mean, low, high = (100 * x for x in (test.mean_difference, test.ci_low, test.ci_high))
        text = f"{mean:+.1f} [{low:+.1f}, {high:+.1f}]".replace("-", "−")
        cells[test.method_b] = styles.get(test.verdict, "{}").format(text)
    return cells


def mean_errors(run: Run) -> pd.DataFrame:
    """Average the error over the noise levels, by split (row) and method (column)."""
    selected = run.trials[run.trials["selected"]]
    return selected.pivot_table("error_rate", index="split", columns="method")


def rivals_table(base: Run, clean: Run, ridge: Run) -> list[list[str]]:
    """Tabulate each method's mean error and its rise from 0% noise, and SGRC's lead in both."""
    rises = mean_errors(base) - mean_errors(clean)
    n_train, n_test = base.trials["n_train"].mean(), base.trials["n_test"].mean()
    tests = [
        paired_test(rises["sgrc"].to_numpy(), rises[rival].to_numpy(), n_train, n_test, noise=0)
        for rival in RIVALS
    ]
    by_rise = format_differences(add_verdicts(pd.DataFrame(tests).assign(method_b=list(RIVALS))))
    by_error = format_differences(base.overall) | format_differences(ridge.overall)
    errors, names = mean_errors(base).combine_first(mean_errors(ridge)), method_names(base, ridge)
    rows = [["Method", "Mean error", "Difference", "Rise", "Difference"]]
    for method in ("sgrc", *RIVALS, *ridge.overall["method_b"]):
        rise = f"{100 * rises[method].mean():.1f}" if method in rises else ""
        error = f"{100 * errors[method].mean():.1f}"
        rows.append([names[method], error, by_error.get(method, ""), rise, by_rise.get(method, "")])
    return rows


def sensitivity_run(name: str) -> Run:
    return read_run(run_config(f"sensitivity/{name}"))


def shipped() -> None:
    """Update the runs that Git keeps, and the table of the study over fifty splits."""
    runs = {name: sensitivity_run(name) for name in SHIPPED}
    table = rivals_table(runs["base"], runs["clean"], runs["ridge"])
    fill("reproduction.md", "fifty splits", markdown(table))


def choices() -> None:
    """Tabulate SGRC's lead under each reading of what the paper leaves open."""
    rows = [["Choice", *RIVALS.values(), "SGRC's error"]]
    for name in sorted({config.stem for config in CONFIGS.glob("*.yaml")} - set(FIRST_TABLE_ONLY)):
        run = sensitivity_run(name)
        cells, error = format_differences(run.overall), mean_errors(run)["sgrc"].mean()
        title, _ = split_about(run)
        rows.append([title, *(cells[rival] for rival in RIVALS), f"{100 * error:.1f}"])
    fill("reproduction.md", "choices", markdown(rows))


if __name__ == "__main__":
    for part in chosen({"shipped": shipped, "choices": choices}):
        part()
    sgr("plot", "results/sensitivity")
