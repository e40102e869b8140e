"""Things about a table that would make its numbers misleading."""

import warnings

import numpy as np
import pandas as pd

from heteromia.arrays import Ints, generator
from heteromia.datasets.columns import LeftOut
from heteromia.datasets.joined import rows_of
from heteromia.datasets.table import Table
from heteromia.names import counted, listed, quoted
from heteromia.runtime import limits

_SAMPLE_ROWS = 4_000


def cautions(table: Table) -> list[str]:
    """Every warning about the table, those from reading it included."""
    found = list(table.notes)
    if unasked := [
        f"{quoted(name)} ({reason})"
        for name, reason in table.left_out.items()
        if reason not in (LeftOut.DROPPED, LeftOut.BY_CARD, LeftOut.PERSON)
    ]:
        found.append(
            f"Left out: {listed(unasked, most=30)}. To keep one, declare it numeric or "
            "categorical, in a card or the form."
        )
    if table.features and (repeated := repeated_records(table)).any():
        found.append(
            f"{counted(int(repeated.sum()), 'row')} equal another row in every feature and the "
            f"label ({rows_of(repeated)}). They train as usual but are never challenged, since "
            "one record cannot be both a member and a non-member."
        )
    return found + _travellers(table) + _too_small(table) + _giveaways(table)


def private_cautions(table: Table) -> list[str]:
    """Those that name and count small classes and sites, if any is down to a few people."""
    columns = [name for name in (table.site, table.label) if name]
    has_few = columns and (table.people(*columns) < limits.SMALLEST_GROUP).any()
    return _too_small(table) if has_few else []


def repeated_records(table: Table) -> pd.Series:
    columns = table.features + ([table.label] if table.label else [])
    persons = table.frame[table.person].to_numpy() if table.person else None
    return twins(table.frame[columns], persons)


def twins(records: pd.DataFrame, persons: Ints | None) -> pd.Series:
    """The rows that equal another person's. One person's equal rows are all on the same side."""
    if persons is None:
        return records.duplicated(keep=False)
    alike = records.groupby([*records], dropna=False, observed=True).ngroup().to_numpy()
    return pd.Series(persons, records.index).groupby(alike).transform("nunique") > 1


def _travellers(table: Table) -> list[str]:
    if not (table.person and table.site):
        return []
    sites = table.frame.groupby(table.person)[table.site].nunique()
    if not (several := int((sites > 1).sum())):
        return []
    return [
        f"{counted(several, 'person')} with rows at several sites: each is taken whole to the "
        "site that has most of their rows."
    ]


def _too_small(table: Table) -> list[str]:
    found = []
    sites = table.counts(table.site)
    if small := [f"{quoted(s)} ({n})" for s, n in sites.items() if n < limits.SMALLEST_SITE]:
        found.append(
            f"Sites with under {limits.SMALLEST_SITE} rows cannot play a role alone: "
            f"{listed(small)}."
        )
    if rare := [f"{quoted(c)} ({n})" for c, n in table.counts(table.label).items() if n < 10]:
        found.append(f"Classes with under 10 rows are barely learnt or measured: {listed(rare)}.")
    if table.label and table.site:
        counts = pd.crosstab(table.frame[table.site].array, table.frame[table.label].array).stack()
        if thin := [f"{quoted(c)} at {quoted(s)} ({n})" for (s, c), n in counts.items() if n < 10]:
            found.append(f"Heterogeneity rests on under 10 rows for class {listed(thin)}.")
    return found


def _giveaways(table: Table) -> list[str]:
    """Columns that predict the label, or one site, almost without error on unseen rows."""
    found = []
    sample = table.frame.iloc[
        generator(0, "giveaways").permutation(len(table.frame))[:_SAMPLE_ROWS]
    ]
    unnamed = table.of_few_people(table.site)
    for name in table.features if len(sample) >= 20 else []:
        if sample[name].dtype == "str":
            continue  # it is yet to be encoded, or fails validation
        if table.label:
            truth, guess = _predict(sample[name], sample[table.label])
            if _removes_most_error(truth, guess):
                found.append(
                    f"Column {quoted(name)} gives away the label. A model that reads the answer "
                    "has little to memorise, so leakage will look low. Drop it unless real models "
                    "have it too."
                )
        if table.site:
            truth, guess = _predict(sample[name], sample[table.site])
            sites = sample[table.site].cat.categories
            if given := [
                quoted(site)
                for code, site in enumerate(sites)
                if site not in unnamed
                and (truth == code).sum() >= 5
                and _removes_most_error(truth == code, guess == code)
            ]:
                found.append(
                    f"Column {quoted(name)} gives away the site ({listed(given)}). It inflates "
                    "heterogeneity and any result with third-party non-members."
                )
    return found


def _predict(feature: pd.Series, outcome: pd.Series) -> tuple[Ints, Ints]:
    """The outcome of every second row, and a small tree's guess at it from the other rows."""
    from sklearn.tree import DecisionTreeClassifier

    codes = outcome.cat.codes.to_numpy()
    if feature.dtype == "category":
        values, leaves = feature.cat.codes.to_numpy(float), len(feature.cat.categories) + 2
    else:
        values, leaves = (
            feature.rank(method="dense").fillna(-1).to_numpy(),
            2 * int(codes.max()) + 2,
        )
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # of many classes in few rows
        tree.fit(values[::2, None], codes[::2])
    return codes[1::2], tree.predict(values[1::2, None])


def _removes_most_error(truth: Ints, guess: Ints) -> bool:
    guessing_the_commonest = len(truth) - np.bincount(truth).max()
    return bool(
        guessing_the_commonest >= 3 and (truth != guess).sum() <= 0.1 * guessing_the_commonest
    )
