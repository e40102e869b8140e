"""Reading saved predictions, under the column names that frameworks and people give them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from heteromia.arrays import Floats, Ints, Mask
from heteromia.datasets.columns import category_key
from heteromia.datasets.joined import Joined, rows_of
from heteromia.errors import InputError
from heteromia.models.observed import safe_log
from heteromia.names import fold, listed, quoted

MEMBER_NAMES = (
    "member",
    "is_member",
    "membership",
    "in_train",
    "is_train",
    "split",
    "set",
    "subset",
)
_LABEL_NAMES = ("label", "y_true", "true_label", "y", "target", "outcome", "class", "actual")
_PREFIXES = ("p_", "prob_", "proba_", "probability_", "logit_", "logits_")
_ONE_SCORE = ("y_score", "y_prob", "y_proba", "probability", "proba", "prob", "p", "score", "logit")
_STATISTIC = re.compile("val(ue)?s?|adj(usted)?")
_SIDES = dict.fromkeys(("1", "true", "yes", "member", "train", "training"), True) | dict.fromkeys(
    ("0", "false", "no", "non-member", "non_member", "nonmember", "test", "holdout"), False
)
_NEGATIVE_THEN_POSITIVE = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"))


@dataclass(frozen=True)
class Predictions:
    is_member: Mask
    labels: Ints
    classes: list[str]
    log_probabilities: Floats
    """(rows, classes)"""
    label_column: str
    score_columns: list[str]


def read_predictions(table: Joined) -> Predictions:
    is_member = _membership(table)
    label = named(table, _LABEL_NAMES) or table.find("column", "label")
    keys = keys_of(table, label)
    require(keys != "", f"{label} is empty")
    columns, is_logit = _score_columns(table, set(keys.unique()))
    values = np.column_stack([_scores(table, name, is_logit) for name in columns])
    classes = list(columns.values())
    if len(columns) == 1:
        classes = _two_classes(keys, *next(iter(columns.items())))
        negatives = values[keys == category_key(classes[0])]
        if not any(columns.values()) and np.mean(negatives >= (0 if is_logit else 0.5)) > 0.5:
            raise InputError(
                f"{quoted(*columns)} is high for class {classes[0]} too, as a confidence would be. "
                f"If it is for class {classes[1]}, call it "
                f"{'logit' if is_logit else 'p'}_{classes[1]}."
            )
        values = np.hstack([0 * values if is_logit else (1 - values).round(15), values])
    if not is_logit:
        require(pd.Series(_sum_to_one(values), table.index), "the probabilities do not sum to 1")
    places = {category_key(name): place for place, name in enumerate(classes)}
    if len(places) < len(classes):
        raise InputError("two p_ columns differ only in case or spacing. Rename those classes.")
    known = listed(map(quoted, classes))
    require(keys.isin(list(places)), f"{label} has no p_ column (there are {known})")
    logs = log_softmax(values, axis=1) if is_logit else safe_log(values)
    labels = np.asarray(keys.map(places), np.int64)
    return Predictions(is_member, labels, classes, logs, label, list(columns))


def named(table: Joined, names: Sequence[str]) -> str | None:
    """The column with the first of these names, or else the only one with any of them."""
    found: list[str] = [column for name in names for column in table.names if fold(column) == name]
    if len(found) > 1 and fold(found[0]) != names[0]:
        raise InputError(f"which of {listed(map(quoted, found))} is meant? Call it {names[0]}.")
    return found[0] if found else None


def keys_of(table: Joined, name: str) -> pd.Series:
    """A column in one spelling for each value, with "" where it is empty."""
    parts = [part.astype("str").fillna("") for part in table.parts(name)]
    codes, spellings = pd.factorize(pd.concat(parts))
    return pd.Series(spellings.map(category_key).take(codes), table.index)


def require(holds: pd.Series, problem: str) -> None:
    if not holds.all():
        raise InputError(f"{problem} in {rows_of(~holds)}.")


def _membership(table: Joined) -> Mask:
    column = named(table, MEMBER_NAMES)
    if len(table.sheets) == 2:
        by_file = np.repeat([True, False], [len(sheet.cells) for sheet in table.sheets])
        if column:
            stated = keys_of(table, column).map(_SIDES)
            problem = f"the first file is for members and the second for non-members, but {column}"
            require(stated.isna() | (stated == by_file), f"{problem} says otherwise")
        return by_file
    if not column:
        raise InputError(
            "it needs a header with a column `member` (1 or 0). Or give two files: the members', "
            "and then the non-members'."
        )
    keys = keys_of(table, column)
    require(keys.isin(list(_SIDES)), f"{column} is not 1 or 0, or train or test,")
    return np.asarray(keys.map(_SIDES), bool)


def _score_columns(table: Joined, labels: set[str]) -> tuple[dict[str, str], bool]:
    """Each column's class, which is "" for a lone score; and whether they are logits."""
    for prefix in _PREFIXES:
        found = {n: n[len(prefix) :] for n in table.names if n.lower().startswith(prefix)}
        seen = {n: own for n, own in found.items() if category_key(own) in labels}
        found = {n: c for n, c in found.items() if n in seen or not _STATISTIC.fullmatch(fold(c))}
        if seen and prefix.startswith("logit"):
            return _logit_columns(found, seen), True
        if seen:  # a class may have no row, but then its column is needed to make up the sum
            is_whole = len(found) == len(seen) or _sum_to_one(_numbers(table, list(found))).all()
            return found if is_whole else seen, False
    if name := named(table, _ONE_SCORE):
        return {name: ""}, fold(name) == "logit"
    raise InputError(
        "it needs a column p_<class> (or logit_<class>) for each class, spelt as in the label "
        "column. With classes 0 and 1, one column y_score will do."
    )


def _logit_columns(found: dict[str, str], seen: dict[str, str]) -> dict[str, str]:
    """Logits have no sum to show whether a column is for a class without rows."""
    if all(name.isdecimal() for name in seen.values()):
        return {column: name for column, name in found.items() if name.isdecimal()}
    if extra := [quoted(column) for column in found if column not in seen]:
        raise InputError(f"no row has the class of {listed(extra)}. Rename it, or give p_ columns.")
    return found


def _numbers(table: Joined, names: Sequence[str]) -> Floats:
    return np.column_stack([table.cells(name).numbers for name in names])


def _sum_to_one(values: Floats) -> Mask:
    return np.asarray(np.abs(values.sum(axis=1) - 1) <= 0.01 + 0.005 * values.shape[1])


def _scores(table: Joined, name: str, is_logit: bool) -> pd.Series:
    values = table.cells(name).numbers
    if is_logit:
        require(values.abs() < 1e30, f"{quoted(name)} is not a number")
    else:
        require(values.between(0, 1), f"{quoted(name)} is not a probability from 0 to 1")
    return values


def _two_classes(labels: pd.Series, column: str, positive: str) -> list[str]:
    """The class that a lone score speaks against, and the one that it is for."""
    found = set(labels.unique())
    if positive and len(others := found - {category_key(positive)}) == 1:
        return [*others, positive]
    for pair in () if positive else _NEGATIVE_THEN_POSITIVE:
        if found == set(pair):
            return list(pair)
    raise InputError(
        f"one score, {quoted(column)}, does not say what it means for {len(found):,} classes. "
        "Give a column p_<class> for each class."
    )
