"""What a review gains: a simulated reviewer on the nine real sets, and the page's latency.

Writes the tables and the plot of docs/review.md. `accuracy` takes about 4 minutes, after about
12 for cleanlab, whose results --cache keeps. `latency` takes about 2, and needs a quiet machine.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from matplotlib.figure import Figure
from pages import ROOT, fill, markdown
from peer import SCORES, best_model, cleanlab_flags, cleanlab_suspicions, held_out_chances
from playwright.sync_api import sync_playwright
from sets import SEED, LabelledSet, real_sets
from sklearn.metrics import average_precision_score

from sgr_cli import audit_labels, flip_labels
from sgr_cli.audit.auditing import Audit, with_verdicts
from sgr_cli.audit.remaining import estimate_remaining
from sgr_cli.audit.verdicts import Verdict
from sgr_cli.common.seeds import random_stream
from sgr_cli.report.drawing import Look, figure_files
from sgr_cli.review.queues import Queues

N_BATCHES, BATCH_SHARE = 5, 0.02
SLIPS = 0.05
FEW_VERDICTS = 20
SKIPS_OF_WRONG, SKIPS_OF_RIGHT = 0.3, 0.05
WAYS = {"reviewed": "reviewed only", "flagged": "and flagged", "doubtful": "and doubtful"}
N_PRESSES, PAUSE_MS, N_EARLIER_VERDICTS = 100, 400, 2000
QUIET_CHROMIUM = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
# From a key press until the frame that shows the next sample, with its pictures, has been drawn.
STOPWATCH = """() => {
  window.times = [];
  let pressed;
  addEventListener("keydown", (event) => { pressed = event.timeStamp; }, true);
  new MutationObserver(async () => {
    await Promise.all([...document.images].map((image) => image.decode()));
    requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - pressed)));
  }).observe(document.getElementById("sample"), { childList: true });
}"""


def answers(data: LabelledSet, slips: float, seed: int) -> np.ndarray:
    """What the simulated reviewer would say of each sample: the truth, but for a share of slips."""
    stream, n_classes = random_stream(SEED, "slips", data.name, seed), data.truth.max() + 1
    others = (data.truth + stream.integers(1, n_classes, len(data.truth))) % n_classes
    return np.where(stream.random(len(others)) < slips, others, data.truth)


def batches(data: LabelledSet) -> list[int]:
    return [round(BATCH_SHARE * len(data.given))] * N_BATCHES


def peer_review(
    model: Any, chances: np.ndarray, data: LabelledSet, said: np.ndarray, score: int
) -> list[list[float]]:
    """The wrong labels at the start and after each batch, with no flags or each filter's taken."""
    labels, seen, left = data.given.copy(), np.zeros(len(said), bool), []
    for size in [0, *batches(data)]:
        if size:
            suspicion = np.where(seen, -np.inf, cleanlab_suspicions(labels, chances)[score])
            shown = np.argsort(-suspicion, kind="stable")[:size]
            labels[shown], seen[shown] = said[shown], True
            chances = held_out_chances(model, data.matrix, labels)
        changes = [np.zeros_like(seen), *cleanlab_flags(labels, chances)]
        fixed = [np.where(each & ~seen, chances.argmax(axis=1), labels) for each in changes]
        left.append([np.mean(each != data.truth) for each in fixed])
    return left


def peer_at_its_best(data: LabelledSet, cache: Path) -> np.ndarray:
    """The wrong labels after each batch, without slips and with them, under its best options."""
    path = cache / f"{data.name}.npy"
    if not path.exists():
        start = best_model(data.matrix, data.given, data.is_table)
        runs = [
            [peer_review(*start, data, answers(data, slips, 0), i) for i in range(len(SCORES))]
            for slips in (0, SLIPS)
        ]
        cache.mkdir(parents=True, exist_ok=True)
        np.save(path, runs)
    return np.load(path).min(axis=(1, 3))


def review(
    audit: Audit, said: Sequence[int | None], sizes: list[int], seed: int
) -> Iterator[Audit]:
    """The audit after each batch of the page's own queue. None stands for a skip."""
    queues, latest, verdicts = Queues(audit.labels.tolist(), seed), audit, {}
    for size in sizes:
        queues.rank(latest.labels, latest.judgement.chances)
        for _ in range(size):
            pick = queues.next_labelled(verdicts)
            verdicts.pop(pick.row, None)
            verdicts[pick.row] = replace(pick, label=said[pick.row])
        yield (latest := with_verdicts(audit, list(verdicts.values())))


def errors_left(audit: Audit, data: LabelledSet) -> dict[str, float]:
    fixed = {
        "reviewed": np.where(audit.reviewed, audit.suggested, data.given),
        "flagged": audit.suggested,
        "doubtful": np.where(audit.doubtful, audit.alternative, data.given),
    }
    return {way: np.mean(labels != data.truth) for way, labels in fixed.items()}


