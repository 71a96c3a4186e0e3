"""Serve the review page on the loopback interface, only to those who know its secret address."""

import io
import re
import secrets
import socket
from typing import Any, Literal

from flask import Flask, Response, abort, jsonify, request, send_from_directory
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from sgr_cli.audit.findings import locate_sample
from sgr_cli.common.errors import InputError
from sgr_cli.review.queues import LABELLED, QUEUES
from sgr_cli.review.session import ReviewSession

_LOOPBACK = "127.0.0.1"
# Any port will do, since an SSH tunnel may end at another.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_MAX_PICTURE_SIDE = {"large": 900, "small": 256}
# Not guessed, since Windows often registers .js as plain text, which browsers refuse to run.
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Decision(BaseModel):
    """The body of a request that names a verdict. Neither a label nor a drop means a skip."""

    model_config = ConfigDict(strict=True, extra="forbid")
    row: int
    label: str | None = Field(None, min_length=1)
    drop: bool = False


class _NewVerdict(_Decision):
    """The body of a request that gives a verdict."""

    picked: Literal["suspect", "random", "unlabelled", "outlier", "several"]


def listen(port: int) -> socket.socket:
    """Open a listening socket on this port, or on any free one for 0."""
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: it is in use, or not allowed. Give another --port."
        ) from error


def make_review_server(
    session: ReviewSession, listener: socket.socket
) -> tuple[BaseWSGIServer, str]:
    """Return a server on the listening socket, and the secret address of its page."""
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    app = make_app(session, token)
    server = make_server(
        _LOOPBACK, port, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno()
    )
    return server, f"http://{_LOOPBACK}:{port}/{token}/"


class _QuietHandler(WSGIRequestHandler):
    disable_nagle_algorithm = True  # Nagle's algorithm would delay each small response.

    def log(self, *_: Any) -> None:
        """Log nothing, since a line for each request would bury the printed address."""


def make_app(session: ReviewSession, token: str) -> Flask:
    """Return the Flask app. Every path starts with the token, so relative links carry it."""
    root = f"/{token}"
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 100_000

    @app.before_request
    def check_access() -> None:
        """Refuse other users, who lack the token, and other web sites, by Host and Origin."""
        host = request.headers.get("Host", "")
        is_own_page = request.headers.get("Origin") in (None, f"http://{host}")
        has_token = secrets.compare_digest(request.path[: len(root)].encode(), root.encode())
        if not (_OWN_HOST.fullmatch(host) and is_own_page and has_token):
            abort(403, "Open the whole address that `sgr review` printed.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_SECURITY_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(HTTPException)
    def handle_http_error(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=error.description), error.code or 500

    @app.errorhandler(ValidationError)
    def handle_invalid_body(_: ValidationError) -> tuple[Response, int]:
        return jsonify(error="The request is not valid."), 400

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    def handle_failed_save(error: Exception) -> tuple[Response, int]:
        cause = f"{error.strerror}: {error.filename}." if isinstance(error, OSError) else error
        return jsonify(error=f"Not saved. {cause}" if request.data else str(cause)), 409

    def get_queue() -> str:
        name = request.args.get("queue", LABELLED)
        return name if name in QUEUES else abort(404)

    def get_tab() -> str:
        return request.args.get("tab", "")

    def check_row(row: int) -> int:
        return row if 0 <= row < len(session.audit) else abort(404)

    @app.get(f"{root}/")
    @app.get(f"{root}/page/<name>")
    def page(name: str = "index.html") -> Response:
        media_type = _MEDIA_TYPES.get(name.rpartition(".")[2]) or abort(404)
        return send_from_directory("page", name, mimetype=media_type)

    @app.get(f"{root}/state")
    def state() -> dict[str, Any]:
        return session.state(get_queue())

    @app.get(f"{root}/progress")
    def progress() -> dict[str, Any]:
        return session.progress()

    @app.get(f"{root}/upcoming")
    def upcoming() -> dict[str, Any]:
        return {"card": session.upcoming(get_queue())}

    @app.post(f"{root}/verdict")
    def verdict() -> dict[str, Any]:
        body = _NewVerdict.model_validate(request.json)
        row = check_row(body.row)
        return session.record(get_queue(), get_tab(), row, body.picked, body.label, body.drop)

    @app.post(f"{root}/undo")
    def undo() -> dict[str, Any]:
        return session.undo(get_queue(), get_tab())

    @app.post(f"{root}/reopen")
    def reopen() -> dict[str, Any]:
        body = _Decision.model_validate(request.json)
        return session.reopen(get_queue(), check_row(body.row), body.label, body.drop)

    @app.get(f"{root}/picture/<any(large, small):size>/<int:position>")
    def picture(size: str, position: int) -> Response:
        dataset, row = locate_sample(session.audit, position)
        if dataset.pictures is None or row >= len(dataset):
            abort(404)
        image = dataset.pictures[row]
        # JPEG would blur a tiny image, whose pixels the page enlarges.
        kind = "jpeg" if max(image.size) > _MAX_PICTURE_SIDE["small"] else "png"
        image.thumbnail((_MAX_PICTURE_SIDE[size],) * 2)
        content = io.BytesIO()
        image.save(content, kind, quality=90)
        cache = {"Cache-Control": "private, max-age=3600"}
        return Response(content.getvalue(), mimetype=f"image/{kind}", headers=cache)

    return app
