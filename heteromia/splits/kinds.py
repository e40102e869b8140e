"""The splits: each deals a table's rows to the target, the attacker and the third party."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from heteromia.arrays import Floats, Ints, generator, sklearn_seed
from heteromia.errors import InputError, match_name

if TYPE_CHECKING:
    from heteromia.datasets.encoding import Dataset
    from heteromia.splits.roles import Assignment

_MADE_SHARES = np.array([0.5, 0.25, 0.25])


@dataclass(frozen=True)
class Parties:
    """Persons by party. Where each row is a person, these are rows."""

    target: Ints
    attacker: Ints
    third_party: Ints
    other_clients: tuple[Ints, ...] = ()
    consortium: tuple[Ints, ...] = ()
    """The same persons as the target and the attacker, site by site, whichever is the target."""

    @property
    def clients(self) -> tuple[Ints, ...]:
        return self.consortium or (self.target, self.attacker, *self.other_clients)


@dataclass(frozen=True)
class SplitRequest:
    """What a split works from."""

    dataset: "Dataset"
    roles: "Assignment"
    parameter: str
    """The text after the colon, as in `dial:0.5`."""
    rng: np.random.Generator


def _natural(request: SplitRequest) -> Parties:
    dataset, roles = request.dataset, request.roles
    if roles.is_made:
        first, second = np.array_split(np.arange(len(dataset.labels)), 2)
        return Parties(first, second, np.arange(0))

    def rows(*sites: str) -> Ints:
        return np.flatnonzero(np.isin(dataset.sites, [dataset.site_names.index(s) for s in sites]))

    clients = (tuple(map(rows, sites)) for sites in (roles.other_clients, roles.consortium))
    return Parties(rows(roles.target), rows(*roles.attacker), rows(*roles.third_party), *clients)


def _dial(request: SplitRequest) -> Parties:
    """A share of each site's rows stays; the rest are pooled and dealt at the same sizes."""
    parties, share = _natural(request), float(request.parameter)
    sides = [request.rng.permutation(rows) for rows in (parties.target, parties.attacker)]
    stay = [round(share * len(rows)) for rows in sides]
    pool = request.rng.permutation(np.concatenate([sides[0][stay[0] :], sides[1][stay[1] :]]))
    dealt = np.split(pool, [len(sides[0]) - stay[0]])
    target, attacker = (np.sort(np.concatenate([sides[i][: stay[i]], dealt[i]])) for i in (0, 1))
    return replace(parties, target=target, attacker=attacker)


def _uniform(request: SplitRequest) -> Parties:
    return _dial(replace(request, parameter="0"))


def _within_class(request: SplitRequest) -> Parties:
    """As `uniform`, but each side keeps its class sizes: label skew without a shift in features."""
    parties, labels = _natural(request), request.dataset.labels
    pool = np.concatenate([parties.target, parties.attacker])
    for label in np.unique(labels[pool]):
        places = np.flatnonzero(labels[pool] == label)
        pool[places] = request.rng.permutation(pool[places])
    target, attacker = map(np.sort, np.split(pool, [len(parties.target)]))
    return replace(parties, target=target, attacker=attacker)


def _made(site_of_row: Ints) -> Parties:
    """The largest of three made sites is the target, and the smallest the third party."""
    sites = sorted(
        (np.flatnonzero(site_of_row == site) for site in range(3)), key=len, reverse=True
    )
    return Parties(sites[0], sites[1], sites[2])


def _cut(count: int, shares: Floats) -> Ints:
    return np.searchsorted(np.cumsum(shares)[:-1] * count, np.arange(count) + 0.5)


def _by_class(request: SplitRequest, deal: Callable[[Ints], Ints]) -> Parties:
    sites = np.zeros(len(request.dataset.labels), np.int64)
    for label in range(len(request.dataset.classes)):
        rows = np.flatnonzero(request.dataset.labels == label)
        sites[rows] = deal(rows)
    return _made(sites)


