"""Giving sites their parts."""

from dataclasses import dataclass
from itertools import islice, permutations

import numpy as np

from heteromia.datasets.card import Roles
from heteromia.datasets.encoding import Dataset
from heteromia.errors import InputError, match_name
from heteromia.names import listed, quoted
from heteromia.runtime import limits


@dataclass(frozen=True)
class Assignment:
    target: str
    attacker: tuple[str, ...]
    third_party: tuple[str, ...] = ()
    other_clients: tuple[str, ...] = ()
    is_made: bool = False
    """The sites are made by a split, and are not the table's own."""

    def columns(self) -> dict[str, str | bool | None]:
        return {
            "target": self.target,
            "attacker": " + ".join(self.attacker),
            "third_party": " + ".join(self.third_party) or None,
            "other_clients": " + ".join(self.other_clients) or None,
            "made_sites": self.is_made,
        }


HALVES = Assignment("half 1", ("half 2",), is_made=True)
MADE = Assignment("made 1", ("made 2",), ("made 3",), is_made=True)


def _large_sites(dataset: Dataset) -> list[str]:
    sizes = np.bincount(dataset.by_person().sites, minlength=len(dataset.site_names))
    by_size = sorted(range(len(dataset.site_names)), key=lambda code: -sizes[code])
    return [dataset.site_names[code] for code in by_size if sizes[code] >= limits.SMALLEST_SITE]


def assign(dataset: Dataset, roles: Roles) -> Assignment:
    """The roles given, the rest to the largest free sites. Without two sites, random halves."""
    given = [
        [roles.target] if roles.target else [],
        roles.attacker,
        roles.third_party,
        roles.other_clients,
    ]
    if any(given) and not dataset.site_names:
        raise InputError("Roles need sites: name a site column with --site, or `site` in the card.")
    parts = [[match_name("site", name, dataset.site_names) for name in part] for part in given]
    taken = [site for part in parts for site in part]
    if twice := sorted({site for site in taken if taken.count(site) > 1}):
        raise InputError(
            f"A site can have only one role, but {listed(map(quoted, twice))} has two."
        )
    free = iter(site for site in _large_sites(dataset) if site not in taken)
    target, attacker, third_party = (part or list(islice(free, 1)) for part in parts[:3])
    if target and attacker:
        return Assignment(target[0], tuple(attacker), tuple(third_party), tuple(parts[3]))
    if taken:
        raise InputError(
            f"The target and the attacker each need a site of {limits.SMALLEST_SITE} rows or more, "
            "and none is left free."
        )
    return HALVES


def every_assignment(dataset: Dataset) -> list[Assignment]:
    sites = _large_sites(dataset)
    orders = permutations(sites, 3 if len(sites) > 2 else 2)
    return [
        Assignment(order[0], order[1:2], order[2:]) for order in islice(orders, limits.CELLS + 1)
    ]