def interval(verdicts: Sequence[Verdict], data: LabelledSet) -> tuple[bool, float, float]:
    """Whether it covers the truth, its width, and its upper end. No interval is 0 to 1."""
    found = estimate_remaining(verdicts, len(data.given))
    low, high = (found.low, found.high) if found else (0, 1)
    truth = (data.wrong.sum() - sum(each.corrects for each in verdicts)) / len(data.given)
    return low <= truth <= high, high - low, high


def measure(data: LabelledSet, audit: Audit, seed: int) -> tuple[dict[str, float], pd.DataFrame]:
    """The figures of one seeded review of each kind, and the errors after each batch."""
    truth, sizes = data.truth.tolist(), batches(data)
    stages = [audit, *review(audit, truth, sizes, seed)]
    last, unseen_flags = stages[-1], stages[-1].flagged & ~stages[-1].reviewed
    *_, slipped = review(audit, answers(data, SLIPS, seed).tolist(), sizes, seed)
    (few,) = review(audit, truth, [FEW_VERDICTS], seed)
    skip_chances = np.where(data.wrong, SKIPS_OF_WRONG, SKIPS_OF_RIGHT)
    skips = random_stream(SEED, "skips", seed).random(len(truth)) < skip_chances
    *_, skipped = review(audit, np.where(skips, None, data.truth), sizes, seed)
    looks = [interval(stage.verdicts, data) for stage in stages[1:]]
    rest = ~few.reviewed
    figures = {
        **errors_left(last, data),
        **{f"slipped {way}": share for way, share in errors_left(slipped, data).items()},
        "flags": unseen_flags.sum(),
        "flags of wrong labels": data.wrong[unseen_flags].sum(),
        "AP before": average_precision_score(data.wrong[rest], audit.scores[rest]),
        "AP after": average_precision_score(data.wrong[rest], few.scores[rest]),
        "rate before": audit.noise_rate,
        "rate after": last.noise_rate,
        "covers": looks[-1][0],
        "width": looks[-1][1],
        "covers after few": interval(few.verdicts, data)[0],
        "covers at its lowest": min(looks, key=lambda look: look[2])[0],
        "covers with skips": interval(skipped.verdicts, data)[0],
    }
    return figures, pd.DataFrame([errors_left(stage, data) for stage in stages])


def accuracy(n_seeds: int, cache: Path) -> None:
    means, curves = {}, {}
    for data in real_sets():
        print(data.name, file=sys.stderr)
        audit, (peer, slipped_peer) = (
            audit_labels(data.X, data.given),
            peer_at_its_best(data, cache),
        )
        figures, stages = zip(*(measure(data, audit, seed) for seed in range(n_seeds)), strict=True)
        means[data.name + "*" * data.is_for_tuning] = {
            **pd.DataFrame(figures).mean(),
            "wrong": data.wrong.mean(),
            "peer": peer[-1],
            "slipped peer": slipped_peer[-1],
        }
        curves[data.name] = (sum(stages) / n_seeds).assign(peer=peer)
    table = pd.DataFrame(means).T
    table.loc["Mean"] = table.mean()
    table["precision"] = table["flags of wrong labels"] / table["flags"]

    def write(place: str, columns: dict[str, str]) -> None:
        rows = [[name, *(f"{row[key]:.3f}" for key in columns)] for name, row in table.iterrows()]
        fill("review.md", place, markdown([["Set", *columns.values()], *rows]))

    ways = {way: name.capitalize() for way, name in WAYS.items()}
    write("left", {"wrong": "Before", "peer": "cleanlab", **ways, "precision": "Flags right"})
    write("slips", {f"slipped {key}": name for key, name in {"peer": "cleanlab", **ways}.items()})
    write(
        "few",
        {
            "AP before": "AP, no verdicts",
            "AP after": f"AP, {FEW_VERDICTS} verdicts",
            "wrong": "Noise rate",
            "rate before": "Estimate, no verdicts",
            "rate after": "Estimate, 10% reviewed",
        },
    )
    write(
        "coverage",
        {
            "covers": "10% reviewed",
            "covers after few": f"{FEW_VERDICTS} verdicts",
            "covers at its lowest": "Stopped early",
            "covers with skips": "With skips",
            "width": "Width at 10%",
        },
    )
    picture = figure_files(lambda look: plot(curves, look), Look(), ["png"])["png"]
    (ROOT / "docs" / "images" / "review-errors.png").write_bytes(picture)


