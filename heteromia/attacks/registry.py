"""Finding attacks: this package's modules, and other packages' entry points."""

import pkgutil
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import NoReturn

from heteromia import attacks
from heteromia.attacks.protocol import Attack
from heteromia.errors import InputError, match_name
from heteromia.names import quoted

ENTRY_POINT_GROUP = "heteromia.attacks"


@cache
def built_in() -> dict[str, Attack]:
    modules = [
        import_module(f"{attacks.__name__}.{m.name}")
        for m in pkgutil.iter_modules(attacks.__path__)
    ]
    return {attack.name: attack for m in modules for attack in getattr(m, "ATTACKS", ())}


@cache
def all_attacks() -> dict[str, Attack]:
    found = dict(built_in())
    for point in entry_points(group=ENTRY_POINT_GROUP):
        attack = _load(point)
        if attack.name in found:
            raise InputError(f"The plug-in {point.value} must be an Attack with a name of its own.")
        found[attack.name] = attack
    return found


def _load(point: EntryPoint) -> Attack:
    """A plug-in that cannot be loaded fails where it is used, and nowhere else."""
    try:
        if isinstance(attack := point.load(), Attack):
            return attack
        problem = "it is not an Attack"
    except (Exception, SystemExit) as error:
        problem = f"{type(error).__name__}: {error}"

    def fail(*given: object) -> NoReturn:
        raise ImportError(f"the plug-in {point.value} cannot be loaded ({problem})")

    return Attack(point.name, "Unknown.", frozenset({"outputs"}), fail)


def attack_for(given: object) -> Attack:
    """The attack of that name, or a user's own object."""
    if not isinstance(given, Attack):
        return all_attacks()[match_name("attack", str(given), all_attacks())]
    if built_in().get(given.name, given) != given:
        raise InputError(f"{quoted(given.name)} is a built-in attack. Give yours another name.")
    return given


def by_name(given: Iterable[object]) -> dict[str, Attack]:
    found: dict[str, Attack] = {}
    for attack in map(attack_for, given):
        if found.setdefault(attack.name, attack) != attack:
            raise InputError(f"Two attacks are called {quoted(attack.name)}. Rename one.")
    return found
