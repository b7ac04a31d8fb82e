"""Runs the Python and the commands of the README and the docs, page by page, in order.

A TOML block whose first line is a comment with a file's name is saved under that name.
"""

import re
import shlex
import shutil
import sys
from itertools import takewhile
from pathlib import Path
from types import ModuleType

import pytest
from typer.testing import CliRunner

from pocbounds.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These run for minutes, and have tests of their own. Here only their options are read.
SLOW = ("reproduce", "compare")
PLACEHOLDERS = {"FILE", "NAME", "problem.toml"}


def commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        line = line.strip().removeprefix("$ ")
        if re.match(r"(\S*/)?pocbounds ", line):
            words = shlex.split(line, comments=True)[1:]
            yield list(takewhile(lambda word: word not in ("|", ">", "&&"), words))


def run_command(words, block):
    if words[0] in SLOW or any(word in PLACEHOLDERS and not Path(word).exists() for word in words):
        words = [*words, "--help"]
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    conflict = re.search("job-training|contradict|status 3", block)
    assert done.exit_code in ((0, 3) if conflict else (0,)), f"{shlex.join(words)}\n{done.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    module = ModuleType("docs_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    text = page.read_text(encoding="utf-8")
    for found in BLOCK.finditer(text):
        language, block = found.groups()
        if language == "python":
            padding = "\n" * text.count("\n", 0, found.start(2))  # Errors name the page's line.
            exec(compile(padding + block, str(page), "exec"), vars(module))
        elif language == "toml" and (name := re.match(r"# ([\w-]+\.toml)\n", block)):
            Path(name[1]).write_text(block, encoding="utf-8")
        elif language in ("console", "sh", "bash"):
            for words in commands(block):
                run_command(words, block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_pages_links_lead_to_files(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    links = re.findall(r"\]\((?!\w+:)([^)#\s]+)[^)]*\)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
