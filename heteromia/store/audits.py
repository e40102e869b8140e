"""Audit folders: reading them back, and what changed between two."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import special

from heteromia import statistics
from heteromia.errors import InputError
from heteromia.evaluation.evidence import one_row_each, scores_and_sites
from heteromia.evaluation.scores import Samples
from heteromia.names import counted, listed
from heteromia.store.comparison import LEAST_NOISE, Comparison, version_changes

RESULT, SCORES = "audit.json", "scores.csv"
_Z = -special.ndtri(statistics.ALPHA / 2)


class _Verdict(BaseModel):
    attack: str
    auc: float
    margin: float | None
    basis: str = "non-members"
    decision: str | None = None


class _Group(BaseModel):
    by: str
    value: Any
    auc: float | None
    auc_low: float | None
    auc_high: float | None


class _Attack(BaseModel):
    attack: str


class _Utility(BaseModel):
    metric: str
    value: float | None


class _Result(BaseModel):
    """What a comparison reads of audit.json. Older audits lack the keys with defaults."""

    verdict: _Verdict
    attacks: list[_Attack]
    members: int
    non_members: int
    member_share: float | None = None
    limit: float | None = None
    groups: list[_Group] = []
    examined: dict[str, Any] = {}
    utility: _Utility | None = None


@dataclass(frozen=True)
class StoredAudit:
    folder: Path
    result: _Result

    @property
    def settings(self) -> dict[str, str]:
        """Each changes what an AUC means."""
        found = self.result
        share = found.member_share or found.members / (found.members + found.non_members)
        return {
            "share of members": f"{100 * share:.0f}%",
            # The expected leak can grant a pass, but the figures stay the measured ones.
            "basis": "rehearsal" if found.verdict.basis == "rehearsal" else "non-members",
            "attacks": listed(sorted(each.attack for each in found.attacks), 20),
            "sharing": found.examined.get("sharing", "answers"),
            "number of references": str(found.examined.get("reference_models", "unknown")),
        }

    def people(self) -> pd.DataFrame | None:
        """With the best attack's scores as `best`. A folder may be passed on without them."""
        if self.result.verdict.basis == "rehearsal" or not (self.folder / SCORES).is_file():
            return None
        try:
            records = pd.read_csv(self.folder / SCORES, keep_default_na=False, dtype=str)
            kept = records.filter(["site", "person"]).assign(member=records["member"] == "True")
            best = records[self.result.verdict.attack].astype(float)
        except (ValueError, KeyError):
            raise InputError(f"{self.folder}: {SCORES} is damaged.") from None
        return one_row_each(kept.assign(best=best), ["best"])


def load_audit(folder: Path) -> StoredAudit:
    try:
        return StoredAudit(folder, _Result(**json.loads((folder / RESULT).read_bytes())))
    except (OSError, ValueError, TypeError, RecursionError):
        raise InputError(
            f"{folder} is not an audit's folder: it has no readable {RESULT}."
        ) from None


def previous_audit(folder: Path) -> StoredAudit | None:
    """The latest earlier audit of the same name beside this one; see `new_folder`."""
    name, earlier = folder.name.rsplit("-", 3)[0], []
    for other in folder.parent.iterdir():
        if other != folder and other.name.rsplit("-", 3)[0] == name:
            with suppress(InputError):
                earlier.append(load_audit(other))
    return max(earlier, key=lambda each: each.result.examined.get("finished", ""), default=None)


