"""What each piece of a model's file is. One that cannot be shown to be harmless is unexplained.

docs/audit.md and docs/method.md have the rules in words.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from heteromia.adapters.protocol import Adapter
from heteromia.arrays import Floats, Ints
from heteromia.evaluation.assessment import Standing
from heteromia.inspection import notes
from heteromia.inspection.claims import Claimed, claim_on
from heteromia.inspection.comparing import RefitFiles
from heteromia.inspection.few_people import Resting
from heteromia.inspection.inventory import Piece, place_of
from heteromia.inspection.records import Search
from heteromia.inspection.texts import TextJudge

_MOST_ODD_SETTINGS = 30
"""Single numbers that nobody would type, such as a search for settings leaves."""
_SMALL_GROUP = 16
"""An exact sum over so few people can be solved for just who they are, so it counts as so many."""
_SHORTEST_RUN, _MOST_SEARCHED = 10, 100
_SEED_OR_TIME = re.compile(r"(random_state|seed|cv_results_\.\w+_time|refit_time_)$")

FewPeopleTest = Callable[[dict[str, Floats], int], Mapping[str, Resting | None]]
"""From the numbers that nobody claims, and the file's count, to whom those at each path rest
on. None where that cannot be told."""


@dataclass(frozen=True)
class Entry:
    path: str
    numbers: int
    standing: Standing


@dataclass
class Ledger:
    entries: list[Entry] = field(default_factory=list)
    counted: list[Floats] = field(default_factory=list)
    further_count: int = 0
    free_texts: list[str] = field(default_factory=list)
    """The paths of the notes that were let through, and that somebody wrote."""

    def enter(self, path: str, numbers: int, standing: Standing) -> None:
        self.entries.append(Entry(path, int(numbers), standing))

    @property
    def count(self) -> int:
        """A fraction that stands twice, as in a symmetric matrix, counts once. So does a run."""
        pieces = (each[:1] if _is_a_run(each) else each for each in self.counted)
        numbers = np.abs(np.concatenate([np.empty(0), *pieces]))
        with np.errstate(over="ignore", invalid="ignore"):
            is_plain = (numbers % 1 == 0) | notes.is_round(numbers)  # these can be equal by chance
            distinct = np.unique(numbers[~is_plain].astype(np.float32))
        return len(distinct) + int(is_plain.sum()) + self.further_count


class Accountant:
    def __init__(
        self,
        model: Adapter,
        refits: RefitFiles,
        search: Search,
        claims: Sequence[Claimed],
        doubts_the_members: bool,
    ) -> None:
        """Where the members are in doubt, a piece is not blamed for differing from a refit's."""
        self._structure, self._refits = model.structure, refits
        self._search, self._claims = search, claims
        self._categories = [*model.categories(lambda _: set()).known.values()]
        self._numberings = [[*range(len(known))] for known in self._categories]
        self._values, self._doubts_the_members = search.member_values, doubts_the_members
        self._ledger = Ledger(further_count=sum(claimed.count or 0 for claimed in claims))
        self._texts = TextJudge(refits, self._values)
        self._notes: dict[str, Piece] = {}
        self._unclaimed: dict[str, Floats] = {}
        self._odd_settings: dict[float, str] = {}

    def account(
        self, pieces: Mapping[str, Piece], leftovers: Mapping[str, Piece], test: FewPeopleTest
    ) -> Ledger:
        for path, piece in {**pieces, **leftovers}.items():
            if self._search.has_records_at(path):
                self._ledger.enter(path, len(piece.numbers) + len(piece.texts), "few-people")
            elif piece.packed or path in leftovers:
                self._note(path, piece)
            else:
                if path not in self._search.rare_by_path:
                    self._judge_texts(path, piece.texts)
                self._judge_numbers(path, piece.numbers)
        for path, count in self._search.rare_by_path.items():
            if not self._search.has_records_at(path):
                self._ledger.enter(path, count, "few-people")
        if not self._search.is_whole:
            self._ledger.enter("(the rows as its steps encode them)", 0, "unexplained")
        self._settle_unclaimed(test)
        self._settle_notes()
        return self._ledger

    def _judge_texts(self, path: str, texts: tuple[str, ...]) -> None:
        if not any(texts):
            return
        is_structure = self._is_structure(path)
        judged = self._texts.judge(path, texts, is_structure)
        is_a_sentence = (
            judged.standing == "setting" and not is_structure and self._values.has_prose(texts)
        )
        if len(texts) > 1 and self._search.names_a_rare_row(texts):
            self._ledger.enter(path, len(texts), "few-people")
        elif judged.standing == "note" or is_a_sentence:
            self._note(path, Piece(texts=texts))
        elif judged.standing == "setting":
            self._setting(path, notes.numbers_in(texts), 0)
        else:
            self._ledger.enter(path, judged.count, judged.standing)

    def _judge_numbers(self, path: str, numbers: Floats) -> None:
        if not len(numbers):
            return
        refits, (claimed, is_field) = self._refits, claim_on(path, self._claims)
        has_their_size = refits.on_members(path).shape == numbers.shape
        is_seed_or_time = _SEED_OR_TIME.search(place_of(path))
        if self._is_structure(path) or (is_seed_or_time and (len(numbers) == 1 or has_their_size)):
            self._ledger.enter(path, len(numbers), "setting")
        elif claimed and (claimed.is_of_trees or not self._is_contradicted(path, numbers)):
            standing = claimed.standing if is_field else "counted"
            self._ledger.enter(path, len(numbers), standing)
            if standing == "counted" and not (is_field and claimed.count is not None):
                self._ledger.counted.append(numbers[refits.changing(path, numbers)])
        elif self._lists_categories(numbers):
            self._ledger.enter(path, len(numbers), "setting")
        elif refits.are_missing and _is_typed(numbers):
            self._setting(path, numbers, 1)
        elif np.ptp(numbers) and self._search.is_a_rare_row(numbers):
            self._ledger.enter(path, len(numbers), "few-people")
        elif refits.are_of_another_format:
            self._unclaimed[path] = numbers
        elif refits.are_constant(path):
            self._judge_constants(path, numbers)
        elif not refits.have(path) or self._is_contradicted(path, numbers):
            self._note(path, Piece(numbers))
        else:
            self._unclaimed[path] = numbers[refits.changing(path, numbers)]

    def _judge_constants(self, path: str, numbers: Floats) -> None:
        """A refit copies a setting, and would copy a table or a frozen model given as one."""
        is_copied = not self._refits.changing(path, numbers).any()
        if _is_typed(numbers) or (
            is_copied and notes.is_plain_setting(numbers, self._values.columns)
        ):
            self._odd_settings |= dict.fromkeys(numbers[:2][~notes.is_round(numbers[:2])], path)
            self._setting(path, numbers, len(numbers))
        elif self._refits.on_members(path).shape == numbers.shape and self._refits.are_drawn(path):
            self._ledger.enter(path, len(numbers), "setting")
        elif is_copied:
            self._ledger.enter(path, len(numbers), "unexplained")
        else:
            self._note(path, Piece(numbers))

    def _lists_categories(self, numbers: Floats) -> bool:
        """A column's codes, of which the search has found any rare ones; or their own numbers."""
        known = numbers[~np.isnan(numbers)].tolist()
        return len(known) > 2 and known in (*self._categories, *self._numberings)

    def _is_structure(self, path: str) -> bool:
        return bool(self._structure and re.fullmatch(self._structure, place_of(path)))

    def _is_contradicted(self, path: str, numbers: Floats) -> bool:
        return not self._doubts_the_members and self._refits.contradict(path, numbers)

    def _setting(self, path: str, numbers: Floats, size: int) -> None:
        owned = self._values.owned(numbers, is_note=False) + self._search.own_answers.among(numbers)
        self._ledger.enter(path, owned or size, "few-people" if owned else "setting")

    def _note(self, path: str, piece: Piece) -> None:
        before = self._notes.get(path, Piece())
        numbers = np.concatenate([before.numbers, piece.numbers, notes.numbers_in(piece.texts)])
        self._notes[path] = Piece(numbers, before.texts + piece.texts, piece.packed)

    def _settle_unclaimed(self, test: FewPeopleTest) -> None:
        """Numbers that change with the rows are counted, unless they rest on a few people."""
        self._ledger.counted += self._unclaimed.values()
        for path, resting in test(self._unclaimed, self._ledger.count).items():
            numbers = self._unclaimed[path]
            if resting is None:
                self._note(path, Piece(numbers))
                continue
            self._ledger.further_count += _SMALL_GROUP * resting.on_small_groups
            # No nudge moves a date, or an extreme that was rounded to a whole number.
            is_whole = len(numbers) == 1 and numbers[0] % 1 == 0
            owned = self._values.owned(numbers[:_MOST_SEARCHED], is_note=is_whole)
            owned += self._search.own_answers.among(numbers)
            if few := min(len(numbers), max(resting.on_few_people, owned)):
                self._ledger.enter(path, few, "few-people")
            if few < len(numbers):
                self._ledger.enter(path, len(numbers) - few, "counted")

    def _settle_notes(self) -> None:
        """The smallest are searched and let through, as far as the allowance goes."""
        if len(self._odd_settings) > _MOST_ODD_SETTINGS:
            for path in dict.fromkeys(self._odd_settings.values()):
                self._ledger.enter(path, 0, "unexplained")
        left = np.array(
            [notes.NOTE_BYTES, notes.NOTE_NUMBERS, notes.NOTE_PACKED, notes.NOTE_VALUES]
        )
        costs, kept = {path: self._cost(note) for path, note in self._notes.items()}, {}
        for path in sorted(costs, key=lambda path: costs[path][0]):
            note = self._notes[path]
            if (costs[path] <= left).all() and not notes.has_ids(note.texts, note.numbers):
                left, kept[path] = left - costs[path], note
            else:
                self._ledger.enter(path, len(note.numbers) + len(note.texts), "unexplained")
        every = np.concatenate([np.empty(0), *(note.numbers for note in kept.values())])
        has_owned = self._values.owned(every, is_note=True) > 0
        for path, note in kept.items():
            owned = len(note.numbers) * has_owned + self._values.dates_owned(note.texts)
            owned += self._search.own_answers.among(note.numbers)
            self._ledger.enter(
                path, owned or len(note.numbers), "few-people" if owned else "setting"
            )
            if self._values.has_prose(note.texts):
                self._ledger.free_texts.append(path)

    def _cost(self, note: Piece) -> Ints:
        """Against each of the four allowances."""
        size = sum(1 + len(text.encode(errors="replace")) for text in note.texts) + len(
            note.numbers
        )
        values = self._values.values_among(note.texts) if size <= notes.NOTE_BYTES else 0
        return np.array([size, len(note.numbers), note.packed, values])


def _is_typed(numbers: Floats) -> bool:
    """One round number, such as a number of threads, which a refit may well have otherwise."""
    return len(numbers) == 1 and bool(notes.is_round(numbers).all())


def _is_a_run(numbers: Floats) -> bool:
    """Many numbers that are all the same, or that count up."""
    steps = np.unique(np.diff(numbers[np.isfinite(numbers)]))
    return len(numbers) >= _SHORTEST_RUN and steps.tolist() in ([0], [1])
