"""Run folders: reading them, and giving a finished one its name."""

import re
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from heteromia.errors import InputError
from heteromia.evaluation.verdict import Outcome
from heteromia.names import counted, slug
from heteromia.runtime import folders
from heteromia.runtime.claims import check_writable
from heteromia.runtime.files import strict_json, user_path, write_text
from heteromia.store.decisions import Decided, deciding, decision_from
from heteromia.store.manifest import AGGREGATE, read_manifest
from heteromia.store.migration import with_released_decisions
from heteromia.store.summary import summarise
from heteromia.store.tables import FIRST_TABLES, SCENARIO, TABLES, empty_table
from heteromia.study.definition import Study, without_retired_keys

_REPORT_FILES = ("study.yaml", "summary.csv", "report.*", "tables/*", "figures/*")
_SCORES_FILE = re.compile(r"\d{5,}\.parquet")
_RISK_COLUMNS = [*SCENARIO, "file", "row", "risk"]


@dataclass(frozen=True, repr=False)
class Run:
    folder: Path
    manifest: dict[str, Any]
    results: pd.DataFrame
    heterogeneity: pd.DataFrame
    fdi: pd.DataFrame
    verdicts: pd.DataFrame
    roc: pd.DataFrame
    exposed: pd.DataFrame
    groups: pd.DataFrame
    risk_counts: pd.DataFrame
    attacks: pd.DataFrame

    @cached_property
    def decisions(self) -> list[Decided]:
        """Against the study's `strict_limit`, one for each row of `verdicts`, as they were made."""
        stored = self.manifest["decisions"]
        rows = self.verdicts.to_dict("index").items() if stored else ()
        return [Decided(row, decision_from(stored[place])) for place, row in rows]

    @property
    def decision(self) -> Outcome | None:
        """The worst of those. None without a `strict_limit`."""
        if self.manifest["study"].get("strict_limit") is None:
            return None
        return deciding(self.decisions).decision.outcome if self.decisions else "undecided"

    @property
    def study(self) -> Study:
        return Study.parse(self.manifest["study"])

    @property
    def summary(self) -> pd.DataFrame:
        """Means over seeds, with their 95% intervals."""
        return summarise(self.results)

    @property
    def scores(self) -> pd.DataFrame:
        """Every scored record's score. Read on each use, as it can be large."""
        with _reading(self.folder, "scores"):
            files = _scores_files(self)
            return parquet.read_table(files).to_pandas() if files else pd.DataFrame()

    @property
    def risks(self) -> pd.DataFrame:
        """Each record's risk, by its file and row, in the scenarios that have references."""
        with _reading(self.folder, "scores"):
            found = [*map(_risks_in, _scores_files(self))]
        return pd.concat(found, ignore_index=True) if found else pd.DataFrame(columns=_RISK_COLUMNS)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, {len(self.results):,} results)"


@contextmanager
def _reading(folder: Path, name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, pa.ArrowException):
        raise InputError(f"{folder}: {name} is missing or damaged.") from None


def _scores_files(run: Run) -> list[Path]:
    """There is one for each scenario that has results, unless writing it failed."""
    found = sorted(p for p in (run.folder / "scores").glob("*") if _SCORES_FILE.fullmatch(p.name))
    unwritten = sum(gap["what"] == AGGREGATE for gap in run.manifest["failed"])
    if (absent := len(run.results[SCENARIO].drop_duplicates()) - unwritten - len(found)) > 0:
        raise InputError(f"{run.folder}: scores/ lacks {counted(absent, 'file')}. Copy it again.")
    return found


def _risks_in(path: Path) -> pd.DataFrame:
    """A record's risk is repeated beside each of its scores, and those are left unread."""
    if "risk" not in parquet.read_schema(path).names:
        return pd.DataFrame(columns=_RISK_COLUMNS)
    table = parquet.read_table(path, columns=_RISK_COLUMNS, filters=~compute.field("risk").is_nan())
    distinct = table.group_by(_RISK_COLUMNS, use_threads=False).aggregate([])
    return distinct.to_pandas()


