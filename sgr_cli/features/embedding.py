"""Embeddings of photos and text, which are computed once and then cached on disk.

Nothing here imports PyTorch, so a run whose samples are all in the cache never waits for it.
"""

import hashlib
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from sgr_cli.common.errors import InputError, first_line
from sgr_cli.common.rows import unit_rows
from sgr_cli.datasets.images.pixels import ImageFile

IMAGE_ENCODER = "facebook/dinov2-small"
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Settings, vocabularies and weights. Neither code nor pickles are ever fetched.
_SETTINGS = ("*config.json", "model.safetensors.index.json")
_VOCABULARIES = ("tokenizer.json", "vocab.json", "*tokens*.json", "*.txt", "*.model")
_MODEL_FILES = (*_SETTINGS, *_VOCABULARIES, "model*.safetensors")
_CACHE_FILE = "embeddings-1.sqlite"
_REVISION = b"3"  # count up when the same input would give another vector
_BATCH_SIZE = 32
_NEEDS_EXTRA = (
    "--features embedding needs the extra `embed`. "
    'In your checkout of sgr, run: pip install ".[embed]"'
)
log = logging.getLogger(__name__)


class Embedding:
    """Turns samples into unit vectors by the pretrained `encoder`: a hub name or a folder."""

    def __init__(self, encoder: str) -> None:
        self.encoder = encoder

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Embed texts. A blank one gives zeros."""
        cells = [text.strip() if isinstance(text, str) else "" for text in X]
        texts = sorted(dict.fromkeys(cells), key=len)  # a batch is padded to its longest text
        if self.encoder == TEXT_ENCODER and _looks_non_english(texts):
            log.warning(
                "The default encoder knows only English. For other languages, use --encoder %s.",
                _MULTILINGUAL_ENCODER,
            )
        digests = [_digest(b"text", text.encode(errors="replace")) for text in texts]
        vectors = self._embed("texts", digests, texts.__getitem__)
        vectors[[not text for text in texts]] = 0
        positions = {text: position for position, text in enumerate(texts)}
        return vectors[[positions[text] for text in cells]]

    def transform_pictures(
        self, picture: Callable[[int], Any], n_images: int, files: Sequence[ImageFile] = ()
    ) -> np.ndarray:
        """Embed the images that `picture` gives by position.

        Images that have `files` are looked up in the cache by their bytes, without decoding them.
        """
        if files:
            digests = [_file_digest(path) for path in files]
        else:
            digests = [_picture_digest(picture(row)) for row in range(n_images)]
        return self._embed("images", digests, picture)

    def _embed(
        self, modality: str, digests: Sequence[bytes], load: Callable[[int], Any]
    ) -> np.ndarray:
        """Return each sample's vector. If it is not cached, `load` gives the sample by position."""
        if not (find_spec("torch") and find_spec("transformers")):
            raise InputError(_NEEDS_EXTRA)
        model = _ModelFiles(self.encoder)
        with _open_cache() as cache:
            keys = model.keys(digests)
            new = _uncached(cache, keys)
            if new and model.download():  # new files change the keys
                keys = model.keys(digests)
                new = _uncached(cache, keys)
            if new:
                for batch, vectors in self._compute(modality, model.folder, new, load):
                    with cache:  # one transaction for each batch, so Ctrl-C loses no more
                        entries = zip(batch, map(np.ndarray.tobytes, vectors), strict=True)
                        cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", entries)
            return unit_rows(np.array([_look_up(cache, key) for key in keys], dtype=float))

    def _compute(
        self, modality: str, folder: Path, rows: dict[bytes, int], load: Callable[[int], Any]
    ) -> Iterator[tuple[list[bytes], np.ndarray]]:
        """Yield batches of cache keys with their vectors. `rows` maps a key to its sample."""
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        try:
            from sgr_cli.features.networks import NETWORKS
        except ImportError as error:
            raise InputError(f"{_NEEDS_EXTRA} ({first_line(error)})") from error

        network = NETWORKS[modality](self.encoder, folder)
        log.info(
            "Embedding with %s on the %s. New %s: %s.",
            self.encoder,
            network.device_name,
            modality,
            f"{len(rows):,}",
        )
        keys = list(rows)
        batches = [keys[start : start + _BATCH_SIZE] for start in range(0, len(keys), _BATCH_SIZE)]
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        progress = Progress(*columns, console=Console(stderr=True), refresh_per_second=2)
        vectors = network.embed_batches(batches, lambda key: load(rows[key]))
        with progress, closing(vectors):
            task = progress.add_task(modality.capitalize(), total=len(rows))
            for batch, embedded in zip(batches, vectors, strict=True):
                yield batch, embedded
                progress.advance(task, len(batch))


