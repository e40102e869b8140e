"""An audit's table of records: its two sides, its groups, and the evidence in its scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from heteromia.arrays import Mask
from heteromia.datasets.persons import rarest_classes
from heteromia.errors import InputError
from heteromia.evaluation.evidence import Evidence, Holdings, one_row_each
from heteromia.evaluation.groups import (
    HIGHEST,
    LABEL,
    LOWEST,
    SITE,
    VERY_HIGHEST,
    VERY_LOWEST,
    outcome_classes,
    with_named,
)
from heteromia.names import counted
from heteromia.runtime.limits import SMALLEST_GROUP


def groupings_of(records: pd.DataFrame, named: pd.DataFrame, is_regression: bool) -> pd.DataFrame:
    """A row for each person, who is in their rarest class and the groups of their first row."""
    if is_regression:
        records = records.assign(label=outcome_classes(records[LABEL], len(one_row_each(records))))
    if "person" in records:
        codes, names = pd.factorize(records[LABEL], sort=True)
        rarest = rarest_classes(codes, pd.factorize(records["person"])[0])
        records = records.assign(label=names[rarest])
    people = one_row_each(records)
    return with_named(people.filter([LABEL, SITE]), named.loc[people.index])


def narrow_tails(records: pd.DataFrame) -> dict[str, Mask]:
    """The people in a regressor's outer 2%, where its tested tails had to be wider than that.

    A model may remember only its few extremes, and a wide tail would dilute them.
    """
    whose = records.get("person", records.index)
    wide = outcome_classes(records[LABEL], whose.nunique())
    narrow, tails = outcome_classes(records[LABEL], np.inf), {}
    for tail, name in ((LOWEST, VERY_LOWEST), (HIGHEST, VERY_HIGHEST)):
        is_in = (narrow == tail).groupby(whose, sort=False).any().to_numpy()
        if (narrow == tail).sum() < (wide == tail).sum() and is_in.sum() >= SMALLEST_GROUP:
            tails[name] = is_in
    return tails


def against_non_members(
    records: pd.DataFrame,
    attacks: Sequence[str],
    named: pd.DataFrame,
    is_regression: bool = False,
    holdings: Holdings | None = None,
) -> Evidence:
    groupings = groupings_of(records, named, is_regression)
    return Evidence.of_non_members(one_row_each(records, attacks), attacks, groupings, holdings)


def check_sides(records: pd.DataFrame, has_non_members: bool = True) -> None:
    if "person" in records and (both := (records.groupby("person")["member"].nunique() > 1).sum()):
        raise InputError(
            f"{counted(both, 'person')} {'is' if both == 1 else 'are'} among both the members and "
            "the non-members. Whoever has a row in the training set is a member: take their other "
            "rows out of the non-members."
        )
    is_member = one_row_each(records)["member"]
    people = ", counting people" if "person" in records else ""
    if not has_non_members and len(is_member) < 2 * SMALLEST_GROUP:
        raise InputError(
            f"An audit without non-members needs at least {2 * SMALLEST_GROUP} members; there are "
            f"{len(is_member)}{people}."
        )
    if has_non_members and min(is_member.sum(), (~is_member).sum()) < SMALLEST_GROUP:
        raise InputError(
            f"An audit needs at least {SMALLEST_GROUP} members and {SMALLEST_GROUP} non-members; "
            f"there are {is_member.sum()} and {(~is_member).sum()}{people}."
        )
