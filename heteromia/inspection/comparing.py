"""A file's pieces beside those of refits: which change with the rows, the seed, or neither."""

from collections import Counter

import numpy as np

from heteromia.arrays import Floats, Mask
from heteromia.inspection.inventory import are_equal, place_of
from heteromia.inspection.remakes import Remakes

_REPEATS, _DIFFERS = 0.02, 0.01
"""As shares of how much numbers change with the rows: what another order and seed may change in
those that repeat, and the least by which the model's own must then differ from a refit's."""


class RefitFiles:
    """Of a refit on the members, and of refits on parts of them."""

    def __init__(self, remakes: Remakes) -> None:
        self._remakes = remakes
        refits = [remakes.same, *(refit for refit, _ in remakes.on_parts)]
        is_alike = remakes.on_parts and all(r and remakes.in_its_form(r) for r in refits)
        self._files = [remakes.kept_inventory_of(refit) for refit in refits if refit and is_alike]
        self.are_missing = not remakes.on_parts
        self.are_of_another_format = bool(remakes.on_parts and not is_alike)
        """As an ONNX file's are, if `train` returns the model that it was exported from."""

    def have(self, path: str) -> bool:
        return bool(self._files) and place_of(path) in self._files[0].texts_by_place

    def all_have(self, path: str, texts: tuple[str, ...]) -> bool:
        """At this path or, as the trees of a forest do, everywhere in its place."""
        return bool(self._files) and all(
            file.texts_at(path) == texts
            or {*file.texts_by_place.get(place_of(path), ())} == {texts}
            for file in self._files
        )

    def list_as_categories(self, path: str, texts: tuple[str, ...]) -> bool:
        """Whether fewer rows only ever take texts off this list, which has each once."""
        if not self._files or len({*texts}) < len(texts):
            return False
        whole, *parts = ({*file.texts_at(path)} for file in self._files)
        lists = {len(file.texts_by_place.get(place_of(path), ())) for file in self._files}
        return len(lists) == 1 and all(each <= whole for each in ({*texts}, *parts))

    def groups_having(self, path: str) -> Counter[str]:
        """For each text in this place, at least how many people's rows would each bring it there.

        It is the number of refits on eighths of the members that have it. If those cannot be
        made, being in all the other refits counts as many.
        """
        files = [self._remakes.kept_inventory_of(refit) for refit in self._remakes.on_eighths]
        in_files = [
            {text for texts in file.texts_by_place.get(place_of(path), ()) for text in texts}
            for file in files or self._files
        ]
        if not files:
            return Counter(dict.fromkeys(set.intersection(*in_files), len(self._remakes.members)))
        return Counter(text for texts in in_files for text in texts)

    def on_members(self, path: str) -> Floats:
        return self._files[0].numbers_at(path) if self._files else np.empty(0)

    def are_constant(self, path: str) -> bool:
        """Whether all the refits have the same numbers there."""
        return len(first := self.on_members(path)) > 0 and not self.changing(path, first).any()

    def changing(self, path: str, numbers: Floats) -> Mask:
        """Which of these numbers some refit lacks. Without refits, that is all of them."""
        equal = [are_equal(numbers, file.numbers_at(path)) for file in self._files]
        return np.asarray(~np.all(equal or [np.zeros(len(numbers), bool)], axis=0))

    def are_drawn(self, path: str) -> bool:
        """Of numbers that other rows leave as they are: whether another seed changes them."""
        drawn_again = self._otherwise(path, 0)
        return drawn_again is not None and not are_equal(self.on_members(path), drawn_again).all()

    def contradict(self, path: str, numbers: Floats) -> bool:
        """Whether refits on the members agree with each other on these, and the model does not."""
        if not len(same := self.on_members(path)):
            return False
        again = (self._otherwise(path, number) for number in range(2))
        if numbers.shape != same.shape:
            return len(numbers) > len(same) and all(
                n is not None and len(n) == len(same) for n in again
            )
        on_parts = (file.numbers_at(path) for file in self._files[1:])
        gaps = [_gap(each, same) for each in on_parts if each.shape == same.shape]
        unit = np.max(gaps, axis=0) if gaps else _gap(0 * same, same)
        unit = np.maximum(
            unit, max(1e-3 * np.median(unit), 1e-5 * _gap(0 * same, same).max(), 1e-30)
        )

        def distance(other: Floats | None) -> float:
            if other is None or other.shape != same.shape:
                return np.inf
            with np.errstate(over="ignore"):
                return float(np.sqrt(np.mean(np.square(_gap(other, same) / unit))))

        own = distance(numbers)
        return own > _DIFFERS and all(distance(each) < min(_REPEATS, own / 10) for each in again)

    def _otherwise(self, path: str, number: int) -> Floats | None:
        refit = self._remakes.otherwise(number)
        return self._remakes.kept_inventory_of(refit).numbers_at(path) if refit else None


def _gap(first: Floats, second: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.abs(np.nan_to_num(first - second, posinf=0, neginf=0)))
