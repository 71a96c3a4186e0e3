"""Measure the speed and memory of reading data.

python benchmarks/reading.py [files] [published] [vectors] [images] [throughput] [--trial]

The part `files` fills its table in docs/benchmarks.md, and the others print theirs. With --trial,
everything is small and nothing is written. Each part takes about a minute or less.
"""

import argparse
import contextlib
import gzip
import io
import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pages import ROOT, fill, markdown
from PIL import Image
from pyarrow import parquet
from sets import SEED, data_file

from sgr_cli import load_dataset
from sgr_cli.datasets.options import DataSection
from sgr_cli.features.embedding import IMAGE_ENCODER, TEXT_ENCODER
from sgr_cli.features.featurize import load_study_data
from sgr_cli.features.pipeline import FeaturesSection

Rows = list[list[str]]
SGR = "from sgr_cli import load_dataset as read"
SGR_IMAGES = """\
from sgr_cli import load_dataset
def read(path): return load_dataset(path, size=(32, 32)).images"""
PYARROW = "from pyarrow.parquet import read_table as read"
PANDAS = {
    "csv": "from pandas import read_csv as read",
    "parquet": "from pandas import read_parquet as read",
    "xlsx": "import pandas\ndef read(path): return pandas.read_excel(path, engine='calamine')",
    "jsonl": "import pandas\ndef read(path): return pandas.read_json(path, lines=True)",
}
# It first reads a small file, so that imports are not timed. The peak memory comes from Linux.
MEASURE = """\
import json, re, sys, time
{reader}
read(sys.argv[2])
seconds = []
for _ in range({repeats}):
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
    """The time and the memory that reading a file took."""

    seconds: float  # the least of several readings
    megabytes: float  # the peak of the process
    n_rows: int


def measure(reader: str, extension: str, repeats: int = 3) -> Cost:
    """Run the `reader` on the file large.EXTENSION, in a process of its own."""
    program = MEASURE.format(reader=reader, repeats=repeats)
    command = [sys.executable, "-c", program, f"large.{extension}", f"small.{extension}"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(ROOT)})
    return Cost(*json.loads(output))


def mixed_table(n_rows: int) -> pd.DataFrame:
    """Return 16 numbers, 8 categories, 2 booleans, 2 dates and 2 texts a row, 3% of them blank."""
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
    """Compare with pandas, which only parses, whereas sgr also types and checks each column."""
    rows = [["Table", "Seconds", "Times as fast as pandas", "Peak MB", "Share of its memory"]]
    mixed = mixed_table(100_000 // options.shrink)
    pixels = np.random.default_rng(SEED).integers(256, size=(10_000 // options.shrink, 784))
    tables = [
        ("csv", mixed),
        ("csv", pd.DataFrame(pixels).add_prefix("pixel").assign(label=pixels[:, 0] % 10)),
        ("parquet", mixed),
        ("jsonl", mixed[: len(mixed) // 2]),
        ("xlsx", mixed[: len(mixed) // 10]),
    ]
    for extension, table in tables:
        SAVE[extension](table, f"large.{extension}")
        SAVE[extension](table[:100], f"small.{extension}")
        ours, theirs = measure(SGR, extension), measure(PANDAS[extension], extension)
        assert ours.n_rows == theirs.n_rows
        rows.append(
            ["`.{}`, {:,} × {}".format(extension, *table.shape), *format_comparison(ours, theirs)]
        )
    return rows


def format_comparison(ours: Cost, theirs: Cost) -> list[str]:
    times = [f"{ours.seconds:.2f}", f"{theirs.seconds / ours.seconds:.2f}"]
    return [*times, f"{ours.megabytes:,.0f}", f"{ours.megabytes / theirs.megabytes:.2f}"]


def published(options: argparse.Namespace) -> Rows:
    """Compare sources in several parts with the plainest way to read the same samples."""
    rows = [["Source", "Seconds", "Compared with", "Times as long"]]

    def add(source: str, ours: Callable[[], Any], other: str, theirs: Callable[[], Any]) -> None:
        assert np.array_equal(ours(), theirs(), equal_nan=True)
        seconds = np.min([[timed(ours)[1], timed(theirs)[1]] for _ in range(5)], axis=0)
        rows.append([source, f"{seconds[0]:.2f}", other, f"{seconds[0] / seconds[1]:.2f}"])

    for extension, opener in (("", open), (".gz", gzip.open)):
        count = save_mnist(folder := Path(f"mnist{extension}"), extension, opener, options.shrink)
        add(
            f"MNIST's {count:,} images as floats, from `*-ubyte{extension}`",
            partial(load_matrix, folder),
            "NumPy",
            partial(read_mnist_with_numpy, folder, extension, opener),
        )
    mixed = mixed_table(500_000 // options.shrink)
    for name, columns in (("mixed", list(mixed)), ("text", ["text0", "label"])):
        table, size = mixed[columns], len(mixed) // 200
        table.to_parquet(f"{name}.parquet", index=False)
        Path(name).mkdir()
        for number in range(200):
            shard = table[number * size :][:size]
            shard.to_parquet(f"{name}/train-{number:05}-of-00200.parquet", index=False)
        add(
            "200 Parquet shards, {:,} × {} in all".format(*table.shape),
            partial(load_labels, name),
            "One file",
            partial(load_labels, f"{name}.parquet"),
        )
    return rows


def load_matrix(source: Path) -> np.ndarray:
    return load_dataset(source).data


def load_labels(source: str) -> np.ndarray:
    return load_dataset(source).labels


def save_mnist(folder: Path, extension: str, opener: Callable[..., Any], shrink: int) -> int:
    """Write random IDX files of MNIST's size, a fifth inked, and return the number of images."""
    rng, sizes = np.random.default_rng(SEED), {"train": 60_000 // shrink, "t10k": 10_000 // shrink}
    folder.mkdir()
    for split, count in sizes.items():
        pixels = rng.integers(256, size=(count, 28, 28), dtype=np.uint8)
        arrays = {"images-idx3": pixels * (pixels > 204), "labels-idx1": pixels[:, 0, 0] % 10}
        for kind, array in arrays.items():
            header = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape)
            with opener(folder / f"{split}-{kind}-ubyte{extension}", "wb") as file:
                file.write(header + array.tobytes())
    return sum(sizes.values())


