"""From raw files to features: accuracy, speed and memory. Fills the tables of docs/features.md.

python benchmarks/reading.py [tables] [text] [photos] [throughput] [memory] [large] [--trial]

With --trial, everything is small and nothing is written. The whole run takes about four minutes.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from huggingface_hub import snapshot_download
from huggingface_hub.constants import HF_HUB_CACHE
from pages import fill, markdown
from PIL import Image
from sets import SEED, data_file
from sklearn.metrics import average_precision_score

from sgr_cli import flip_labels
from sgr_cli.cli import sgr
from sgr_cli.datasets.options import DataSection
from sgr_cli.features.embedding import IMAGE_ENCODER, TEXT_ENCODER
from sgr_cli.features.options import FeaturesSection
from sgr_cli.inputs import read_labelled

IS_TRIAL = "--trial" in sys.argv
EMBEDDING = "--features", "embedding"
Table = list[list[str]]


def run(*arguments: str | Path) -> tuple[float, float]:
    """The seconds that the real command takes, and its peak memory in MB."""
    # A child's peak starts at its parent's, so a small process stands between.
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "sgr_cli", *arguments]
    start = time.perf_counter()
    peak = int(subprocess.check_output(command))
    return time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def precision(wrong: pd.Series) -> str:
    """The average precision of the last audit."""
    ranking = pd.read_csv("audit.csv")
    return f"{average_precision_score(wrong.to_numpy()[ranking['sample']], ranking['score']):.3f}"


def audit(wrong: pd.Series, *arguments: str | Path) -> str:
    """The average precision of `sgr audit`, which is not timed and so runs in this process."""
    with contextlib.redirect_stdout(io.StringIO()):
        sgr.main(["audit", *map(str, arguments), "--out", "audit.csv"], standalone_mode=False)
    return precision(wrong)


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def empty_the_cache() -> None:
    os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=Path.cwd())


def cifar(count: int) -> tuple[np.ndarray, pd.DataFrame]:
    images = np.load(data_file("real-noise/cifar_images.npz"))["X"]
    return images[:count], pd.read_csv(data_file("real-noise/cifar.csv"))[:count]


def save_photos(folder: str, count: int, side: int) -> list[Path]:
    paths = [Path(folder, "ab"[2 * row >= count], f"{row:04}.jpg") for row in range(count)]
    for path, pixels in zip(paths, cifar(count)[0], strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize((side, side)).save(path)
    return paths


def tables() -> Table:
    from skrub import TableVectorizer

    rows = [["Table", "Wrong labels", "AP", "AP with skrub's features"]]
    for name in ("adult", "titanic", "penguins", "income"):
        if name == "income":
            table = pd.read_csv(data_file("real-noise/income.csv"))
            label, truth, others = "single", table["truth"], ["majority", "truth"]
        else:
            table = pd.read_csv(data_file(f"tables/{name}.csv"))
            label, truth, others = "label", table["label"], []
            table = table.assign(label=flip_labels(truth, 0.15, random_state=SEED))
        table.to_csv("table.csv", index=False)
        peer = TableVectorizer().fit_transform(table.drop(columns=[label, *others]))
        np.savez("skrub.npz", X=peer.fillna(peer.median()), y=table[label].to_numpy(str))
        wrong, drops = table[label] != truth, [f"--drop={column}" for column in others]
        ours, theirs = (
            audit(wrong, "table.csv", "--label", label, *drops),
            audit(wrong, "skrub.npz"),
        )
        rows.append([name, f"{wrong.mean():.1%}", ours, theirs])
    return rows


def text() -> Table:
    rows = [["Texts", "Wrong labels", "AP"]]
    for name, file, label, others in (
        ("NoisyAG-News", "samples10000valMed.csv", "label", ["gt", "group"]),
        ("TREC questions", "real-noise/trec.csv", "rules", ["truth"]),
    ):
        table = pd.read_csv(data_file(file))
        wrong, drops = table[label] != table[others[0]], [f"--drop={column}" for column in others]
        found = audit(wrong, data_file(file), "--label", label, *drops)
        rows.append([f"{name}, {len(table):,}", f"{wrong.mean():.1%}", found])
    return rows


def photos() -> Table:
    images, labels = cifar(40 if IS_TRIAL else 800)
    np.savez("photos.npz", X=images)
    labels.to_csv("labels.csv", index=False)
    source = "photos.npz", "--labels", "labels.csv", "--label", "single"
    wrong = labels["single"] != labels["truth"]
    rows = [["Features", "AP", "Seconds", "Share of the first run's time"]]
    for name in ("Pixels", "HOG"):
        rows.append([name, audit(wrong, *source, "--features", name.lower()), "", ""])
    snapshot_download(IMAGE_ENCODER, allow_patterns=["*.json", "*.safetensors"])  # not to be timed
    seconds = []
    for name in ("Embedding", "Embedding, second run"):
        seconds.append(run("audit", *source, *EMBEDDING, "--out", "audit.csv")[0])
        rows.append(
            [name, precision(wrong), f"{seconds[-1]:.1f}", f"{seconds[-1] / seconds[0]:.3f}"]
        )
    return rows


def throughput() -> Table:
    import torch
    import transformers

    def loop_over_photos() -> list[torch.Tensor]:
        model = transformers.AutoModel.from_pretrained(IMAGE_ENCODER)
        prepare = transformers.AutoImageProcessor.from_pretrained(IMAGE_ENCODER, backend="pil")
        batches = ([Image.open(x) for x in paths[i : i + 32]] for i in range(0, len(paths), 32))
        return [model(**prepare(batch, return_tensors="pt")).pooler_output for batch in batches]

    def loop_over_texts() -> list[torch.Tensor]:
        model = transformers.AutoModel.from_pretrained(TEXT_ENCODER)
        tokenize, sums = transformers.AutoTokenizer.from_pretrained(TEXT_ENCODER), []
        for i in range(0, len(news), 32):
            batch = news["text"][i : i + 32].tolist()
            inputs = tokenize(
                batch, padding=True, truncation=True, max_length=256, return_tensors="pt"
            )
            states = model(**inputs).last_hidden_state
            sums.append((states * inputs["attention_mask"][..., None]).sum(dim=1))
        return sums

    def embed(source: str) -> np.ndarray:
        empty_the_cache()
        return read_labelled(DataSection(source=source), FeaturesSection(kind="embedding")).rows

    paths = save_photos("photos", 8 if IS_TRIAL else 64, 320)
    news = pd.read_csv(data_file("samples10000valMed.csv"))[: 40 if IS_TRIAL else 320]
    news[["text", "label"]].to_csv("news.csv", index=False)
    rows = [["Samples", "A second: sgr", "Plain loop", "Ratio", "Largest difference"]]
    for name, source, loop in (
        ("Photos", "photos", loop_over_photos),
        ("News texts", "news.csv", loop_over_texts),
    ):
        ours = theirs = np.inf
        for _ in range(2):  # the first round pays for imports
            vectors, seconds = timed(embed, source)
            with torch.inference_mode():
                plain, plain_seconds = timed(loop)
            ours, theirs = min(ours, seconds), min(theirs, plain_seconds)
        gap = np.abs(vectors - torch.nn.functional.normalize(torch.cat(plain)).numpy()).max()
        rates = f"{len(vectors) / ours:.1f}", f"{len(vectors) / theirs:.1f}"
        rows.append([name, *rates, f"{theirs / ours:.2f}", f"{gap:.0e}"])
    return rows


def memory() -> Table:
    count = 4 if IS_TRIAL else 16
    rows = [["Photos", "Their pixels, MB", "Peak memory, MB"]]
    for side in (256, 4096):
        save_photos(f"side-{side}", count, side)
        _, peak = run("inspect", f"side-{side}", *EMBEDDING)
        rows.append([f"{count} of {side}×{side}", f"{3e-6 * count * side**2:,.0f}", f"{peak:,.0f}"])
    return rows


def mixed_table(n_rows: int) -> pd.DataFrame:
    """16 numbers, 8 categories, 2 booleans, 2 dates and 2 texts, with 3% of the cells blank."""
    rng = np.random.default_rng(SEED)
    words = ["".join(rng.choice(list("abdeiklmnorstu"), 6)) for _ in range(5000)]
    zipf = 1 / np.arange(1, 5001)
    columns = {f"number{i}": rng.normal(size=n_rows).round(4) for i in range(16)}
    columns |= {f"category{i}": rng.choice(words[: 3 + 4 * i], n_rows) for i in range(8)}
    for i in range(2):
        columns[f"boolean{i}"] = rng.random(n_rows) < 0.3
        columns[f"date{i}"] = np.datetime64("2020-01-01") + rng.integers(1500, size=n_rows)
        drawn = rng.choice(words, (n_rows, 10), p=zipf / zipf.sum())
        columns[f"text{i}"] = np.array([" ".join(row) for row in drawn])
    table = pd.DataFrame(columns)
    return table.mask(rng.random(table.shape) < 0.03).assign(label=rng.integers(4, size=n_rows))


def large() -> Table:
    from skrub import TableVectorizer

    def ours() -> np.ndarray:
        data = read_labelled(DataSection(source="large.csv"), FeaturesSection())
        return data.features.matrix(data.rows)

    def theirs() -> pd.DataFrame:
        return TableVectorizer().fit_transform(pd.read_csv("large.csv").drop(columns="label"))

    rows, seconds = [["Rows", "Seconds: sgr", "pandas and skrub", "Ratio", "Growth of sgr"]], []
    for n_rows in (200, 1000, 10_000) if IS_TRIAL else (200, 10_000, 100_000):
        mixed_table(n_rows).to_csv("large.csv", index=False)
        own, peer = timed(ours)[1], timed(theirs)[1]
        if n_rows > 200:  # that one pays for imports
            growth = f"{own / seconds[-1]:.1f}" if seconds else ""
            rows.append([f"{n_rows:,}", f"{own:.1f}", f"{peer:.1f}", f"{own / peer:.2f}", growth])
            seconds.append(own)
    return rows


def main() -> None:
    parts = {part.__name__: part for part in (tables, text, photos, throughput, memory, large)}
    os.environ["HF_HUB_CACHE"] = HF_HUB_CACHE  # the models stay where they are
    os.environ["SGR_DATA_DIR"] = str(Path(os.environ.get("SGR_DATA_DIR", "data")).resolve())
    for name in [name for name in sys.argv[1:] if name != "--trial"] or parts:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            empty_the_cache()
            table = markdown(parts[name]())
        print(table) if IS_TRIAL else fill("features.md", name, table)


if __name__ == "__main__":
    main()
