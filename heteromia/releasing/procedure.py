"""The steps of a release: check the lists, try candidates on the members, and audit the best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from heteromia.adapters.files import open_model, saved
from heteromia.adapters.protocol import Adapter
from heteromia.adapters.registry import adapter_for
from heteromia.arrays import Floats, Ints, generator, sklearn_seed
from heteromia.attacks.protocol import FILE_ATTACKS
from heteromia.auditing.examined import sha256
from heteromia.auditing.file_check import check_model, remakes_of
from heteromia.errors import InputError, RunFailed
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation import release as rules
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.release import Released, Search, Tried
from heteromia.inspection.procedure import Inspector
from heteromia.inspection.remakes import Remakes
from heteromia.models.estimators import quietly
from heteromia.releasing import candidates
from heteromia.releasing.candidates import Candidate, Original
from heteromia.releasing.cleaning import cleaned
from heteromia.releasing.likeness import likeness
from heteromia.releasing.recipe_source import source_of
from heteromia.releasing.recipes import Copy
from heteromia.releasing.screening import screen
from heteromia.runtime.cluster import open_pool
from heteromia.runtime.pool import Pool, WorkerDied

RECIPE = "recipe.py"
Step = Callable[[str, Callable[[], Any]], Any]
"""Does a named piece of the work: as a Prefect task, or with a line of progress."""
_CHECKING_REFERENCES = 16
_OF_THE_MODEL = (
    *(kinds.HoldsPeople, kinds.UnderMinCount, kinds.FewPeople, kinds.UnexplainedParts),
    *(kinds.CountedOverLimit, kinds.ExpectedOverLimit, kinds.MeasuredOverLimit),
    *(kinds.RehearsalNearLimit, kinds.SecretNearLimit),
)
"""The blockers that another model could be without. Any other stops the release."""
_REMOVABLE = kinds.HoldsPeople, kinds.FewPeople, kinds.UnexplainedParts


@dataclass(frozen=True)
class SearchResult:
    search: Search
    model: Any = None
    files: dict[str, bytes] | None = None
    """The model's and the recipe's, by name."""


@dataclass(frozen=True)
class _Made:
    """A candidate that was fitted on all the members, as its file."""

    candidate: Candidate
    file: str
    content: bytes
    removed: list[str]


def find_release(original: Original, max_loss: float, folder: Path, step: Step) -> SearchResult:
    """Nothing is written to the `folder`. It is where the page says that the files are."""
    _check(original, max_loss)
    checked = step("check the lists", partial(_audit_original, original))
    search = Search(checked, max_loss)
    if faults := [each for each in checked.blockers if not isinstance(each, _OF_THE_MODEL)]:
        return SearchResult(replace(search, stopped_by=faults))
    with open_pool(original.settings.workers, original.settings.dask) as pool:
        return _Searcher(original, search, folder, step, pool).find()


def _check(original: Original, max_loss: float) -> None:
    if not (isinstance(max_loss, Real) and 0 <= max_loss <= 1):
        raise InputError(f"The most loss is from 0 to 1, such as 0.02; not {max_loss!r}.")
    if original.settings.limit is None or original.sample.is_member.all():
        raise InputError("A release needs a limit, and non-members to test the chosen model on.")
    if not original.settings.train and (forgotten := original.model.forgotten):
        raise InputError(
            f"A release refits the model, which does not remember {forgotten}. Give --train "
            "(train= in Python)."
        )


def _audit_original(original: Original) -> Assessment:
    """Wrong lists show on a model that leaks, and hardly on the one that will be released."""
    settings = original.settings
    quick = [*original.quick_attacks, *(FILE_ATTACKS if settings.sharing == "file" else ())]
    attacks = quick if settings.attacks is None and settings.reference_models else settings.attacks
    references = min(settings.reference_models, _CHECKING_REFERENCES)
    settings = replace(settings, attacks=attacks, reference_models=references, may_stop_early=False)
    return original.audit(settings)


def secret_order(rows: int) -> Ints:
    """Seeded by the operating system and kept nowhere, so nobody can replay a fit's sampling."""
    return np.random.default_rng().permutation(rows)


def _blocking_paths(remakes: Remakes, model: Adapter) -> list[str]:
    with quietly():
        return Inspector(remakes.about(model)).account().blocking_paths


