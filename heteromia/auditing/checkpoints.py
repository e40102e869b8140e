"""An audit's finished refits, kept until it ends, so that one which is cut short can carry on.

They are models' answers for each record. So they lie in the cache, which only its owner can enter,
and are deleted as soon as the audit has ended and its folder is whole.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from copy import deepcopy
from functools import cached_property, partial
from itertools import starmap
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
import sklearn

from heteromia.adapters.protocol import Adapter
from heteromia.arrays import Floats
from heteromia.auditing.settings import AuditSettings
from heteromia.errors import InputError, RunFailed
from heteromia.evaluation.sample import Sample
from heteromia.runtime.cache import Cache, kept_work, shared_folder
from heteromia.runtime.cluster import DaskPool
from heteromia.runtime.fingerprints import Fingerprint, fingerprint
from heteromia.runtime.finishing import once_finished, until_finished
from heteromia.runtime.pool import Pool, WorkerDied

_KIND, _ATTEMPTS = "refits", 3
_ROUNDING = 1e-6


class Checkpoints:
    def __init__(self, model: Adapter, answers: object, settings: AuditSettings) -> None:
        """`answers` tell this model from another with the same settings."""
        self._model, self._answers, self._settings = model, answers, settings
        self._in_memory: dict[object, Any] = {}
        """In place of a cache. An audit that may stop early asks for the first refits again."""
        self._files: set[Path] = set()
        self.tokens: dict[str, str] = {}
        """For each sample's key, the token of the refits that this audit may use."""
        self._ending = ExitStack()

    def __enter__(self) -> Self:
        self._ending.enter_context(until_finished())
        once_finished(self._delete)
        return self

    def __exit__(self, *error: Any) -> None:
        self._ending.__exit__(*error)

    def _delete(self) -> None:
        for path in self._files:
            with suppress(OSError):
                path.unlink()

    @cached_property
    def _cache(self) -> Cache | None:
        with suppress(InputError):  # an audit does not need a home that it can write to
            return Cache(shared_folder()) if self._settings.cache else None
        return None

    @cached_property
    def code(self) -> Fingerprint:
        """Of whatever does the refitting."""
        return fingerprint(self._settings.train or self._model.model)

    def key_for(self, sample: Sample) -> str:
        """Changes with anything but the training rows and the seed that could change a refit."""
        rows = sample.features, sample.labels
        if not self._cache:
            return str(joblib.hash(rows))
        # A fitted model's pickle differs from run to run, so it goes by its settings and answers.
        model = self._model.describe(set()), self.code.packages, self._answers
        recipe = self.code.digest if self._settings.train else None
        return str(joblib.hash([rows, model, recipe, sklearn.get_config()]))

    def find(self, key: object) -> Any:
        if not self._cache:
            return self._in_memory.get(key)
        self._files.add(self._cache.path(_KIND, key, ".npz"))
        return self._cache.find(_KIND, key)

    def keep(self, key: object, value: object) -> None:
        if self._cache:
            with suppress(OSError):  # on a full disk it goes on, and cannot resume
                self._cache.put(_KIND, key, value)
        elif self._settings.may_stop_early:
            self._in_memory[key] = value

    def get(self, key: object, compute: Callable[[], Any]) -> Any:
        if (value := self.find(key)) is None:
            self.keep(key, value := compute())
        return value


class ResumingPool(Pool):
    """Computes only the refits of a sample that have no checkpoint: on a pool, or else here.

    No key can show what a recipe reads from files or modules. So one model of an earlier start is
    trained again, and that start's others, which carry its token, are used only if it agrees.
    """

    def __init__(self, pool: Pool | None, checkpoints: Checkpoints, sample: Sample) -> None:
        self._pool, self._checkpoints, self._key = pool, checkpoints, checkpoints.key_for(sample)
        self.workers = pool.workers if pool else 1

    def map(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        """Each call has the arguments of a learner's `fit_and_predict`."""
        calls = list(calls)
        if isinstance(self._pool, DaskPool):  # whose workers may have other versions
            function = partial(self._checkpoints.code.call, function)
        if self._key not in self._checkpoints.tokens:
            token = self._confirmed_token(function, calls) or uuid.uuid4().hex
            self._checkpoints.tokens[self._key] = token
        if self._pool:
            return super().map(function, calls)
        return starmap(partial(self.call, function), calls)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        key, token = (self._key, joblib.hash(arguments)), self._checkpoints.tokens[self._key]
        kept_token, answers = self._checkpoints.find(key) or (None, None)
        if kept_token != token:
            answers = self._computed(function, *arguments)
            self._checkpoints.keep(key, (token, answers))
        return answers

    def _confirmed_token(
        self, function: Callable[..., Floats], calls: list[tuple[Any, ...]]
    ) -> str | None:
        for arguments in calls:
            if kept := self._checkpoints.find((self._key, joblib.hash(arguments))):
                (token, answers), (training, scored, rngs) = kept, arguments
                again = self._computed(function, training[:1], scored, deepcopy(rngs[:1]))
                agrees = np.allclose(again[0], answers[0], _ROUNDING, _ROUNDING, equal_nan=True)
                return str(token) if agrees else None
        return None

    def _computed(self, function: Callable[..., Floats], *arguments: Any) -> Floats:
        for _ in range(_ATTEMPTS):
            with suppress(WorkerDied):
                found = (
                    self._pool.call(function, *arguments) if self._pool else function(*arguments)
                )
                return found.astype(np.float32, copy=False)
        raise RunFailed(
            f"A worker died {_ATTEMPTS} times while it refitted the model, by a crash or for lack "
            f"of memory. Start the same audit with fewer workers.{kept_work()}"
        )

    def close(self) -> None:
        """The pool is the audit's, which closes it."""
