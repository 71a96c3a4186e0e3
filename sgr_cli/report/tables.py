"""Tables as rows of text, and those rows as Markdown and LaTeX."""

import math
import re
from typing import Any

import pandas as pd

from sgr_cli.report.words import (
    MEASURES,
    description,
    method_names,
    percent,
    sweep_description,
    swept_value,
)
from sgr_cli.study.results.run import Run, Sweep

Rows = list[list[str]]  # the first is the header

_TEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[*"},  # after \\, these would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "λ": r"$\lambda$",
    "×": r"$\times$",
    "–": "--",
}


class Bold(str):
    """A cell that pages and LaTeX set in bold."""

    stands_out = True


def caption(run: Run) -> str:
    spread = ", mean ± standard deviation," if run.n_splits > 1 else ""
    levels = "by share of wrong training labels"
    if run.manifest["noise_kind"] == "given":
        levels = f"against the true labels, where {percent(run.levels[0])} of the given are wrong"
    return f"Test error in %{spread} {levels}: {description(run)}."


def error_table(run: Run) -> Rows:
    """A row for each method, and a column for each level."""
    columns = [
        _error_cells(run.summary[run.summary["noise"] == level], run.n_splits)
        for level in run.levels
    ]
    names = method_names(run.manifest["methods"])
    rows = [[name, *(cells[label] for cells in columns)] for label, name in names.items()]
    return [["Method", *map(percent, run.levels)], *rows]


def sweep_caption(sweep: Sweep) -> str:
    spread = ", mean ± standard deviation," if any(run.n_splits > 1 for run in sweep.runs) else ""
    return f"Test error in %{spread} by {', '.join(sweep.keys)}: {sweep_description(sweep)}."


def sweep_table(sweep: Sweep) -> Rows:
    """A row for each point and level, and a column for each method."""
    names = method_names(sweep.summary["method"].unique())
    rows = [[*sweep.keys, "Wrong labels", *names.values()]]
    for (_, point), run in zip(
        sweep.summary.groupby("folder", sort=False), sweep.runs, strict=True
    ):
        values = [swept_value(point[key].iloc[0]) for key in sweep.keys]
        for level in run.levels:
            cells = _error_cells(run.summary[run.summary["noise"] == level], run.n_splits)
            rows.append([*values, percent(level), *(cells.get(label, "–") for label in names)])
    return rows


def _error_cells(summary: pd.DataFrame, of_splits: int) -> dict[str, str]:
    """A cell for each method. The least as printed is bold, unless it owes that to lost splits."""
    whole = summary[summary["n_splits"] == of_splits]
    least = f"{100 * whole['error_mean'].min():.1f}"

    def cell(row: Any) -> str:
        if not row.n_splits:
            return "failed"
        text = _spread(100 * row.error_mean, 100 * row.error_std)
        if row.n_splits < of_splits:
            return f"{text} ({row.n_splits:g} of {of_splits} splits)"
        return Bold(text) if len(whole) > 1 and text.split()[0] == least else text

    return {row.method: cell(row) for row in summary.itertuples()}


def _spread(mean: float, deviation: float) -> str:
    if math.isnan(mean):
        return "–"
    return f"{mean:.1f}" + ("" if math.isnan(deviation) else f" ± {deviation:.1f}")


def detection_table(run: Run) -> Rows:
    """In %, over the splits where a measure is defined."""
    names = method_names(run.manifest["methods"])
    rows = [["Method", "Wrong labels", *MEASURES.values()]]
    for (method, level), splits in run.detection.groupby(["method", "noise"], sort=False):
        cells = [_spread(100 * splits[name].mean(), 100 * splits[name].std()) for name in MEASURES]
        rows.append([names[method], percent(level), *cells])
    return rows


def comparison_table(run: Run) -> Rows:
    names = method_names(run.manifest["methods"])
    rows = [
        [
            f"{names[row.method_a]} − {names[row.method_b]}",
            percent(row.noise),
            f"{100 * row.mean_difference:+.1f}" if row.n_splits else "–",
            f"{100 * row.ci_low:+.1f} to {100 * row.ci_high:+.1f}" if row.n_splits > 1 else "–",
            f"{row.p_adjusted:.2g}" if row.n_splits > 1 else "–",
            Bold(row.verdict) if row.verdict in ("better", "worse") else "–",
        ]
        for row in run.comparisons.itertuples()
    ]
    header = ["Pair", "Wrong labels", "Difference", "95% interval", "Adjusted p", "The first is"]
    return [header, *rows]


def table_files(rows: Rows, caption: str, name: str) -> dict[str, str]:
    return {
        "table.tex": _latex_table(rows, caption, name),
        "table.md": _markdown_table(rows, caption),
    }


def _markdown_table(rows: Rows, caption: str) -> str:
    header, *body = ([_markdown(cell) for cell in row] for row in rows)
    rule = [":--", *["--:"] * (len(header) - 1)]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *body)]
    return "\n".join([_markdown(caption), "", *lines, ""])


def _markdown(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _latex_table(rows: Rows, caption: str, name: str) -> str:
    header, *body = (" & ".join(map(_latex, row)) + r" \\" for row in rows)
    if any(isinstance(cell, Bold) for row in rows for cell in row):
        caption += " Bold marks the method with the least mean error."
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_latex(caption)}}}",
        rf"\label{{tab:{re.sub(r'[^A-Za-z0-9.]+', '-', name)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])


def _latex(text: str) -> str:
    escaped = "".join(_TEX.get(mark, mark) for mark in text)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped
