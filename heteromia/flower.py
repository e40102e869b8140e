"""Recording what each client of your own Flower app is sent and returns, for `audit_updates`."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote
from zipfile import BadZipFile

import numpy as np
from flwr.app import Message
from flwr.common import parameters_to_ndarrays
from flwr.serverapp.strategy import Strategy

from heteromia.arrays import SharedRound
from heteromia.errors import InputError
from heteromia.runtime.files import replacing, user_path, write_text
from heteromia.runtime.folders import require_empty

Arrays = list[Any]
_SIDES = ("sent", "returned")


class Recorder(Strategy):
    """A Flower strategy that does what the given one does, and saves every round of training.

    Args:
        strategy: One from `flwr.serverapp.strategy`, or an older one from `flwr.server.strategy`.
        folder: A new or empty folder. Updates give away records, so only its owner can read it.

    Examples:
        >>> from flwr.serverapp.strategy import FedAvg
        >>> from heteromia.flower import Recorder
        >>> strategy = Recorder(FedAvg(), "recorded")  # then start it as you would FedAvg
    """

    def __init__(self, strategy: Any, folder: str | Path) -> None:
        self.strategy, self.folder = strategy, require_empty(folder)
        self._round = 0
        self._sent: dict[object, Any] = {}

    def __getattr__(self, name: str) -> Any:
        if name == "strategy":  # not set yet, as while it is copied
            raise AttributeError(name)
        return getattr(self.strategy, name)

    def start(self, grid: Any, *arguments: Any, **options: Any) -> Any:
        """The strategy's own loop, which it may have replaced, on a grid that is listened to."""
        return self.strategy.start(_Listening(grid, self), *arguments, **options)

    def configure_train(self, *arguments: Any, **options: Any) -> list[Message]:
        return self.note_sent(self.strategy.configure_train(*arguments, **options))

    def aggregate_train(self, server_round: int, replies: Iterable[Message]) -> Any:
        return self.strategy.aggregate_train(server_round, self.note_replies(replies))

    def configure_evaluate(self, *arguments: Any, **options: Any) -> Any:
        return self.strategy.configure_evaluate(*arguments, **options)

    def aggregate_evaluate(self, *arguments: Any, **options: Any) -> Any:
        return self.strategy.aggregate_evaluate(*arguments, **options)

    def summary(self) -> None:
        self.strategy.summary()

    def configure_fit(self, *arguments: Any, **options: Any) -> Any:
        pairs = self.strategy.configure_fit(*arguments, **options)
        self._begin({client.cid: ins.parameters for client, ins in pairs})
        return pairs

    def aggregate_fit(self, server_round: int, results: Any, failures: Any) -> Any:
        for client, result in results:
            self._save_reply(client.cid, {"num_examples": result.num_examples, **result.metrics})
            with _unless_unreadable():
                sides = self._sent[client.cid], result.parameters
                self._save(client.cid, *map(parameters_to_ndarrays, sides))
        return self.strategy.aggregate_fit(server_round, results, failures)

    def note_sent(self, given: Iterable[Message]) -> list[Message]:
        messages = list(given)
        training = [m for m in messages if m.metadata.message_type.partition(".")[0] == "train"]
        self._begin({each.metadata.dst_node_id: _arrays_in(each) for each in training})
        return messages

    def note_replies(self, given: Iterable[Message]) -> list[Message]:
        """Before the strategy has them, since some clip the updates in place."""
        replies = list(given)
        for reply in (each for each in replies if not each.has_error()):
            if (client := reply.metadata.src_node_id) not in self._sent:
                continue
            content = reply.content
            records: list[Any] = [
                *content.metric_records.values(),
                *content.config_records.values(),
            ]
            self._save_reply(client, {key: each[key] for each in records for key in each})
            sent, returned = self._sent[client], _arrays_in(reply)
            order = sent if sent.keys() == returned.keys() else returned
            with _unless_unreadable():
                sides = sent.values(), [returned[name] for name in order]
                self._save(client, *([array.numpy() for array in side] for side in sides))
        return replies

    def _begin(self, sent: dict[object, Any]) -> None:
        self._round, self._sent = self._round + bool(sent), sent

    def _path(self, client: object, suffix: str) -> Path:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder / f"client-{quote(str(client), safe='')}" / f"{self._round:06}.{suffix}"

    def _save(self, client: object, sent: Sequence[Any], returned: Sequence[Any]) -> None:
        if not (sent and returned) or all(array.dtype == np.uint8 for array in returned):
            raise TypeError("they are empty, or a model's file as bytes")
        pairs = zip(_SIDES, (sent, returned), strict=True)
        arrays = {f"{side}_{i}": array for side, each in pairs for i, array in enumerate(each)}
        with replacing(self._path(client, "npz")) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def _save_reply(self, client: object, values: Mapping[str, Any]) -> None:
        """Bytes are left out: they can be a secure aggregation's keys."""
        write_text(self._path(client, "json"), json.dumps(dict(values), default=_without_bytes))


