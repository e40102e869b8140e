"""Doing what a page of the manual says: its `sh` and `python` blocks, in order."""

import os
import re
import subprocess
from pathlib import Path

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
IN_AN_INSTALLED_COPY = ("own-data.md", "audit.md", "release.md")
"""The pages that test_install.py follows. test_docs.py follows the others."""


def checked(commands):
    """One that is marked as exiting with 1 must do just that."""
    return commands.replace("  # exits with 1", " && exit 1 || test $? -eq 1")


def steps_of(page):
    return [
        code
        if language == "python"
        else f"subprocess.run(['sh', '-ec', {checked(code)!r}], check=True)"
        for language, code in BLOCK.findall(page.read_text())
    ]


def follow(page, programs):
    """In the working folder, with the `python` and `heteromia` of the folder `programs`."""
    Path("page.py").write_text("\n".join(["import subprocess", *steps_of(page)]))
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [programs / "python", "page.py"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
