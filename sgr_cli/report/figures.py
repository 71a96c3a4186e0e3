"""The panels of a study's figures: any measure against the noise, a swept key or a parameter."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from sgr_cli.report import words
from sgr_cli.report.conditions import description, point_values
from sgr_cli.report.curves import Panel, Scale, draw_panels
from sgr_cli.report.drawing import Drawing, Styles, method_styles, style
from sgr_cli.report.scores import scores
from sgr_cli.report.words import Study, runs_of
from sgr_cli.study.metrics import DETECTION_METRICS
from sgr_cli.study.results.reading import DATA_KEYS, DEFAULT_LEVEL, Run

_MOST_PANELS = 30


def panels(
    study: Study,
    measure: str | None = None,
    against: str | None = None,
    methods: Collection[str] = (),
) -> list[Panel]:
    """A measure against one thing, with a panel for each combination of all else that varies.

    By default these are the study's metric, its `usual_axis`, and all methods.
    """
    against, runs = against or usual_axis(study), pd.DataFrame(point_values(study))
    is_parameter = against not in ("noise", *runs)
    points = scores(study, measure, against if is_parameter else None)
    points = points[np.isfinite(points["mean"])]
    if methods:
        points = points[points["method"].isin(methods)]
    if points["x"].isna().all() and (is_parameter or points.empty):
        return []
    points = points.join(runs, on="point").sort_values(["point", "noise"], kind="stable")
    across = [key for key in runs if key != against]
    if against == "noise":
        points["x"] = 100 * points["noise"]
    else:
        points["x"] = points["x" if is_parameter else against]
        if is_parameter or _has_levels(study) or points["noise"].nunique() == 1:
            across.append("noise")
    scale = _scale(against, points["x"].dropna())
    if scale == "unordered" and "noise" not in across:  # each run has a level of its own
        points["x"] = points["x"].map(words.shown) + " (" + points["noise"].map(words.percent) + ")"

    found, levels = [], words.levels_of(study)
    for values, rows in points.groupby(across, sort=False) if across else [((), points)]:
        choices = dict(zip(across, values, strict=True))
        if rows["x"].nunique() == 1 and (against != "noise" or rows["noise"].nunique() == 1):
            only = rows["noise" if against == "noise" else "x"].dropna().iloc[0]
            choices[against] = only
        found.append(
            Panel(
                rows,
                levels.axis if against == "noise" else words.key_title(against),
                words.measure_of(study, measure),
                "\n".join(
                    levels.at(value) if key == "noise" else words.choice(key, value)
                    for key, value in choices.items()
                ),
                scale,
                tuple(choices.get(key) for key in DATA_KEYS),
            )
        )
    return found


def usual_axis(study: Study) -> str:
    """The swept key with the most values in an order, or else the noise if it has levels."""
    runs = pd.DataFrame(point_values(study))
    keys = sorted(runs, key=lambda key: -runs[key].nunique())
    ordered = [
        key for key in keys if runs[key].nunique() > 1 and _scale(key, runs[key]) != "unordered"
    ]
    return next(iter(ordered or ([] if _has_levels(study) else keys)), "noise")


def drawing(study: Study, shown: Sequence[Panel]) -> Drawing:
    """What draws the panels, under a title that names the data."""
    title = f"Data: {description(study)}"
    if len(shown) > _MOST_PANELS:
        last = shown[_MOST_PANELS - 1]
        note = f"{last.title}\n(the table has {len(shown) - _MOST_PANELS} more)"
        shown = [*shown[: _MOST_PANELS - 1], replace(last, title=note)]
    # A row holds all values of the titles' last line, so that the columns can be compared.
    n_in_a_round = max(Counter(panel.title.rpartition("\n")[0] for panel in shown).values())
    return partial(draw_panels, shown, _styles(study, shown), title, n_in_a_round=n_in_a_round)


def figure1_panels(run: Run, measure: str | None = None) -> dict[str, Panel]:
    """As in the paper: (a) against the noise, and (b) against λ at the level nearest 20%."""
    found = {}
    for panel in panels(run, measure):
        found["a"] = replace(panel, title=panel.title or "Against noise")
    level = run.nearest_level(DEFAULT_LEVEL)
    for panel in panels(run, measure, "lambda"):
        if (panel.points["noise"] == level).all():
            title = f"Against λ, with {words.levels_of(run).at(level)}"
            points = panel.points.assign(std=np.nan)
            found["b"] = replace(panel, points=points, title=title, shares_range_with="b")
    return found


def lettered(study: Study, by_letter: dict[str, Panel]) -> Drawing:
    """Figure 1 from its panels. One λ makes no curve, so then (b) is left out."""
    shown = {k: panel for k, panel in by_letter.items() if k == "a" or not panel.is_by_name}
    if len(shown) == 1:
        return alone(study, *shown.values())
    return drawing(study, [replace(p, title=f"({k}) {p.title}") for k, p in shown.items()])


def alone(study: Study, panel: Panel) -> Drawing:
    """One panel, whose own title goes where the figure's does."""
    return lambda look: drawing(study, [panel if look.title else replace(panel, title="")])(look)


def detection_panels(study: Study) -> list[Panel]:
    """Each measure for a run, and the average precision for a sweep."""
    if not any(len(run.detection) for run in runs_of(study)):
        return []
    if not isinstance(study, Run):
        return panels(study, "average_precision")
    return [panel for measure in DETECTION_METRICS for panel in panels(study, measure)]


def _has_levels(study: Study) -> bool:
    return any(len(run.levels) > 1 for run in runs_of(study))


def _scale(key: str, values: pd.Series) -> Scale:
    if key == "seed" or key.endswith("random_state") or key in DATA_KEYS:
        return "unordered"
    if all(isinstance(value, Real) for value in values):
        is_wide = key != "noise" and 0 < 10 * values.min() <= values.max()
        return "log" if is_wide else "linear"
    are_sizes = all(words.shown(value)[:1].isdigit() for value in values)  # such as 7×7
    return "ordered" if are_sizes else "unordered"


def _styles(study: Study, shown: Sequence[Panel]) -> Styles:
    """A method has one colour in all of a study's figures, and its settings differ by marker."""
    curves = pd.concat([panel.points[["method", "curve"]] for panel in shown]).drop_duplicates()
    styles = {}
    for label, own in method_styles(words.names_in(*runs_of(study))).items():
        names = curves.loc[curves["method"] == label, "curve"]
        for position, name in enumerate(names):
            base = own if len(names) == 1 else style(name, position)
            styles[name] = base | {"label": name, "color": own["color"]}
    return styles