def load_run(folder: str | Path) -> Run:
    """Open a run folder, of this version or an earlier one.

    Args:
        folder: As `run` or `heteromia run` wrote it.

    Returns:
        The run, whose tables are DataFrames. `.results` has a row for each attack, third-party
            share and seed, and `.summary` their means over the seeds. `.verdicts` has a row for
            each setting, and `.groups` for each class and site. `.heterogeneity` and `.fdi` have
            those measures, and `.scores` and `.risks` each record's figures. `.decision` is "pass",
            "fail", "undecided" or None, and `.manifest` says what was run. formats.md lists
            every column.

    Raises:
        InputError: It is no run folder, or a file in it is damaged.

    Examples:
        >>> import heteromia
        >>> heteromia.load_run("first-look").study.seeds  # as in the example of `run`
        2
    """
    folder = user_path(folder).resolve()
    manifest = read_manifest(folder)
    tables = {name: empty_table(name) for name in TABLES}
    for name in filter(TABLES.__contains__, manifest.get("tables", FIRST_TABLES)):
        with _reading(folder, f"{name}.parquet"):
            tables[name] = pd.read_parquet(folder / f"{name}.parquet")
    if "decisions" not in manifest:
        manifest = with_released_decisions(manifest, tables)
    # Only now, since the released rules read those keys.
    manifest["study"] = without_retired_keys(manifest["study"])
    run = Run(folder, manifest, **tables)
    _check_decisions(run)
    if (folder / "scores").exists():
        for path in _scores_files(run):
            with _reading(folder, f"scores/{path.name}"):
                parquet.read_metadata(path)
    elif len(run.results):  # a run may be passed on without them
        warnings.warn(f"{folder} has no scores/ folder, so no record's score.", stacklevel=2)
    return run


def _check_decisions(run: Run) -> None:
    """There must be one for each verdict, or a lost FAIL would leave a PASS."""
    has_limit = run.manifest["study"].get("strict_limit") is not None
    with suppress(KeyError, TypeError):
        stored = [*map(decision_from, run.manifest["decisions"])]
        if len(stored) == (len(run.verdicts) if has_limit else 0):
            return
    raise InputError(f"{run.folder}: {folders.MANIFEST} is damaged (decisions).")


def new_folder(parent: Path, name: str) -> Path:
    return parent / f"{slug(name)}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"


def check_free(folder: Path, study: Study, overwrite: bool) -> None:
    """A run may replace an incomplete run of its study, or any run if asked."""
    check_writable(folder)
    if folders.is_empty(folder):
        return
    try:
        manifest = read_manifest(folder)
    except InputError:
        raise InputError(
            f"{folder} exists and is not a run folder. Choose another --out."
        ) from None
    with suppress(InputError):
        overwrite |= manifest["status"] == "incomplete" and Study.parse(manifest["study"]) == study
    if not overwrite:
        raise InputError(
            f"{folder} holds an earlier run. Choose another --out, or add --overwrite."
        )


def publish(run: Run, draft: Path) -> None:
    """Give a draft its tables and its place. Of an earlier run, only heteromia's own files go."""
    for name in TABLES:
        getattr(run, name).to_parquet(draft / f"{name}.parquet", index=False)
    write_text(draft / folders.MANIFEST, strict_json(run.manifest))
    folders.move_in(draft, run.folder, own_files(run.folder), keep=False)


def own_files(folder: Path) -> set[str]:
    """What heteromia wrote in a run folder: by its inventory, or else by name and time."""
    if not folder.is_dir():
        return set()
    if (listed := folders.own_files(folder)) is not None:
        return listed
    try:
        finished = datetime.fromisoformat(read_manifest(folder)["finished"]).timestamp()
    except ValueError:
        return set()
    results = [folder / folders.MANIFEST, *(folder / f"{name}.parquet" for name in FIRST_TABLES)]
    results += [path for path in folder.glob("scores/*") if _SCORES_FILE.fullmatch(path.name)]
    # The manifest was written last. If it is much younger than the run, copying lost the times.
    written = results[0].stat().st_mtime
    editable = [path for pattern in _REPORT_FILES for path in folder.glob(pattern)]
    if written < finished + 3_600:
        results += [path for path in editable if finished - 1 <= path.lstat().st_mtime <= written]
    return {path.relative_to(folder).as_posix() for path in results if path.is_file()}


def previous_run(run: Run) -> Run | None:
    """The latest earlier complete run of the same study beside this one."""
    earlier = []
    for folder in run.folder.parent.glob("[!.]*/"):
        try:
            manifest = read_manifest(folder)
            same = all(
                manifest["study"][key] == run.manifest["study"][key] for key in ("name", "preset")
            )
            if (
                same
                and manifest["status"] == "complete"
                and manifest["finished"] < run.manifest["finished"]
            ):
                earlier.append((manifest["finished"], folder))
        except InputError:
            continue
    return load_run(max(earlier)[1]) if earlier else None
