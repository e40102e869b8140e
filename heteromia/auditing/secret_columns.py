"""What a secret's name stands for: its values, and every column that would have to be withheld."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Ints
from heteromia.datasets.groupings import MISSING, bands_of
from heteromia.errors import InputError, unknown_name
from heteromia.evaluation.sample import Sample
from heteromia.names import fold, listed, quoted
from heteromia.runtime.limits import SMALLEST_GROUP

_FEW_NUMBERS, _LEVELS_A_BAND, _MOST_VALUES = 10, 3, 30
_MOST_FLAGS = 200
_REPEATS = 0.98
"""A rank correlation."""
_NONE_OF_THEM = "(none of its columns)"


@dataclass(frozen=True)
class Secret:
    name: str
    values: pd.Series
    """Each row's, as the report has it. A number's is its band."""
    levels: Ints
    """Each row's place among the values that the attacker tries, or −1. A band has several."""
    examples: Ints
    """For each level, a row that has it."""
    places: list[int]
    """Of the features that hold it or repeat it."""
    is_label: bool

    def candidates(self, sample: Sample) -> Sample:
        """The rows as they are, and then each with every level in turn."""
        rows = np.arange(len(self.levels))
        whole = sample.take(np.append(rows, rows.repeat(len(self.examples))))
        given = sample.take(np.append(rows, np.tile(self.examples, len(rows))))
        features = whole.features.copy()
        for place in self.places:
            if isinstance(features, pd.DataFrame):
                features.isetitem(place, given.features.iloc[:, place].array)
            else:
                features[:, place] = given.features[:, place]
        is_member = whole.is_member & (np.arange(len(whole.records)) < len(rows))
        labels = given.labels if self.is_label else whole.labels
        return replace(
            whole, features=features, labels=labels, records=whole.records.assign(member=is_member)
        )


def secret_in(sample: Sample, name: Any, has_classes: bool) -> Secret:
    if sparse.issparse(sample.features) or np.ndim(sample.features) != 2:
        raise InputError("A secret needs the features as a table, and these are sparse, or text.")
    frame = pd.DataFrame(sample.features).reset_index(drop=True).infer_objects()
    frame = frame.set_axis(sample.feature_names or frame.columns, axis=1)
    name, values, is_label = _values_of(sample, frame, name)
    is_number = values.dtype.kind in "iuf" and values.nunique() > _FEW_NUMBERS
    if is_number and not (is_label and has_classes):
        numbers = frame.select_dtypes("number")
        alike = numbers.rank().corrwith(values.rank()).abs() > _REPEATS
        places = [place for place, column in enumerate(frame) if alike.get(column, False)]
        values, levels, examples = _banded(values.astype(float))
    else:
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        places = [place for place in range(frame.shape[1]) if _follows(frame.iloc[:, place], codes)]
        values, levels, examples = _as_they_are(values, codes, name, sample)
    if not (places or is_label):
        raise InputError(f"The model does not take {quoted(name)}, or a column that repeats it.")
    return Secret(name, values, levels, examples, places, is_label)


def secrets_in(sample: Sample, names: list[Any], has_classes: bool) -> list[Secret]:
    """Two names can stand for the same columns."""
    found = [secret_in(sample, name, has_classes) for name in names]
    return [*{(each.is_label, *each.places): each for each in found}.values()]


def _values_of(sample: Sample, frame: pd.DataFrame, given: Any) -> tuple[str, pd.Series, bool]:
    """Its name as the table has it, its values, and whether it is the label."""
    others, label = sample.others.reset_index(drop=True), sample.label_name or "label"
    prefixes = {str(each).rpartition("_")[0] for each in frame} - {""}
    names = [*frame, *others, label, *sorted(prefixes)]
    alike = [each for each in names if fold(str(each)) == fold(str(given))]
    if not alike:
        raise unknown_name("secret column", str(given), [*map(str, names)])
    name = given if given in alike else alike[0]
    if name in frame and len(block := _one_hot_with(frame, name)) > 1:
        return *_spelt_by(frame[block], str(name)), False
    if name in frame or name in others:
        return str(name), (frame if name in frame else others)[name], False
    if name != label:
        return *_spelt_by(frame[_one_hot_named(frame, name)], name), False
    if sample.has_events:
        raise InputError("A survival model's outcome cannot be a secret. Its features can.")
    return label, sample.records["label"].reset_index(drop=True).infer_objects(), True