def _clusters(request: SplitRequest) -> Parties:
    from sklearn.cluster import KMeans

    def cluster(rows: Ints) -> Ints:
        features = request.dataset.encode("standardised", rows)
        if len(np.unique(features[:1000], axis=0)) < 3:
            return np.zeros(len(rows), np.int64)
        found = KMeans(3, n_init=3, random_state=sklearn_seed(request.rng)).fit_predict(features)
        size_ranks: Ints = np.argsort(np.argsort(-np.bincount(found, minlength=3), kind="stable"))
        return np.asarray(size_ranks[found])

    return _by_class(request, cluster)


def _attribute(request: SplitRequest) -> Parties:
    """Rows ordered by one column, ties at random, cut into three. The column is then hidden."""
    names = [column.name for column in request.dataset.columns]
    values = request.dataset.values[:, names.index(match_name("column", request.parameter, names))]
    sites = np.empty(len(values), np.int64)
    sites[np.lexsort((request.rng.random(len(values)), values))] = _cut(len(values), _MADE_SHARES)
    return _made(sites)


def _dirichlet(request: SplitRequest, rows: Ints) -> Ints:
    shares = request.rng.dirichlet(np.full(3, float(request.parameter)))
    return request.rng.permutation(_cut(len(rows), shares))


def _label_skew(request: SplitRequest) -> Parties:
    return _by_class(request, lambda rows: _dirichlet(request, rows))


def _quantity_skew(request: SplitRequest) -> Parties:
    return _made(_dirichlet(request, request.dataset.labels))


@dataclass(frozen=True)
class SplitKind:
    split: Callable[[SplitRequest], Parties]
    makes_sites: bool = False
    example: str = ""
    """A parameter, for kinds that need one."""
    bounds: tuple[float, float] | None = None
    """For a numeric parameter."""


SPLITS = {
    "natural": SplitKind(_natural),
    "uniform": SplitKind(_uniform),
    "within-class": SplitKind(_within_class),
    "dial": SplitKind(_dial, example="0.5", bounds=(0, 1)),
    "clusters": SplitKind(_clusters, True),
    "attribute": SplitKind(_attribute, True, "COLUMN"),
    "label-skew": SplitKind(_label_skew, True, "1", (0.01, 1e6)),
    "quantity-skew": SplitKind(_quantity_skew, True, "1", (0.01, 1e6)),
}


def parse_split(split: str) -> str:
    """Check a split's name and parameter, and spell it in the one way that results use."""
    name, _, parameter = (part.strip() for part in split.partition(":"))
    name = match_name("split", name, SPLITS)
    kind = SPLITS[name]
    usage = f"{name}:{kind.example}" if kind.example else name
    if bool(parameter) != bool(kind.example):
        raise InputError(f"Write the split as {usage}.")
    if kind.bounds:
        low, high = kind.bounds
        try:
            number = float(parameter)
        except ValueError:
            number = np.nan
        if not low <= number <= high:
            raise InputError(
                f"The split {name} takes a number from {low:g} to {high:g}, as in {usage}."
            )
        parameter = f"{number:g}"
    return f"{name}:{parameter}" if parameter else name


def kind_of(split: str) -> SplitKind:
    return SPLITS[split.partition(":")[0]]


def hidden_column(dataset: "Dataset", split: str) -> str | None:
    name, _, parameter = split.partition(":")
    if name != "attribute":
        return None
    if len(dataset.columns) < 2:
        raise InputError(f"The split {split} hides its column, which leaves no feature.")
    found = match_name("column", parameter, dict.fromkeys(each.name for each in dataset.columns))
    if any(each.name == found and each.part is not None for each in dataset.columns):
        raise InputError(f"The split {split} needs a column of numbers or categories.")
    return found


def split_rows(dataset: "Dataset", split: str, roles: "Assignment", seed: int) -> Parties:
    parameter, rng = split.partition(":")[2], generator(seed, "split")
    request = SplitRequest(dataset.by_person(), roles, parameter, rng)
    return kind_of(split).split(request)
