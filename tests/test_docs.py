"""The manual's examples run, and print what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.name} {language}")
    for page in PAGES
    for language, code in re.findall(
        r"```(python|console|hpo)\n(.*?)```", page.read_text(), re.DOTALL
    )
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