def _one_hot_with(frame: pd.DataFrame, name: Any) -> list[Any]:
    """The 0-or-1 columns that spell one value with this one, which is among them.

    They are neighbours of which each row has exactly one, whatever their names. If the encoder
    left a value out, only a name that they begin with shows them.
    """
    is_flag = frame.isin([0, 1]).all().to_numpy()
    if not is_flag[place := [*frame].index(name)]:
        return [name]
    flags = frame.isin([1]).to_numpy()
    for start in range(place, max(-1, place - _MOST_FLAGS), -1):
        counts = np.zeros(len(frame), int)
        for end in range(start, len(is_flag)):
            counts += flags[:, end]
            if not is_flag[end] or counts.max() > 1:
                break
            if end >= place and counts.min() == 1:
                return [*frame.columns[start : end + 1]]
        if end <= place:
            break
    block, taken = [name], flags[:, place].copy()
    for other in np.flatnonzero(is_flag):
        is_kin = other != place and _prefix([name, frame.columns[other]])
        if is_kin and not (taken & flags[:, other]).any():
            block.append(frame.columns[other])
            taken |= flags[:, other]
    return block


def _one_hot_named(frame: pd.DataFrame, prefix: str) -> list[Any]:
    names = [each for each in frame if str(each).startswith(f"{prefix}_")]
    blocks = (_one_hot_with(frame, name) for name in names)
    if len(block := max(blocks, key=len)) < min(2, len(names)) or not frame[block].isin([0, 1]).all(
        axis=None
    ):
        shown = listed(quoted(str(name)) for name in names)
        raise InputError(f"{shown} are not one value in one-hot form. Name one of them.")
    return block


def _prefix(names: list[Any]) -> str:
    """What they all begin with, up to and with a separator."""
    shared = os.path.commonprefix([*map(str, names)])  # noqa: RUF071
    return re.sub(r"[^_.=:]*$", "", shared)


def _spelt_by(flags: pd.DataFrame, given: str) -> tuple[str, pd.Series]:
    prefix, is_set = _prefix([*flags]), flags.isin([1])
    names = is_set.idxmax(axis=1).astype(str).str.removeprefix(prefix)
    return prefix.rstrip("_.=:") or given, names.where(is_set.any(axis=1), _NONE_OF_THEM)


def _follows(column: pd.Series, codes: Ints) -> bool:
    """Whether the secret's value fixes this column's, and so this one would give it away."""
    own = pd.Series(pd.factorize(column, use_na_sentinel=False)[0])
    return bool(own.max() > 0 and own.groupby(codes).nunique().max() == 1)


def _as_they_are(
    values: pd.Series, codes: Ints, name: str, sample: Sample
) -> tuple[pd.Series, Ints, Ints]:
    sizes = np.bincount(codes[sample.is_member], minlength=codes.max() + 1)
    if not 0 < (testable := int((sizes >= SMALLEST_GROUP).sum())) <= _MOST_VALUES or len(sizes) < 2:
        raise InputError(
            f"A secret needs several values, and from 1 to {_MOST_VALUES} that {SMALLEST_GROUP} "
            f"members have. {quoted(name)} has {len(sizes):,}, and {testable:,} such."
        )
    tried = np.argsort(-sizes, kind="stable")[:_MOST_VALUES]
    levels = pd.Index(tried).get_indexer(codes)
    if values.dtype.kind == "f" and not (values.dropna() % 1).any():
        values = values.astype("Int64")
    shown = values.astype(object).where(values.notna(), MISSING)
    return shown, levels, np.unique(codes, return_index=True)[1][tried]


def _banded(numbers: pd.Series) -> tuple[pd.Series, Ints, Ints]:
    """The report has quartiles. The attacker tries the middles of finer bands within them."""
    bands = bands_of(numbers)
    if (lowest := numbers[bands.cat.codes == 0]).nunique() == 1:
        # The edge above a value that most people have could be one person's own.
        least, (first, second, *_) = f"{lowest.iloc[0]:g}", bands.cat.categories
        upper = "".join(second.partition(" to ")[1:])
        bands = bands.cat.rename_categories({first: least, second: f"over {least}{upper}"})
    bands = bands.cat.add_categories(MISSING).fillna(MISSING)
    finer = np.ceil(numbers.groupby(bands).rank(pct=True) * _LEVELS_A_BAND).fillna(0)
    levels = numbers.groupby([bands, finer]).ngroup()
    in_order = numbers.sort_values(kind="stable").index.to_series()
    examples = in_order.groupby(levels).agg(lambda rows: rows.iloc[len(rows) // 2])
    return bands.astype(object), levels.to_numpy(), examples.to_numpy()
