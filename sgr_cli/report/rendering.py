"""What all figures share: their style, their title and legend, and their export to files."""

import io
import itertools
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from sgr_cli.report.html import data_url

# The first seven are Okabe and Ito's. Markers and dashes keep the lines distinct in grey.
_COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#000000",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#888888",
    "#661188",
    "#999933",
    "#8C510A",
    "#1B7C8C",
    "#AA1144",
)
_MARKERS = "s^Dov*PX<>phd"
_DASHES = ((0, (5, 2)), (0, (1, 1.3)), (0, (5, 1.5, 1, 1.5)), "-", (0, (9, 1.5)))
_PAPER_METHODS = ("svm", "src", "group_lasso", "sgrc")  # they look the same in every study
_RC_PARAMS = {
    "text.parse_math": False,  # a label such as $5$ is text
    "pdf.fonttype": 42,
    "ps.fonttype": 42,  # else a PDF with a λ embeds its font twice, which is slow
    "svg.hashsalt": "sgr",  # else each file gets random ids
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "0.9",
    "lines.linewidth": 1.3,
}
# Without a date or a version in them, the files come out the same each time.
_METADATA = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
_HANDLE_WIDTH = 9  # in characters: the sample line and the gap beside each name in a legend
_MAX_STEM_LENGTH = 100

Styles = dict[str, dict[str, Any]]  # the keyword arguments of a `Line2D`, by the curve's name


@dataclass(frozen=True)
class Layout:
    """How wide a figure is, in inches, and whether it has a title."""

    width: float = 7.2
    has_title: bool = True

    @property
    def font_size(self) -> float:
        return 9 if self.width >= 5 else 8

    def n_characters(self, inches: float) -> int:
        """Estimate how many characters fit in a line of that length."""
        return int(inches * 122 / self.font_size)  # a character is about 0.6 of the font size wide


# A figure is passed around undrawn, since files and pages need it in different layouts.
Drawing = Callable[[Layout], Figure]
_PAGE_LAYOUT = Layout()
_PHONE_LAYOUT = Layout(width=3.9, has_title=False)


@dataclass(frozen=True)
class Renderer:
    """Renders drawings as files, in the user's layout and formats, and as images for pages."""

    layout: Layout = _PAGE_LAYOUT
    formats: Sequence[str] = ("png",)
    _page_pngs: dict[Drawing, bytes] = field(default_factory=dict)  # files that a page can reuse

    def to_files(self, drawings: Mapping[str, Drawing]) -> dict[str, bytes]:
        """Return the content of each file by its name, given each drawing by its file's stem."""
        files: dict[str, bytes] = {}
        for stem, draw in drawings.items():
            images = _render(draw, self.layout, self.formats)
            if self.layout == _PAGE_LAYOUT:
                self._page_pngs[draw] = images["png"]
            files |= {f"{stem}.{suffix}": content for suffix, content in images.items()}
        return files

    def to_urls(self, draw: Drawing) -> dict[str, str]:
        """Return data URLs of the figure for a wide screen and for a narrow one."""
        png = self._page_pngs.pop(draw, None) or _render(draw, _PAGE_LAYOUT, ["png"])["png"]
        return {"wide": data_url("image/png", png), "narrow": narrow_url(draw)}


def narrow_url(draw: Drawing) -> str:
    """Return a data URL of the figure in a layout that can be read on a phone."""
    keep_text = {"svg.fonttype": "none"}  # outlines of the letters would be larger and slower
    return data_url("image/svg+xml", _render(draw, _PHONE_LAYOUT, ["svg"], keep_text)["svg"])


def _render(
    draw: Drawing, layout: Layout, formats: Iterable[str], *rc_params: dict[str, Any]
) -> dict[str, bytes]:
    """Draw a figure, and return its bytes in each format."""
    sizes = {"font.size": layout.font_size, "lines.markersize": layout.font_size - 4}
    images = {}
    with matplotlib.style.context(["default", _RC_PARAMS, sizes, *rc_params]):
        figure = draw(layout)
        # Laid out once here, since each file would otherwise cost a layout and a second drawing.
        ConstrainedLayoutEngine().execute(figure)
        for suffix in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, dpi=200, metadata=_METADATA[suffix])
            images[suffix] = buffer.getvalue()
    return images


def file_stem(name: str) -> str:
    """Make a name safe for a file. If that changes it, a hash keeps different names distinct."""
    safe = re.sub(r"[^\w.=+-]+", "_", name, flags=re.ASCII)[:_MAX_STEM_LENGTH]
    return safe if safe == name else f"{safe}-{sha256(name.encode()).hexdigest()[:6]}"


def new_figure(layout: Layout, height: float, title: str, legend: Styles) -> Figure:
    """Create a figure with a title, a legend, and `height` inches for axes between them."""
    line_length = layout.n_characters(layout.width)
    title_lines = textwrap.wrap(title, line_length) if layout.has_title else []
    names = [textwrap.fill(name, min(40, line_length - _HANDLE_WIDTH)) for name in legend]
    name_width = max((len(line) for name in names for line in name.splitlines()), default=0)
    name_height = max((name.count("\n") + 1 for name in names), default=0)
    n_legend_rows = math.ceil(len(names) / max(line_length // (name_width + _HANDLE_WIDTH), 1))
    n_text_lines = len(title_lines) + n_legend_rows * name_height

    figure = Figure(figsize=(layout.width, height + n_text_lines * layout.font_size / 50))
    if title_lines:
        figure.suptitle("\n".join(title_lines), fontsize="medium")
    if legend:
        figure.set_layout_engine("constrained")  # only this engine allows a legend outside
        figure.legend(
            [Line2D([], [], **style) for style in legend.values()],
            names,
            loc="outside lower center",
            ncols=math.ceil(len(names) / n_legend_rows),
            frameon=False,
            handlelength=3.5,
            columnspacing=1.5,
        )
        figure.set_layout_engine(None)
    return figure


def method_styles(names: dict[str, str]) -> Styles:
    """Return the line style of each method by its label, given its display name by its label."""
    free_positions = itertools.count(len(_PAPER_METHODS) if names.keys() & _PAPER_METHODS else 0)
    styles = {}
    for label, name in names.items():
        position = _PAPER_METHODS.index(label) if label in _PAPER_METHODS else next(free_positions)
        styles[label] = line_style(name, position)
    return styles


def line_style(name: str, position: int) -> dict[str, Any]:
    """Return the style at a position in the cycle of colours, markers and dashes."""
    return {
        "label": name,
        "color": _COLOURS[position % len(_COLOURS)],
        "marker": _MARKERS[position % len(_MARKERS)],
        "linestyle": _DASHES[position % len(_DASHES)],
    }
