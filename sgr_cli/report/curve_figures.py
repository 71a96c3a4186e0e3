"""The figures of any measure against the noise level, a swept key or a method's parameter.

This module decides which numbers go into which panel, and `panels` draws them.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from sgr_cli.common.errors import InputError, check_choice, suggest
from sgr_cli.report import display
from sgr_cli.report.aggregation import STANDARD_MEASURES, average_over_splits, extra_measures
from sgr_cli.report.descriptions import describe_study, point_values
from sgr_cli.report.display import RunOrSweep, list_runs
from sgr_cli.report.panels import Panel, Scale, draw_panels
from sgr_cli.report.rendering import Drawing, Styles, file_stem, line_style, method_styles
from sgr_cli.study.metrics import DETECTION_METRICS
from sgr_cli.study.results.reading import DATA_KEYS, DEFAULT_LEVEL, Run

_MAX_PANELS = 30


def main_figure(study: RunOrSweep, measure: str | None = None) -> Drawing | None:
    """Return the report's figure of a measure, by default the metric, or None if it has no values.

    For a run it is like the paper's Figure 1. A single λ makes no curve, so (b) is then left out.
    """
    if not isinstance(study, Run):
        return grid_figure(study, make_panels(study, measure))
    panels = figure1_panels(study, measure)
    if "b" in panels and not panels["b"].is_dot_plot:
        lettered = [replace(p, title=f"({letter}) {p.title}") for letter, p in panels.items()]
        return grid_figure(study, lettered)
    return single_panel_figure(study, panels.get("a"))


def detection_figure(study: RunOrSweep) -> Drawing | None:
    """Return a figure of all detection metrics for a run, or of average precision for a sweep."""
    if not any(len(run.detection) for run in list_runs(study)):
        return None
    metrics = list(DETECTION_METRICS) if isinstance(study, Run) else ["average_precision"]
    return grid_figure(study, [panel for name in metrics for panel in make_panels(study, name)])


def custom_figure(
    study: RunOrSweep, measure: str | None, against: str | None, methods: Sequence[str]
) -> dict[str, Drawing]:
    """Return the figure that --measure, --against and --methods ask for, by its file's stem."""
    runs = list_runs(study)
    measure = "error" if measure == "error_rate" else measure
    if measure:
        known_measures = dict.fromkeys([*extra_measures(study), *STANDARD_MEASURES])
        check_choice("--measure", measure, known_measures)
    labels = _parse_methods(methods, display.method_names(*runs))
    against = against or _default_axis(study)
    figure = grid_figure(study, make_panels(study, measure, against, labels))
    measure = measure or runs[0].metric.name
    if figure:
        return {file_stem("-".join([measure, "against", against, *labels])): figure}

    parameters = [name for run in runs for name in run.parameters.dropna(axis=1, how="all")]
    axes = dict.fromkeys(map(str, ["noise", *point_values(study), *parameters]))
    hint = "Choose another measure, axis or method." if against in axes else suggest(against, axes)
    raise InputError(
        f"In {study.manifest.name}, no {'chosen method' if labels else 'method'} has values of "
        f"{measure} against {against}. {hint}"
    )


def make_panels(
    study: RunOrSweep,
    measure: str | None = None,
    against: str | None = None,
    methods: Collection[str] = (),
) -> list[Panel]:
    """Arrange a measure against one variable, with a panel for each combination of the others.

    `against` is "noise", a swept key or a parameter. By default, the study's metric is shown for
    all methods, against the variable that `_default_axis` chooses.
    """
    against, swept = against or _default_axis(study), point_values(study)
    is_parameter = against not in ("noise", *swept.columns)
    data = average_over_splits(study, measure, against if is_parameter else None)
    data = data[np.isfinite(data["mean"])]
    if methods:
        data = data[data["method"].isin(methods)]
    if data.empty or (is_parameter and data["x"].isna().all()):
        return []

    data = data.join(swept, on="point").sort_values(["point", "noise"], kind="stable")
    if not is_parameter:
        data["x"] = 100 * data["noise"] if against == "noise" else data[against]
    scale = _choose_scale(against, data["x"].dropna())
    facets = [key for key in swept.columns if key != against]
    if against != "noise":
        if is_parameter or _has_several_levels(study) or data["noise"].nunique() == 1:
            facets.append("noise")
        elif scale == "nominal":  # each run has a level of its own, which its tick then shows
            levels = data["noise"].map(display.format_level)
            data["x"] = data["x"].map(display.format_value) + " (" + levels + ")"

    panels, noise = [], display.noise_wording(*list_runs(study))
    x_label = noise.axis_label if against == "noise" else display.format_key(against)
    for values, rows in data.groupby(facets, sort=False) if facets else [((), data)]:
        fixed = dict(zip(facets, values, strict=True))
        xs = rows["noise" if against == "noise" else "x"].dropna()
        if xs.nunique() == 1:  # a dot plot has no axis for it, so it goes into the title
            fixed[against] = xs.iloc[0]
        title = "\n".join(
            noise.describe(value) if key == "noise" else display.format_key_value(key, value)
            for key, value in fixed.items()
        )
        data_set = tuple(fixed.get(key) for key in DATA_KEYS)
        measure_format = display.measure_format(study, measure)
        panels.append(Panel(rows, x_label, measure_format, title, scale, y_group=data_set))
    return panels


