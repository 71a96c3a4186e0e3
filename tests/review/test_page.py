"""`sgr review` as a person uses it: the real command, and its page in Chromium."""

import shlex
import shutil
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from support.reviews import (
    CLASSES,
    FLIPS,
    GIVEN,
    MARKUP,
    NAMES,
    TRUTH,
    measurements,
    photos,
    running_review,
    saved,
    texts,
    truth_of,
    write_csv,
    write_photos,
    write_table,
    write_texts,
    write_votes,
)
from support.verdicts import review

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


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if path is None:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=QUIET_CHROMIUM)


class Reviewer:
    """Starts the command, and opens tabs on it. No tab may fail or load from another site."""

    def __init__(self, context):
        self.context, self.errors, self._stack = context, [], ExitStack()

    def start(self, *arguments):
        self.running = self._stack.enter_context(running_review(*arguments))
        return self.open_tab()

    def stop(self):
        self._stack.close()

    def open_tab(self):
        page, address = self.context.new_page(), self.running.address
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on("request", lambda x: x.url.startswith(address) or self.errors.append(x.url))
        page.goto(address)
        expect(page.locator("#work")).to_be_visible()
        return page

    @contextmanager
    def slow_saves(self):
        """No save ends until the block does."""
        may_save, session = threading.Event(), self.running.session
        record = session.record
        with mock.patch.object(session, "record", lambda *args: may_save.wait() and record(*args)):
            try:
                yield
            finally:
                may_save.set()


@pytest.fixture
def reviewer(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        reviewer = Reviewer(context)
        yield reviewer
    reviewer.stop()
    assert not reviewer.errors


def shown(page):
    return page.inner_text("#sample").removeprefix("Sample ")


def act(page, action):
    """Do something that moves the page on, and wait until it has."""
    message = page.inner_text("#last")
    page.keyboard.press(action) if isinstance(action, str) else action()
    expect(page.locator("#last")).not_to_have_text(message)


def answer_truly(page):
    labels = page.locator("#choices b").all_inner_texts()
    act(page, "kab"[labels.index(truth_of(shown(page)))])


def offered_fix(page):
    page.click("#finish")
    return shlex.split(page.locator("#ending pre").inner_text())[1:]


def overlap(one, other):
    a, b = one.bounding_box(), other.bounding_box()
    sides = ("x", "width"), ("y", "height")
    return all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in sides)


@pytest.mark.parametrize("write", [write_photos, write_texts, write_table])
def test_a_review_and_its_suggested_fix_correct_every_wrong_label(reviewer, sgr, write):
    source = write()
    page = reviewer.start(source)
    if write is write_photos:
        page.wait_for_function("() => [...document.images].every(x => x.naturalWidth === 36)")
        assert page.locator("#card img").count() == 10
    else:
        assert MARKUP in page.inner_text("#card")
        assert page.locator("#card img").count() == 0
    assert NAMES.index(Path(shown(page)).stem) in FLIPS

    for _ in range(10):
        answer_truly(page)
    dropped = shown(page)
    act(page, "d")
    expect(page.locator("#counts")).to_have_text("4 kept, 6 relabelled, 1 dropped.")
    expect(page.locator("#latest")).to_have_text("7 corrections in the last 11.")
    expect(page.locator("#interval")).to_contain_text("from 2 random draws")
    expect(page.locator("#share")).to_have_text("?")

    arguments = offered_fix(page)
    reviewer.stop()
    sgr(*arguments)
    if write is write_photos:
        labels = {path.stem: path.parent.name for path in Path("photos-fixed").glob("*/*.png")}
    else:
        labels = pd.read_csv(arguments[-1], index_col="id")["label"].to_dict()
    assert labels == {name: truth_of(name) for name in NAMES if name != Path(dropped).stem}


