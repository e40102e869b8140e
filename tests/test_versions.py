"""A model library that is too old is refused by name."""

import re
import sys
import tomllib
from pathlib import Path

import families
import pytest
from support import ROOT

import heteromia
from heteromia.adapters.versions import OLDEST, package_of
from heteromia.errors import InputError

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
X, Y = families.cohort(200)


def test_the_package_asks_for_the_versions_that_are_accepted():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for library, oldest in OLDEST.items():
        package = package_of(library)
        listed = [*project["dependencies"], *extras.get(package, extras["onnx"])]
        assert f"{package}>={oldest}" in {re.sub("-cpu|;.*", "", line) for line in listed}


@pytest.mark.parametrize(
    ("family", "library", "version"),
    [
        (families.statsmodels_matrix, "statsmodels", "0.14.5"),
        (families.imbalanced_learn, "imblearn", "0.9.1"),
        (families.onnx, "onnxruntime", "1.18.1.dev0"),
    ],
)
def test_an_old_library_is_refused_by_name(family, library, version, refusal, monkeypatch):
    fitted = family(X[:100], Y[:100], leaky=False)
    monkeypatch.setattr(f"{library}.__version__", version)
    cause = f"{package_of(library)} {version} is installed here, and heteromia needs "
    assert cause + OLDEST[library] in refusal(*families.audit_words(fitted, X, Y, 100))
    with pytest.raises(InputError, match=cause):
        heteromia.audit(fitted.model, X[:100], Y["ill"][:100], X[100:], Y["ill"][100:])


def test_so_is_one_that_fails_as_it_is_imported(refusal, monkeypatch):
    Path("old/lifelines-0.27.8.dist-info").mkdir(parents=True)
    Path("old/lifelines-0.27.8.dist-info/METADATA").write_text("Name: lifelines\nVersion: 0.27.8\n")
    Path("old/lifelines.py").write_text("from scipy.integrate import trapz")
    Path("m.pkl").write_bytes(b"\x80\x02clifelines\nCoxPHFitter\n)\x81.")
    monkeypatch.syspath_prepend("old")
    monkeypatch.delitem(sys.modules, "lifelines", raising=False)
    words = families.audit_words(families.Fitted(None, "m.pkl", None), X, Y, 100)
    assert "lifelines 0.27.8 is installed here" in refusal(*words)
