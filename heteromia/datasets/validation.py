"""Holding a table against its card, with Great Expectations."""

import logging
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from heteromia.datasets.card import Card, Column, Kind
from heteromia.datasets.columns import category_key
from heteromia.datasets.joined import rows_of
from heteromia.datasets.table import Table, as_numbers
from heteromia.errors import InputError, match_name
from heteromia.names import listed, quoted
from heteromia.runtime import limits
from heteromia.voice import setting

_LARGEST = 1e30  # beyond this a float32 network overflows
_RULES_AT_ONCE = 100  # the library's cost grows with the square of a suite's size


@dataclass(frozen=True)
class _Rule:
    column: str
    says: str
    expectation: Any


def validate(table: Table, card: Card) -> int:
    """Return the number of expectations met, or raise an error that names each broken one."""
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    logging.getLogger("great_expectations").setLevel(logging.ERROR)
    frame, rules = _suite(table, card, gx.expectations)
    with warnings.catch_warnings(action="ignore"):
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("table").add_dataframe_asset("table")
        whole = asset.add_batch_definition_whole_dataframe("all")
        for position, rule in enumerate(rules):
            rule.expectation.meta = {"rule": position}
        results = []
        for start in range(0, len(rules), _RULES_AT_ONCE):
            some = [rule.expectation for rule in rules[start : start + _RULES_AT_ONCE]]
            used = (
                frame[list({e.column: 0 for e in some if hasattr(e, "column")})] if start else frame
            )
            batch, suite = whole.get_batch({"dataframe": used}), gx.ExpectationSuite("card", some)
            results += batch.validate(suite, result_format="COMPLETE").results
    broken = sorted(
        (result.expectation_config.meta["rule"], result.result.get("unexpected_index_list") or [])
        for result in results
        if not result.success
    )
    if broken:
        problems = [_describe(rules[position], rows, table) for position, rows in broken]
        raise InputError(
            f"{quoted(table.name)} does not match its card. {' '.join(problems[:20])} "
            "Mend the data or the card."
        )
    return len(rules)


def _describe(rule: _Rule, positions: list[int], table: Table) -> str:
    mask = pd.Series(False, table.frame.index)
    mask.iloc[positions] = True
    where = f": {rows_of(mask)}" if positions else ""
    return f"Column {quoted(rule.column)} must {rule.says}{where}."


def _suite(table: Table, card: Card, expect: Any) -> tuple[pd.DataFrame, list[_Rule]]:
    # Users' column names and values never become part of an expectation's own syntax.
    keys = {name: f"c{position}" for position, name in enumerate(table.frame.columns)}
    frame = table.frame.reset_index(drop=True).rename(columns=keys)
    every_name = dict.fromkeys([*table.kinds, *filter(None, (table.label, table.site))])
    declared = {match_name("column", name, every_name): rule for name, rule in card.columns.items()}
    rules = [
        _Rule(
            "(all)",
            "be present",
            expect.ExpectTableColumnsToMatchSet(column_set=list(keys.values()), exact_match=False),
        )
    ]
    for name in table.features:
        column, rule = keys[name], declared.get(name, Column())
        if name in table.to_encode:
            rules.append(_Rule(name, *_length_rule(column, table.kinds[name], expect)))
            continue
        is_numeric = table.kinds[name] == "numeric"
        rules += [
            _Rule(name, says, expectation)
            for says, expectation in _column_rules(frame[column], is_numeric, rule, expect)
        ]
    for role, counts in ((table.site, card.sites), (table.label, card.classes)):
        if role is None:
            continue
        column = keys[role]
        rules.append(_Rule(role, "be filled", expect.ExpectColumnValuesToNotBeNull(column=column)))
        rule = declared.get(role, Column())
        rules += [_Rule(role, *each) for each in _role_rules(table, role, keys, rule, expect)]
        if not counts:
            continue
        spelt = {category_key(name): name for name in frame[column].cat.categories}
        wanted = {spelt.get(category_key(name), name): n for name, n in counts.items()}
        among = expect.ExpectColumnValuesToBeInSet(column=column, value_set=list(wanted))
        rules.append(_Rule(role, f"be one of {listed(map(quoted, wanted))}", among))
        for position, (value, count) in enumerate(wanted.items()):
            flag = f"{column}_{position}"
            frame[flag] = (frame[column] == value).astype(np.int32)
            total = expect.ExpectColumnSumToBeBetween(
                column=flag, min_value=1 if count is None else count, max_value=count
            )
            says = f"have {count or 'some'} rows of {quoted(value)}, not {frame[flag].sum()}"
            rules.append(_Rule(role, says, total))
    return frame, rules