def test_a_stopped_review_says_so_and_goes_on_where_it_was(reviewer):
    page = reviewer.start(write_table())
    for _ in range(3):
        answer_truly(page)
    drawn, last = shown(page), list(saved())[-1]
    reviewer.stop()
    page.keyboard.press("k")
    expect(page.locator("#problem")).to_contain_text("The review has stopped")
    assert (shown(page), len(saved())) == (drawn, 3)

    page = reviewer.start("trees.csv")
    assert (shown(page), page.inner_text("#picked")) == (drawn, "Drawn at random")
    act(page, "u")
    expect(page.locator("#last")).to_contain_text(f"This tab has nothing to undo. Sample {last} ")
    assert len(saved()) == 3
    act(page, page.locator("#reopen").click)
    assert (shown(page), len(saved())) == (last, 2)


def test_no_tab_undoes_the_verdict_of_another(reviewer):
    page = reviewer.start(write_table())
    first = shown(page)
    act(page, "a")
    other, contested = reviewer.open_tab(), shown(page)
    act(page, "k")
    kept = saved()
    assert shown(other) == contested
    for key, message in [
        ("d", "already kept"),
        ("u", "Nothing was undone"),
        ("u", "nothing to undo"),
    ]:
        act(other, key)
        expect(other.locator("#last")).to_contain_text(message)
        assert saved() == kept

    act(other, other.locator("#reopen").click)
    act(other, "d")
    page.reload()
    expect(page.locator("#reviewed")).to_have_text("2")
    act(page, "u")
    expect(page.locator("#last")).to_contain_text(f"sample {contested} has been dropped elsewhere")
    assert saved() == {first: truth_of(first), contested: "drop"}
    act(page, "u")
    assert (shown(page), saved()) == (first, {contested: "drop"})


def test_keys_typed_during_a_slow_save_never_decide_an_unseen_sample(reviewer):
    page = reviewer.start(write_table())
    first = shown(page)
    with reviewer.slow_saves():
        page.keyboard.type("adk")
        expect(page.locator("#early")).to_be_visible()
        page.keyboard.type("cdana\n\n")
    expect(page.locator("#reviewed")).to_have_text("1")
    expect(page.locator("#search")).to_have_value("dana")
    assert saved() == {first: truth_of(first)}

    second = shown(page)
    page.keyboard.press("Enter")
    act(page, "Enter")
    assert saved() == {first: truth_of(first), second: "dana"}
    expect(page.locator("#early")).to_be_hidden()

    third = shown(page)
    with reviewer.slow_saves():
        page.keyboard.type("du")
    expect(page.locator("#last")).to_have_text(f"Sample {third}: verdict undone.")
    assert list(saved()) == [first, second]

    Path("verdicts.csv").chmod(0o444)
    with reviewer.slow_saves():
        page.keyboard.type("du")
    expect(page.locator("#problem")).to_contain_text("Not saved")
    Path("verdicts.csv").chmod(0o644)
    act(page, "s")
    assert list(saved()) == [first, second, third]


def test_the_picker_leaves_the_photo_in_view(reviewer):
    page = reviewer.start(write_photos())
    for width, height in [(390, 844), (1000, 700), (1366, 768)]:
        page.set_viewport_size({"width": width, "height": height})
        page.keyboard.press("c")
        assert not overlap(page.locator("#picker"), page.locator("#content img"))
        page.keyboard.press("Escape")


def test_a_photo_is_not_judged_before_it_has_loaded(reviewer):
    page = reviewer.start(write_photos())
    first = shown(page)
    next_row = reviewer.running.session.upcoming("labelled")["row"]
    page.route(f"**/picture/large/{next_row}", lambda route: None)  # held until unroute_all
    page.reload()
    expect(page.locator("#content img")).to_be_visible()
    with page.expect_response("**/verdict?*"):
        page.keyboard.press("s")
    page.keyboard.press("d")
    expect(page.locator("#early")).to_be_visible()
    assert shown(page) == first
    page.unroute_all()
    expect(page.locator("#last")).to_contain_text("skipped")
    assert saved() == {first: ""}