def _without_bytes(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else None


@contextmanager
def _unless_unreadable() -> Iterator[None]:
    """Watching must never stop the training."""
    try:
        yield
    except (TypeError, ValueError, EOFError):
        warnings.warn(
            "These replies are not arrays of weights, as with a strategy for trees, so Recorder "
            "keeps only their metrics and audit_updates cannot audit them. Training goes on.",
            stacklevel=1,
        )


class _Listening:
    def __init__(self, grid: Any, recorder: Recorder) -> None:
        self._grid, self._recorder = grid, recorder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._grid, name)

    def send_and_receive(self, messages: Iterable[Message], **options: Any) -> list[Message]:
        sent = self._recorder.note_sent(messages)
        return self._recorder.note_replies(self._grid.send_and_receive(sent, **options))


def _arrays_in(message: Message) -> dict[tuple[int, str], Any]:
    records = enumerate(message.content.array_records.values())
    return {(n, name): copy(array) for n, record in records for name, array in record.items()}


def load_rounds(folder: str | Path) -> dict[int | str, list[tuple[Arrays, Arrays]]]:
    """Read the rounds that a `Recorder` saved.

    Where all clients returned the same arrays, as SecAgg+ makes them do, `audit_updates` knows that
    those pairs are the shared models.

    Args:
        folder: The one that the `Recorder` was given.

    Returns:
        For each client, by its node id, the (sent, returned) pairs of the rounds that it answered.
            One client's list is the `rounds` of `audit_updates`.

    Examples:
        >>> from heteromia.flower import load_rounds
        >>> by_client = load_rounds("rounds")
    """
    by_round: dict[str, dict[int | str, tuple[Arrays, Arrays]]] = {}
    for path in sorted(user_path(folder).glob("client-*/[0-9]*.npz")):
        by_round.setdefault(path.name, {})[_client_of(path)] = _read(path)
    if not by_round:
        raise InputError(f"{folder} holds no rounds. Is it the folder that Recorder was given?")
    found: dict[int | str, list[tuple[Arrays, Arrays]]] = {}
    for _, pairs in sorted(by_round.items()):
        is_shared = _are_one_aggregate([*pairs.values()])
        for client, pair in pairs.items():
            found.setdefault(client, []).append(SharedRound(pair) if is_shared else pair)
    return found


def load_replies(folder: str | Path) -> dict[int | str, list[dict[str, Any]]]:
    """Read what else the clients sent. Node ids are random, so this tells which site a node is.

    Args:
        folder: The one that the `Recorder` was given.

    Returns:
        For each client, by its node id, the metrics and config of each of its replies. It is empty
            for a folder that was recorded without them.

    Examples:
        >>> from heteromia.flower import load_replies
        >>> by_client = load_replies("rounds")
    """
    found: dict[int | str, list[dict[str, Any]]] = {}
    if not any(user_path(folder).glob("client-*")):
        raise InputError(f"{folder} holds no rounds. Is it the folder that Recorder was given?")
    for path in sorted(user_path(folder).glob("client-*/[0-9]*.json")):
        try:
            found.setdefault(_client_of(path), []).append(json.loads(path.read_bytes()))
        except (OSError, ValueError):
            raise InputError(f"{path} is damaged, or cannot be read.") from None
    return found


def _client_of(path: Path) -> int | str:
    name = unquote(path.parent.name.removeprefix("client-"))
    return int(name) if name.isdecimal() else name


def _are_one_aggregate(pairs: list[tuple[Arrays, Arrays]]) -> bool:
    (sent, first), *others = pairs
    is_unanimous = bool(others) and all(_are_equal(first, returned) for _, returned in others)
    return is_unanimous and not _are_equal(sent, first)


def _are_equal(these: Arrays, those: Arrays) -> bool:
    return len(these) == len(those) and all(map(np.array_equal, these, those))


def _read(path: Path) -> tuple[Arrays, Arrays]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            sent, returned = ([saved[n] for n in saved if n.startswith(side)] for side in _SIDES)
    except (OSError, ValueError, EOFError, BadZipFile):
        raise InputError(f"{path} is damaged, or cannot be read.") from None
    return sent, returned
