"""Load the built-in data sets: from scikit-learn, from a local folder, or by download."""

import hashlib
import logging
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from sgr_cli.common.errors import InputError, first_line

TIMEOUT_SECONDS = 10
RETRY_DELAYS = (1, 3)  # in seconds, before a busy server is asked again
_RETRYABLE = {f"HTTP {status}" for status in (429, 500, 502, 503, 504)}
_GITHUB = "https://raw.githubusercontent.com"
_CNN_SPARSE = f"{_GITHUB}/tansyab1/CNN-Sparse/c52b9c2c783bf6e350b11962781b7c2d701ce2c4/data"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RemoteFile:
    """The file of a built-in data set, with its checksum and its mirrors."""

    filename: str
    sha256: str
    urls: tuple[str, ...]
    leaking_columns: tuple[str, ...] = ()  # dropped, since they reveal the label


REMOTE_FILES = {
    "yale": RemoteFile(
        "Yale_64x64.mat",
        "2a40d2363ef42466e645523a8d9c5f902a136ab5d03242ca9a642db3872e52ee",
        (
            "http://www.cad.zju.edu.cn/home/dengcai/Data/Yale/Yale_64x64.mat",
            f"{_GITHUB}/soniajoseph/Collaborative-Representation-Based-Classification/"
            "2e7164b7152be2e27699279d1ee3a122ff63749f/Yale_64x64.mat",
            f"{_CNN_SPARSE}/Yale_64x64.mat",
        ),
    ),
    "orl": RemoteFile(
        "ORL.mat",
        "e257ec36002e48688ed7f3b9fda13f479f2fd98864fa0672d1353eda1912b189",
        (
            f"{_GITHUB}/jundongl/scikit-feature/48cffad4e88ff4b9d2f1c7baffb314d1b3303792/"
            "skfeature/data/ORL.mat",
        ),
    ),
    "yaleb": RemoteFile(
        "YaleB_32x32.mat",
        "3fbbda4eb781b9bb28025189677b6727706e114eb0215bbfd718f1f4fcb54b99",
        (f"{_CNN_SPARSE}/YaleB_32x32_ori.mat",),
    ),
    "agnews": RemoteFile(
        "samples10000valMed.csv",
        "b8d073074344b16bcf53357ba236bc832abe125fe4ce9dea4e5a72371f6265f7",
        (
            f"{_GITHUB}/hhf-hd/NoisyAG-News/94f5e5b24d49a64c0128caf90247869f991bd7c0/"
            "dataset/samples10000valMed.csv",
        ),
        leaking_columns=("label", "gt", "group"),
    ),
}
BUNDLED_TABLES = ("iris", "wine", "breast_cancer")
BUILT_IN = (*REMOTE_FILES, "digits", *BUNDLED_TABLES, "synthetic")


def load_bundled(name: str, as_frame: bool = False) -> Any:
    """Return the Bunch of a data set that comes with scikit-learn."""
    from sklearn import datasets  # which takes a second to import

    return getattr(datasets, f"load_{name}")(as_frame=as_frame)


def fetch_file(remote: RemoteFile) -> Path:
    """Return the file from $SGR_DATA_DIR, ./data or the user's cache, or else download it."""
    cache = user_cache_path("sgr")
    data_dir = os.environ.get("SGR_DATA_DIR")
    folders = [*([Path(data_dir).expanduser()] if data_dir else []), Path("data"), cache]
    for folder in folders:
        path = folder / remote.filename
        if path.is_file():
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != remote.sha256:
                    raise InputError(
                        f"{path} is corrupt or is another file: its checksum is wrong. "
                        f"Delete it, or replace it with {remote.urls[0]}"
                    )
            return path
    return _download(remote, cache, folders[0])


def _download(remote: RemoteFile, cache: Path, folder_to_suggest: Path) -> Path:
    """Download the file into the cache, from the first mirror that serves it intact."""
    import pooch

    pooch.get_logger().setLevel(logging.ERROR)
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    causes = []
    for url in remote.urls:
        log.info("Downloading %s", url)
        for delay in (0, *RETRY_DELAYS):
            time.sleep(delay)
            try:
                checksum = f"sha256:{remote.sha256}"
                pooch.retrieve(url, checksum, remote.filename, cache, downloader=downloader)
                return cache / remote.filename
            except (OSError, ValueError) as error:
                causes.append(_describe_failure(error, cache))
            if causes[-1] not in _RETRYABLE:
                break
    raise InputError(
        f"Could not download {remote.filename} ({'; '.join(dict.fromkeys(causes))}). Get it from "
        f"{remote.urls[0]} and save it as {folder_to_suggest.absolute() / remote.filename}\n"
        "Or try `make demo`, which needs no download."
    )


def _describe_failure(error: Exception, cache: Path) -> str:
    """Return the cause of a failed download in a few words."""
    if not isinstance(error, OSError):
        return "wrong checksum"
    if not hasattr(error, "response"):  # which every error of `requests` has
        # File system errors have an errno. Others, as for missing certificates, explain themselves.
        return f"cannot write to {cache}" if error.errno else first_line(error)
    if error.response is None:
        return "no connection, or a broken one"
    return f"HTTP {error.response.status_code}"
