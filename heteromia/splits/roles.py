"""Giving sites their parts."""

from dataclasses import dataclass, replace
from itertools import islice, permutations

import numpy as np

from heteromia.datasets.card import Roles
from heteromia.datasets.encoding import Dataset
from heteromia.errors import InputError, match_name
from heteromia.names import listed, quoted
from heteromia.runtime import limits
from heteromia.voice import option


@dataclass(frozen=True)
class Assignment:
    target: str
    attacker: tuple[str, ...]
    third_party: tuple[str, ...] = ()
    other_clients: tuple[str, ...] = ()
    is_made: bool = False
    """The sites are made by a split, and are not the table's own."""
    consortium: tuple[str, ...] = ()
    """If each site is a client, and attacked in turn by all the others: those sites."""

    @property
    def place(self) -> int:
        """The target's among the clients."""
        return self.consortium.index(self.target) if self.consortium else 0

    def attacking(self, place: int) -> "Assignment":
        sites = self.consortium
        return replace(self, target=sites[place], attacker=sites[:place] + sites[place + 1 :])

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
        site = option("--site", "--site, or `site` in the card")
        raise InputError(f"Roles need sites: name a site column with {site}.")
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


def each_target(dataset: Dataset, roles: Roles) -> list[Assignment]:
    """From the largest site down. Only a third party that is named stays out of the federation."""
    if not dataset.site_names:
        raise InputError(
            f"Attacking each site needs sites: name a site column with {option('--site')}."
        )
    apart = tuple(match_name("site", name, dataset.site_names) for name in roles.third_party)
    sites = tuple(site for site in _large_sites(dataset) if site not in apart)
    if len(sites) < 2:
        raise InputError(
            f"Attacking each site needs two sites of {limits.SMALLEST_SITE} rows or more, besides "
            f"any third party; there {'is' if sites else 'are'} {len(sites)}."
        )
    if len(sites) > limits.TARGETS:
        raise InputError(
            f"{option('--each-target')} would attack {len(sites):,} sites; the limit is "
            f"{limits.TARGETS}. Keep the largest with {option('--largest')}."
        )
    whole = Assignment(sites[0], sites[1:], apart, consortium=sites)
    return [whole.attacking(place) for place in range(len(sites))]


def every_assignment(dataset: Dataset) -> list[Assignment]:
    sites = _large_sites(dataset)
    orders = permutations(sites, 3 if len(sites) > 2 else 2)
    return [
        Assignment(order[0], order[1:2], order[2:]) for order in islice(orders, limits.CELLS + 1)
    ]
