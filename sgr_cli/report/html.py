"""Rendering self-contained HTML pages from the Jinja templates in `templates/`."""

import base64
from typing import Any

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("sgr_cli.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    """Fill in a template. Every value is escaped."""
    return _TEMPLATES.get_template(template).render(**values) + "\n"


def data_url(media_type: str, content: bytes) -> str:
    """Return a URL that embeds the content, so that a page needs no other file."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
