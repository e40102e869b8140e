"""Model files that are cut short or of no known format, and a working folder with Python in it."""

import gzip
import io
import pickle
import struct
import subprocess
import sys
from pathlib import Path

import families
import joblib
import numpy as np
import pytest
from families import audit_words, cohort

from heteromia.adapters.files import open_model
from heteromia.adapters.pickles import is_pickle
from heteromia.errors import InputError

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
X, Y = cohort(200)


@pytest.mark.slow
@pytest.mark.parametrize("family", [families.lightgbm_text, families.xgboost_ubj])
def test_a_file_that_is_cut_short_gets_one_line(family, refusal):
    fitted = family(X[:100], Y[:100], leaky=True)
    words, content = audit_words(fitted, X, Y, 100), Path(fitted.file).read_bytes()
    for length in (len(content) // 2, len(content) - 300):
        Path(fitted.file).write_bytes(content[:length])
        assert f"{fitted.file}: " in refusal(*words)


@pytest.mark.parametrize("how", [0, 3, "gzip", "bz2", "xz", "lzma"])
def test_what_joblib_writes_is_a_pickle(how):
    joblib.dump({"weights": np.arange(9)}, file := io.BytesIO(), compress=how)
    assert is_pickle(file.getvalue())


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_each_protocol_is_a_pickle(protocol):
    assert is_pickle(pickle.dumps({"weights": np.arange(9)}, protocol))


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"binf" + bytes(140), "old binary format"),
        (struct.pack("<f132xQ", 0.5, 7) + b"reg:log" + struct.pack("<Q", 6) + b"gbtree", "old bin"),
        (gzip.compress(b'{"learner": {}}'), "not a skops, joblib or pickle"),
        (b"cohort\nof 2020\n(first).\nmore", "not a skops, joblib or pickle"),
        (b"", "not a skops, joblib or pickle"),
    ],
    ids=["marked", "unmarked", "gzip", "text", "empty"],
)
def test_only_a_pickle_is_unpickled(content, named, monkeypatch):
    monkeypatch.setattr(joblib, "load", pytest.fail)
    with pytest.raises(InputError, match=named):
        open_model("m.model", content)


@pytest.mark.slow
def test_a_module_in_the_working_folder_hides_none_of_pythons():
    words = audit_words(families.lightgbm_text(X[:100], Y[:100], leaky=True), X, Y, 100)
    for module in ("random", "tempfile", "numpy", "loky"):
        Path(f"{module}.py").write_text(f"open('imported-{module}', 'w').close()")
    words += ["--workers", 2, "--reference-models", 4, "--sharing", "answers"]
    command = Path(sys.executable).with_name("heteromia")
    done = subprocess.run([command, *map(str, words)], capture_output=True, text=True)
    assert (done.returncode, [*Path().glob("imported-*")]) == (0, []), done.stderr