class _Searcher:
    def __init__(
        self, original: Original, search: Search, folder: Path, step: Step, pool: Pool
    ) -> None:
        self._original, self._search, self._folder = original, search, folder
        self._step, self._pool = step, pool
        self._tried: dict[str, Tried] = {}
        self._made: dict[str, _Made] = {}
        self._tries = 0

    def find(self) -> SearchResult:
        """If the researcher's own model passes, nothing else is tried."""
        for group in ([candidates.own(self._original)], candidates.stand_ins(self._original)):
            tried = [self._step(f"try {each.name}", partial(self._try, each)) for each in group]
            for each in rules.finalists(tried, self._search.limit, rules.MOST_TRIES - self._tries):
                self._tries += 1
                if found := self._step(f"audit {each.name}", partial(self._audit, each)):
                    return SearchResult(self._so_far(found[0]), *found[1:])
        return SearchResult(self._so_far(None))

    def _so_far(self, released: Released | None) -> Search:
        return replace(self._search, tried=[*self._tried.values()], released=released)

    def _try(self, candidate: Candidate) -> Tried:
        found = Tried(candidate.name, candidate.kind, candidate.settings)
        try:
            found = replace(found, **vars(screen(self._original, candidate, self._pool)))
            self._tried[found.name] = found
            found = replace(found, loss=self._own_utility - found.utility)
            found = replace(found, blockers=self._make(candidate))
            found = rules.screened(found, self._search.limit, self._search.max_loss)
        except (RunFailed, MemoryError, WorkerDied, OSError):
            raise
        except Exception as error:  # a setting that this model refuses, or rows that a copy does
            problem = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
            found = replace(found, fate="unfitted", problem=problem)
        self._tried[found.name] = found
        return found

    @property
    def _own_utility(self) -> float:
        return next(iter(self._tried.values())).utility

    def _make(self, candidate: Candidate) -> list[kinds.Blocker]:
        """Fit, save and if need be clean it. Returns what in its file would rule out a pass."""
        original, model = self._original, self._fitted(candidate)
        settings = replace(original.settings, train=candidate.recipe)
        remakes = remakes_of(model, original.outputs, original.sample, settings)
        is_same = partial(self._is_same, model, self._answers(model))

        def blockers_of(made: _Made) -> list[kinds.Blocker]:
            self._made[candidate.name] = made
            if not is_same(opened := self._opened(made)):
                raise ValueError("its file does not answer as it does")
            if settings.sharing != "file":
                return []
            file, concerns = check_model(remakes.about(opened), settings, made.content)
            counted = file.findings(was_attacked=True).counted if file else None
            assert counted
            return [*kinds.blockers_among(concerns), *counted.over(self._search.limit)]

        is_given = original.file and candidate.kind == "own"
        blockers = blockers_of(
            self._saved(candidate, model, [], original.file if is_given else None)
        )
        if not any(isinstance(each, _REMOVABLE) for each in blockers):
            return blockers
        clean, removed = cleaned(model, partial(_blocking_paths, remakes), is_same)
        return (
            blockers_of(self._saved(candidate, clean, removed)) if removed or is_given else blockers
        )

    def _is_same(self, model: Adapter, answers: Floats, other: Adapter) -> bool:
        # Without its columns' or categories' names it would answer alike here, and not elsewhere.
        if len(other.columns) != len(model.columns):
            return False
        typed, others_typed = (each.categories(lambda _: set()).typed for each in (model, other))
        # A forest that predicts in threads adds up its trees in any order.
        return typed == others_typed and np.allclose(self._answers(other), answers, 0, 1e-12)

    def _saved(
        self,
        candidate: Candidate,
        model: Adapter,
        removed: list[str],
        as_given: tuple[str, bytes] | None = None,
    ) -> _Made:
        original = self._original
        like = original.file[0] if original.file and candidate.kind != "copy" else None
        suffix, content = as_given or saved(model, like, original.request.trust or ())
        return _Made(candidate, f"model{suffix}", content, removed)

    def _fitted(self, candidate: Candidate) -> Adapter:
        original, recipe = self._original, candidate.recipe
        if candidate.kind == "own":
            return original.model
        members = original.members.take(secret_order(len(original.members.records)))
        rows = members.features, members.labels
        seed = sklearn_seed(generator(original.settings.seed, "released"))
        with quietly():
            if isinstance(recipe, Copy) and candidate.is_taught_by_original:
                return adapter_for(recipe.of(original.model, *rows, seed))
            return adapter_for(recipe(*rows, seed))

    def _answers(self, model: Adapter) -> Floats:
        members = self._original.members
        with quietly():
            asked = members.features, members.labels, members.labels
            return self._original.outputs.predict(model, *asked)

    def _opened(self, made: _Made) -> Adapter:
        opened = open_model(made.file, made.content, self._original.request.trust or ())
        return opened.adapter.knowing(self._original.members.records["label"])

    def _audit(self, tried: Tried) -> tuple[Released, Any, dict[str, bytes]] | None:
        """The file is read back from disk, and so is its recipe."""
        original, made = self._original, self._made[tried.name]
        source = source_of(made.candidate.recipe, original.in_files)
        files = {made.file: made.content, RECIPE: source.encode()}
        with TemporaryDirectory() as scratch:
            for name, content in files.items():
                Path(scratch, name).write_bytes(content)
            audit = original.audit_file(Path(scratch, made.file), f"{Path(scratch, RECIPE)}:train")
        audit = rules.allowing_for_tries(audit, self._tries)
        tried = self._tried[tried.name] = rules.audited(tried, audit, self._search)
        if tried.fate != "chosen":
            return None
        model, paths = self._opened(made), (self._folder / name for name in files)
        again = replace(original.request, model=str(next(paths)), train=f"{next(paths)}:train")
        compared = None
        if tried.kind != "own":
            compared = likeness(original.model, model, original.outputs, original.sample)
        about = made.file, sha256(made.content), made.removed, compared, again.as_command()
        return Released(tried, audit, *about), model.model, files
