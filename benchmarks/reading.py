"""The speed and memory of reading. Fills tables of docs/benchmarks.md.

python benchmarks/reading.py [files] [vectors] [images] [throughput] [--older CHECKOUT] [--trial]

`files` compares with an older checkout, and is left out without one. With --trial, everything is
small and nothing is written. Each part takes about a minute or less.
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pages import ROOT, fill, markdown
from PIL import Image
from pyarrow import parquet
from sets import SEED, data_file

from sgr_cli.datasets.options import DataSection
from sgr_cli.features.embedding import IMAGE_ENCODER, TEXT_ENCODER
from sgr_cli.features.options import FeaturesSection
from sgr_cli.features.prepared import read_labelled

Rows = list[list[str]]
SGR = "from sgr_cli import load_dataset as read"
PYARROW = "from pyarrow.parquet import read_table as read"
# A small file of the same format pays for the imports. The peak is Linux's, and of this program.
MEASURE = """\
import json, re, sys, time
{reader}
read(sys.argv[2])
seconds = []
for _ in range(3):
    start = time.perf_counter()
    count = len(read(sys.argv[1]))
    seconds.append(time.perf_counter() - start)
    if len(seconds) == 1:
        peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e3
print(json.dumps([min(seconds), peak, count]))
"""
SAVE: dict[str, Callable[[pd.DataFrame, str], None]] = {
    "csv": lambda frame, name: frame.to_csv(name, index=False),
    "parquet": lambda frame, name: frame.to_parquet(name),
    "xlsx": lambda frame, name: frame.to_excel(name, index=False),
    "jsonl": lambda frame, name: frame.to_json(
        name, orient="records", lines=True, date_format="iso"
    ),
}


class Cost(NamedTuple):
    seconds: float  # the least of three readings
    megabytes: float  # the peak of the process
    n_rows: int


def cost(reader: str, ending: str, checkout: Path = ROOT) -> Cost:
    """Of reading large.ENDING, in a process of its own."""
    program = MEASURE.format(reader=reader)
    command = [sys.executable, "-c", program, f"large.{ending}", f"small.{ending}"]
    said = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(checkout)})
    return Cost(*json.loads(said))


def mixed_table(n_rows: int) -> pd.DataFrame:
    """16 numbers, 8 categories, 2 booleans, 2 dates and 2 texts, with 3% of the cells blank."""
    rng = np.random.default_rng(SEED)
    words = ["".join(rng.choice(list("abdeiklmnorstu"), 6)) for _ in range(5000)]
    columns = {f"number{i}": rng.normal(size=n_rows).round(4) for i in range(16)}
    columns |= {f"category{i}": rng.choice(words[: 3 + 4 * i], n_rows) for i in range(8)}
    for i in range(2):
        columns[f"boolean{i}"] = rng.random(n_rows) < 0.3
        columns[f"date{i}"] = np.datetime64("2020-01-01") + rng.integers(1500, size=n_rows)
        columns[f"text{i}"] = np.array([" ".join(row) for row in rng.choice(words, (n_rows, 10))])
    table = pd.DataFrame(columns)
    return table.mask(rng.random(table.shape) < 0.03).assign(label=rng.integers(4, size=n_rows))


def files(options: argparse.Namespace) -> Rows:
    rows = [["Format", "Rows", "Seconds", "Older checkout", "Ratio", "Peak MB", "Older checkout"]]
    sizes = {"csv": 100_000, "parquet": 100_000, "jsonl": 30_000, "xlsx": 10_000}
    table = mixed_table(max(sizes.values()) // options.shrink)
    for ending, size in sizes.items():
        SAVE[ending](table[: size // options.shrink], f"large.{ending}")
        SAVE[ending](table[:100], f"small.{ending}")
        now, older = cost(SGR, ending), cost(SGR, ending, options.older)
        assert now.n_rows == older.n_rows
        times = [
            f"{now.seconds:.2f}",
            f"{older.seconds:.2f}",
            f"{older.seconds / now.seconds:.2f}×",
        ]
        peaks = [f"{now.megabytes:.0f}", f"{older.megabytes:.0f}"]
        rows.append([f"`.{ending}`", f"{now.n_rows:,}", *times, *peaks])
    return rows


def beside_pyarrow(name: str, cells: pa.Array) -> Rows:
    table = pa.table({"cells": cells, "label": np.arange(len(cells)) % 4})
    parquet.write_table(table, "large.parquet")
    parquet.write_table(table[:20], "small.parquet")
    ours, theirs = cost(SGR, "parquet"), cost(PYARROW, "parquet")
    assert ours.n_rows == theirs.n_rows
    times = [
        f"{ours.seconds:.2f}",
        f"{theirs.seconds:.2f}",
        f"{theirs.seconds / ours.seconds:.2f}×",
    ]
    return [
        ["Parquet file", "Seconds", "pyarrow alone", "Ratio", "Peak MB", "pyarrow alone"],
        [name, *times, f"{ours.megabytes:.0f}", f"{theirs.megabytes:.0f}"],
    ]


def vectors(options: argparse.Namespace) -> Rows:
    count, width = 100_000 // options.shrink, 384
    numbers = np.random.default_rng(SEED).standard_normal(count * width, np.float32)
    cells = pa.ListArray.from_arrays(np.arange(count + 1) * width, numbers)
    return beside_pyarrow(f"{count:,} vectors of {width} numbers", cells)


def images(options: argparse.Namespace) -> Rows:
    count, side, rng = 20_000 // options.shrink, 224, np.random.default_rng(SEED)

    def stored() -> dict[str, bytes]:
        content = io.BytesIO()
        picture = Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8))
        picture.resize((side, side), Image.Resampling.BILINEAR).save(content, "JPEG")
        return {"bytes": content.getvalue()}

    kind = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    name = f"{count:,} images, of {3e-6 * count * side**2:,.0f} MB once decoded"
    return beside_pyarrow(name, pa.array([stored() for _ in range(count)], kind))


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def save_photos(count: int, side: int) -> list[Path]:
    paths = [Path("photos", "ab"[2 * row >= count], f"{row:04}.jpg") for row in range(count)]
    photos = np.load(data_file("real-noise/cifar_images.npz"))["X"][:count]
    for path, pixels in zip(paths, photos, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize((side, side)).save(path)
    return paths


def throughput(options: argparse.Namespace) -> Rows:
    import torch
    import transformers
    from huggingface_hub.constants import HF_HUB_CACHE

    os.environ["HF_HUB_CACHE"] = HF_HUB_CACHE  # the models stay where they are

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
        os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=Path.cwd())  # with no embeddings yet
        return read_labelled(DataSection(source=source), FeaturesSection(kind="embedding")).rows

    paths = save_photos(8 if options.trial else 64, 320)
    news = pd.read_csv(data_file("samples10000valMed.csv"))[: 40 if options.trial else 320]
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
        rows.append([name, *rates, f"{theirs / ours:.2f}×", f"{gap:.0e}"])
    return rows


def main() -> None:
    parts = {part.__name__: part for part in (files, vectors, images, throughput)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--older", type=lambda name: Path(name).resolve())
    parser.add_argument("--trial", action="store_true")
    options = parser.parse_args()
    options.shrink = 20 if options.trial else 1
    possible = [name for name in parts if options.older or name != "files"]
    if not set(options.parts) <= set(possible):
        parser.error(f"choose from {', '.join(parts)}; files needs --older")
    os.environ["SGR_DATA_DIR"] = str(Path(os.environ.get("SGR_DATA_DIR", "data")).resolve())
    for name in options.parts or possible:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            table = markdown(parts[name](options))
        if options.trial:
            print(table)
        else:
            fill("benchmarks.md", name, table)


if __name__ == "__main__":
    main()
