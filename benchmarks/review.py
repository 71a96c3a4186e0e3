"""Print how long the review's page takes from a key press to the next sample.

It takes about 2 minutes, and needs a quiet machine.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from pages import markdown
from playwright.sync_api import sync_playwright

from sgr_cli import flip_labels

N_PRESSES, PAUSE_MS, N_EARLIER_VERDICTS = 60, 400, 2000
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


def write_sources(folder: Path, n_samples: int) -> dict[str, Path]:
    """Write three sources with 20% label noise, and a verdicts.csv that lists every sample."""
    rng = np.random.default_rng(0)
    truth = rng.integers(10, size=n_samples)
    given = flip_labels(truth, 0.2, random_state=rng)
    rows = rng.normal(size=(10, 400))[truth] + 3 * rng.normal(size=(n_samples, 400))
    pixels = (128 + 20 * rows).clip(0, 255).astype(np.uint8).reshape(-1, 20, 20)
    np.savez(folder / "images.npz", X=pixels, y=given)
    np.savez(folder / "vectors.npz", X=rows[:, :384].astype(np.float32), y=given)
    table = pd.DataFrame(rows[:, :20].round(2)).add_prefix("x").assign(label=given)
    table.assign(kind=np.array(list("abc"))[truth % 3]).to_csv(folder / "table.csv", index=False)
    earlier = np.where(np.arange(n_samples) < N_EARLIER_VERDICTS, truth.astype(str), "")
    verdicts = pd.DataFrame({"given": given, "score": rng.random(n_samples), "label": earlier})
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
            return [*(f"{ms:.0f}" for ms in times), f"{process.cpu_percent():.0f}%"]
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
    print(f"{markdown(rows)}\n\n{note}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=50_000)
    latency(parser.parse_args().samples)
