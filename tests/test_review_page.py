"""`sgr review` as a person uses it: the real command, and its page in Chromium."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "<img src=x onerror=window.ran=1>"
CLASSES = ["ash", "birch", "cedar"]
TRUTH = np.repeat(CLASSES, 30)
FLIPS = {3: "birch", 17: "cedar", 34: "cedar", 50: "ash", 65: "ash", 81: "birch"}
GIVEN = [FLIPS.get(row, label) for row, label in enumerate(TRUTH)]
NAMES = [f"s{row}" for row in range(len(TRUTH))]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if path is None:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=QUIET_CHROMIUM)


@pytest.fixture
def review(browser, tmp_path, monkeypatch):
    """Starts the command, and opens tabs on it. No tab may fail or load from another site."""
    monkeypatch.chdir(tmp_path)
    context, servers, faults = browser.new_context(), [], []

    def start(source):
        arguments = ["review", source, "--reviewed", "verdicts.csv", "--no-browser"]
        command = [sys.executable, "-m", "sgr_cli", *arguments]
        servers.append(server := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        address = server.stdout.readline().strip()

        def open_tab():
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("request", lambda x: x.url.startswith(address) or faults.append(x.url))
            page.goto(address)
            expect(page.locator("#work")).to_be_visible()
            return page

        return SimpleNamespace(kill=lambda: (server.kill(), server.wait()), open_tab=open_tab)

    yield start
    context.close()
    for server in servers:
        server.kill()
        server.communicate()
    assert not faults


def write_photos():
    rng = np.random.default_rng(0)
    patterns = {name: rng.uniform(0, 255, (6, 6, 3)) for name in CLASSES}
    for name, truth, given in zip(NAMES, TRUTH, GIVEN, strict=True):
        pixels = (patterns[truth] + rng.normal(0, 45, (6, 6, 3))).clip(0, 255).astype(np.uint8)
        Path("photos", given).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize((36, 36)).save(f"photos/{given}/{name}.png")
    return "photos"


def write_texts():
    rng = np.random.default_rng(0)
    topics = {
        "ash": "grey bark with black buds and winged keys that hang through winter",
        "birch": "white paper peels from slender stems under yellow catkins in spring",
        "cedar": "evergreen needles on level boughs bear upright cones of scented resin",
    }
    texts = [" ".join([MARKUP, *rng.choice(topics[x].split(), 14)]) for x in TRUTH]
    pd.DataFrame({"id": NAMES, "note": texts, "label": GIVEN}).to_csv("notes.csv", index=False)
    return "notes.csv"


def write_table(labels=GIVEN):
    rng = np.random.default_rng(0)
    centres = 8 * np.eye(3)[np.searchsorted(CLASSES, TRUTH)]
    table = pd.DataFrame(rng.normal(centres).round(2), columns=["height", "girth", MARKUP])
    table = table.assign(id=NAMES, soil=rng.choice(["clay", MARKUP], len(table)), label=labels)
    table.to_csv("trees.csv", index=False)
    return "trees.csv"


def shown(page):
    return page.inner_text("#sample").removeprefix("Sample ")


def truth_of(name):
    return TRUTH[NAMES.index(Path(name).stem)]


def act(page, action):
    """Do something that moves the page on, and wait until it has."""
    told = page.inner_text("#last")
    page.keyboard.press(action) if isinstance(action, str) else action()
    expect(page.locator("#last")).not_to_have_text(told)


def answer_truly(page):
    labels = page.locator("#choices b").all_inner_texts()
    act(page, "kab"[labels.index(truth_of(shown(page)))])


def saved():
    with Path("verdicts.csv").open(encoding="utf-8", newline="") as file:
        return {row["sample"]: row for row in csv.DictReader(file) if row["picked"]}


@pytest.mark.parametrize("write", [write_photos, write_texts, write_table])
def test_from_suspects_to_corrected_data(review, sgr, write):
    source = write()
    server = review(source)
    page = server.open_tab()
    if write is write_photos:
        page.wait_for_function("() => [...document.images].every(x => x.naturalWidth === 36)")
        assert page.locator("#card img").count() == 10
    else:
        assert MARKUP in page.inner_text("#card")
        assert page.locator("#card img").count() == 0

    first = shown(page)
    assert NAMES.index(Path(first).stem) in FLIPS
    act(page, "k")
    assert saved()[first]["label"] == saved()[first]["given"]
    act(page, "u")
    assert (shown(page), saved()) == (first, {})
    act(page, "a")
    assert saved()[first]["label"] == truth_of(first)

    other_tab = server.open_tab()
    contested = shown(page)
    assert shown(other_tab) == contested
    answer_truly(page)
    act(other_tab, "d")
    expect(other_tab.locator("#last")).to_contain_text("already labelled")
    assert saved()[contested]["label"] == truth_of(contested)
    answer_truly(other_tab)
    other_tab.close()
    page.reload()
    expect(page.locator("#reviewed")).to_have_text("3")

    drawn = shown(page)
    server.kill()
    page.keyboard.press("k")
    expect(page.locator("#problem")).to_contain_text("The review has stopped")
    assert (shown(page), len(saved())) == (drawn, 3)
    page.close()

    page = review(source).open_tab()
    assert (shown(page), page.inner_text("#picked")) == (drawn, "Drawn at random")
    for _ in range(7):
        answer_truly(page)
    dropped = shown(page)
    act(page, "d")
    expect(page.locator("#counts")).to_have_text("4 kept, 6 relabelled, 1 dropped.")
    expect(page.locator("#latest")).to_have_text("7 corrections in the last 11.")
    expect(page.locator("#interval")).to_contain_text("from 2 random draws")

    page.click("#finish")
    _, *arguments = page.inner_text("#ending pre").split()
    sgr(*arguments)
    fixed = [source, "--labels", arguments[-1]] if write is write_photos else [arguments[-1]]
    sgr("audit", *fixed, "--out", "audit.csv")
    audit = pd.read_csv("audit.csv").dropna(subset="given")
    assert len(audit) == len(TRUTH) - 1
    assert dropped not in set(audit["sample"])
    assert audit["given"].tolist() == list(map(truth_of, audit["sample"]))
    assert not audit["flagged"].any()


def test_by_mouse_in_a_narrow_window_to_the_end_of_a_queue(review):
    page = review(write_table(["", "", *GIVEN[2:]])).open_tab()
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    first = shown(page)
    page.click("#other")
    page.keyboard.type("ED")  # D would drop the sample, were the search not open
    assert page.get_by_role("option").all_inner_texts() == ["cedar", "New class “ED”"]
    page.fill("#search", f"={MARKUP}")
    act(page, "Enter")
    assert saved()[first]["label"] == f"'={MARKUP}"
    page.keyboard.press("c")
    expect(page.get_by_role("option")).to_have_text([*CLASSES, f"={MARKUP}"])
    act(page, page.get_by_role("option", name="birch").click)

    skipped = shown(page)
    act(page, page.locator("#skip").click)
    page.get_by_role("button", name="Skipped (1)").click()
    expect(page.locator("#sample")).to_have_text(f"Sample {skipped}")
    act(page, page.locator("#given").click)

    page.get_by_role("button", name="To label (2)").click()
    expect(page.locator("#picked")).to_have_text("Unlabelled")
    assert page.locator("#given").count() == 0
    act(page, page.locator("#suggested").click)
    act(page, "a")
    assert [saved()[name]["label"] for name in NAMES[:2]] == ["ash", "ash"]
    expect(page.locator("#empty pre")).to_contain_text("sgr fix trees.csv --reviewed verdicts.csv")
    assert page.evaluate("window.ran") is None
