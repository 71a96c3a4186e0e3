"""The plot of differences, and the critical-difference diagram."""

import pytest
from support.studies import RUN, table

from sgr_cli.report.comparison_figures import draw_differences, draw_ranks
from sgr_cli.report.display import method_names
from sgr_cli.report.rendering import Layout
from sgr_cli.study.results.ranks import Ranking
from sgr_cli.study.results.reading import read_run


def test_the_plot_of_differences_shows_the_intervals_and_verdicts_of_the_csv(sgr, study):
    sgr("run", study, "--set", "methods.guess={type: sklearn.dummy.DummyClassifier}")
    tests = table("comparisons")
    (panel,) = draw_differences(read_run(RUN), Layout()).axes
    intervals, dots = panel.collections
    ends = [[left[0], right[0]] for left, right in intervals.get_segments()]
    assert ends == pytest.approx(100 * tests[["ci_low", "ci_high"]].to_numpy())
    differences, places = dots.get_offsets().T
    assert list(differences) == pytest.approx(list(100 * tests["mean_difference"]))
    names, rows = method_names(read_run(RUN)), panel.get_yticklabels()
    for place, first in zip(places, tests["method_a"], strict=True):
        assert rows[round(place)].get_text().startswith(f"{names[first]} − ")
    filled = (dots.get_facecolors() < 1).any(axis=1)
    assert 0 < filled.sum() < len(filled)
    assert list(filled) == list(tests["verdict"] != "not distinguishable")


def test_the_rank_diagram_joins_the_methods_that_do_not_differ_significantly():
    ranks = {"a": 1.2, "b": 2.0, "c": 2.9, "d": 3.1, "e": 5.0}
    for p_value, bars in [(0.01, [[1.2, 2.0], [2.0, 3.1]]), (0.2, [[1.2, 5.0]])]:
        ranking = Ranking(ranks, 9, 10.0, p_value, critical_difference=1.5)
        (panel,) = draw_ranks(ranking, {m: m for m in ranks}, "", Layout()).axes
        assert [list(line.get_xdata()) for line in panel.lines if line.get_linewidth() > 2] == bars
