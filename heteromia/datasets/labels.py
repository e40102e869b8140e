"""Turning the label column into classes."""

import numpy as np
import pandas as pd

from heteromia.datasets.card import Column, Label
from heteromia.datasets.columns import (
    category_key,
    number_name,
    present,
    to_categories,
)
from heteromia.datasets.joined import Cells, rows_of
from heteromia.errors import InputError
from heteromia.names import quoted
from heteromia.runtime import limits
from heteromia.voice import option, setting


def to_classes(cells: Cells, label: Label, rule: Column, notes: list[str]) -> pd.Series:
    name = quoted(str(cells.text.name))
    numbers = cells.numbers
    if label.at_least is not None:
        if cells.stray.any():
            raise InputError(
                f"Label {name} must be numeric for {setting('at_least')}, but is not in "
                f"{rows_of(cells.stray)}."
            )
        cut = number_name(label.at_least)
        names = list(label.names or (f"below {cut}", f"at least {cut}"))
        codes = np.where(numbers.isna(), -1, numbers >= label.at_least)
        return pd.Series(pd.Categorical.from_codes(codes, names), numbers.index)
    has_codes = rule.kind != "numeric" and cells.has_padded_codes
    if cells.stray.any() or numbers.isna().all() or label.merge or has_codes:
        text = present(cells)
        if 0 < 10 * cells.stray.sum() < numbers.count() and not label.merge:
            notes.append(f"Label {name} is numeric except in {rows_of(cells.stray)}.")
    else:
        text = numbers.map(number_name, na_action="ignore").astype("str")
        if rule.kind != "categorical":
            _check_not_continuous(numbers, notes)
    merge = {category_key(spelling): merged for spelling, merged in label.merge.items()}
    if merge:
        text = text.map(
            {value: merge.get(category_key(value), value) for value in text.dropna().unique()}
        )
    return to_categories(text, rule, notes)


def _check_not_continuous(numbers: pd.Series, notes: list[str]) -> None:
    name, distinct = quoted(str(numbers.name)), numbers.nunique()
    if distinct <= 10:
        return
    if (numbers % 1 > 0).any() or distinct > min(limits.CLASSES, max(30, len(numbers) / 20)):
        cut = option("--at-least", "--at-least, or `at_least` in the card")
        kind = option("--categorical", "`kind: categorical`")
        raise InputError(
            f"Label {name} looks continuous ({distinct:,} different numbers), and the models are "
            f"classifiers. Cut it in two with {cut}. If these are classes, say so with {kind}."
        )
    notes.append(
        f"Label {name} has {distinct} numbers, each read as a class. Is it a score? Then cut "
        "the label in two, at the number that its upper class is at least."
    )
