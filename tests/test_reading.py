import csv
import gzip
import hashlib
import http.server
import io
import json
import threading
import time
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import dataset_of, free_port, patients

from heteromia.datasets.card import Card, card_for
from heteromia.datasets.encoding import to_dataset
from heteromia.datasets.table import read_table
from heteromia.errors import InputError
from heteromia.reading import fetching

CLEAN = patients(60, sites=("North", "South", "East"))
EXPECTED = dataset_of(CLEAN)
CSV = CLEAN.to_csv(index=False).encode()
PACKED = gzip.compress(CSV)


def read(content, **settings):
    return read_table(card_for("t.csv", label="outcome", site="hospital", read=settings), [content])


def assert_clean(table):
    found = to_dataset(table)
    np.testing.assert_array_equal(found.values, EXPECTED.values)
    np.testing.assert_array_equal(found.labels, EXPECTED.labels)
    np.testing.assert_array_equal(found.sites, EXPECTED.sites)


@given(
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from(
        [(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0"), (".", "'")]
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    missing=st.sampled_from(["", "NA", "n/a", "?", "NULL", "NaN", "-", "#N/A", "None"]),
    case=st.sampled_from([str, str.upper, str.title]),
    extras=st.sets(st.sampled_from(["title", "blank", "trailing", "padded", "quoted", "footer"])),
)
def test_one_table_written_in_many_ways_reads_the_same(
    separator, marks, encoding, ending, missing, case, extras
):
    def cell(value, row):
        if isinstance(value, float):
            number = f"{value:,}".translate({ord("."): marks[0], ord(","): marks[1]})
            value = missing if np.isnan(value) else number
        elif row % 7 == 0:
            value = case(value)
        return f" {value}  " if "padded" in extras else value

    rows = [[cell(v, i) for v in row] for i, row in enumerate([CLEAN.columns, *CLEAN.to_numpy()])]
    if "blank" in extras:
        rows[9:9] = [[], [""] * 6]
    if "trailing" in extras:
        rows = [[*row, "", ""] for row in rows]
    if "title" in extras:
        rows[:0] = [["Export of ward data"], ["Made by", "the clinic"], []]
    if "footer" in extras:
        rows += [[], ["Source: the clinic"]]
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if "quoted" in extras else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    assert_clean(read(text.getvalue().encode(encoding)))


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook():
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as book:
        pd.DataFrame({"about": ["a", "b"], "this": [1, 2]}).to_excel(book, sheet_name="Notes")
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "write",
    [
        lambda: gzip.compress(CSV),
        lambda: zipped(data=CSV, README="about"),
        workbook,
        CLEAN.to_parquet,
        lambda: CLEAN.to_json(orient="records", lines=True).encode(),
        lambda: CLEAN.to_csv().encode(),
        lambda: b"sep=;\n" + CLEAN.to_csv(index=False, sep=";").encode(),
        lambda: CLEAN.to_csv(index=False, sep=" ", na_rep="NA").encode(),
    ],
    ids=["gzip", "zip", "excel", "parquet", "jsonl", "pandas index", "sep hint", "spaces"],
)
def test_every_format_reads_the_same(write):
    assert_clean(read(write()))


def test_a_headerless_file_takes_names_from_the_card():
    content = CLEAN.to_csv(index=False, header=False).encode()
    assert_clean(read(content, names=list(CLEAN)))
    with pytest.raises(InputError, match=r"no header.*`names`"):
        read(content)


def test_one_file_a_site_with_columns_in_any_order():
    parts = {site: rows.drop(columns="hospital") for site, rows in CLEAN.groupby("hospital")}
    parts["South"] = parts["South"].iloc[:, ::-1].rename(columns=str.upper)
    card = Card(name="x", label="outcome", source=[{"path": f"{s}.csv", "site": s} for s in parts])
    table = read_table(card, [part.to_csv(index=False).encode() for part in parts.values()])
    assert table.counts(table.site) == {"East": 20, "North": 20, "South": 20}
    assert (
        table.frame["age"].tolist() == CLEAN.sort_values("hospital", kind="stable")["age"].tolist()
    )


def test_an_ambiguous_number_names_the_setting_that_settles_it():
    content = b"pay;outcome;hospital\n1,234;a;x\n950;b;y\n"
    with pytest.raises(InputError, match=r"'pay', row 2.*`decimal`"):
        read(content)
    assert read(content, decimal=",").frame["pay"].tolist() == [1.234, 950]
    assert read(content, decimal=".").frame["pay"].tolist() == [1234, 950]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (np.random.default_rng(0).bytes(4000), "binary"),
        (CSV + b"1,2,3\n", "row 62 has 3 fields"),
        (CSV + b"1,2,3,a,ill,North,7\n", "row 62 has 7 fields"),
        (CSV + b'1,2,3,a,ill,"North\n1,2,3,a,ill,North\n', "row 62 opens a quote"),
        (CSV.replace(b"well", b"ill"), "only one class"),
        (CSV.replace(b"outcome", b"outcomes"), "Did you mean 'outcomes'"),
        (CSV.replace(b"dose", b"age"), "columns 1, 3 have the same name"),
        (CLEAN.assign(outcome=CLEAN["income"]).to_csv().encode(), "continuous.*--at-least"),
        (CSV.splitlines()[0], "no rows"),
        (zipped(a=CSV, b=CSV), "`member`"),
        (gzip.compress(CSV)[:-30], "cannot be opened"),
        (gzip.compress(b"0" * 70_000_000), "expands to more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_exit_2_with_one_message(cli, tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    status, out, err = cli(
        "run", "--data", tmp_path / "t.csv", "--label", "outcome", "--site", "hospital"
    )
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert pd.Series([err]).str.contains(message).item(), err


def test_inspect_writes_a_card_that_reads_the_same(cli, tmp_path):
    path, card = tmp_path / "t.csv", tmp_path / "cards" / "t.yaml"
    patients(60, sites=("NO", "01", "NA")).assign(patient_id=range(60)).to_csv(path, index=False)
    first = json.loads(
        cli("inspect", path, "--label", "outcome", "--site", "hospital", "--card", card, "--json")[
            1
        ]
    )
    again = json.loads(cli("inspect", card, "--json")[1])
    assert first["sites"] == again["sites"] == {"01": 20, "NA": 20, "NO": 20}
    assert first["columns"][:4] == again["columns"][:4]
    assert first["columns"][2] == {
        "name": "dose",
        "kind": "numeric",
        "missing": CLEAN["dose"].isna().sum(),
        "mean": pytest.approx(CLEAN["dose"].mean()),
    }
    assert cli("inspect", path, "--card", card)[0] == 2


@pytest.fixture
def web(monkeypatch, tmp_path):
    """A loopback server that gives the listed answers in turn."""
    answers = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers.pop(0)
            if answer == "slow":
                time.sleep(1)
                return
            self.send_response(200 if answer == "gzip" else answer)
            if answer == "gzip":
                self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(PACKED if answer == "gzip" else CSV)

    monkeypatch.setenv("HETEROMIA_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetching, "TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(fetching, "RETRY_WAITS", (0, 0))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()

        def get(sha256):
            source = {"path": f"http://127.0.0.1:{server.server_port}/t.csv", "sha256": sha256}
            return read_table(
                Card.parse({"name": "t", "source": source, "label": "outcome", "site": "hospital"})
            )

        yield answers, get
        server.shutdown()


def test_a_download_is_retried_then_cached(web):
    answers, get = web
    answers += [503, "slow", 200]
    for _ in range(2):
        assert_clean(get(hashlib.sha256(CSV).hexdigest()))
    assert not answers


@pytest.mark.parametrize(
    ("sha256", "answer", "message"),
    [("0" * 64, 200, "SHA-256"), ("0" * 64, 404, "404"), (None, 200, "needs a `sha256`")],
)
def test_a_bad_download_is_refused(web, sha256, answer, message):
    web[0].append(answer)
    with pytest.raises(InputError, match=message):
        web[1](sha256)


@pytest.mark.parametrize("pinned", [PACKED, CSV], ids=["a .gz file", "packed for the journey"])
def test_a_download_keeps_its_hash_under_content_encoding(web, pinned):
    web[0].append("gzip")
    assert_clean(web[1](hashlib.sha256(pinned).hexdigest()))


@pytest.mark.parametrize("scheme", ["socks", "socks5"])
def test_a_socks_proxy_for_other_hosts_is_no_obstacle(web, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{free_port()}")
    web[0].append(200)
    assert_clean(web[1](hashlib.sha256(CSV).hexdigest()))


def test_rows_are_never_lost_quietly():
    with pytest.raises(InputError, match="`quotes` to text"):
        read(b'x,outcome,hospital\n",a,N\n1,b,N\n",a,N\n')
    assert len(read(b"op,outcome,hospital\nPartial,a,N\nTotal,b,N\nTotal,a,N\n").frame) == 3
    assert len(read(b"op,outcome,hospital\n1,a,N\n2,b,N\nTotal,a,N\n").frame) == 2


def test_missing_words_apply_to_their_own_source_and_to_sites():
    sources = [{"path": "p.csv", "read": {"missing": [0, "NA"]}}, "q.csv"]
    content = b"x,y,site\n0,a,N\n5,b,NA\n7,b,N\n"
    table = read_table(Card(name="t", label="y", site="site", source=sources), [content, content])
    np.testing.assert_array_equal(table.frame["x"], [np.nan, 7, 0, 5, 7])


def test_a_record_mistaken_for_a_header_is_not_quoted():
    with pytest.raises(InputError, match="no header") as caught:
        read(b"Ann,positive,Leeds\nBob,negative,York\n")
    assert "Ann" not in str(caught.value)


@pytest.mark.parametrize(
    "written",
    ["-1234.5", "−1,234.5", "(1,234.50)", "1234.5-", "-$1 234.5", "-１２３４.5", "-1.2345e3"],
)
def test_numbers_as_ledgers_write_them(written):
    assert (
        read(f"pay;outcome;hospital\n{written};a;x\n9.5;b;y\n".encode()).frame["pay"].iloc[0]
        == -1234.5
    )
