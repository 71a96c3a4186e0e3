"""The critical-difference diagram of Demšar (JMLR 7, 2006)."""

import math
import textwrap
from typing import Any

from matplotlib.figure import Figure

from sgr_cli.common.errors import pluralize
from sgr_cli.report.drawing import Look, framed
from sgr_cli.study.results.ranks import Ranking

_LINE: dict[str, Any] = {"color": "0.1", "linewidth": 0.8, "clip_on": False}
_BAR: dict[str, Any] = _LINE | {"linewidth": 3}
_BAR_STEP = 0.45  # heights are counted in rows of names


def draw_ranks(ranking: Ranking, names: dict[str, str], title: str, look: Look) -> Figure:
    """Each method hangs from its mean rank, and a bar joins those that are not told apart."""
    ranks, cliques = ranking.mean_ranks, ranking.cliques()
    n_methods, n_left = len(ranks), math.ceil(len(ranks) / 2)
    room = max(look.characters(look.width / 4), 12)
    labels = [textwrap.fill(f"{names[m]} ({rank:.2f})", room) for m, rank in ranks.items()]
    first_row = _BAR_STEP * len(cliques) + 0.8
    row_height = 0.3 + 0.7 * max(label.count("\n") + 1 for label in labels)
    depth = first_row + row_height * (n_left - 0.5)
    figure = framed(look, 0.9 + 0.22 * depth, title, {})
    panel = figure.subplots()
    panel.set(xlim=(1, n_methods), ylim=(depth, 0), yticks=[], xticks=range(1, n_methods + 1))
    panel.spines[["left", "bottom"]].set_visible(False)
    panel.spines["top"].set_visible(True)
    panel.xaxis.tick_top()
    panel.xaxis.set_label_position("top")
    panel.set_xlabel("Mean rank")

    for position, (label, rank) in enumerate(zip(labels, ranks.values(), strict=True)):
        is_left = position < n_left
        row = first_row + row_height * (position if is_left else n_methods - 1 - position)
        end = 1 if is_left else n_methods
        panel.plot([rank, rank, end], [0, row, row], **_LINE)
        panel.annotate(
            label,
            (end, row),
            (-4 if is_left else 4, 0),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
        )
    for number, clique in enumerate(cliques, start=1):
        ends = ranks[clique[0]], ranks[clique[-1]]
        panel.plot(ends, [_BAR_STEP * number] * 2, **_BAR)

    # The critical difference, to scale where it fits on the axis.
    difference = ranking.critical_difference
    if difference <= n_methods - 1:
        panel.plot([1, 1 + difference], [depth + 0.3] * 2, marker="|", **_LINE)
    note = f"CD = {difference:.2f}. Friedman's p = {ranking.friedman_p:.2g}"
    note += f", on {pluralize(ranking.n_data_sets, 'data set')}"
    panel.annotate(
        textwrap.fill(note, 2 * room),
        (1, depth),
        (0, -10),
        textcoords="offset points",
        va="top",
        annotation_clip=False,
    )
    return figure
