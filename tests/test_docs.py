"""The manual's examples run, and print what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """The README's commands follow on from each other."""
    found = re.findall(r"```(python|console|hpo)\n(.*?)```", page.read_text(), re.DOTALL)
    if page.name != "README.md":
        return found
    tour = "".join(code for language, code in found if language == "console")
    return [("console", tour), *(block for block in found if block[0] != "console")]


EXAMPLES = [
    pytest.param(language, code, id=f"{page.name} {language}")
    for page in PAGES
    for language, code in blocks(page)
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example(language, code, request):
    for file in request.getfixturevalue("shared").glob("hpo/*") if language == "hpo" else ():
        os.symlink(file, file.name)
    os.symlink(ROOT / "examples", "examples")
    if language == "python":
        subprocess.run([sys.executable, "-c", code], check=True)
        return
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", code, re.MULTILINE):
        assert subprocess.check_output(command, shell=True, text=True, env=env) == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        text = (page.parent / (path or page.name)).read_text().lower()
        headings = (re.sub(r"[^\w -]", "", own) for own in re.findall(r"^#+ (.*)", text, re.M))
        assert not anchor or anchor in (own.replace(" ", "-") for own in headings)