def read_mnist_with_numpy(folder: Path, extension: str, opener: Callable[..., Any]) -> np.ndarray:
    def values(kind: str, offset: int) -> np.ndarray:
        parts = []
        for split in ("train", "t10k"):
            with opener(folder / f"{split}-{kind}-ubyte{extension}", "rb") as file:
                parts.append(np.frombuffer(file.read(), np.uint8, offset=offset))
        return np.concatenate(parts)

    return values("images-idx3", 16).reshape(len(values("labels-idx1", 8)), -1).astype(float)


def save_parquet(cells: pa.Array) -> None:
    table = pa.table({"cells": cells, "label": np.arange(len(cells)) % 4})
    parquet.write_table(table, "large.parquet")
    parquet.write_table(table[:20], "small.parquet")


def vectors(options: argparse.Namespace) -> Rows:
    """Compare with pyarrow on a Parquet column of embeddings."""
    count, width = 100_000 // options.shrink, 384
    numbers = np.random.default_rng(SEED).standard_normal(count * width, np.float32)
    save_parquet(pa.ListArray.from_arrays(np.arange(count + 1) * width, numbers))
    ours, theirs = measure(SGR, "parquet"), measure(PYARROW, "parquet")
    assert ours.n_rows == theirs.n_rows
    return [
        ["Parquet file", "Seconds", "Times as fast as pyarrow", "Peak MB", "Share of its memory"],
        [f"{count:,} vectors of {width} numbers", *format_comparison(ours, theirs)],
    ]


def images(options: argparse.Namespace) -> Rows:
    """Measure decoding and shrinking a Parquet column of images, as with --size 32x32."""
    count, side, rng = 20_000 // options.shrink, 224, np.random.default_rng(SEED)

    def stored() -> dict[str, bytes]:
        content = io.BytesIO()
        picture = Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8))
        picture.resize((side, side), Image.Resampling.BILINEAR).save(content, "JPEG")
        return {"bytes": content.getvalue()}

    kind = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    save_parquet(pa.array([stored() for _ in range(count)], kind))
    ours, decoded = measure(SGR_IMAGES, "parquet", repeats=1), 3e-6 * count * side**2
    assert ours.n_rows == count
    figures = [f"{ours.seconds:.0f}", f"{ours.megabytes:,.0f}", f"{decoded:,.0f}"]
    return [
        ["Parquet file", "Seconds", "Peak MB", "MB if all were decoded at once"],
        [f"{count:,} images of {side}×{side}", *figures],
    ]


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
    """Compare the embedding of photos and texts with a plain loop over the same model."""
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
        return load_study_data(DataSection(source=source), FeaturesSection(kind="embedding")).rows

    paths = save_photos(8 if options.trial else 64, 320)
    news = pd.read_csv(data_file("samples10000valMed.csv"))[: 40 if options.trial else 320]
    news[["text", "label"]].to_csv("news.csv", index=False)
    rows = [["Samples", "A second: sgr", "Plain loop", "Times as fast", "Largest difference"]]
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


def main() -> None:
    parts = {part.__name__: part for part in (files, published, vectors, images, throughput)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--trial", action="store_true")
    options = parser.parse_args()
    options.shrink = 20 if options.trial else 1
    if not set(options.parts) <= set(parts):
        parser.error(f"choose from {', '.join(parts)}")
    os.environ["SGR_DATA_DIR"] = str(Path(os.environ.get("SGR_DATA_DIR", "data")).resolve())
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            table = markdown(parts[name](options))
        if name == "files" and not options.trial:
            fill("benchmarks.md", "reading-files", table)
        else:
            print(f"\n{table}\n")


if __name__ == "__main__":
    main()
