"""Requests that meet SQLite's write lock wait for it, and do not fail.

Prefect's transactions read first, and take the write lock later. If another writer came between,
SQLite refuses at once, whatever its timeout, and the server answers 503. Prefect's Python client
tries again, and its UI does not. So the server itself tries again, taking the lock first.
"""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from http import HTTPStatus

from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.settings import PREFECT_API_DATABASE_CONNECTION_URL
from sqlalchemy.ext.asyncio import AsyncSession, AsyncSessionTransaction
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_locks_first: ContextVar[bool] = ContextVar("locks_first", default=False)


class _Sqlite(AioSqliteConfiguration):
    @asynccontextmanager
    async def begin_transaction(
        self, session: AsyncSession, with_for_update: bool = False
    ) -> AsyncGenerator[AsyncSessionTransaction, None]:
        async with super().begin_transaction(
            session, with_for_update or _locks_first.get()
        ) as begun:
            yield begun


def use_waiting_database() -> None:
    """Before Prefect's app is made."""
    set_database_config(_Sqlite(connection_url=PREFECT_API_DATABASE_CONNECTION_URL.value()))


def waiting_for_the_lock(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        body, was_refused = await Request(scope, receive).body(), False

        async def unless_refused(message: Message) -> None:
            nonlocal was_refused
            was_refused |= message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
            if not was_refused:
                await send(message)

        try:
            await app(dict(scope), replaying(body, receive), unless_refused)
        except Exception:  # the app raises its error again once it has answered
            if not was_refused:
                raise
        if was_refused:
            token = _locks_first.set(True)
            try:
                await app(scope, replaying(body, receive), send)
            finally:
                _locks_first.reset(token)

    return answer


def replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