def test_the_picker_confirms_a_new_class_and_never_completes_a_name(reviewer):
    page = reviewer.start(write_table())
    first = shown(page)
    page.keyboard.type("c\nceder\n")
    expect(page.locator("#confirm")).to_be_visible()
    page.keyboard.press("Backspace")
    page.keyboard.press("Enter")
    expect(page.get_by_role("option")).to_have_text(["New class “cede”"])
    page.keyboard.press("Backspace")
    expect(page.get_by_role("option")).to_have_text(["New class “ced”", "cedar"])
    assert saved() == {}
    page.keyboard.press("ArrowDown")
    act(page, "Enter")
    assert saved() == {first: "cedar"}

    second = shown(page)
    page.keyboard.type("c-1\n\n")
    expect(page.locator("#problem")).to_contain_text("'-1' would be read as no label")
    page.keyboard.type("cdar\n")  # which is part of a class's name
    expect(page.locator("#confirm")).to_be_visible()
    act(page, "Enter")
    assert saved() == {first: "cedar", second: "dar"}


def test_a_slow_double_click_is_one_verdict(reviewer):
    page = reviewer.start(write_table())
    box, mouse = page.locator("#given").bounding_box(), reviewer.context.new_cdp_session(page)

    def click(count, seconds):
        at = {"x": box["x"] + 20, "y": box["y"] + 20, "timestamp": seconds}
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "button": "left", "clickCount": count, **at}
            mouse.send("Input.dispatchMouseEvent", event)

    start = time.time() + 60  # so that the next sample is on show by then, however slow the test
    for count in (1, 2):  # The system may or may not count the second click as one.
        act(page, partial(click, 1, start + 2 * count))
        click(count, start + 2 * count + 0.3)
        expect(page.locator("#early")).to_be_visible()
        assert len(saved()) == count


def test_undo_takes_back_a_late_verdict_and_leaves_the_skip(reviewer):
    page = reviewer.start(write_table())
    first, empty = shown(page), Path("verdicts.csv").read_bytes()
    act(page, "s")
    with_skip = Path("verdicts.csv").read_bytes()
    page.get_by_role("button", name="Skipped (1)").click()
    expect(page.locator("#picked")).to_have_text("Skipped earlier")
    act(page, "k")
    act(page, "u")
    assert (shown(page), page.inner_text("#picked")) == (first, "Skipped earlier")
    assert Path("verdicts.csv").read_bytes() == with_skip
    page.keyboard.press("u")
    expect(page.locator("#picked")).to_have_text("Suspect")
    assert Path("verdicts.csv").read_bytes() == empty


def test_the_page_warns_of_skipped_verdicts_and_a_changed_file(reviewer):
    review(write_table(), {0: "birch", 1: "birch"}, "verdicts.csv")
    pd.read_csv("trees.csv")[1:].to_csv("trees.csv", index=False)
    page = reviewer.start("trees.csv")
    expect(page.locator("#notices")).to_contain_text("skipped: 1 (s0)")
    Path("verdicts.csv").write_text("sample,label\ns5,ash\n", "utf-8")
    act(page, "d")
    expect(page.locator("#notices")).to_contain_text("are now in verdicts-2.csv")
    assert "verdicts-2.csv" in offered_fix(page) and len(saved("verdicts-2.csv")) == 3


def test_random_draws_alone_measure_the_data_as_delivered(reviewer):
    page = reviewer.start(write_table(), "--random", "10")
    expect(page.locator("#delivered-interval")).to_contain_text("Unknown")
    for _ in range(10):
        assert page.inner_text("#picked") == "Drawn at random"
        answer_truly(page)
    n_wrong = sum(NAMES.index(name) in FLIPS for name in saved())
    assert abs(float(page.inner_text("#delivered")[:-1]) - 10 * n_wrong) < 2
    expect(page.locator("#total")).to_have_text("of 10 random draws")
    expect(page.locator("#empty")).to_contain_text("as delivered")


