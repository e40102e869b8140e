"""Members and non-members within each party, and the challenges drawn from them."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from heteromia.arrays import Ints, Mask, first_rows, generator, rows_of_persons
from heteromia.errors import Skip
from heteromia.runtime import limits
from heteromia.splits.kinds import Parties

TRAINING_SHARE = 0.75
GROUP_LIMIT = 5_000
"""At most this many persons of each group are scored. Training uses every row."""
_TOO_FEW = f"under {limits.SMALLEST_GROUP} members or non-members are distinct records"


class Group(IntEnum):
    MEMBER = 0
    HELD_OUT = 1
    THIRD_PARTY = 2
    # The attacker knows the membership of these three, and learns from them alone.
    OWN_MEMBER = 3
    OWN_HELD_OUT = 4
    OWN_THIRD_PARTY = 5


@dataclass(frozen=True)
class Partition:
    clients: tuple[Ints, ...]
    """Training rows of the target, the attacker and any other clients."""
    scored: Ints
    """The table rows that attacks score, shuffled so that position says nothing."""
    groups: Ints
    """The group of each scored row."""
    holders: Ints
    """The client at which each would have been trained. That says nothing about membership."""
    duplicates: int
    """Rows in play that were kept from scoring because they equal another row."""
    persons: Ints | None = None
    """Whose each scored row is, numbered in a random order. None if each row is a person."""

    def by_person(self) -> "Partition":
        """The same with one position for each person, whose first scored row stands for them."""
        if self.persons is None:
            return self
        return self.take(first_rows(self.persons))

    def take(self, positions: Ints) -> "Partition":
        """Each of these positions then stands for a person."""
        per_row = {name: getattr(self, name)[positions] for name in ("scored", "groups", "holders")}
        return replace(self, persons=None, **per_row)

    def attacking(self, client: int) -> "Partition":
        """Of a consortium, as dealt with its first client as the target: with another."""
        side = self.groups % 3
        is_third = side == Group.THIRD_PARTY
        holders = np.where(
            is_third, (self.holders + client) % (self.holders.max() + 1), self.holders
        )
        found = replace(self, groups=side + Group.OWN_MEMBER * (holders != client), holders=holders)
        if np.bincount(found.by_person().groups)[:2].min() < limits.SMALLEST_GROUP:
            raise Skip(_TOO_FEW)
        return found

    def positions(self, group: Group) -> Ints:
        return np.flatnonzero(self.groups == group)

    def challenge(self, ratio: float) -> tuple[Ints, Ints]:
        """Positions of as many members as non-members, `ratio` of the latter third-party."""
        non_members = self._mix(Group.HELD_OUT, Group.THIRD_PARTY, ratio)
        return self.positions(Group.MEMBER)[: len(non_members)], non_members

    def compared(self, ratio: float) -> tuple[Ints, Mask]:
        """Positions of all the members and of that challenge's non-members, and who is which."""
        members, non_members = self.positions(Group.MEMBER), self.challenge(ratio)[1]
        positions = np.sort(np.concatenate([members, non_members]))
        return positions, self.groups[positions] == Group.MEMBER

    def known(self, ratio: float) -> tuple[Ints, Mask]:
        """Positions that the attacker learns from, and whether each is a member."""
        if self.persons is not None:
            rows = rows_of_persons(self.by_person().known(ratio)[0], self.persons)
            return rows, self.groups[rows] == Group.OWN_MEMBER
        members = self.positions(Group.OWN_MEMBER)[:GROUP_LIMIT]
        known = np.concatenate(
            [members, self._mix(Group.OWN_HELD_OUT, Group.OWN_THIRD_PARTY, ratio)]
        )
        return known, np.arange(len(known)) < len(members)

    def _mix(self, same_site: Group, third_party: Group, ratio: float) -> Ints:
        near, far = self.positions(same_site), self.positions(third_party)
        size = min(len(near), len(self.positions(Group(same_site - 1))), GROUP_LIMIT)
        if round(ratio * size) > len(far):
            size = int(len(far) / ratio)
        if size < limits.SMALLEST_GROUP:
            raise Skip("the third party has too few distinct rows")
        from_far = round(ratio * size)
        return np.concatenate([near[: size - from_far], far[:from_far]])


def partition(
    parties: Parties, repeated: Mask, seed: int, persons: Ints | None = None
) -> Partition:
    """Split every client's persons 75/25, and choose the rows to score.

    A row that equals another is scored on neither side. Dropping it from the non-members alone
    would leave members richer in common records, which an attack could spot without any model.
    """
    if persons is None:
        return _deal(parties, repeated, seed, "rows")
    dealt = _deal(parties, np.bincount(persons, ~repeated) == 0, seed, "persons")
    places = np.full(persons.max() + 1, -1)
    places[dealt.scored] = np.arange(len(dealt.scored))
    scored = generator(seed, "rows").permutation(np.flatnonzero((places[persons] >= 0) & ~repeated))
    in_play = [*parties.clients, parties.third_party]
    return Partition(
        clients=tuple(
            generator(seed, "client rows", i).permutation(rows_of_persons(client, persons))
            for i, client in enumerate(dealt.clients)
        ),
        scored=scored,
        groups=dealt.groups[places[persons[scored]]],
        holders=dealt.holders[places[persons[scored]]],
        duplicates=int(repeated[rows_of_persons(np.concatenate(in_play), persons)].sum()),
        persons=places[persons[scored]],
    )


def _deal(parties: Parties, repeated: Mask, seed: int, units: str) -> Partition:
    owners = parties.clients
    if min(map(len, owners)) < limits.SMALLEST_SITE:
        raise Skip(f"a client has under {limits.SMALLEST_SITE} {units}")
    shuffled = [generator(seed, "members", i).permutation(rows) for i, rows in enumerate(owners)]
    halves = [np.split(rows, [int(TRAINING_SHARE * len(rows))]) for rows in shuffled]
    sides = [
        [rows[~repeated[rows]][:GROUP_LIMIT] for rows in both]
        for both in (halves if parties.consortium else halves[:2])
    ]
    if min(map(len, (*sides[0], *sides[1]))) < limits.SMALLEST_GROUP:
        raise Skip(_TOO_FEW)
    third = generator(seed, "third party").permutation(parties.third_party)
    third, held_out, own_held_out = third[~repeated[third]], len(sides[0][1]), len(sides[1][1])
    challenged = min(held_out, len(third) * held_out // (held_out + own_held_out))
    sides[0].append(third[:challenged])
    sides[1].append(third[challenged:][:own_held_out])
    parts = [
        (rows, side + Group.OWN_MEMBER if client else side, client)
        for client, own in enumerate(sides)
        for side, rows in enumerate(own)
    ]
    rows, groups, holders = zip(*parts, strict=True)
    sizes = [*map(len, rows)]
    order = generator(seed, "order").permutation(sum(sizes))
    return Partition(
        clients=tuple(half[0] for half in halves),
        scored=np.concatenate(rows)[order],
        groups=np.repeat(groups, sizes)[order],
        holders=np.repeat(holders, sizes)[order],
        duplicates=int(repeated[np.concatenate([*owners, parties.third_party])].sum()),
    )
