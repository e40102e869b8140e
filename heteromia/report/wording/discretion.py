"""What may leave the building: results in which no group of under five people is named or counted.

It is the data that loses them, before any sentence is made, so no wording can let one slip. The
counts beside such a group go too, since the total would give it away, even if they were rounded.
"""

import json
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.concerns import (
    Concern,
    Quoting,
    ReversedClasses,
    UntestedGroups,
)
from heteromia.evaluation.decision import Decision
from heteromia.evaluation.evidence import Evidence
from heteromia.evaluation.groups import POOLED
from heteromia.evaluation.secrets import SecretRow
from heteromia.report.wording.group_names import UNNAMED
from heteromia.runtime.limits import SMALLEST_GROUP
from heteromia.store.decisions import decision_from
from heteromia.store.runs import Run
from heteromia.store.tables import SCENARIO, TABLES

_Concern = TypeVar("_Concern", bound=Concern)
_COUNTS = ["members", "non_members"]
_ROLES = ["target", "attacker", "third_party", "other_clients"]
_WITHHELD = "(in the owner's report only)"


def _is_few(counts: Any) -> Any:
    return (counts > 0) & (counts < SMALLEST_GROUP)


def _is_too_small_to_name(groups: pd.DataFrame) -> pd.Series:
    """A few members are given away by their group's name, however many non-members it has."""
    has_few = _is_few(groups["members"]) | (groups[_COUNTS].sum(axis=1) < SMALLEST_GROUP)
    return has_few & (groups["value"] != POOLED)


def groups_for_outsiders(groups: pd.DataFrame) -> pd.DataFrame:
    """One row stands for each grouping's smallest groups. A withheld count is NaN."""
    if not _is_few(groups[_COUNTS]).any(axis=None):
        return groups
    found = groups.reset_index(drop=True).astype({"value": object})
    grouping = [name for name in (*SCENARIO, "by") if name in found]
    is_unnamed, keys = _is_too_small_to_name(found), [found[name] for name in grouping]
    for side in _COUNTS:
        has_few = _is_few(found[side]).groupby(keys, dropna=False).transform("any")
        found[side] = found[side].mask(is_unnamed | (has_few & (found[side] > 0)))
    found.loc[is_unnamed, "value"] = UNNAMED
    # At the end, since a place in sorted order hints at a name.
    return pd.concat([found[~is_unnamed], found[is_unnamed].drop_duplicates(grouping)])


def _concern_for_outsiders(concern: _Concern, has_unnamed: bool) -> _Concern:
    if isinstance(concern, UntestedGroups):
        groups = groups_for_outsiders(pd.DataFrame(concern.groups))
        return replace(concern, groups=groups[["by", "value"]].to_dict("records"))
    if isinstance(concern, Quoting) and has_unnamed:
        return replace(concern, problem="")
    if isinstance(concern, ReversedClasses) and has_unnamed:
        return replace(concern, score_columns=[_WITHHELD])
    return concern


def _decision_for_outsiders(decision: Decision, has_unnamed: bool) -> Decision:
    """The group that decides was tested, so it is large enough to name."""
    blockers = [_concern_for_outsiders(each, has_unnamed) for each in decision.blockers]
    about = {key: value for key, value in decision.about.items() if key not in _COUNTS}
    return replace(decision, blockers=blockers, about=about)


def _secrets_for_outsiders(rows: list[SecretRow]) -> list[SecretRow]:
    """One row, at the end, stands for each column's rarest values."""
    rare = dict.fromkeys(row.column for row in rows if row.members < SMALLEST_GROUP)
    named = [row for row in rows if row.members >= SMALLEST_GROUP]
    return [*named, *(SecretRow(column, UNNAMED, "answers") for column in rare)]


def audit_for_outsiders(audit: Assessment) -> Assessment:
    """Its `records` stay, for their totals. Tables of single records are private in any case."""

    def discreet(evidence: Evidence | None) -> Evidence | None:
        return evidence and replace(evidence, groups=groups_for_outsiders(evidence.groups))

    if audit.secret_rows:
        audit = replace(audit, secret_rows=_secrets_for_outsiders(audit.secret_rows))
    found = [each.groups for each in (audit.measured, audit.rehearsal) if each]
    if not any(_is_few(groups[_COUNTS]).any(axis=None) for groups in found):
        return audit
    has_unnamed = any(_is_too_small_to_name(groups).any() for groups in found)
    reading = audit.reading
    if reading and has_unnamed:  # a column such as p_HIV is named after its class
        reading = replace(reading, columns=[_WITHHELD])
    return replace(
        audit,
        reading=reading,
        measured=discreet(audit.measured),
        rehearsal=discreet(audit.rehearsal),
        concerns=[_concern_for_outsiders(each, has_unnamed) for each in audit.concerns],
        blockers=[_concern_for_outsiders(each, has_unnamed) for each in audit.blockers],
        decision=audit.decision and _decision_for_outsiders(audit.decision, has_unnamed),
        # The commonest class's share would count the others.
        utility=audit.utility and replace(audit.utility, accuracy=None, baseline_accuracy=None),
        failed_attacks={} if has_unnamed else audit.failed_attacks,
    )