def plot(curves: dict[str, pd.DataFrame], look: Look) -> Figure:
    styles = {
        "peer": ("cleanlab at its best", "#E69F00", "s--"),
        "reviewed": ("sgr, reviewed only", "0.55", "^:"),
        "flagged": ("sgr, and flagged", "#0072B2", "o-"),
        "doubtful": ("sgr, and doubtful", "#009E73", "D-."),
    }
    figure = Figure(figsize=(look.width, 4.2), layout="constrained")
    panels = {**curves, "Mean": sum(curves.values()) / len(curves)}
    reviewed = 100 * BATCH_SHARE * np.arange(N_BATCHES + 1)
    for panel, (name, curve) in zip(figure.subplots(2, 5).flat, panels.items(), strict=True):
        for key, (label, colour, form) in styles.items():
            panel.plot(reviewed, 100 * curve[key], form, color=colour, label=label, markersize=3)
        panel.set(xticks=reviewed[::5], ylim=(0, 110 * curve.max(axis=None)))
        panel.set_title(name, fontweight="bold" if name == "Mean" else "normal")
    figure.supxlabel("Samples reviewed (%)", fontsize="medium")
    figure.supylabel("Wrong labels left (%)", fontsize="medium")
    lines = figure.axes[0].get_legend_handles_labels()
    figure.legend(*lines, loc="outside upper center", ncols=len(styles), frameon=False)
    return figure


def write_sources(folder: Path, n_samples: int) -> dict[str, Path]:
    """Ten classes with 20% flips, and verdicts.csv with a row for each sample, as an audit has."""
    stream = random_stream(SEED, "latency")
    truth = stream.integers(10, size=n_samples)
    given = flip_labels(truth, 0.2, random_state=stream)
    rows = stream.normal(size=(10, 400))[truth] + 3 * stream.normal(size=(n_samples, 400))
    pixels = (128 + 20 * rows).clip(0, 255).astype(np.uint8).reshape(-1, 20, 20)
    np.savez(folder / "images.npz", X=pixels, y=given)
    np.savez(folder / "vectors.npz", X=rows[:, :384].astype(np.float32), y=given)
    table = pd.DataFrame(rows[:, :20].round(2)).add_prefix("x").assign(label=given)
    table.assign(kind=np.array(list("abc"))[truth % 3]).to_csv(folder / "table.csv", index=False)
    earlier = np.where(np.arange(n_samples) < N_EARLIER_VERDICTS, truth.astype(str), "")
    verdicts = pd.DataFrame({"given": given, "score": stream.random(n_samples), "label": earlier})
    verdicts.to_csv(folder / "verdicts.csv", index_label="sample")
    return {
        "Images of 20×20 pixels": folder / "images.npz",
        "Vectors of 384 numbers": folder / "vectors.npz",
        "A table of 21 columns": folder / "table.csv",
    }


def time_presses(page: Any, source: Path) -> list[str]:
    verdicts = shutil.copy(source.with_name("verdicts.csv"), source.with_suffix(".verdicts.csv"))
    command = [sys.executable, "-m", "sgr_cli", "review", source, "--reviewed", verdicts]
    with subprocess.Popen([*command, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().strip())
            page.wait_for_selector("#suggested")
            page.evaluate(STOPWATCH)
            (process := psutil.Process(server.pid)).cpu_percent()
            for count in range(1, N_PRESSES + 1):
                page.wait_for_timeout(PAUSE_MS)
                page.keyboard.press("a")
                page.wait_for_function("count => times.length >= count", arg=count, polling=100)
            times = np.percentile(page.evaluate("times"), [50, 95, 100])
            return [*(f"{each:.0f}" for each in times), f"{process.cpu_percent():.0f}%"]
        finally:
            server.kill()


def latency(n_samples: int) -> None:
    rows = [["Data", "Median (ms)", "95th percentile", "Slowest", "Server's use of a core"]]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        path, flags = shutil.which("chromium"), QUIET_CHROMIUM.split()
        page = driver.chromium.launch(executable_path=path, args=flags).new_page()
        for name, source in write_sources(Path(folder), n_samples).items():
            rows.append([name, *time_presses(page, source)])
    note = f"{n_samples:,} samples, on {os.cpu_count()} cores."
    fill("review.md", "latency", f"{markdown(rows)}\n\n{note}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["accuracy", "latency"])
    parser.add_argument("--seeds", type=int, default=20, help="reviews of each set")
    parser.add_argument(
        "--cache", type=Path, default=Path(tempfile.gettempdir(), "sgr-peer-review")
    )
    parser.add_argument("--samples", type=int, default=50_000, help="for the latency")
    arguments = parser.parse_args()
    if arguments.part == "accuracy":
        accuracy(arguments.seeds, arguments.cache)
    else:
        latency(arguments.samples)
