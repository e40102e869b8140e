"""Records reach neither other users, nor logs, nor web pages, nor a server that was not meant."""

import http.server
import os
import sqlite3
import threading
from pathlib import Path

import httpx
import pandas as pd
import pytest
from support import TINY, command, free_port, patients, study_file

import heteromia

SMALL = {"seeds": 1, "attacks": ["loss"], "ratios": [0]}


@pytest.fixture
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def open_to_others(*folders):
    paths = [path for folder in folders for path in (Path(folder), *Path(folder).rglob("*"))]
    return [path for path in paths if path.stat().st_mode & 0o077 and path.suffix != ".lock"]


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.slow
def test_a_dataframes_unused_columns_never_reach_the_disk(server, here, open_umask, cache):
    frame = patients().assign(name=[f"SECRET {i}" for i in range(300)], hiv=["SECRET", "no"] * 150)
    about = {"data": frame, "label": "outcome", "site": "hospital", "drop": ["hiv"]}
    found = heteromia.run(**TINY | SMALL | about, cache=cache, workers=1, out="out")
    assert found.manifest["datasets"]["data"]["left_out"] == {
        "name": "identifier",
        "hiv": "dropped on request",
    }
    kept = list(Path("home").rglob("*.parquet"))
    assert bool(kept) == cache
    assert not any("SECRET" in pd.read_parquet(path).to_csv() for path in kept)
    assert open_to_others("out") == []
    assert Path("home").stat().st_mode & 0o077 == 0


def test_audits_and_inferability_are_written_for_their_owner_alone(cli, here, open_umask):
    pd.DataFrame({"member": [0, 1] * 9, "label": 1, "p_0": 0.2, "p_1": 0.8}).to_csv("p.csv")
    patients(30).to_csv("t.csv", index=False)
    assert cli("audit", "p.csv", "--out", "a")[0] == 0
    assert cli("fdi", "t.csv", "--keep", 1, "--layout", "wide", "--out", "f")[0] == 0
    assert open_to_others("a", "f") == []


@pytest.mark.parametrize(
    "rows",
    [
        "SECRET Ann,SECRET flu,outcomes\nBob,cold,b\nCy,gout,c\n",
        "SECRET Ann,SECRET flu,ill\n" + "".join(f"N{i},d{i},well\n" for i in range(40)),
    ],
    ids=["short", "long"],
)
def test_a_first_record_is_in_no_message(cli, here, rows):
    Path("t.csv").write_text(rows)
    patients().to_csv("sound.csv", index=False)
    Path("two.yaml").write_text("source: [sound.csv, t.csv]\nlabel: outcome")
    for words in (
        ("run", "--dry-run", "--data", "t.csv", "--label", "outcome"),
        ("run", "--dry-run", "--data", "t.csv", "--drop", "name"),
        ("run", "--dry-run", "--data", "t.csv"),
        ("run", "--dry-run", "--data", "two.yaml"),
        ("fdi", "t.csv", "--keep", 1),
    ):
        assert "SECRET" not in str(cli(*words)), words


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "{own}"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "http://other.example", "Host": "other.example"}, 403),
    ],
    ids=str,
)
def test_the_server_answers_only_its_own_pages(server, headers, status):
    sent = {name: value.format(own=server.removesuffix("/api")) for name, value in headers.items()}
    answer = httpx.post(f"{server}/flows/count", json={}, headers=sent)
    assert answer.status_code == status
    assert answer.headers.get("access-control-allow-origin") != "*"


@pytest.fixture
def locked_server():
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(401)

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{listening.server_port}/api"
        listening.shutdown()


def configure(where, name, value):
    Path("theirs").mkdir(exist_ok=True)
    key = name.lower().replace("_", ".", 1 + name.startswith("SERVER"))
    Path(where).write_text(
        {
            ".env": f"PREFECT_{name}={value}",
            "prefect.toml": f'{key} = "{value}"',
            "theirs/profiles.toml": f'active = "p"\n[profiles.p]\nPREFECT_{name} = "{value}"',
        }[where]
    )


PLACES = [".env", "prefect.toml", "theirs/profiles.toml"]


@pytest.mark.slow
@pytest.mark.parametrize("where", PLACES)
def test_a_configured_address_is_used_and_its_refusal_explained(here, locked_server, where):
    configure(where, "API_URL", locked_server)
    status, _, err = command("run", study_file(**SMALL), PREFECT_HOME=str(here / "theirs"))
    assert (status, err.count("\n")) == (2, 1)
    assert "refused access (401)" in err


@pytest.mark.slow
def test_our_server_keeps_to_its_own_database_and_survives_damage_to_it(here):
    for where in PLACES:
        configure(where, "SERVER_DATABASE_CONNECTION_URL", f"sqlite+aiosqlite:///{here}/theirs.db")
    environment = {
        "PREFECT_HOME": str(here / "theirs"),
        "ALL_PROXY": f"socks://127.0.0.1:{free_port()}",
    }
    assert command("run", study_file(**SMALL), **environment)[::2] == (0, "")
    assert not list(here.glob("theirs.db*"))
    database = here / "home/prefect/prefect.db"
    with sqlite3.connect(database) as history:
        history.execute("pragma wal_checkpoint(truncate)")
    os.truncate(database, database.stat().st_size // 2)
    status, _, err = command("run", study_file(**SMALL))
    assert status == 0
    assert "history was damaged" in err
