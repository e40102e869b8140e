"""Trying one candidate: making its files, looking into them, and testing it on the members."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from heteromia.adapters.files import open_model
from heteromia.adapters.protocol import Adapter
from heteromia.auditing import model_answers
from heteromia.auditing.file_check import check_model, remakes_of
from heteromia.errors import RunFailed
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation import release as rules
from heteromia.evaluation.fitness import Likeness
from heteromia.evaluation.release import Search, Tried
from heteromia.inspection.inventory import Inventory
from heteromia.releasing.likeness import likeness, utility_of
from heteromia.releasing.methods.protocol import Candidate, Draft
from heteromia.releasing.original import Original, answers_for
from heteromia.releasing.recipe_source import source_of
from heteromia.releasing.sameness import change_by, check_as_recipient
from heteromia.releasing.screening import Screened, screen
from heteromia.runtime.pool import Pool, WorkerDied


@dataclass(frozen=True)
class Attempt:
    """All that the rest of the release needs of a candidate. The cache can hold it."""

    tried: Tried
    contents: dict[str, Any] = field(default_factory=dict)
    """Of the files that would leave, as arrays of bytes."""
    recipe: str = ""
    """Its source."""
    screened: Screened | None = None

    @property
    def files(self) -> dict[str, bytes]:
        return {name: content.tobytes() for name, content in self.contents.items()}

    @property
    def model_file(self) -> tuple[str, bytes]:
        return next(iter(self.files.items()))


class Trier:
    def __init__(self, original: Original, search: Search, pool: Pool) -> None:
        self._original, self._search, self._pool = original, search, pool
        self._has_file = original.settings.sharing == "file"

    def attempt(self, candidate: Candidate) -> Attempt:
        tried = Tried(candidate.name, candidate.kind, candidate.is_stand_in, candidate.settings)
        try:
            with threadpool_limits(1):  # on a busy machine, small fits in threads all but stop
                attempt = self._attempt(tried, candidate.make())
        except (RunFailed, MemoryError, WorkerDied, OSError):
            raise
        except Exception as error:  # a setting that this model refuses, or rows that a copy does
            attempt = Attempt(rules.unfitted(tried, error))
        if candidate.is_stand_in or attempt.screened:
            return attempt
        # The others are held against the original, so its row has figures whatever its fate.
        return Attempt(_with_figures(attempt.tried, self._baseline))

    def _attempt(self, tried: Tried, draft: Draft) -> Attempt:
        original, search = self._original, self._search
        name, content = next(iter(draft.files.items()))
        model = self.opened(name, content)
        if not tried.is_stand_in:
            tried = replace(tried, change=change_by(model, original))
        blockers = [*self._blockers_in(model, content, draft)] if self._has_file else []
        if (tried := rules.made(replace(tried, blockers=blockers))).fate != "passed-over":
            return Attempt(tried)
        has_totals = self._has_file and not draft.is_proved
        screened = screen(original, tried.name, draft.recipe, self._pool, has_totals)
        tried = _with_figures(tried, screened)
        if tried.is_stand_in:
            tried = self._beside_the_original(tried, screened, model)
        if draft.is_proved:
            tried = self._as_it_was_drawn(tried, screened, model)
        contents = {name: np.frombuffer(each, np.uint8) for name, each in draft.files.items()}
        tried = rules.screened(tried, search.limit, search.max_loss)
        return Attempt(tried, contents, source_of(draft.recipe, original.in_files), screened)

    def opened(self, name: str, content: bytes) -> Adapter:
        opened = open_model(name, content, self._original.request.trust or ())
        return model_answers.model_among(opened.adapter, self._original.sample)

    def _blockers_in(self, model: Adapter, content: bytes, draft: Draft) -> Iterator[kinds.Blocker]:
        """What would rule out a pass in its model's file, and any name of too few people.

        An equation's table is written from that model alone, and has the same numbers.
        """
        original, recipe = self._original, draft.recipe
        # A copy is slow to refit, so its account waits for its audit.
        if not (draft.is_proved or getattr(recipe, "makes_up_its_rows", False)):
            settings = replace(original.settings, train=recipe)
            remakes = remakes_of(model, original.outputs, original.sample, settings)
            file, concerns = check_model(remakes, settings, content)
            counted = file.findings(was_attacked=True).counted if file else None
            assert counted
            yield from (*kinds.blockers_among(concerns), *counted.over(self._search.limit))
        texts = {text for piece in Inventory.of(model).pieces.values() for text in piece.texts}
        if rare := texts & original.rare_names:
            yield kinds.SmallGroupsNamed(len(rare), original.fewest, sorted(rare))

    @cached_property
    def _baseline(self) -> Screened:
        original = self._original
        return screen(original, "the original", original.refit({}), self._pool, has_file=False)

    def _beside_the_original(self, tried: Tried, screened: Screened, model: Adapter) -> Tried:
        """It must hold up among the members, and among any non-members."""
        original, others = self._original, np.flatnonzero(~self._original.sample.is_member)
        shortfalls = self._among_members(screened).shortfalls
        tried = replace(tried, loss=self._baseline.utility - screened.utility)
        if len(others):
            shortfalls += self._among_others(model).shortfalls
            before, after = (
                utility_of(answers[others], original.sample.take(others), original.outputs)
                for answers in (original.own_answers, original.answers_of(model))
            )
            tried = replace(tried, non_members_loss=before - after)
        return replace(tried, shortfalls=shortfalls)

    def _as_it_was_drawn(self, tried: Tried, screened: Screened, model: Adapter) -> Tried:
        """Its recipe may do well, and its own noise badly. So its own answers must hold up too."""
        original, members = self._original, self._original.members
        about = original.outputs, members.labels, original.horizons
        answers = answers_for(model, members.features, *about)
        own = replace(screened, answers=answers[screened.rows])
        loss = self._baseline.utility - utility_of(answers, members, original.outputs)
        shortfalls = [*tried.shortfalls, *self._among_members(own).shortfalls]
        return replace(tried, loss=max(tried.loss, loss), shortfalls=shortfalls)

    def _among_members(self, screened: Screened) -> Likeness:
        original, answers = self._original, (self._baseline.answers, screened.answers)
        return likeness(
            original, original.members.take(screened.rows), answers, self._search.max_loss
        )

    def _among_others(self, model: Adapter) -> Likeness:
        original, others = self._original, np.flatnonzero(~self._original.sample.is_member)
        answers = original.own_answers[others], original.answers_of(model)[others]
        return likeness(original, original.sample.take(others), answers, self._search.max_loss)

    def likeness_of(self, attempt: Attempt) -> Likeness | None:
        """For the report: on the non-members if there are any."""
        if not (attempt.tried.is_stand_in and attempt.screened):
            return None
        if self._original.sample.is_member.all():
            return self._among_members(attempt.screened)
        return self._among_others(self.opened(*attempt.model_file))

    def as_recipient(self, attempt: Attempt) -> Tried:
        """Its fate, once its file has been opened elsewhere."""
        try:
            if self._has_file:
                model = self.opened(*attempt.model_file)
                check_as_recipient(*attempt.model_file, model, self._original)
        except ValueError as error:
            return rules.unfitted(attempt.tried, error)
        return attempt.tried


def _with_figures(tried: Tried, screened: Screened) -> Tried:
    figures = {name: getattr(screened, name) for name in ("utility", "auc", "auc_high")}
    return replace(tried, loss=0.0, **figures)
