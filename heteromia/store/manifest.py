"""A run's manifest.json: what it must hold for the run to be read, reported and compared."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from heteromia.errors import InputError
from heteromia.runtime.folders import MANIFEST

FORMAT = 1
AGGREGATE = "aggregate"
"""The `what` of a gap whose scenario has no scores file."""


class _Part(BaseModel):
    model_config = ConfigDict(strict=True)


class _Roles(_Part):
    target: str
    attacker: str
    third_party: str | None
    made_sites: bool


class _Dataset(_Part):
    card: dict[str, Any]
    sha256: list[str]
    rows: int
    features: list[str]
    left_out: dict[str, str]
    sites: dict[str, int]
    classes: dict[str, int]
    roles: _Roles
    expectations_met: int
    warnings: list[str]


class _Gap(_Part):
    where: str
    what: str
    reason: str


class _Fdi(_Part):
    retain: float


class _Study(_Part):
    """Only what reports read. A run stays readable without the plug-ins that its study names."""

    name: str
    preset: str
    datasets: list[Any]
    roles: list[Any]
    seeds: int
    models: list[dict[str, Any]]
    attacks: list[str]
    knowledge: list[str]
    reference_models: int
    fdi: _Fdi
    leakage_limit: float | None
    strict_limit: float | None = None


class _Versions(_Part):
    heteromia: str


class _Decision(_Part):
    outcome: Literal["pass", "fail", "undecided"]
    limit: float
    everyone_is: Literal["over", "under", "unsettled"]


class _LeakageCheck(_Part):
    standing: Literal["over", "within", "unchecked"]


class _Manifest(_Part):
    status: Literal["complete", "incomplete"]
    finished: str
    study: _Study
    datasets: dict[str, _Dataset]
    versions: _Versions
    code: str
    cells: int
    skipped: list[_Gap]
    failed: list[_Gap]
    tables: list[str] = []
    decisions: list[_Decision] = []
    leakage_check: _LeakageCheck | None = None


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        version = int(manifest["format"])
    except PermissionError:
        raise InputError(f"You may not read {folder}; ask its owner for access.") from None
    except (OSError, ValueError, KeyError, TypeError, RecursionError, OverflowError):
        raise InputError(
            f"{folder} is not a finished run: it has no readable {MANIFEST}."
        ) from None
    if version > FORMAT:
        raise InputError(
            f"{folder} has format {version}; upgrade heteromia, which reads up to {FORMAT}."
        )
    try:
        _Manifest.model_validate(manifest)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise InputError(f"{folder}: {MANIFEST} is damaged ({place}: {problem['msg']}).") from None
    return manifest