def test_every_voter_is_named_a_tie_is_called_one_and_other_labels_stand(reviewer):
    labels_by_sample = {"s3": ["ash"] * 6 + ["birch"] * 2, "s17": CLASSES}
    votes = [
        (name, f"p{n}", x)
        for name, labels in labels_by_sample.items()
        for n, x in enumerate(labels)
    ]
    pd.DataFrame(votes, columns=["sample", "annotator", "label"]).to_csv("votes.csv", index=False)
    page = reviewer.start(write_csv(measurements()[:18], GIVEN[:18]), "--votes", "votes.csv")
    expect(page.locator("#queues")).to_be_hidden()  # so no sample waits as unlabelled
    seen = {}
    for _ in range(18):
        seen[shown(page)] = page.inner_text("#remarks") + page.inner_text("#given")
        act(page, "k")
    assert all(f"p{n} (" in seen["s3"] for n in range(8)) and "majority" in seen["s3"]
    assert "3 votes, a tie" in seen["s17"] and "majority" not in seen["s17"]
    assert "Keep the given label" in seen["s0"]


def test_shortcuts_work_under_other_keyboard_layouts(reviewer):
    page = reviewer.start(write_table())
    keyboard = reviewer.context.new_cdp_session(page)

    def press(key, code):
        keyboard.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code})

    presses = [
        ("л", "KeyK", "given"),  # Russian
        ("ش", "KeyA", "suggested"),  # Arabic
        ("لا", "KeyB", "further"),
        ("ש", "KeyA", "suggested"),  # Hebrew
        ("a", "KeyQ", "suggested"),  # AZERTY
        ("k", "KeyV", "given"),  # Dvorak
    ]
    expected = {}
    for key, code, button in presses:
        expected[shown(page)] = page.inner_text(f"#{button} b")
        press("q", "KeyA")  # AZERTY
        press("e", "KeyD")  # Dvorak
        act(page, lambda key=key, code=code: press(key, code))
    assert saved() == expected


def test_a_text_is_shown_as_text_with_the_other_columns_beside_it(reviewer):
    notes = [f"{text}\n\n\u202emirrored\n" + "more\n" * 60 for text in texts()]
    page = reviewer.start(write_csv({"note": notes, **measurements()}))
    reading, beside = page.locator(".reading"), page.locator(".beside")
    assert "\n\n[U+202E]mirrored\n" in reading.inner_text()
    assert "\u202e" not in page.inner_text("body")
    assert reading.bounding_box()["width"] > 600
    assert beside.bounding_box()["y"] == reading.bounding_box()["y"]
    assert "girth" in beside.inner_text()
    page.keyboard.press("PageDown")
    expect(reading).not_to_have_js_property("scrollTop", 0)


def test_a_blank_text_says_so(reviewer):
    page = reviewer.start(write_csv({"note": ["", *texts()[1:]]}, ["", *GIVEN[1:]]))
    page.locator("#queues button").nth(1).click()
    expect(page.locator(".reading")).to_have_text("This text is blank.")


def test_images_of_a_table_are_shown_as_images_with_their_split(reviewer):
    for name, photo in zip(NAMES, photos(), strict=True):
        photo.save(f"{name}.png")
    columns = {"file": [f"{name}.png" for name in NAMES], "part": ["train", "test"] * 45}
    page = reviewer.start(write_csv({**columns, "place": "by the lake"}), "--split", "part")
    expect(page.locator("#content img")).to_have_js_property("naturalWidth", 36)
    expect(page.locator("#split")).to_contain_text(columns["part"][NAMES.index(shown(page))])
    expect(page.locator(".beside")).to_contain_text("by the lake")


