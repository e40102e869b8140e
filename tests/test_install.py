"""The package as users get it: from a wheel or a git URL, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from support import ROOT

pytestmark = pytest.mark.slow


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, words)], check=True)


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_readmes_three_commands_work_in_an_installed_copy(route, server, tmp_path):
    source = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        source = next(tmp_path.glob("*.whl"))
    venv.create(tmp_path / "env")
    pip("--python", tmp_path / "env/bin/python", "install", "--no-deps", source)
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    assert {path.name for path in packages.iterdir() if "dist-info" not in path.name} == {
        "heteromia"
    }
    # Dependencies are borrowed. A folder added this way has its own .pth files ignored, so the
    # editable checkout stays out of reach.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    making = re.search(r"```python\n(.*?)```", (ROOT / "docs/examples.md").read_text(), re.DOTALL)
    subprocess.run([tmp_path / "env/bin/python", "-c", making[1]], env=environment, check=True)
    commands = re.findall(r"^\$ (heteromia .*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    shortened = [
        "--seeds 1 --out paper",
        "--reference-models 4 --workers 1",
        "--seeds 1 --out sites",
    ]
    statuses = [
        subprocess.run(f"{tmp_path}/env/bin/{command} {more}".split(), env=environment).returncode
        for command, more in zip(commands, shortened, strict=True)
    ]
    assert statuses == [0, 1, 0]  # the forest is over the limit
    for folder, words in (
        ("paper", "Table 2"),
        ("audit", "Do not release"),
        ("sites", "Each site"),
    ):
        assert words in Path(folder, "report.html").read_text()


def test_compiled_code_finds_a_place_when_the_install_is_read_only(here):
    shutil.copytree(ROOT / "heteromia", "heteromia", ignore=shutil.ignore_patterns("__pycache__"))
    Path("heteromia/fdi/__pycache__").touch()  # unlike permissions, this stops root too
    script = "import heteromia; heteromia.inferability([[1, 0], [0, 1]], keep=1)"
    nowhere = {"XDG_CACHE_HOME": os.devnull, "HOME": os.devnull}
    subprocess.run([sys.executable, "-c", script], env=os.environ | nowhere, check=True)
    assert list(Path("home/compiled").rglob("*.nbi"))
