"""Recording what each client of your own Flower app is sent and returns, for `audit_updates`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote
from zipfile import BadZipFile

import numpy as np
from flwr.app import Message
from flwr.common import parameters_to_ndarrays
from flwr.serverapp.strategy import Strategy

from heteromia.errors import InputError
from heteromia.runtime.files import replacing, user_path
from heteromia.runtime.folders import require_empty

Arrays = list[Any]
_SIDES = ("sent", "returned")


class Recorder(Strategy):
    """A strategy that does what the given one does, and saves every round of training.

    It takes those of `flwr.serverapp.strategy`, and the older ones of `flwr.server.strategy`.
    `folder` must be new or empty. Updates give away records, so only its owner can read it.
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
        self._begin({client.cid: parameters_to_ndarrays(ins.parameters) for client, ins in pairs})
        return pairs

    def aggregate_fit(self, server_round: int, results: Any, failures: Any) -> Any:
        for client, result in results:
            self._save(
                client.cid, self._sent[client.cid], parameters_to_ndarrays(result.parameters)
            )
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
            if sent := self._sent.get(client := reply.metadata.src_node_id):
                returned = _arrays_in(reply)
                order = sent if sent.keys() == returned.keys() else returned
                self._save(client, [*sent.values()], [returned[name] for name in order])
        return replies

    def _begin(self, sent: dict[object, Any]) -> None:
        self._round, self._sent = self._round + bool(sent), sent

    def _save(self, client: object, *sides: Sequence[Any]) -> None:
        pairs = zip(_SIDES, sides, strict=True)
        arrays = {f"{side}_{i}": array for side, each in pairs for i, array in enumerate(each)}
        path = self.folder / f"client-{quote(str(client), safe='')}" / f"{self._round:06}.npz"
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)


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
    return {(n, name): array.numpy() for n, record in records for name, array in record.items()}


def load_rounds(folder: str | Path) -> dict[int | str, list[tuple[Arrays, Arrays]]]:
    """For each client, by its node id, the (sent, returned) pairs of the rounds it answered."""
    found: dict[int | str, list[tuple[Arrays, Arrays]]] = {}
    for path in sorted(user_path(folder).glob("client-*/[0-9]*.npz")):
        name = unquote(path.parent.name.removeprefix("client-"))
        found.setdefault(int(name) if name.isdecimal() else name, []).append(_read(path))
    if not found:
        raise InputError(f"{folder} holds no rounds. Is it the folder that Recorder was given?")
    return found


def _read(path: Path) -> tuple[Arrays, Arrays]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            sent, returned = ([saved[n] for n in saved if n.startswith(side)] for side in _SIDES)
    except (OSError, ValueError, EOFError, BadZipFile):
        raise InputError(f"{path} is damaged, or cannot be read.") from None
    return sent, returned
