"""The front page of a folder of several studies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sgr_cli.report.comparison_tables import differences_table
from sgr_cli.report.conditions import description, title_and_question
from sgr_cli.report.differences_figure import draw_differences_by_run
from sgr_cli.report.drawing import FigureFiles
from sgr_cli.report.html import render
from sgr_cli.report.significance import Significance
from sgr_cli.report.table_files import table_files
from sgr_cli.report.words import Study
from sgr_cli.study.results.reading import Run


@dataclass(frozen=True)
class IndexEntry:
    folder: Path
    study: Study
    finding: list[str]


def index_folders(root: Path, entries: Sequence[IndexEntry]) -> list[Path]:
    """The folders that get a front page, with `root` last: those with several studies in them."""
    parents = [entry.folder.parent for entry in entries if entry.folder != root]
    inner = [each for each in dict.fromkeys(parents) if each != root and parents.count(each) > 1]
    return [*inner, root] if len(entries) > 1 else []


def index_files(
    root: Path, entries: Sequence[IndexEntry], files: FigureFiles
) -> dict[str, str | bytes]:
    """The page of the studies in and below `root`. Variants of one study are set side by side."""
    entries = [entry for entry in entries if entry.folder.is_relative_to(root)]
    sections, inner = defaultdict(list), index_folders(root, entries)[:-1]
    for entry in entries:
        title, question = title_and_question(entry.study)
        section = entry.folder.parent if entry.folder.parent in inner else root
        sections[section.relative_to(root).as_posix()].append(
            {
                "link": (entry.folder.relative_to(root) / "report.html").as_posix(),
                "title": title,
                "question": question,
                "finding": entry.finding,
                "description": description(entry.study),
            }
        )
    contents: dict[str, str | bytes] = {}
    side_by_side = None
    if runs := _variants(entries):
        titles = [title_and_question(run)[0] for run in runs]
        if len(set(titles)) < len(titles):
            titles = [entry.folder.relative_to(root).as_posix() for entry in entries]
        draw, table = (
            partial(draw_differences_by_run, runs, titles),
            differences_table(runs, titles),
        )
        contents |= files.of({"variants": draw})
        contents |= table_files("variants", table, f"{root.resolve().name}-variants")
        side_by_side = {
            "finding": Significance(runs, titles, str(runs[0].manifest.compare)).over_all_levels(),
            "figure": files.on_a_page(draw),
            "table": table,
        }
    page = render(
        "index.html",
        name=root.resolve().name,
        sections=sorted(sections.items(), key=lambda section: (section[0] != ".", section[0])),
        side_by_side=side_by_side,
    )
    return contents | {"index.html": page}


def _variants(entries: Sequence[IndexEntry]) -> list[Run]:
    """The studies, if all are runs that test one method against its rivals on the same data."""
    runs = [entry.study for entry in entries if isinstance(entry.study, Run)]
    kinds = {(run.manifest.compare, run.metric, run.manifest.data.source) for run in runs}
    are_tested = all(run.manifest.compare and len(run.overall) for run in runs)
    return runs if len(runs) == len(entries) and len(kinds) == 1 and are_tested else []
