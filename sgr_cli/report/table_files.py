"""A table as Markdown and as LaTeX."""

import re
import unicodedata

from sgr_cli.report.score_tables import BETTER_MARK, WORSE_MARK, Cell, ResultTable

_ROWS_ON_A_PAGE = 40
_TEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[*"},  # after \\, these would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}
_TEX_SYMBOLS = {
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


def table_files(stem: str, table: ResultTable, label: str) -> dict[str, str]:
    return {f"{stem}.tex": _latex_table(table, label), f"{stem}.md": _markdown_table(table)}


def _markdown_table(table: ResultTable) -> str:
    header, *body = ([_markdown(cell) for cell in row] for row in table.rows)
    rule = [":--" if column < table.n_text_columns else "--:" for column in range(len(header))]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *body)]
    return "\n".join([_markdown(table.caption), "", *lines, ""])


def _markdown(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _latex_table(table: ResultTable, label: str) -> str:
    """A table that is too long for a page goes on in another."""
    header, *body = (" & ".join(map(_latex, row)) + r" \\" for row in table.rows)
    if table.has_footer:
        body[-1] = f"\\midrule\n{body[-1]}"
    columns = "l" * table.n_text_columns + "r" * (len(table.rows[0]) - table.n_text_columns)
    label = "tab:" + re.sub(r"[^A-Za-z0-9.]+", "-", label)
    heading = [
        rf"\caption{{{_latex(f'{table.caption} {table.key}'.strip())}}}",
        rf"\label{{{label}}}\smallskip",
    ]
    lines = [r"% Needs \usepackage{booktabs}. With graphicx, a wide table shrinks to fit."]
    for start in range(0, len(body), _ROWS_ON_A_PAGE):
        lines += [
            r"\begin{table}",
            r"\centering\small",
            *([rf"Table~\ref{{{label}}}, continued.\par\medskip"] if start else heading),
            r"\sbox0{%",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            header,
            r"\midrule",
            *body[start : start + _ROWS_ON_A_PAGE],
            r"\bottomrule",
            r"\end{tabular}}",
            r"\ifdefined\resizebox\ifdim\wd0>\linewidth",
            r"\sbox2{\usebox0}\sbox0{\resizebox{\linewidth}{!}{\usebox2}}\fi\fi",
            r"\usebox0",
            r"\end{table}",
        ]
    return "\n".join([*lines, ""])


def _latex(text: str) -> str:
    escaped = "".join(map(_latex_character, text))
    escaped = re.sub(r"-(?=-)", "-{}", escaped).replace("–", "--")  # TeX joins -- into a dash
    if not isinstance(text, Cell):
        return escaped
    if text.is_bold:
        escaped = rf"\textbf{{{escaped}}}"
    return rf"{escaped}\rlap{{$^{{{_TEX_SYMBOLS[text.mark]}}}$}}" if text.mark else escaped


def _latex_character(character: str) -> str:
    if character in _TEX_SYMBOLS:
        return f"${_TEX_SYMBOLS[character]}$"
    if character in _GREEK:
        name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.title() if character.isupper() else name.lower()}$"
    script = {"<sub>": "_", "<super>": "^"}.get(unicodedata.decomposition(character).split(" ")[0])
    if script:
        return f"${{}}{script}{{{unicodedata.normalize('NFKC', character).replace('−', '-')}}}$"
    return _TEX.get(character, character)
