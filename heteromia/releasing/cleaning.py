"""Taking out of a model what it holds about people and does not need for its answers."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import cloudpickle

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.registry import adapter_for
from heteromia.adapters.walking import walk

_PASSES = 6
"""An object that is held in two places shows in the second only when the first has gone."""


def cleaned(
    model: Adapter, held_in: Callable[[Adapter], list[str]], is_same: Callable[[Adapter], bool]
) -> tuple[Adapter, list[str]]:
    """A copy and the attributes that it lost; or the model itself, if it holds nobody.

    `held_in` gives the paths of what rules out a pass. `is_same` says whether it answers as before.
    """
    if not (before := held_in(model)):
        return model, []

    def works(changed: Any) -> bool:
        try:
            return is_same(adapter_for(cloudpickle.loads(cloudpickle.dumps(changed))))
        except Exception:
            return False

    copy = model.stripped()
    copy = copy if works(copy) else Adapter.stripped(model)
    for _ in range(_PASSES):
        left = held_in(adapter_for(copy))
        removed = [_remove(copy, owner, name, works) for owner, name in _attributes(copy, left)]
        if not any(removed):
            break
    gone = [path for path in before if path not in left]
    return (adapter_for(copy), gone) if gone else (model, [])


def _attributes(model: Any, paths: list[str]) -> Iterator[tuple[dict[str, Any], str]]:
    """For each path, the innermost attribute on it: its owner's attributes, and its name."""
    owners = [(at, vars(thing)) for at, thing in walk(model) if hasattr(thing, "__dict__")]
    owners = [(at, each) for at, each in owners if "_mgr" not in each]  # not pandas' own insides
    for path in paths:
        on_it = [
            (own, name)
            for at, own in owners
            if path.startswith(at)
            for name in own
            if re.match(re.escape(f"{at}.{name}".lstrip(".")) + r"([.\[]|$)", path)
        ]
        yield from on_it[-1:]


def _remove(model: Any, owner: dict[str, Any], name: str, works: Callable[[Any], bool]) -> bool:
    """A library may need the attribute to be there, and not what is in it."""
    if name not in owner:
        return False
    value = owner.pop(name)
    if works(model):
        return True
    blanks = [None]
    with suppress(Exception):
        blanks.append(value.iloc[:0].copy() if hasattr(value, "iloc") else type(value)())
    for blank in blanks:
        owner[name] = blank
        if works(model):
            return True
    owner[name] = value
    return False