def compare_audits(before: StoredAudit, after: StoredAudit) -> Comparison:
    old, new = before.result, after.result
    differences = [
        f"The {name} went from {was} to {after.settings[name]}, so they are not like for like."
        for name, was in before.settings.items()
        if was != after.settings[name]
    ]
    changed = {key for key, was in old.examined.items() if new.examined.get(key, was) != was}
    changed -= {key for key in ("data_sha256", "model_sha256") if not _comparable(key, old, new)}
    records = {_records_checksum(old), _records_checksum(new)}
    has_other_data = "data_sha256" in changed or (len(records) > 1 and None not in records)
    if has_other_data:
        differences.append("The data changed: it has another checksum.")
    elif None in records and not _comparable("data_sha256", old, new):
        differences.append("One has only its files' checksums, so the data could not be compared.")
    if "model" in changed:
        differences.append(
            f"The model went from {old.examined['model']} to {new.examined['model']}."
        )
    elif "model_sha256" in changed and not has_other_data:
        differences.append("The model has the same settings, and another checksum.")
    if "train_sha256" in changed:
        differences.append("The recipe that fits the references changed.")
    differences += _utility_change(old.utility, new.utility)
    if "versions" in changed:
        differences += version_changes(old.examined["versions"], new.examined["versions"])
    decisions = [f"{each.verdict.decision} at a limit of {each.limit}" for each in (old, new)]
    outcomes = {old.verdict.decision, new.verdict.decision} - {None}
    tested = [
        {(g.by, str(g.value)) for g in each.groups if g.auc is not None} for each in (old, new)
    ]
    if gone := len(tested[0] - tested[1]):
        differences.append(
            f"The later audit has no result for {counted(gone, 'group')} of the earlier."
        )
    if len(outcomes) > 1:
        differences.append("The decision went from {} to {}.".format(*decisions))
    columns = ["by", "value", "mean_before", "mean_after", "error"]
    figures = pd.DataFrame(_figures(before, after), columns=columns)
    z = (figures["mean_after"] - figures["mean_before"]).abs() / figures["error"].clip(LEAST_NOISE)
    figures["p_value"] = np.minimum(1, 2 * special.ndtr(-z.astype(float)) * len(figures))
    shifts = figures[figures["p_value"] <= statistics.ALPHA].drop(columns="error")
    has_changed = has_other_data or len(outcomes) > 1 or gone + len(shifts) > 0
    return Comparison(differences, shifts, len(figures), has_changed)


def _utility_change(old: _Utility | None, new: _Utility | None) -> list[str]:
    if not (old and new and old.metric == new.metric) or old.value is None or new.value is None:
        return []
    name = {"auroc": "AUROC", "r2": "R²"}.get(new.metric, new.metric)
    before, after = f"{old.value:.3f}", f"{new.value:.3f}"
    return [] if before == after else [f"The model's {name} went from {before} to {after}."]


def _comparable(checksum: str, old: _Result, new: _Result) -> bool:
    """A file's checksum is of its bytes, and that of an object in memory is of its values."""
    source = "data_files" if checksum == "data_sha256" else "model_file"
    return bool(old.examined.get(source)) == bool(new.examined.get(source))


def _records_checksum(result: _Result) -> str | None:
    """Older audits have it only if their records came from memory."""
    examined = result.examined
    in_memory = [] if examined.get("data_files") else examined.get("data_sha256", [])
    found: str | None = examined.get("records_sha256") or next(iter(in_memory), None)
    return found


def _figures(before: StoredAudit, after: StoredAudit) -> Iterator[tuple[Any, ...]]:
    """Each AUC that both have, with the standard error of its change."""
    old, new = before.result.verdict, after.result.verdict
    if old.margin is not None and new.margin is not None:
        error = _paired_error(before.people(), after.people())
        apart = np.hypot(old.margin, new.margin) / _Z
        yield "", "", old.auc, new.auc, apart if error is None else error
    earlier = {(group.by, str(group.value)): group for group in before.result.groups}
    for now in after.result.groups:
        if (was := earlier.get((now.by, str(now.value)))) and None not in (was.auc, now.auc):
            widths = (np.ptp(np.array([g.auc_low, g.auc_high], float)) for g in (was, now))
            yield now.by, str(now.value), was.auc, now.auc, np.hypot(*widths) / 2 / _Z


def _paired_error(old: pd.DataFrame | None, new: pd.DataFrame | None) -> float | None:
    """Audits of the same records share their noise (DeLong et al. 1988). None for others."""
    if old is None or new is None or not old.drop(columns="best").equals(new.drop(columns="best")):
        return None
    both = old.assign(later=new["best"])
    samples = Samples.of_sites(*scores_and_sites(both, ["best", "later"]))
    variances = [
        statistics.change_variance(p.sides("best"), p.sides("later")) for p in samples.parts
    ]
    return float(np.sqrt(np.square(np.asarray(samples.weights)) @ variances))