def test_where_the_audit_cannot_judge_the_page_says_so(reviewer):
    noise = np.random.default_rng(0).integers(256, size=(150, 24, 24, 3), dtype=np.uint8)
    np.savez("photos.npz", X=noise, y=np.arange(150) % 5)
    page = reviewer.start("photos.npz")
    expect(page.locator("#caution")).to_contain_text("cannot judge")
    expect(page.locator("#caution")).to_contain_text("embedding")
    expect(page.locator("#doubtful")).to_have_text("?")
    assert "%" not in page.inner_text("#choices")


def test_votes_are_shown_and_the_consensus_is_written(reviewer, sgr):
    page = reviewer.start(write_csv(measurements()), "--votes", write_votes())
    first = shown(page)
    expect(page.locator("#votes")).to_contain_text("3 votes")
    expect(page.locator("#votes")).to_contain_text("careless (")
    act(page, "d")
    arguments = offered_fix(page)
    reviewer.stop()
    sgr(*arguments)
    fixed = pd.read_csv(arguments[-1], index_col="id")["label"].to_dict()
    assert fixed == {name: truth_of(name) for name in NAMES if name != first}


def test_outliers_and_rows_with_several_labels_have_their_own_queues(reviewer):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3, 32))[np.searchsorted(CLASSES, TRUTH)]
    vectors = vectors + rng.normal(0, 0.3, vectors.shape)
    vectors[7] = rng.normal(0, 3, 32)
    labels = ["ash;birch", "ash;cedar", *TRUTH[2:]]
    table = {"id": NAMES, "note": texts(), "embedding": list(vectors), "label": labels}
    pd.DataFrame(table).to_parquet("trees.parquet")
    page = reviewer.start("trees.parquet", "--drop", "note")

    page.get_by_role("button", name="Outliers (1)").click()
    expect(page.locator("#sample")).to_have_text("Sample s7")
    expect(page.locator(".reading")).to_have_text(texts()[7])
    expect(page.locator("#suggested b")).to_have_text("Drop it")
    assert "embedding" not in page.inner_text("#card")
    act(page, "a")
    page.get_by_role("button", name="Several labels (2)").click()
    expect(page.locator("#remarks")).to_contain_text("ash;birch")
    act(page, "a")
    assert saved() == {"s7": "drop", "s0": "ash"}
    act(page, "u")
    act(page, "u")
    assert (shown(page), page.inner_text("#picked"), saved()) == ("s7", "Outlier", {})


def test_a_queue_can_be_finished_by_mouse_in_a_narrow_window(reviewer):
    page = reviewer.start(write_csv(measurements(), ["", "", *GIVEN[2:]]))
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.get_by_text("goes on to the right")).to_be_visible()

    first = shown(page)
    page.click("#other")
    page.fill("#search", f"={MARKUP}")
    act(page, page.get_by_role("option").click)
    assert saved()[first] == f"'={MARKUP}"
    page.keyboard.press("c")
    expect(page.get_by_role("option")).to_have_text([*CLASSES, f"={MARKUP}"])
    act(page, page.get_by_role("option", name="birch").click)

    skipped = shown(page)
    act(page, page.locator("#skip").click)
    page.keyboard.press("Space")  # scrolls, and does not skip again
    page.get_by_role("button", name="Skipped (1)").click()
    expect(page.locator("#sample")).to_have_text(f"Sample {skipped}")
    act(page, page.locator("#given").click)
    assert len(saved()) == 3

    page.get_by_role("button", name="To label (2)").click()
    expect(page.locator("#picked")).to_have_text("Unlabelled")
    assert page.locator("#given").count() == 0
    act(page, page.locator("#suggested").click)
    act(page, "a")
    assert [saved()[name] for name in NAMES[:2]] == list(TRUTH[:2])
    expect(page.locator("#empty pre")).to_contain_text("sgr fix trees.csv --reviewed verdicts.csv")
    assert page.evaluate("window.ran") is None