def run_for_outsiders(run: Run) -> Run:
    datasets = run.manifest["datasets"]
    few = {name: _of_few_people(about) for name, about in datasets.items()}
    tables = {name: _without_sites(getattr(run, name), few) for name in TABLES}
    tables["groups"] = groups_for_outsiders(tables["groups"])
    tables["heterogeneity"] = _without_classes(tables["heterogeneity"], few)
    manifest = run.manifest | {
        "datasets": {name: _dataset_for_outsiders(datasets[name], few[name]) for name in datasets},
        "decisions": [
            _decision_for_outsiders(decision_from(stored), has_unnamed=True).to_dict()
            for stored in run.manifest["decisions"]
        ],
    }
    if about := (manifest["leakage_check"] or {}).get("about"):
        target = _role(about["target"], few[about["dataset"]]["sites"])
        manifest["leakage_check"] = manifest["leakage_check"] | {
            "about": about | {"target": target}
        }
    if any(names for each in few.values() for names in each.values()):
        manifest |= _gaps_for_outsiders(run.manifest, few)
    return replace(run, manifest=manifest, **tables)


def _of_few_people(about: dict[str, Any]) -> dict[str, list[str]]:
    """A dataset's sites and classes that must not be named. Older runs counted only rows."""
    by_rows = {
        kind: [name for name, rows in about[kind].items() if rows < SMALLEST_GROUP]
        for kind in ("sites", "classes")
    }
    return dict(about.get("of_few_people", by_rows))


def _dataset_for_outsiders(about: dict[str, Any], few: dict[str, list[str]]) -> dict[str, Any]:
    """It gains `unnamed`: how many sites and classes it no longer lists."""
    found = about | {"unnamed": {kind: len(names) for kind, names in few.items()}}
    for kind, names in few.items():
        if names:
            found[kind] = {name: None for name in about[kind] if name not in names}
    found["roles"] = {key: _role(sites, few["sites"]) for key, sites in about["roles"].items()}
    private = about.get("private_warnings", ())
    withheld = "A warning about the smallest sites or classes is in the owner's report only."
    found["warnings"] = [withheld if each in private else each for each in about["warnings"]]
    return found


def unnamed(dataset: dict[str, Any], kind: str) -> int:
    """How many of its `sites` or `classes` a dataset of the manifest does not list."""
    return int(dataset.get("unnamed", {}).get(kind, 0))


def _role(sites: Any, few: list[str]) -> Any:
    if not isinstance(sites, str):
        return sites
    return " + ".join(UNNAMED if site in few else site for site in sites.split(" + "))


def _without_sites(table: pd.DataFrame, few: dict[str, dict[str, list[str]]]) -> pd.DataFrame:
    """A user may give a role to a site that is too small to get one by itself."""
    if not any(each["sites"] for each in few.values()):
        return table
    of_rows = [few[dataset]["sites"] for dataset in table["dataset"]]
    roles = {role: pd.array([*map(_role, table[role], of_rows)], "str") for role in _ROLES}
    return table.assign(**roles)


def _without_classes(measured: pd.DataFrame, few: dict[str, dict[str, list[str]]]) -> pd.DataFrame:
    """A class is left out of a distance for having under two rows at a site."""
    per_class = [
        json.dumps({k: v for k, v in json.loads(text).items() if k not in few[dataset]["classes"]})
        for dataset, text in zip(measured["dataset"], measured["per_class"], strict=True)
    ]
    left_out = [
        json.dumps([UNNAMED] if json.loads(t) else []) for t in measured["classes_left_out"]
    ]
    return measured.assign(per_class=per_class, classes_left_out=left_out)


def _gaps_for_outsiders(
    manifest: dict[str, Any], few: dict[str, dict[str, list[str]]]
) -> dict[str, Any]:
    """A failure quotes another program, and a place names the sites that the user gave roles."""
    study = manifest["study"]
    has_roles = study["roles"] or any(each["roles"] for each in study.get("variations", ()))
    place = {"where": _WITHHELD} if has_roles and any(f["sites"] for f in few.values()) else {}
    return {
        "skipped": [gap | place for gap in manifest["skipped"]],
        "failed": [gap | place | {"reason": _WITHHELD} for gap in manifest["failed"]],
        "tracebacks": {},
    }
