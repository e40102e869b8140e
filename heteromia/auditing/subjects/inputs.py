"""A user's arrays, frames and sparse matrices, as one table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.auditing.records import check_sides
from heteromia.datasets.groupings import as_groups
from heteromia.datasets.persons import is_named_like_person, repeats
from heteromia.errors import InputError
from heteromia.evaluation.concerns import Concern, RepeatedPerson
from heteromia.evaluation.groups import CENSORED, EVENT
from heteromia.evaluation.sample import Sample
from heteromia.names import quoted

Sides = Sequence[Any]
"""The members', and then any non-members'."""


def sample_of(
    features: Sides,
    labels: Sides,
    *,
    sites: Sides,
    persons: Sides,
    groups: Sides = (None, None),
    events: Sides = (None, None),
) -> Sample:
    if len(fields := getattr(getattr(labels[0], "dtype", None), "names", None) or ()) == 2:
        # scikit-survival's own form of y
        events, labels = ([y if y is None else y[name] for y in labels] for name in fields)
    given = {"y": labels, "sites": sites, "persons": persons, "groups": groups, "events": events}
    if features[1] is None:
        if extra := [name for name, sides in given.items() if sides[1] is not None]:
            raise InputError(f"{extra[0]}_non_members is given, and X_non_members is not.")
        features, given = features[:1], {name: sides[:1] for name, sides in given.items()}
    table, categories = _joined(*features)
    sizes = [np.shape(side)[0] for side in features]
    outcomes = _per_row("y", given["y"], sizes)
    rows = np.concatenate([*map(np.arange, sizes)])
    records = pd.DataFrame({"member": np.repeat([True, False][: len(sizes)], sizes), "row": rows})
    records["label"] = outcomes
    for name in ("site", "person"):
        if any(side is not None for side in given[f"{name}s"]):
            records[name] = _per_row(f"{name}s", given[f"{name}s"], sizes)
    records["id"] = pd.concat(map(_ids, features), ignore_index=True)
    check_sides(records, has_non_members=len(sizes) == 2)
    if isinstance(table, pd.DataFrame) and isinstance(labels[0], pd.Series):
        outcomes = pd.Series(outcomes, table.index, name=labels[0].name)
    if any(side is not None for side in given["events"]):
        outcomes = _follow_up(outcomes, _per_row("events", given["events"], sizes), table)
        records["label"] = np.where(outcomes["event"], EVENT, CENSORED)
    groupings = _groupings(given["groups"], sizes)
    return Sample(table, outcomes, records, groupings, categories, _name_of(labels[0]))


def _follow_up(times: Any, events: Any, table: Any) -> pd.DataFrame:
    if not pd.Series(events).astype(object).isin([0, 1]).all():
        raise InputError("An event must be 1 or true, and 0 or false where it was not seen.")
    times = pd.to_numeric(np.asarray(times), errors="coerce").astype(float)
    if not (np.isfinite(times).all() and times.min() >= 0 and times.max() > 0):
        raise InputError("With events, the label is the follow-up time: a number from 0 up.")
    index = table.index if isinstance(table, pd.DataFrame) else None
    return pd.DataFrame({"time": times, "event": events.astype(bool)}, index)


def _name_of(labels: Any) -> str | None:
    name = labels.columns[0] if isinstance(labels, pd.DataFrame) else getattr(labels, "name", None)
    return None if name is None else str(name)


def _ids(side: Any) -> pd.Series:
    has_index = isinstance(side, pd.DataFrame | pd.Series)
    return pd.Series(side.index.to_flat_index() if has_index else np.arange(np.shape(side)[0]))


def _groupings(given: Sides, sizes: list[int]) -> pd.DataFrame:
    """Rows go by position, as those of X and y do."""
    if all(side is None for side in given):
        return pd.DataFrame(index=range(sum(sizes)))
    sides = [pd.DataFrame(side).rename(columns=str) for side in given]
    _check_lengths("groups", sides, sizes)
    if {*sides[0]} != {*sides[-1]} or any(side.columns.has_duplicates for side in sides):
        raise InputError("groups_members and groups_non_members need the same columns, each once.")
    whole = pd.concat(sides, ignore_index=True)
    return pd.DataFrame({name: as_groups(values) for name, values in whole.items()}, whole.index)


def unnamed_persons(sample: Sample) -> list[Concern]:
    table = sample.features
    if "person" in sample.records or not isinstance(table, pd.DataFrame):
        return []
    return [
        RepeatedPerson(quoted(str(name)), *counts)
        for name, values in table.items()
        if is_named_like_person(name) and (counts := repeats(values))
    ]


def _joined(members: Any, others: Any = None) -> tuple[Any, dict[Any, Any]]:
    if others is None:
        others = (members.tocsr() if sparse.issparse(members) else np.asarray(members))[:0]
        others = members.iloc[:0] if isinstance(members, pd.DataFrame) else others
    if np.shape(members)[1:] != np.shape(others)[1:]:
        raise InputError(
            f"Members have shape {np.shape(members)} and non-members {np.shape(others)}; their "
            "columns must match."
        )
    if isinstance(members, pd.DataFrame):
        if not isinstance(others, pd.DataFrame):
            others = pd.DataFrame(others, columns=members.columns)
        return _joined_frames(members.copy(), others.copy())
    if sparse.issparse(members) or sparse.issparse(others):
        both = [sparse.csr_array(members), sparse.csr_array(others)]
        return sparse.vstack(both, format="csr"), {}
    return np.concatenate([np.asarray(members), np.asarray(others)]), {}


def _joined_frames(members: pd.DataFrame, others: pd.DataFrame) -> tuple[Any, dict[Any, Any]]:
    """It keeps the caller's index if that tells all rows apart, for `train` to look them up."""
    if set(members.columns) != set(others.columns):
        raise InputError("Members and non-members must have the same column names.")
    extended = {}
    for name in members.select_dtypes("category"):
        known, theirs = members[name].cat.categories, others[name].astype("category")
        if new := [value for value in theirs.dropna().unique() if value not in known]:
            members[name], extended[name] = members[name].cat.add_categories(new), known
        kind = members[name].dtype
        others[name] = theirs.cat.set_categories(kind.categories, ordered=kind.ordered)
    table = pd.concat([members, others])
    return table if table.index.is_unique else table.reset_index(drop=True), extended


def _check_lengths(name: str, sides: Sides, sizes: list[int]) -> None:
    if [len(side) for side in sides] != sizes:
        names = f"{name}_members" + (f" and {name}_non_members need" if sizes[1:] else " needs")
        raise InputError(f"{names} one value a row: {' and '.join(map(str, sizes))}.")


def _per_row(name: str, given: Sides, sizes: list[int]) -> Any:
    sides = [np.asarray(side).ravel() for side in given]
    _check_lengths(name, sides, sizes)
    joined = np.concatenate(sides)
    if pd.isna(joined).any():
        raise InputError(f"{name} has missing values.")
    return joined
