"""An audit's finished refits, kept until it ends, so that one which is cut short can carry on.

They are models' answers for each record. So they lie in the cache, which only its owner can enter,
and are deleted as soon as the audit has ended.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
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
from heteromia.runtime.cache import Cache, shared_folder
from heteromia.runtime.cluster import DaskPool
from heteromia.runtime.fingerprints import Fingerprint, fingerprint
from heteromia.runtime.pool import Pool, WorkerDied

_KIND, _ATTEMPTS = "refits", 3


class Checkpoints:
    def __init__(self, model: Adapter, answers: object, settings: AuditSettings) -> None:
        """`answers` tell this model from another with the same settings."""
        self._model, self._answers, self._settings = model, answers, settings
        self._in_memory: dict[object, Any] = {}
        """In place of a cache. An audit that may stop early asks for the first refits again."""
        self._are_own = settings.checkpoint_files is None
        self.files: set[Path] = (
            set() if settings.checkpoint_files is None else settings.checkpoint_files
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._are_own and (error is None or isinstance(error, InputError)):
            for path in self.files:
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

    def get(self, key: object, compute: Callable[[], Any]) -> Any:
        if not self._cache:
            if (found := self._in_memory.get(key)) is None:
                found = compute()
            if self._settings.may_stop_early:
                self._in_memory[key] = found
            return found
        self.files.add(self._cache.path(_KIND, key, ".npz"))
        if (found := self._cache.find(_KIND, key)) is None:
            found = compute()
            with suppress(OSError):  # on a full disk it goes on, and cannot resume
                self._cache.put(_KIND, key, found)
        return found


class ResumingPool(Pool):
    """Computes only the refits of a sample that have no checkpoint: on a pool, or else here."""

    def __init__(self, pool: Pool | None, checkpoints: Checkpoints, sample: Sample) -> None:
        self._pool, self._checkpoints, self._key = pool, checkpoints, checkpoints.key_for(sample)
        self.workers = pool.workers if pool else 1

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        key = self._key, joblib.hash(arguments)
        if isinstance(self._pool, DaskPool):  # whose workers may have other versions
            function = partial(self._checkpoints.code.call, function)
        return self._checkpoints.get(key, partial(self._computed, function, *arguments))

    def map(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        if self._pool:
            return super().map(function, calls)
        return starmap(partial(self.call, function), calls)

    def _computed(self, function: Callable[..., Floats], *arguments: Any) -> Floats:
        for _ in range(_ATTEMPTS):
            with suppress(WorkerDied):
                found = (
                    self._pool.call(function, *arguments) if self._pool else function(*arguments)
                )
                return found.astype(np.float32, copy=False)
        raise RunFailed(
            f"A worker died {_ATTEMPTS} times while it refitted the model, by a crash or for lack "
            "of memory. Start the same audit with fewer workers, and it carries on from here."
        )

    def close(self) -> None:
        """The pool is the audit's, which closes it."""
