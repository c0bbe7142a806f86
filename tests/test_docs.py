"""The examples in the README and the manual run as written."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    """Each fenced block, with the number of lines above it."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return [(text.count("\n", 0, match.start(1)), match[1]) for match in found]


def commands(page):
    lines = [line for _, block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    steps = [step.strip().removeprefix(".venv/bin/") for line in lines for step in line.split("&&")]
    return [step for step in steps if step.startswith("temperwalk ")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]+)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in links(page) if not leads_somewhere(link)]


@pytest.fixture
def run_python(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")

    def run(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page, tmp_path, run_python):
    # A real file, because the engine reads a class's source; its line numbers are the page's.
    source = ""
    for lines_above, block in blocks(page, "python"):
        source += "\n" * (lines_above - source.count("\n")) + block
    (tmp_path / "page.py").write_text(source, encoding="utf-8")
    run_python("page.py")


@pytest.mark.parametrize("command", sorted({command for page in PAGES for command in commands(page)}))
def test_commands(command, run_python):
    assert run_python("-m", *shlex.split(command, comments=True))


def test_the_readme_has_examples_to_run():
    assert commands(PAGES[0])
    assert blocks(PAGES[0], "python")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    assert broken_links(page) == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# What `solve` can't do\n```python\n# Comment\n```\n"
        "[a](#what-solve-cant-do) [b](page.md#what-solve-cant-do) [c](#comment) [d](page.md#other) [e](other.md)"
    )
    assert broken_links(page) == ["#comment", "page.md#other", "other.md"]


def contents(page):
    """The page and, if it is an index, all that its lists lead to. The site's sidebar is made from the same lists."""
    entries = re.findall(r"^- \[.*?\]\((.*?)\)", prose(page), re.MULTILINE) if page.name == "index.md" else []
    return {page}.union(*(contents(page.parent / entry) for entry in entries))


def test_the_contents_reach_every_page():
    assert contents(ROOT / "docs" / "index.md") == {*PAGES[1:], *(ROOT / "docs").rglob("*.rst")}


def test_the_bundled_prices_come_from_their_script():
    script = runpy.run_path(str(ROOT / "examples" / "make_synthetic_prices.py"))
    files = script["synthetic_files"]()
    assert files == {
        path.name: path.read_text(encoding="utf-8") for path in (ROOT / "examples").glob("synthetic_*.csv")
    }
