"""The steps of a release: check the lists, try candidates on the members, and audit the best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import joblib

from heteromia.attacks.protocol import FILE_ATTACKS
from heteromia.auditing.checkpoints import Checkpoints
from heteromia.auditing.examined import sha256
from heteromia.auditing.model_answers import target_of
from heteromia.errors import InputError
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation import release as rules
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.release import Released, Search, Tried
from heteromia.models.estimators import quietly
from heteromia.releasing.attempts import Attempt, Trier
from heteromia.releasing.methods import ROUNDS
from heteromia.releasing.original import Original
from heteromia.releasing.writing import Writer
from heteromia.runtime.cluster import open_pool
from heteromia.voice import option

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


@dataclass(frozen=True)
class SearchResult:
    search: Search
    model: Any = None
    files: dict[str, bytes] | None = None
    """Those that may leave, and the recipe's, by name."""


def find_release(original: Original, max_loss: float, folder: Path, step: Step) -> SearchResult:
    """Nothing is written to the `folder`. It is where the report says that the files are."""
    _check(original, max_loss)
    settings = original.settings
    with Checkpoints(original.model, _fingerprint(original, max_loss), settings) as work:
        checked = step("check the lists", partial(_audit_original, original))
        search = Search(checked, original.model.task, max_loss)
        if faults := [each for each in checked.blockers if not isinstance(each, _OF_THE_MODEL)]:
            return SearchResult(replace(search, stopped_by=faults))
        # The scores come from refits, so they change with anything that the recipe reads.
        key = work.key_for(original.sample), joblib.hash(checked.records.round(4))

        def kept(name: str, compute: Callable[[], Any]) -> Any:
            return work.get((key, name), compute)

        with open_pool(settings.workers, settings.dask) as pool:
            trier = Trier(original, search, pool)
            return _Searcher(original, search, folder, trier, step, kept).find()


def _check(original: Original, max_loss: float) -> None:
    if not (isinstance(max_loss, Real) and 0 <= max_loss <= 1):
        raise InputError(f"The most loss is from 0 to 1, such as 0.02; not {max_loss!r}.")
    if original.settings.limit is None:
        raise InputError("A release needs a limit: the highest membership AUC that may pass.")
    if not original.settings.train and (forgotten := original.model.forgotten):
        raise InputError(
            f"A release refits the model, which does not remember {forgotten}. Give "
            f"{option('--train')}."
        )


def _fingerprint(original: Original, max_loss: float) -> Any:
    """Of all that a candidate's fate depends on, besides the rows and the recipe."""
    sample, settings = original.sample, original.settings
    chosen = [settings.seed, settings.limit, settings.sharing, settings.min_count, max_loss]
    # Rounded, as a forest that predicts in threads adds up its trees in any order.
    answers = target_of(
        original.model, original.outputs, sample, bool(settings.train)
    ).outputs.round(6)
    files = original.file, [*original.in_files.values()]
    return joblib.hash([answers, sample.records, sample.groupings, chosen, files])


def _audit_original(original: Original) -> Assessment:
    """Wrong lists show on a model that leaks, and hardly on the one that will be released."""
    settings = original.settings
    quick = [*original.quick_attacks, *(FILE_ATTACKS if settings.sharing == "file" else ())]
    attacks = quick if settings.attacks is None and settings.reference_models else settings.attacks
    references = min(settings.reference_models, _CHECKING_REFERENCES)
    settings = replace(settings, attacks=attacks, reference_models=references, may_stop_early=False)
    return original.audit(settings)


class _Searcher:
    def __init__(
        self, original: Original, search: Search, folder: Path, trier: Trier, step: Step, kept: Step
    ) -> None:
        self._original, self._search, self._folder = original, search, folder
        self._trier, self._step, self._kept = trier, step, kept
        self._tried: dict[str, Tried] = {}
        self._tries = 0

    def find(self) -> SearchResult:
        writer = Writer(self._original)
        for methods in ROUNDS:
            attempts: dict[str, Attempt] = {}
            for candidate in (each for method in methods for each in method(writer)):
                work = partial(self._trier.attempt, candidate)
                attempts[candidate.name] = attempt = self._once(f"try {candidate.name}", work)
                self._tried[candidate.name] = attempt.tried
            tried, left = [each.tried for each in attempts.values()], rules.MOST_TRIES - self._tries
            for finalist in rules.finalists(tried, self._search.limit, left):
                if found := self._test(attempts[finalist.name]):
                    return found
        return SearchResult(self._so_far(None))

    def _once(self, name: str, work: Callable[[], Any]) -> Any:
        """A release that was interrupted does not do it again."""
        return self._step(name, partial(self._kept, name, work))

    def _so_far(self, released: Released | None) -> Search:
        return replace(self._search, tried=[*self._tried.values()], released=released)

    def _test(self, attempt: Attempt) -> SearchResult | None:
        name = attempt.tried.name
        self._tried[name] = self._once(f"open {name}", partial(self._trier.as_recipient, attempt))
        if self._tried[name].fate != "passed-over":
            return None
        self._tries += 1
        audit = self._step(f"audit {name}", partial(self._audit, attempt))
        tried = self._tried[name] = rules.audited(attempt.tried, audit, self._search.limit)
        if tried.fate != "chosen":
            return None
        (file, content), recipe = attempt.model_file, self._folder / RECIPE
        again = replace(
            self._original.request, model=str(self._folder / file), train=f"{recipe}:train"
        )
        hashes = {name: sha256(each) for name, each in attempt.files.items()}
        with quietly():
            likeness = self._trier.likeness_of(attempt)
        released = Released(tried, audit, hashes, likeness, again.as_command())
        files = attempt.files | {RECIPE: attempt.recipe.encode()}
        return SearchResult(self._so_far(released), self._trier.opened(file, content).model, files)

    def _audit(self, attempt: Attempt) -> Assessment:
        """Of the very bytes of its file, with its recipe run from its source."""
        original = self._original
        audit = original.audit_file(*attempt.model_file, attempt.recipe.encode(), original.settings)
        return rules.allowing_for_tries(audit, self._tries)
