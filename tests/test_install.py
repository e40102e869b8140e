"""The package as users get it: from a wheel or a git URL, away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from manual import IN_AN_INSTALLED_COPY, follow
from support import ONLY_IN_FULL, ROOT

import heteromia

pytestmark = pytest.mark.slow
OPTIONAL = (
    *("xgboost", "lightgbm", "catboost", "statsmodels", "lifelines", "sksurv", "imblearn"),
    *("onnx", "onnxruntime", "skl2onnx", "tokenizers", "huggingface_hub"),
)


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, words)], check=True)


def installed(source, folder):
    """The files that it puts in a new environment."""
    venv.create(folder)
    pip("--python", folder / "bin/python", "install", "--no-deps", "--no-compile", source)
    assert (folder / "bin/heteromia").is_file()
    packages = next(folder.glob("lib/*/site-packages"))
    files = (path for path in packages.rglob("*") if "dist-info" not in str(path))
    return {path.relative_to(packages): path.read_bytes() for path in files if path.is_file()}


def check_the_paper_preset(found):
    """Here, because it takes too long to run twice."""
    assert {*found.results["attack"]} == {"nasr", "loss", "blind"}
    assert found.results["split"].nunique() == 2
    assert {*found.heterogeneity["metric"]} == {"wasserstein", "authors"}
    assert found.results["auc_membership"].notna().all()
    page = (found.folder / "report.md").read_text()
    assert [title for title in ("Table 2", *ONLY_IN_FULL) if title in page] == ["Table 2"]


def test_the_readmes_commands_work_in_an_installed_copy(server, tmp_path, monkeypatch):
    source = f"git+{ROOT.as_uri()}"
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    files = installed(next(tmp_path.glob("*.whl")), tmp_path / "env")
    assert files == installed(source, tmp_path / "from-git")  # so one run answers for both
    assert {path.parts[0] for path in files} == {"heteromia"}
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    # Dependencies are borrowed. A folder added this way has its own .pth files ignored, so the
    # editable checkout stays out of reach.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    # A plain install has none of the libraries that only adapters and tests use.
    (packages / "plain.pth").write_text(
        f"import sys; sys.modules.update(dict.fromkeys({OPTIONAL!r}))"
    )
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")  # on every core, as users run it
    # As `prefect deploy` loads a flow in a checkout: with the working directory first.
    loading = "from prefect.flows import load_flow_from_entrypoint as load; load(input())"
    entrypoint = b"heteromia.flows.forms.benchmark_flow"
    python = [tmp_path / "env/bin/python", "-Pc", loading]
    subprocess.run(python, input=entrypoint, cwd=ROOT, check=True)
    guide = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    commands = re.findall(r"^\$ (heteromia .*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert [command in guide for command in commands] == [True] * 4
    for page in IN_AN_INSTALLED_COPY:
        follow(ROOT / "docs" / page, tmp_path / "env/bin")
    check_the_paper_preset(heteromia.load_run("paper"))
    assert json.loads(Path("audit/audit.json").read_text())["verdict"]["decision"] == "fail"
    assert json.loads(Path("release/release.json").read_text())["kind"] == "own"
    assert Path("release/equation.csv").is_file()
    assert json.loads(Path("proved/release.json").read_text())["proof"]["auc"] <= 0.65


def test_compiled_code_finds_a_place_when_the_install_is_read_only(here):
    shutil.copytree(ROOT / "heteromia", "heteromia", ignore=shutil.ignore_patterns("__pycache__"))
    Path("heteromia/fdi/__pycache__").touch()  # unlike permissions, this stops root too
    script = "import heteromia; heteromia.inferability([[1, 0], [0, 1]], keep=1)"
    nowhere = {"XDG_CACHE_HOME": os.devnull, "HOME": os.devnull}
    subprocess.run([sys.executable, "-c", script], env=os.environ | nowhere, check=True)
    assert list(Path("home/compiled").rglob("*.nbi"))
