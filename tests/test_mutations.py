"""Whatever is done to a study, a card or a table, the answer is a result or exit status 2."""

import copy
import gzip
import io
import os
from datetime import datetime
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import TINY, patients

pytestmark = pytest.mark.usefixtures("here")
often = settings(
    max_examples=int(os.environ.get("HETEROMIA_MUTATIONS", 100)),
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
TABLE = patients(66)
CSV = TABLE.to_csv(index=False).encode()
CARD = {
    "source": [{"path": "t.csv", "read": {"separator": ",", "header_row": 1, "missing": ["x"]}}],
    "read": {"encoding": "utf-8", "decimal": "."},
    "label": {"column": "outcome", "merge": {"sick": "ill"}},
    "site": "hospital",
    "sites": ["North", "South", "NA"],
    "roles": {"target": "North", "attacker": ["South"]},
    "drop": ["income"],
    "columns": {"age": {"kind": "numeric", "min": 0}, "ward": {"categories": ["Café"]}},
}
STUDY = TINY | {
    "name": "s",
    "preset": "full",
    "datasets": [CARD | {"name": "t"}],
    "splits": ["natural", "dial:0.5", "attribute:age"],
    "variations": [{"datasets": ["t"], "models": [{"epsilon": 1}], "roles": [{"target": "NA"}]}],
}
ODD = [None, "", " ", "x", "~x", "\0", "é", "hex", "hospital", "age", "1e999", ".nan", -1, 0, 0.5]
ODD += [10**30, True, [], [[]], [["a"]], [None], {}, {"a": "b"}, [{"a": []}], {None: 1}, b"\xff"]
SCRAPS = [b"", b"\0", b'"', b",", b";", b"\n", b"\r", b"\xff", b"-", b"NA", b"1e400", b"9" * 400]
SCRAPS += [b"{", b"[", b": ", b"- ", b"&a ", b"*a ", b"!!int ", b"!!set ", b"? ", b"\t", b"<<: "]


def places(value, path=()):
    inside = enumerate(value) if isinstance(value, list) else ()
    for key, item in value.items() if isinstance(value, dict) else inside:
        yield (*path, key)
        yield from places(item, (*path, key))


@st.composite
def edited(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.sampled_from([0, 1, 1, 8, 10**6]))
        content = content[:start] + draw(st.sampled_from(SCRAPS)) + content[end:]
    return content


@st.composite
def restructured(draw, document):
    inner = document = copy.deepcopy(document)
    *path, last = draw(st.sampled_from(list(places(document))))
    for key in path:
        inner = inner[key]
    inner[last] = draw(st.sampled_from(ODD))
    return yaml.safe_dump(document).encode()


def mutated(document):
    return restructured(document) | edited(yaml.safe_dump(document).encode())


def stata():
    TABLE.to_stata(buffer := io.BytesIO(), version=118, time_stamp=datetime(2020, 1, 1))
    return buffer.getvalue()


FORMS = [CSV, CSV, gzip.compress(CSV, mtime=0), TABLE.to_parquet(), stata()]
FORMS += [TABLE.to_json(orient="records", lines=True).encode()]
COMMANDS = [
    ("inspect", "--label", "outcome", "--site", "hospital"),
    ("heterogeneity", "--label", "outcome", "--site", "hospital", "--permutations", 1),
    ("fdi", "--keep", 1, "--draws", 1),
]


def check(cli, *words):
    status, _, err = cli(*words)
    assert status == 0 or (status == 2 and err.splitlines()[-1].startswith("heteromia: ")), err


@often
@given(mutated(STUDY))
@pytest.mark.slow
def test_studies(cli, content):
    Path("t.csv").write_bytes(CSV)
    Path("s.yaml").write_bytes(content)
    check(cli, "run", "s.yaml", "--dry-run")


@often
@given(mutated(CARD))
@pytest.mark.slow
def test_cards(cli, content):
    Path("t.csv").write_bytes(CSV)
    Path("c.yaml").write_bytes(content)
    check(cli, "inspect", "c.yaml")


@often
@given(st.sampled_from(FORMS).flatmap(edited), st.sampled_from(COMMANDS))
@pytest.mark.slow
def test_tables(cli, content, words):
    Path("t").write_bytes(content)
    check(cli, words[0], "t", *words[1:])


@often
@given(edited(b"member,label,p_0,p_1,site\n" + b"1,0,0.7,0.3,a\n0,1,0.4,0.6,a\n" * 8))
@pytest.mark.slow
def test_predictions(cli, content):
    Path("p.csv").write_bytes(content)
    check(cli, "audit", "p.csv")