def _role_rules(
    table: Table, role: str, keys: dict[str, str], rule: Column, expect: Any
) -> Iterator[tuple[str, Any]]:
    """For the label or the site. Both are categories by now, and rows without them are gone."""
    numbers = keys.get(as_numbers(role))
    if rule.min is not None or rule.max is not None:
        yield "hold numbers", expect.ExpectColumnValuesToNotBeNull(column=numbers)
        yield _between(numbers, rule, expect)
    if rule.categories:
        column, allowed = keys[role], rule.categories
        if numbers:
            column, allowed = (
                numbers,
                [*pd.to_numeric(pd.Series(allowed), errors="coerce").dropna()],
            )
        among = expect.ExpectColumnValuesToBeInSet(column=column, value_set=allowed)
        yield f"be one of {listed(map(quoted, rule.categories))}", among
    if rule.max_missing is not None:
        fewest = (1 - rule.max_missing) * (len(table.frame) + table.empty_cells[role])
        enough = expect.ExpectTableRowCountToBeBetween(min_value=math.ceil(fewest - 1e-9))
        yield f"be missing in at most {100 * rule.max_missing:g}% of rows", enough


def _length_rule(column: str, kind: Kind, expect: Any) -> tuple[str, Any]:
    lengths = expect.ExpectColumnValueLengthsToBeBetween
    if kind == "text":
        says = f"have at most {limits.TEXT_CHARACTERS:,} characters"
        return says, lengths(column=column, max_value=limits.TEXT_CHARACTERS)
    return f"have its {kind} in every row", lengths(column=column, min_value=1)


def _between(column: Any, rule: Column, expect: Any) -> tuple[str, Any]:
    low = -_LARGEST if rule.min is None else rule.min
    high = _LARGEST if rule.max is None else rule.max
    between = expect.ExpectColumnValuesToBeBetween(column=column, min_value=low, max_value=high)
    return f"lie between {low:g} and {high:g}", between


def _column_rules(
    values: pd.Series, is_numeric: bool, rule: Column, expect: Any
) -> list[tuple[str, Any]]:
    column = values.name
    rules = []
    if is_numeric and values.dtype == "str":
        number = expect.ExpectColumnValuesToMatchRegex(column=column, regex=r"^-?\d")
        rules.append((f"hold numbers (list other words under {setting('missing')})", number))
    elif is_numeric:
        rules.append(_between(column, rule, expect))
        typed = expect.ExpectColumnValuesToBeOfType(column=column, type_="float64")
        rules.append(("be numeric", typed))
    elif rule.categories:
        among = expect.ExpectColumnValuesToBeInSet(column=column, value_set=rule.categories)
        rules.append((f"be one of {listed(map(quoted, rule.categories))}", among))
    if rule.max_missing is not None:
        mostly = 1 - rule.max_missing
        filled = expect.ExpectColumnValuesToNotBeNull(
            column=column, mostly=mostly if mostly == 1 else max(0.0, mostly - 1e-12)
        )
        rules.append((f"be missing in at most {100 * rule.max_missing:g}% of rows", filled))
    elif values.isna().all():  # an empty column passes every other expectation
        rules.append(("hold a value", expect.ExpectColumnValuesToNotBeNull(column=column)))
    return rules
