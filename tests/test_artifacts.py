"""What a run's page is given: narrow tables, a size that a server takes, and progress."""

import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BIN, ROOT, patients

import heteromia
from heteromia.report.documents.artifacts import artifacts_of
from heteromia.report.documents.document import Document, Figure, Section, Table
from heteromia.report.documents.narrow import narrow_parts
from heteromia.report.studies.study_report import study_document
from heteromia.runtime.progress import listening


@given(st.lists(st.integers(1, 60), min_size=1, max_size=30), st.booleans())
def test_narrow_parts_lose_no_cell_and_name_their_rows(widths, wraps):
    header = [f"c{i}" for i in range(len(widths))]
    rows = [[letter * width for width in widths] for letter in "ab"]
    parts = narrow_parts(Table("t", "", "", header, rows), wraps)
    found = {
        name: [row[place].replace("\u200b", "") for row in part.rows]
        for part in parts
        for place, name in enumerate(part.header)
    }
    assert found == dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
    assert {part.header[0] for part in parts} == {"c0"}


def test_figures_give_way_one_by_one_to_the_size_limit():
    figures = [Figure(f"f{i}", "A figure", "", lambda: [bytes(200_000), b""]) for i in range(5)]
    document = Document("", "", [Section("a", "A", ["text"]), Section("b", "B", figures)])
    text = list(artifacts_of(document, Path("run"), None))[1].content
    assert (text.count("data:image/png"), text.count("see figures/")) == (2, 3)
    assert len(text) < 1_000_000


@pytest.mark.parametrize(
    ("preset", "attacks", "warning"),
    [
        ("quick", ["loss", "lira"], "The quick preset"),
        ("paper", ["nasr", "loss", "blind"], "add the stronger attacks"),
        ("default", ["loss", "lira"], None),
    ],
)
def test_only_a_weak_study_says_so_beside_its_verdict(preset, attacks, warning):
    run = heteromia.load_run(ROOT / "tests/fixtures/format-1/run")
    run.manifest["study"] |= {"preset": preset, "attacks": attacks}
    document = study_document(run)
    verdict = next(item for item in document.sections[0].blocks[-1].items if "is chance" in item)
    assert ("understate" in verdict, "may understate leakage" in document.status) == (
        bool(warning),
    ) * 2
    assert (warning or "") in verdict


def test_heterogeneity_counts_every_shuffle_of_every_pair():
    heard = []
    with listening(heard.append):
        heteromia.heterogeneity(patients(), label="outcome", site="hospital", permutations=4)
    steps = 3 * 2 * 5  # pairs, classes, and the observed split with its shuffles
    assert [now.done / now.total for now in heard] == pytest.approx(
        [(i + 1) / steps for i in range(steps)]
    )


@pytest.mark.slow
def test_heterogeneity_shows_a_bar_in_a_terminal_and_keeps_its_json_clean():
    ours, theirs = pty.openpty()
    words = [BIN / "heteromia", "heterogeneity", "heart", "--json", "--permutations", "999"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=theirs, env=environment) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):  # how a terminal ends
            while chunk := os.read(ours, 65_536):
                screen += chunk
        assert process.stdout.read().startswith(b'{\n  "pairs"')
    assert (b"Comparing sites" in screen, b"100%" in screen) == (True, True)
