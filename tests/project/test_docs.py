"""The manual: its examples run, its links resolve, and its reference matches the docstrings."""

import inspect
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from support.paths import ROOT

import sgr_cli
from sgr_cli import penalties, theory

READMES = [ROOT / folder / "README.md" for folder in (".", "data", "examples")]
PAGES = [*READMES, *sorted(ROOT.glob("docs/*.md"))]
PUBLIC = {
    name: getattr(module, name)
    for module in (sgr_cli, penalties, theory)
    for name in module.__all__
}


def examples(page):
    """Return the language, the code and the stated output of each runnable block of a page.

    The stated output is the `text` block that follows, if any. Blocks marked `bash` are not run.
    """
    body = r"((?:(?!```).*\n)*)```\n"
    pattern = rf"^```(python|sh|yaml)\n{body}(?:\s*```text\n{body})?"
    return re.findall(pattern, page.read_text("utf-8"), re.M)


def output_matches(stated, printed):
    """Compare two outputs up to spacing. A stated line `...` matches any number of lines."""

    def lines(text):
        return [" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip()]

    pattern = "".join(r"(.*\n)*" if x == "...\n" else re.escape(x) for x in lines(stated))
    return re.fullmatch(pattern, "".join(lines(printed)))


def test_a_stated_output_must_be_the_printed_one():
    assert output_matches("a  b\n...\nd\n", "a b\n\nc\nc\nd\n")
    assert not output_matches("a\n", "a\nb\n") and not output_matches("a 1\n...\n", "a 12\n")


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_says(sgr, capsys, page):
    shutil.copytree(ROOT / "examples", "examples")
    names = {"__name__": "__main__"}
    for language, code, stated in examples(page):
        printed = ""
        if module := re.match(r"# (\w+\.py)\n", code):  # a file that the reader is told to save
            Path(module[1]).write_text(code, "utf-8")
        elif language == "python":
            capsys.readouterr()
            exec(code, names)
            printed = capsys.readouterr().out
        elif language == "yaml":
            Path(f"{yaml.safe_load(code)['name']}.yaml").write_text(code, "utf-8")
        else:
            for line in code.replace("\\\n", "").splitlines():
                command, *arguments = shlex.split(line, comments=True)
                assert command == "sgr"
                printed += sgr(*arguments, status=int("exits with 1" in line)).out
        assert not stated or output_matches(stated, printed), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_point_to_existing_files_and_headings(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r'(?:\]\(|<img src=")(?!http)([^)"#]*)#?([^)"]*)', prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_python_reference_is_what_the_docstrings_give():
    write_reference = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert write_reference["reference"]() in page, "run: python docs/write_reference.py"


def sections(public):
    """Return the text under each numpydoc heading of an object's own docstring."""
    parts = re.split(r"^(\w+)\n-+\n", inspect.cleandoc(public.__doc__), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def documented_names(section):
    return re.findall(r"^(\w+) : .*\n +\S", section, re.M)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names_are_documented(name):
    public = PUBLIC[name]
    found = sections(public)
    assert documented_names(found.get("Parameters", "")) == list(
        inspect.signature(public).parameters
    )
    assert name in found["Examples"] and ">>> " in found["Examples"]  # pytest runs them
    if inspect.isfunction(public):
        assert found["Returns"]
    elif hasattr(public, "fit"):
        fitted = vars(public().fit([[1, 0], [2, 1], [0, 1], [1, 2]], [0, 0, 1, 1]))
        attributes = {key for key in fitted if key.endswith("_")}
        assert set(documented_names(found["Attributes"])) == attributes
