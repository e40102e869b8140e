"""What a file's texts are: settings, lists of categories, or something that changes with the rows.

Records can be spelt in the table's own words, so it is not enough that each word is harmless.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from heteromia.inspection import notes
from heteromia.inspection.comparing import RefitFiles
from heteromia.inspection.inventory import place_of
from heteromia.inspection.notes import MemberValues
from heteromia.runtime.limits import FEW_PEOPLE


@dataclass(frozen=True)
class Judged:
    standing: Literal["setting", "note", "few-people", "unexplained"]
    count: int = 0


class TextJudge:
    def __init__(self, refits: RefitFiles, values: MemberValues) -> None:
        self._refits, self._values = refits, values
        self._lists_by_place = defaultdict[str | None, dict[tuple[str, ...], int]](dict)

    def judge(self, path: str, texts: tuple[str, ...], is_structure: bool) -> Judged:
        refits, values = self._refits, self._values
        is_repeated = refits.all_have(path, texts)
        if is_structure and is_repeated:  # such as a library's own help
            return Judged("setting")
        is_fixed = is_repeated or is_structure or refits.are_missing
        if not (is_fixed or refits.list_as_categories(path, texts)):
            return Judged("note")
        if rare := values.dates_owned(texts) or self._of_few_people(path, texts):
            return Judged("few-people", rare)
        others = [text for text in texts if text not in values.names]
        is_plain = values.is_plain_text(texts) or not is_fixed
        if is_plain and (
            is_structure or (self._has_room(path, texts) and not notes.has_ids(others))
        ):
            return Judged("setting")
        return Judged("unexplained", len(texts))

    def _of_few_people(self, path: str, texts: tuple[str, ...]) -> int:
        """The categories that a step derives are in no table, but few refits have a rare one."""
        of_its_step = texts[:1] if path.endswith(f".{texts[0]}") else ()
        derived = {*texts} - self._values.names - {*of_its_step}
        if len({*texts}) < 2 or not derived or not self._refits.have(path):
            return 0
        having = self._refits.groups_having(path)
        return sum(having[text] <= FEW_PEOPLE for text in derived)

    def _has_room(self, path: str, texts: tuple[str, ...]) -> bool:
        """A place may list each column's categories, and the file one value of each column.

        Rows would need more.
        """
        has_repeats = len({*texts}) < len(texts)
        lists = self._lists_by_place[None if has_repeats else place_of(path)]
        lists[texts] = self._values.values_among(texts)
        room = self._values.columns if has_repeats else 2 * len(self._values.categories)
        return not lists[texts] or sum(lists.values()) <= room
