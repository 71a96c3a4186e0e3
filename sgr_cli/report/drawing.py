"""What all figures share: their style, their frame of title and legend, and their files."""

import io
import itertools
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from sgr_cli.report.html import data_url

# The first seven are Okabe and Ito's. Marker and dash tell the methods apart in grey too.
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
_USUAL_METHODS = ("svm", "src", "group_lasso", "sgrc")  # they look the same in every study
_STYLE = {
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
_NO_DATES = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
Styles = dict[str, dict[str, Any]]  # what matplotlib needs to draw each line of a legend


@dataclass(frozen=True)
class Look:
    width: float = 7.2  # in inches
    title: bool = True

    @property
    def font_size(self) -> float:
        return 9 if self.width >= 5 else 8

    def characters(self, inches: float) -> int:
        """About how many fit in a line of that length."""
        return int(inches * 122 / self.font_size)


Drawing = Callable[[Look], Figure]
_PHONE_LOOK = Look(width=3.9, title=False)


@dataclass(frozen=True)
class FigureFiles:
    """Renders drawings for files, in the look and formats that were asked for, and for pages."""

    look: Look = Look()
    formats: Sequence[str] = ("png",)
    _pngs: dict[tuple[Drawing, Look], bytes] = field(default_factory=dict)

    def of(self, drawings: Mapping[str, Drawing]) -> dict[str, bytes]:
        """The content of each file by its name, where `drawings` has the stems."""
        contents: dict[str, bytes] = {}
        for stem, draw in drawings.items():
            files = figure_files(draw, self.look, self.formats)
            self._pngs[draw, self.look] = files["png"]
            contents |= {f"{stem}.{kind}": content for kind, content in files.items()}
        return contents

    def on_a_page(self, draw: Drawing) -> dict[str, str]:
        """The addresses of a figure for wide screens, and of one that can be read on a phone."""
        wide = self._pngs.pop((draw, Look()), None) or figure_files(draw, Look(), ["png"])["png"]
        return {"wide": data_url("image/png", wide), "narrow": self.narrow(draw)}

    def narrow(self, draw: Drawing) -> str:
        as_text = {"svg.fonttype": "none"}  # a smaller page, sooner
        return data_url("image/svg+xml", figure_files(draw, _PHONE_LOOK, ["svg"], as_text)["svg"])


def figure_files(
    draw: Drawing, look: Look, formats: Iterable[str], *styles: dict[str, Any]
) -> dict[str, bytes]:
    """A figure's bytes in each format."""
    sizes = {"font.size": look.font_size, "lines.markersize": look.font_size - 4}
    files = {}
    with matplotlib.style.context(["default", _STYLE, sizes, *styles]):
        figure = draw(look)
        # Laid out once here, since each file would otherwise cost a layout and a second drawing.
        ConstrainedLayoutEngine().execute(figure)
        for kind in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, dpi=200, metadata=_NO_DATES[kind])
            files[kind] = buffer.getvalue()
    return files


def framed(look: Look, height: float, title: str, legend: Styles) -> Figure:
    """An empty figure with `height` inches for its panels, between a title and a legend."""
    room = look.characters(look.width)
    heading = textwrap.wrap(title, room) if look.title else []
    names = [textwrap.fill(name, min(40, room - 9)) for name in legend]
    longest = max((len(line) for name in names for line in name.splitlines()), default=0)
    n_rows = math.ceil(len(names) / max(room // (longest + 9), 1))
    n_lines = len(heading) + n_rows * max((name.count("\n") + 1 for name in names), default=0)

    figure = Figure(figsize=(look.width, height + n_lines * look.font_size / 50))
    if heading:
        figure.suptitle("\n".join(heading), fontsize="medium")
    if legend:
        figure.set_layout_engine("constrained")  # which alone allows a legend outside
        figure.legend(
            [Line2D([], [], **each) for each in legend.values()],
            names,
            loc="outside lower center",
            ncols=math.ceil(len(names) / n_rows),
            frameon=False,
            handlelength=3.5,
            columnspacing=1.5,
        )
        figure.set_layout_engine(None)
    return figure


def method_styles(names: dict[str, str]) -> Styles:
    """The style of each method, by its label. Its name is under "label", as matplotlib has it."""
    others = itertools.count(len(_USUAL_METHODS) if names.keys() & _USUAL_METHODS else 0)
    return {
        label: style(name, _USUAL_METHODS.index(label) if label in _USUAL_METHODS else next(others))
        for label, name in names.items()
    }


def style(name: str, position: int) -> dict[str, Any]:
    return {
        "label": name,
        "color": _COLOURS[position % len(_COLOURS)],
        "marker": _MARKERS[position % len(_MARKERS)],
        "linestyle": _DASHES[position % len(_DASHES)],
    }
