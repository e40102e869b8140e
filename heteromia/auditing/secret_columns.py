"""What a secret's name stands for: its values, and every column that would have to be withheld."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Ints
from heteromia.auditing.inputs import Sample
from heteromia.datasets.groupings import MISSING, bands_of
from heteromia.errors import InputError, unknown_name
from heteromia.names import fold, listed, quoted
from heteromia.runtime.limits import SMALLEST_GROUP

_FEW_NUMBERS, _LEVELS_A_BAND, _MOST_VALUES = 10, 3, 30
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


def _values_of(sample: Sample, frame: pd.DataFrame, given: Any) -> tuple[str, pd.Series, bool]:
    """Its name as the table has it, its values, and whether it is the label."""
    others, label = sample.others.reset_index(drop=True), sample.label_name or "label"
    prefixes = {str(each).rpartition("_")[0] for each in frame} - {""}
    names = [*frame, *others, label, *sorted(prefixes)]
    alike = [each for each in names if fold(str(each)) == fold(str(given))]
    if not alike:
        raise unknown_name("secret column", str(given), [*map(str, names)])
    name = given if given in alike else alike[0]
    prefix = str(name).rpartition("_")[0] if name in frame else name
    if name != label and name not in others and (spread := _one_hot(frame, prefix)) is not None:
        return prefix, spread, False
    if name in frame or name in others:
        return str(name), (frame if name in frame else others)[name], False
    if name != label:
        columns = (quoted(str(each)) for each in frame if str(each).startswith(f"{name}_"))
        raise InputError(f"{listed(columns)} are not one value in one-hot form. Name one of them.")
    if sample.has_events:
        raise InputError("A survival model's outcome cannot be a secret. Its features can.")
    return label, sample.records["label"].reset_index(drop=True).infer_objects(), True


def _one_hot(frame: pd.DataFrame, prefix: str) -> pd.Series | None:
    """The value that columns such as stage_I and stage_II spell together, if they do."""
    own = frame.loc[:, [bool(prefix) and str(each).startswith(f"{prefix}_") for each in frame]]
    own = own.loc[:, own.isin([0, 1]).all()].astype(int)
    if own.empty or own.sum(axis=1).max() > 1:
        return None
    names = own.idxmax(axis=1).astype(str).str.removeprefix(f"{prefix}_")
    return names.where(own.any(axis=1), _NONE_OF_THEM)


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
    bands = bands_of(numbers).cat.add_categories(MISSING).fillna(MISSING)
    finer = np.ceil(numbers.groupby(bands).rank(pct=True) * _LEVELS_A_BAND).fillna(0)
    levels = numbers.groupby([bands, finer]).ngroup()
    in_order = numbers.sort_values(kind="stable").index.to_series()
    examples = in_order.groupby(levels).agg(lambda rows: rows.iloc[len(rows) // 2])
    return bands.astype(object), levels.to_numpy(), examples.to_numpy()
