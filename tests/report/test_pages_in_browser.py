"""The report in a browser, at the width of a phone."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from support.paths import ROOT
from support.studies import RUN, sets

from sgr_cli.report.findings import summarise_study
from sgr_cli.report.rendering import Renderer
from sgr_cli.report.study_page import run_files, sweep_files
from sgr_cli.study.results.reading import read_run, read_sweep

WIDTH = 390
QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if path is None:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=QUIET_CHROMIUM)
        yield browser
        browser.close()


def open_report(browser, contents):
    page = browser.new_page(viewport={"width": WIDTH, "height": 800})
    page.set_content(contents["report.html"])
    return page


@pytest.fixture(scope="module")
def page(browser):
    """The report of the paper's study."""
    run = read_run(ROOT / "results" / "yale")
    return open_report(browser, run_files(run, summarise_study(run), Renderer()))


def right_edge(element):
    box = element.bounding_box()
    return box["x"] + box["width"]


def test_the_figures_fit_whole_and_at_a_size_that_can_be_read(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH
    assert page.locator("img").count() == 2
    for image in page.locator("img").all():
        assert right_edge(image) <= WIDTH
        assert image.evaluate("image => image.width / image.naturalWidth") > 0.9


def test_a_wide_table_shows_that_there_is_more_and_keeps_its_names_in_view(page):
    scroller = page.locator(".scroll").first
    name, last = scroller.locator("tbody th").last, scroller.locator("td").last

    def shade_at_the_edge():
        pixels = np.asarray(Image.open(io.BytesIO(scroller.screenshot())).convert("L"))
        return np.median(pixels[:, -3])

    assert right_edge(last) > WIDTH
    assert shade_at_the_edge() < 200
    place = name.bounding_box()["x"]
    scroller.evaluate("scroller => scroller.scrollLeft = scroller.scrollWidth")
    assert right_edge(last) <= WIDTH
    assert shade_at_the_edge() > 250
    assert (name.inner_text(), name.bounding_box()["x"]) == ("SGRC", place)


def test_the_papers_report_opens_with_its_question_and_then_its_finding(page):
    assert "Zhou and Cheng" in page.locator("h1").inner_text()
    tops = [
        page.locator(name).bounding_box()["y"] for name in (".question", ".finding", ".notices")
    ]
    assert tops == sorted(tops)
    assert "SGRC has the lowest test error" in page.locator(".finding").inner_text()


def test_a_sweep_keeps_its_figure_legible_and_every_label_of_a_row_in_view(browser, sgr, study):
    changes = "sweep.noise.kind=[uniform, pair]", "methods={svm: {}, src: {}}"
    sgr("run", study, *sets(*changes))
    page = open_report(browser, sweep_files(read_sweep(RUN), [], Renderer()))
    assert page.locator("img").evaluate("image => image.width / image.naturalWidth") > 0.9
    labels = page.locator("details tbody th").last
    after = labels.evaluate("cell => getComputedStyle(cell, '::after').content")
    assert (labels.text_content(), after) == ("pair", '"20%"')
