"""The page index.html, which lists the studies in a folder with their findings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sgr_cli.report.comparison_figures import draw_variants
from sgr_cli.report.comparison_tables import variants_table
from sgr_cli.report.descriptions import describe_study, split_about
from sgr_cli.report.display import RunOrSweep
from sgr_cli.report.findings import SignificanceSummary
from sgr_cli.report.html import render
from sgr_cli.report.rendering import Renderer
from sgr_cli.report.study_page import Files
from sgr_cli.study.results.reading import Run


@dataclass(frozen=True)
class IndexEntry:
    """A study whose report has been written, with the findings that the index repeats."""

    folder: Path
    study: RunOrSweep
    findings: list[str]


def index_folders(root: Path, entries: Sequence[IndexEntry]) -> list[Path]:
    """List the folders that get an index because they hold several studies, with `root` last."""
    parents = [entry.folder.parent for entry in entries if entry.folder != root]
    inner = [path for path in dict.fromkeys(parents) if path != root and parents.count(path) > 1]
    return [*inner, root] if len(entries) > 1 else []


def index_files(root: Path, entries: Sequence[IndexEntry], renderer: Renderer) -> Files:
    """Return the index of the studies in and below `root`.

    If they are variants of one study, a figure and a table also compare them.
    """
    entries = [entry for entry in entries if entry.folder.is_relative_to(root)]
    subfolders = index_folders(root, entries)[:-1]
    sections = defaultdict(list)
    for entry in entries:
        title, about = split_about(entry.study)
        section = entry.folder.parent if entry.folder.parent in subfolders else root
        sections[section.relative_to(root).as_posix()].append(
            {
                "link": (entry.folder.relative_to(root) / "report.html").as_posix(),
                "title": title,
                "about": about,
                "findings": entry.findings,
                "description": describe_study(entry.study),
            }
        )

    files: Files = {}
    name, variants = root.resolve().name, None
    if runs := _as_variants(entries):
        titles = [split_about(run)[0] for run in runs]
        if len(set(titles)) < len(titles):
            titles = [entry.folder.relative_to(root).as_posix() for entry in entries]
        draw, table = partial(draw_variants, runs, titles), variants_table(runs, titles)
        files |= renderer.to_files({"variants": draw})
        files |= table.to_files("variants", label=f"{name}-variants")
        tests = SignificanceSummary(runs, titles, str(runs[0].manifest.compare))
        figure = renderer.to_urls(draw)
        variants = {"finding": tests.describe_overall(), "figure": figure, "table": table}

    root_first = sorted(sections.items(), key=lambda section: (section[0] != ".", section[0]))
    files["index.html"] = render("index.html", name=name, sections=root_first, variants=variants)
    return files


def _as_variants(entries: Sequence[IndexEntry]) -> list[Run]:
    """Return the studies if all are runs that test the same method on the same data, else none."""
    runs = [entry.study for entry in entries if isinstance(entry.study, Run)]
    designs = {(run.manifest.compare, run.metric, run.manifest.data.source) for run in runs}
    are_tested = all(run.manifest.compare and len(run.overall) for run in runs)
    return runs if len(runs) == len(entries) and len(designs) == 1 and are_tested else []
