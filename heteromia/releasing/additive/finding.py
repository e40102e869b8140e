"""Finding a model's terms: each column's own, and then those of the columns that interact."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations as subsets
from itertools import product
from typing import Any

import numpy as np

from heteromia.adapters.protocol import Adapter
from heteromia.arrays import Floats, Ints, generator
from heteromia.equations.terms import Family, Term, columns_of, design, is_of_time
from heteromia.releasing.additive.asking import Asker, Changes
from heteromia.releasing.additive.columns import Column, ColumnReader
from heteromia.releasing.additive.solving import combinations, equations_for, solved

_MOST_INTERACTING, _HIGHEST_ORDER, _MOST_TERMS = 12, 3, 150
_MOST_PRODUCTS = 40
"""In one interaction. A network's answers are made of many more pieces."""
_OTHER_ROWS, _GLANCE = 4, 40
_NOISE = 1e-5
"""Of the largest effect. A model in single precision stays under it."""
_DEPENDENT = 1e-9


class NotAdditive(Exception):
    pass


@dataclass(frozen=True)
class Terms:
    terms: list[Term]
    probes: dict[str, list[Any]]
    person: dict[str, Any]
    """Made up, for the worked example."""


def terms_of(
    model: Adapter, family: Family, X: Any, whose: Ints, fewest: int, time: Column | None
) -> Terms:
    """`X` are the members. No term is about fewer than `fewest` of them."""
    name_of_time, usual = (time.name, {time.name: time.probes[0]}) if time else (None, {})
    asker = Asker(model, family, X, name_of_time, usual)
    reader = ColumnReader(asker, whose, fewest, [*model.categories(lambda _: set()).known])
    names = model.columns if {*model.columns} <= {*asker.table} else []
    columns = [*filter(None, map(reader.read, names or asker.table.columns)), *filter(None, [time])]
    probes = {column.name: column.probes for column in columns}
    asker = Asker(model, family, X, name_of_time, {name: each[0] for name, each in probes.items()})
    terms = [term for column in columns for term in column.terms]
    terms = [*dict.fromkeys([*terms, *_Interactions(asker, columns).terms()])]
    terms = [term for term in terms if _is_of_many(term, asker, whose, fewest)]
    most = _MOST_TERMS + sum(len(column.probes) for column in columns if not column.numbers)
    if not 0 < len(terms) <= len(columns) + most or not (terms := _needed(terms, asker, probes)):
        raise NotAdditive
    used = [column for column in columns if column.name in columns_of(terms)]
    return Terms(terms, {c.name: c.probes for c in used}, {c.name: c.example for c in used})


def _is_of_many(term: Term, asker: Asker, whose: Ints, fewest: int) -> bool:
    """An interaction can have a cell with few people, although each of its levels has many."""
    if is_of_time(term) or len(columns_of([term])) == 1:
        return True
    return len(np.unique(whose[design([term], asker.table)[:, 0] != 0])) >= fewest


def _needed(terms: list[Term], asker: Asker, probes: dict[str, list[Any]]) -> list[Term]:
    """Without those that earlier ones determine, and those whose coefficient is 0."""
    matrix, sums = equations_for(asker, terms, probes)
    basis, kept = np.empty((len(matrix), 0)), list[int]()
    for place, changes in enumerate((matrix - matrix[0]).T):
        left = changes - basis @ (basis.T @ changes)
        left -= basis @ (basis.T @ left)  # twice, as once loses too many digits
        if np.linalg.norm(left) > _DEPENDENT * np.linalg.norm(changes):
            basis, kept = np.column_stack([basis, left / np.linalg.norm(left)]), [*kept, place]
    effects = np.abs(solved(matrix[:, kept], sums)[0]).max(axis=1) * np.ptp(matrix[:, kept], axis=0)
    is_used = effects > _NOISE**1.5 * np.ptp(sums, axis=0).max()
    return [terms[place] for place in np.array(kept, int)[is_used]]


class _Interactions:
    def __init__(self, asker: Asker, columns: Sequence[Column]) -> None:
        self._asker, self._columns = asker, {column.name: column for column in columns}
        self._probes = {column.name: column.probes for column in columns}
        alone = asker.ask(*({name: probes} for name, probes in self._probes.items()), {})
        self._noise = _NOISE * (np.nanmax(alone) - np.nanmin(alone))

    def terms(self) -> Iterator[Term]:
        """With the lower terms that each implies."""
        suspects = [name for name in self._columns if self._depends_on_others(name)]
        if len(suspects) > _MOST_INTERACTING:
            raise NotAdditive
        sets: list[tuple[str, ...]] = [
            names for names in subsets(self._columns, 2) if {*names} & {*suspects}
        ]
        for order in range(2, _HIGHEST_ORDER + 1):
            found = {names: at for names in sets if (at := self._strongest(names))}
            for names, at in found.items():
                shapes = [[(), *self._shape(name, at)] for name in names]
                if np.prod([len(shape) - 1 for shape in shapes]) > _MOST_PRODUCTS:
                    raise NotAdditive
                yield from filter(None, (sum(parts, ()) for parts in product(*shapes)))
            involved = [name for name in self._columns if any(name in names for names in found)]
            larger = subsets(involved, order + 1)
            sets = [names for names in larger if {*subsets(names, order)} <= {*found}]

    def _depends_on_others(self, name: str) -> bool:
        """Whether its effect is another in rows whose other columns are drawn at random."""
        own, rng = combinations(self._probes, [name], _GLANCE // 4), generator(0, "rows", name)
        others = [
            {
                other: [probes[rng.integers(len(probes))]] * len(own[name])
                for other, probes in self._probes.items()
            }
            for _ in range(_OTHER_ROWS)
        ]
        sums = self._asker.ask(own, *({**row, **own} for row in others))
        effects = sums.reshape(1 + _OTHER_ROWS, len(own[name]), -1)
        effects = effects - effects[:, :1]
        return bool((np.abs(effects - effects[0]) > self._noise).any())

    def _joint_effect(self, changes: Changes) -> Floats:
        """What is left of changing these columns together, after changing any fewer of them."""
        rows = len(next(iter(changes.values())))
        parts = [part for size in range(len(changes) + 1) for part in subsets(changes, size)]
        unchanged = {name: [self._asker.usual[name]] * rows for name in changes}
        blocks = (unchanged | {name: changes[name] for name in part} for part in parts)
        signs = np.array([(-1) ** len(part) for part in parts])
        return np.tensordot(signs, self._asker.ask(*blocks).reshape(len(parts), rows, -1), 1)

    def _strongest(self, names: tuple[str, ...]) -> dict[str, Any] | None:
        """The values at which they interact most, if they do at all."""
        changes = combinations(self._probes, names, _GLANCE)
        sizes = np.nan_to_num(np.abs(self._joint_effect(changes))).max(axis=1)
        place = int(sizes.argmax())
        return {n: changes[n][place] for n in names} if sizes[place] > self._noise else None

    def _shape(self, name: str, at: dict[str, Any]) -> list[Term]:
        def effect(values: Any) -> Floats:
            return self._joint_effect({n: [at[n]] * len(values) for n in at} | {name: values})

        if not (shape := self._columns[name].shape_of(effect)):
            raise NotAdditive
        return shape