def figure1_panels(run: Run, measure: str | None = None) -> dict[str, Panel]:
    """Return the paper's panels by letter: (a) against noise, and (b) against λ near 20% noise."""
    panels = {}
    for panel in make_panels(run, measure):
        panels["a"] = replace(panel, title=panel.title or "Against noise")
    level = run.nearest_level(DEFAULT_LEVEL)
    for panel in make_panels(run, measure, "lambda"):
        if (panel.data["noise"] == level).all():
            title = f"Against λ, with {display.noise_wording(run).describe(level)}"
            without_std = panel.data.assign(std=np.nan)
            panels["b"] = replace(panel, data=without_std, title=title, y_group="b")
    return panels


def grid_figure(study: RunOrSweep, panels: Sequence[Panel]) -> Drawing | None:
    """Return a figure of the panels under a title that describes the data, if there are any."""
    if not panels:
        return None
    if len(panels) > _MAX_PANELS:
        *first, last = panels[:_MAX_PANELS]
        title = f"{last.title}\n(the table has {len(panels) - _MAX_PANELS} more)"
        panels = [*first, replace(last, title=title)]
    # Panels whose titles differ only in the last line form a row, so that columns can be compared.
    row_length = max(Counter(panel.title.rpartition("\n")[0] for panel in panels).values())
    styles, title = _curve_styles(study, panels), f"Data: {describe_study(study)}"
    return partial(draw_panels, panels, styles, title, row_length=row_length)


def single_panel_figure(study: RunOrSweep, panel: Panel | None) -> Drawing | None:
    """Return a figure of one panel, which loses its title in a layout without one."""
    if panel is None:
        return None
    styles, title = _curve_styles(study, [panel]), f"Data: {describe_study(study)}"
    untitled = replace(panel, title="")
    return lambda layout: draw_panels(
        [panel if layout.has_title else untitled], styles, title, layout
    )


def _default_axis(study: RunOrSweep) -> str:
    """Choose the ordered swept key with the most values, else the noise, else any swept key."""
    swept = point_values(study)
    keys = sorted(swept.columns, key=lambda key: -swept[key].nunique())
    for key in keys:
        if swept[key].nunique() > 1 and _choose_scale(key, swept[key]) != "nominal":
            return key
    return keys[0] if keys and not _has_several_levels(study) else "noise"


def _has_several_levels(study: RunOrSweep) -> bool:
    return any(len(run.levels) > 1 for run in list_runs(study))


def _choose_scale(key: str, values: pd.Series) -> Scale:
    """Choose the scale of the x axis. Seeds and data sets have no order, even as numbers."""
    if key == "seed" or key.endswith("random_state") or key in DATA_KEYS:
        return "nominal"
    if all(isinstance(value, Real) for value in values):
        spans_a_decade = 0 < 10 * values.min() <= values.max()
        return "log" if spans_a_decade and key != "noise" else "linear"
    are_sizes = all(display.format_value(value)[:1].isdigit() for value in values)  # such as 7×7
    return "ordinal" if are_sizes else "nominal"


def _curve_styles(study: RunOrSweep, panels: Sequence[Panel]) -> Styles:
    """Give a method one colour in all of a study's figures, and its settings their own markers."""
    curves = pd.concat([panel.data[["method", "curve"]] for panel in panels]).drop_duplicates()
    styles = {}
    for label, method_style in method_styles(display.method_names(*list_runs(study))).items():
        names = curves.loc[curves["method"] == label, "curve"]
        for position, name in enumerate(names):
            style = method_style if len(names) == 1 else line_style(name, position)
            styles[name] = style | {"label": name, "color": method_style["color"]}
    return styles


def _parse_methods(options: Sequence[str], names: dict[str, str]) -> list[str]:
    """Return the labels of the methods that --methods lists, by label or by display name."""
    labels = {name: label for label, name in names.items()} | {label: label for label in names}
    # A name may contain a comma, so the known names are tried before splitting at commas.
    known = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    requested = re.findall(rf"\s*({known}|[^,]+?)\s*(?:,|$)", ",".join(options))
    for name in requested:
        check_choice("--methods", name, labels)
    return list(dict.fromkeys(labels[name] for name in requested))