def _looks_non_english(texts: list[str]) -> bool:
    sample = "".join(text[:500] for text in texts[:: len(texts) // 500 + 1])
    letters = list(filter(str.isalpha, sample))
    return sum(not letter.isascii() for letter in letters) > 0.01 * len(letters)


class _ModelFiles:
    """A model's files, in a folder of the user's or in the hub's local cache of one commit."""

    def __init__(self, encoder: str) -> None:
        self._hub_name = None if Path(encoder).is_dir() else encoder
        self.folder = Path(encoder)
        if self._hub_name:
            from huggingface_hub import hf_hub_download, try_to_load_from_cache

            with _wrap_hub_errors(encoder):
                config = try_to_load_from_cache(encoder, "config.json")
                if not isinstance(config, str):
                    config = hf_hub_download(encoder, "config.json")
            self.folder = Path(config).parent

    def keys(self, digests: Sequence[bytes]) -> list[bytes]:
        """Return the cache key of this model's vector for each sample's digest."""
        patterns = *_MODEL_FILES, "1_Pooling/config.json"
        files = sorted({path for pattern in patterns for path in self.folder.glob(pattern)})
        if self._hub_name:  # offline, a commit may lack a file of settings
            version = _digest(*(path.name.encode() for path in [self.folder, *files]))
        else:
            version = _digest(*map(_file_digest, files))
        return [_digest(_REVISION, version, digest) for digest in digests]

    def download(self) -> bool:
        """Fetch the missing files, and return whether any may have changed."""
        if not self._hub_name:
            return False
        from huggingface_hub import snapshot_download

        with _wrap_hub_errors(self._hub_name):
            commit = self.folder.name
            snapshot_download(self._hub_name, revision=commit, allow_patterns=[*_MODEL_FILES])
        return True


@contextmanager
def _wrap_hub_errors(encoder: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client passes on the errors of its HTTP library
        raise InputError(
            f"The encoder {encoder} is not a folder, and cannot be fetched from the Hugging Face "
            f"hub: {first_line(error)}\n"
            "Check the name and the connection, or give a model's folder."
        ) from error


@contextmanager
def _open_cache() -> Iterator[sqlite3.Connection]:
    """Open the cache. SQLite keeps it whole if a run is killed, and lets runs share it."""
    path = user_cache_path("sgr") / _CACHE_FILE
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            yield cache
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot use the cache of embeddings, {path}: {error}. Delete the file if it is "
            "damaged, or set XDG_CACHE_HOME to a folder with room."
        ) from error


def _uncached(cache: sqlite3.Connection, keys: list[bytes]) -> dict[bytes, int]:
    """Map each key that the cache lacks to a position at which it occurs."""
    return {key: row for row, key in enumerate(keys) if _look_up(cache, key) is None}


def _look_up(cache: sqlite3.Connection, key: bytes) -> np.ndarray | None:
    found = cache.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
    return found and np.frombuffer(found[0], np.float32)


def _digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"\0".join(parts)).digest()


def _file_digest(path: ImageFile) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]


def _picture_digest(picture: Any) -> bytes:
    return _digest(b"%dx%d" % picture.size, picture.tobytes())
