"""Finding and downloading the built-in data sets. The only server is on loopback."""

import hashlib
import io
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.io import savemat

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.datasets import builtin

FILENAME = "Faces.mat"
SAMPLES = np.arange(6.0).reshape(2, 3)
_buffer = io.BytesIO()
savemat(_buffer, {"fea": SAMPLES, "gnd": [1, 2]})
CONTENT = _buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    """Behaves as the path says: /good, /wrong, /missing, /cut, /busy, /down and so on."""

    def do_GET(self):
        behaviour = self.path.strip("/")
        self.server.requests.append(behaviour)
        if behaviour == "down" or self.server.requests == ["busy"]:
            return self.send_error(503)
        behaviour = behaviour.replace("busy", "good")
        if behaviour != "silent":
            self.send_response(404 if behaviour == "missing" else 200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write({"good": CONTENT, "wrong": CONTENT[::-1]}.get(behaviour, CONTENT[:9]))
        if behaviour in ("silent", "stalled"):
            self.server.finished.wait()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """Empty folders, and "yale" moved to a server on loopback."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.finished = [], threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    folders = [tmp_path / name for name in ("chosen", "data", "cache")]

    def offer(*behaviours):
        urls = tuple(f"{address}/{behaviour}" for behaviour in behaviours)
        remote = builtin.RemoteFile(FILENAME, hashlib.sha256(CONTENT).hexdigest(), urls)
        monkeypatch.setitem(builtin.REMOTE_FILES, "yale", remote)
        return remote

    offer("good")
    monkeypatch.setattr(builtin, "RETRY_DELAYS", (0, 0))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SGR_DATA_DIR", str(folders[0]))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(builtin, "user_cache_path", lambda _: folders[2])
    yield SimpleNamespace(offer=offer, requests=server.requests, folders=folders, address=address)
    server.finished.set()
    server.shutdown()
    server.server_close()


def put_file(folder, content=CONTENT):
    folder.mkdir()
    (folder / FILENAME).write_bytes(content)


def files_below(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("first", range(3))
def test_the_first_folder_that_has_the_file_wins(mirror, first):
    for folder in mirror.folders[first:]:
        put_file(folder)
    assert builtin.fetch_file(mirror.offer("good")).samefile(mirror.folders[first] / FILENAME)
    assert mirror.requests == []


@pytest.mark.parametrize("place", range(3))
def test_a_corrupt_local_file_is_refused_and_left_alone(mirror, place):
    put_file(mirror.folders[place], CONTENT[:-1])
    with pytest.raises(InputError, match=f"{mirror.folders[place].name}.{FILENAME} is corrupt"):
        load_dataset("yale")
    assert (mirror.folders[place] / FILENAME).read_bytes() == CONTENT[:-1]
    assert mirror.requests == []


def test_a_file_is_downloaded_once_into_the_cache(mirror, tmp_path):
    for _ in range(2):
        np.testing.assert_array_equal(load_dataset("yale").data, SAMPLES)
    assert mirror.requests == ["good"]
    assert files_below(tmp_path) == [mirror.folders[2] / FILENAME]


def test_mirrors_are_tried_in_order_until_one_is_good(mirror):
    mirror.offer("missing", "wrong", "cut", "good", "unneeded")
    np.testing.assert_array_equal(load_dataset("yale").data, SAMPLES)
    assert mirror.requests == ["missing", "wrong", "cut", "good"]


def test_a_busy_server_is_asked_again(mirror):
    mirror.offer("busy")
    np.testing.assert_array_equal(load_dataset("yale").data, SAMPLES)
    assert mirror.requests == ["busy", "busy"]


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ("down", "HTTP 503"),
        ("wrong", "wrong checksum"),
        ("missing", "HTTP 404"),
        ("cut", "no connection, or a broken one"),
        ("silent", "no connection, or a broken one"),
        ("stalled", "no connection, or a broken one"),
    ],
)
def test_a_failed_download_says_what_to_do_and_leaves_no_file(
    mirror, tmp_path, monkeypatch, behaviour, cause
):
    if behaviour in ("silent", "stalled"):
        monkeypatch.setattr(builtin, "TIMEOUT_SECONDS", 0.2)
    mirror.offer(behaviour)
    with pytest.raises(InputError) as caught:
        load_dataset("yale")
    for part in (cause, f"{mirror.address}/{behaviour}", mirror.folders[0] / FILENAME, "make demo"):
        assert str(part) in str(caught.value)
    assert len(str(caught.value).splitlines()) <= 2
    assert files_below(tmp_path) == []


def test_without_sgr_data_dir_the_message_suggests_data(mirror, monkeypatch):
    monkeypatch.delenv("SGR_DATA_DIR")
    mirror.offer("missing")
    with pytest.raises(InputError) as caught:
        load_dataset("yale")
    assert str(mirror.folders[1] / FILENAME) in str(caught.value)


def test_a_cache_that_cannot_be_made_is_named(mirror):
    mirror.folders[2].write_text("a file where the folder should be")
    with pytest.raises(InputError, match=r"cannot write to .*cache"):
        load_dataset("yale")


def test_missing_certificates_are_named(mirror, monkeypatch, tmp_path):
    remote = replace(mirror.offer("good"), urls=(mirror.address.replace("http", "https"),))
    monkeypatch.setitem(builtin.REMOTE_FILES, "yale", remote)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "missing.pem"))
    with pytest.raises(InputError, match=r"certificate.*missing\.pem"):
        load_dataset("yale")
