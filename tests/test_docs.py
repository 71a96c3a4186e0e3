import inspect
import re
import shlex
from pathlib import Path

import pytest
import yaml

import sgr_cli
from sgr_cli import penalties, theory

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLIC = {
    name: getattr(module, name)
    for module in (sgr_cli, penalties, theory)
    for name in module.__all__
}


def examples(page):
    return re.findall(r"^```(python|sh|yaml)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run_as_written(sgr, page):
    names = {"__name__": "__main__"}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
        elif language == "yaml":
            Path(f"{yaml.safe_load(text)['name']}.yaml").write_text(text, "utf-8")
        else:
            for line in text.splitlines():
                command, *arguments = shlex.split(line, comments=True)
                assert command == "sgr"
                assert sgr(*arguments).out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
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


def sections(public):
    """The text under each numpydoc heading of an object's own docstring."""
    parts = re.split(r"^(\w+)\n-+\n", inspect.cleandoc(public.__doc__), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def entries(section):
    return re.findall(r"^(\w+) : .*\n +\S", section, re.M)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names_are_documented(name):
    public = PUBLIC[name]
    found = sections(public)
    assert entries(found.get("Parameters", "")) == list(inspect.signature(public).parameters)
    assert name in found["Examples"] and ">>> " in found["Examples"]  # pytest runs them
    assert any(f"`{name}" in page.read_text("utf-8") for page in PAGES)
    if inspect.isfunction(public):
        assert found["Returns"]
    elif hasattr(public, "fit"):
        fitted = vars(public().fit([[1, 0], [2, 1], [0, 1], [1, 2]], [0, 0, 1, 1]))
        learnt = {each for each in fitted if each.endswith("_")}
        assert set(entries(found["Attributes"])) == learnt
