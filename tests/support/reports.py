"""Small studies and figures for the tests of reports."""

from sgr_cli import run_study
from sgr_cli.report.curve_figures import grid_figure, main_figure, make_panels
from sgr_cli.report.rendering import Layout
from sgr_cli.study.results.reading import read_run, read_sweep

IRIS_STUDY = {
    "data": {"source": "iris"},
    "splits": {"count": 3, "train_per_class": 10},
    "noise": {"levels": [0.2, 0.4]},
    "methods": {"svm": {"C": 1}},
    "selection": "test",
}


def run_sweep(folder, sweep, **changes):
    """Run `IRIS_STUDY` with a sweep and other changes, and read the result."""
    run_study(IRIS_STUDY | changes | {"sweep": sweep}, folder)
    return read_sweep(folder)


def draw(study, *arguments):
    """Draw the figure of the panels that `make_panels` gives for these arguments."""
    return grid_figure(study, make_panels(study, *arguments))(Layout())


def draw_figure1(folder):
    return main_figure(read_run(folder))(Layout())


def legend_texts(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]
