"""The report in a browser, at the width of a phone."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sgr_cli.report.drawing import Look
from sgr_cli.report.run_page import write_report

WIDTH = 390
QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The report of the paper's study."""
    playwright = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if path is None:
        pytest.skip("needs Chromium on PATH")
    folder = tmp_path_factory.mktemp("report") / "yale"
    shutil.copytree(Path(__file__).parents[1] / "results" / "yale", folder)
    write_report(folder, Look(), [], None)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=QUIET_CHROMIUM)
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.goto((folder / "report.html").as_uri())
        yield page
        browser.close()


def right_edge(element):
    box = element.bounding_box()
    return box["x"] + box["width"]


def test_the_figures_fit_whole_and_at_a_size_that_can_be_read(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH
    assert page.locator("img").count() == 3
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
