"""A table of formatted results, and its export to Markdown and LaTeX."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Self

Rows = list[list[str]]  # the first row is the header

WORSE_MARK, BETTER_MARK = "•", "◦"
_ROWS_PER_PAGE = 40
_TEX_ESCAPES = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[*"},  # after \\, these would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}
_TEX_MATH = {
    "±": r"\pm",
    "×": r"\times",
    "·": r"\cdot",
    "−": "-",
    "≤": r"\leq",
    "≥": r"\geq",
    "≠": r"\neq",
    "≈": r"\approx",
    "∞": r"\infty",
    "→": r"\to",
    "√": r"\surd",
    "‖": r"\|",
    "ℓ": r"\ell",
    WORSE_MARK: r"\bullet",
    BETTER_MARK: r"\circ",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"  # the letters that TeX has names for


class Cell(str):
    """Text that HTML and LaTeX may set in bold, or follow with a mark of significance."""

    is_bold: bool
    mark: str

    def __new__(cls, text: str, is_bold: bool = False, mark: str = "") -> Self:
        cell = super().__new__(cls, text)
        cell.is_bold, cell.mark = is_bold, mark
        return cell


@dataclass(frozen=True)
class ResultTable:
    """Rows of text with a caption. The first `n_text_columns` are labels, and the rest numbers."""

    rows: Rows
    caption: str
    n_text_columns: int = 1
    legend: str = ""  # explains the bold type and the marks, where those are shown
    has_footer: bool = False  # the last row sums up the others

    def to_files(self, stem: str, label: str) -> dict[str, str]:
        """Return the content of STEM.tex, whose label is tab:LABEL, and of STEM.md."""
        return {f"{stem}.tex": self.to_latex(label), f"{stem}.md": self.to_markdown()}

    def to_markdown(self) -> str:
        header, *body = ([_escape_markdown(cell) for cell in row] for row in self.rows)
        rule = [":--"] * self.n_text_columns + ["--:"] * (len(header) - self.n_text_columns)
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *body)]
        return "\n".join([_escape_markdown(self.caption), "", *lines, ""])

    def to_latex(self, label: str) -> str:
        """Return a booktabs table, or several if the rows would not fit on one page."""
        header, *body = (" & ".join(map(_latex_cell, row)) + r" \\" for row in self.rows)
        if self.has_footer:
            body[-1] = f"\\midrule\n{body[-1]}"
        columns = "l" * self.n_text_columns + "r" * (len(self.rows[0]) - self.n_text_columns)
        label = "tab:" + re.sub(r"[^A-Za-z0-9.]+", "-", label)
        caption = _latex_cell(f"{self.caption} {self.legend}".strip())
        heading = [rf"\caption{{{caption}}}", rf"\label{{{label}}}\smallskip"]
        lines = [r"% Needs \usepackage{booktabs}. With graphicx, a wide table shrinks to fit."]
        for start in range(0, len(body), _ROWS_PER_PAGE):
            lines += [
                r"\begin{table}",
                r"\centering\small",
                *([rf"Table~\ref{{{label}}}, continued.\par\medskip"] if start else heading),
                r"\sbox0{%",
                rf"\begin{{tabular}}{{{columns}}}",
                r"\toprule",
                header,
                r"\midrule",
                *body[start : start + _ROWS_PER_PAGE],
                r"\bottomrule",
                r"\end{tabular}}",
                r"\ifdefined\resizebox\ifdim\wd0>\linewidth",
                r"\sbox2{\usebox0}\sbox0{\resizebox{\linewidth}{!}{\usebox2}}\fi\fi",
                r"\usebox0",
                r"\end{table}",
            ]
        return "\n".join([*lines, ""])


def _escape_markdown(text: str) -> str:
    """Escape what Markdown reads as markup. An underscore within a word is safe as it is."""
    text = text.replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _latex_cell(text: str) -> str:
    """Escape text for LaTeX, and apply the bold type and the mark of a `Cell`."""
    latex = "".join(map(_latex_character, text))
    latex = re.sub(r"-(?=-)", "-{}", latex).replace("–", "--")  # TeX joins -- into a dash
    if isinstance(text, Cell) and text.is_bold:
        latex = rf"\textbf{{{latex}}}"
    if isinstance(text, Cell) and text.mark:
        latex += rf"\rlap{{$^{{{_TEX_MATH[text.mark]}}}$}}"
    return latex


def _latex_character(character: str) -> str:
    """Escape one character. Symbols, Greek letters, subscripts and superscripts become math."""
    if character in _TEX_MATH:
        return f"${_TEX_MATH[character]}$"
    if character in _GREEK:
        name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.title() if character.isupper() else name.lower()}$"
    tag = unicodedata.decomposition(character).partition(" ")[0]
    if script := {"<sub>": "_", "<super>": "^"}.get(tag):
        plain = unicodedata.normalize("NFKC", character).replace("−", "-")
        return f"${{}}{script}{{{plain}}}$"
    return _TEX_ESCAPES.get(character, character)
