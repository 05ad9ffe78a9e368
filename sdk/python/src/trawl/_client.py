"""The blocking client and the asyncio one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Self, TypeVar

import grpc

from . import _replies, _requests
from ._nodes import Exchange, Nodes, Outcome, Steps
from ._requests import Rows
from ._results import Applied, Response

T = TypeVar("T")

_DEFAULT_TIMEOUT = 0.5  # the node's own, in seconds
_GRACE = 0.25  # how long past a query's timeout a node that lives may take to answer
_STATUS_WITHIN = 5.0


def _overdue(timeout: float | None, why: list[str]) -> float | None:
    return None if why else (timeout or _DEFAULT_TIMEOUT) + _GRACE  # why has a deadline of its own


def _ids(why: Iterable[str | int]) -> list[str]:
    return [why] if isinstance(why, str) else [str(one) for one in why]


class Client:
    """Calls Trawl. Make one and share it between threads. A call that fails raises a `TrawlError`."""

    def __init__(
        self,
        addresses: str | Iterable[str],
        *,
        token: str | None = None,
        tls: bool = False,
        ca_file: str | os.PathLike[str] | None = None,
    ) -> None:
        """Connect at the first call, so no node needs to be up yet.

        Args:
            addresses: HOST:PORT of the `--rpc` port of one or more nodes that give the same answers.
            token: The query token or, for anything but queries, the admin token.
            tls: Use TLS, and trust gRPC's default roots.
            ca_file: Use TLS, and trust only the certificates in this PEM file.
        """
        # The option has the calling thread read its own replies, which spares each call a new thread.
        self._nodes = Nodes(addresses, token, tls, ca_file, grpc, [("SingleThreadedUnaryStream", 1)])

    def query(
        self,
        dag: str | Mapping[str, Any],
        params: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
        deadline: float | None = None,
        now: datetime | None = None,
        partial: bool = False,
        variant: str | None = None,
        debug: int = 0,
        why: Iterable[str | int] = (),
    ) -> Response:
        """Run a DAG, on another node if the first is unavailable.

        Args:
            dag: The name of a stored DAG or an experiment, or a DAG as a dict.
            params: The values of its parameters.
            timeout: The seconds that a node may work: 0.5 by default.
            deadline: The seconds that the whole call may take, retries included. The node stops then too.
            now: What `now()` returns in expressions. It needs a time zone.
            partial: Accept an answer from fewer than all shards.
            variant: Force one of the experiment's variants.
            debug: Ask for a trace with so many candidates of each node. True is 20.
            why: Ids of which to explain, node by node, what became of them.
        """
        ids = _ids(why)
        request = _requests.query(dag, params, timeout, now, partial, variant, debug, ids)
        return self._run(self._nodes.read("Query", request, _replies.response, deadline, _overdue(timeout, ids)))

    def update(self, table: str, rows: Rows, *, deadline: float | None = None) -> Applied:
        """Send dicts, or the rows of a data frame, to a table as one batch of updates.

        The batch is never sent twice. After `UnavailableError` or `DeadlineError` it may have been stored.
        """
        return self._run(self._nodes.write("Update", _requests.update(table, rows), _replies.applied, deadline))

    def send_events(self, stream: str, rows: Rows, *, deadline: float | None = None) -> Applied:
        """Send a batch of events to all the tables that a stream feeds. The rest is as for `update`.

        If each event has an `_id`, you may send a batch that failed again.
        """
        return self._run(self._nodes.write("Events", _requests.events(stream, rows), _replies.applied, deadline))

    def status(self, *, deadline: float | None = None) -> dict[str, Any]:
        """Ask one node for the body of GET /v1/status."""
        return self._run(self._nodes.read("Status", _requests.EMPTY, _replies.status, deadline, _STATUS_WITHIN))

    def close(self) -> None:
        """End the connections. Calls under way, and later ones, raise `UnavailableError`."""
        for channel in self._nodes.close():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, steps: Steps[T]) -> T:
        exchange = next(steps)
        while True:
            try:
                exchange = steps.send(self._send(exchange))
            except StopIteration as done:
                result: T = done.value
                return result

    def _send(self, x: Exchange) -> Outcome:
        messages: list[bytes] = []
        try:
            messages.extend(x.channel.unary_stream(x.method)(x.request, x.timeout, self._nodes.metadata))
        except grpc.RpcError as error:
            return Outcome(messages, (error.code(), error.details()))
        except ValueError as error:  # another thread has closed the channel
            return Outcome(messages, (grpc.StatusCode.CANCELLED, str(error)))
        return Outcome(messages, None)


class AsyncClient:
    """`Client` for asyncio. Use it on one event loop. Cancelling a query stops the node's work on it."""

    def __init__(
        self,
        addresses: str | Iterable[str],
        *,
        token: str | None = None,
        tls: bool = False,
        ca_file: str | os.PathLike[str] | None = None,
    ) -> None:
        self._nodes = Nodes(addresses, token, tls, ca_file, grpc.aio)

    async def query(
        self,
        dag: str | Mapping[str, Any],
        params: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
        deadline: float | None = None,
        now: datetime | None = None,
        partial: bool = False,
        variant: str | None = None,
        debug: int = 0,
        why: Iterable[str | int] = (),
    ) -> Response:
        """See `Client.query`."""
        ids = _ids(why)
        request = _requests.query(dag, params, timeout, now, partial, variant, debug, ids)
        return await self._run(self._nodes.read("Query", request, _replies.response, deadline, _overdue(timeout, ids)))

    async def update(self, table: str, rows: Rows, *, deadline: float | None = None) -> Applied:
        """See `Client.update`."""
        return await self._run(self._nodes.write("Update", _requests.update(table, rows), _replies.applied, deadline))

    async def send_events(self, stream: str, rows: Rows, *, deadline: float | None = None) -> Applied:
        """See `Client.send_events`."""
        return await self._run(self._nodes.write("Events", _requests.events(stream, rows), _replies.applied, deadline))

    async def status(self, *, deadline: float | None = None) -> dict[str, Any]:
        """See `Client.status`."""
        return await self._run(self._nodes.read("Status", _requests.EMPTY, _replies.status, deadline, _STATUS_WITHIN))

    async def close(self) -> None:
        """End the connections. Calls under way are cancelled, and later ones raise `UnavailableError`."""
        for channel in self._nodes.close():
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, steps: Steps[T]) -> T:
        exchange = next(steps)
        while True:
            try:
                exchange = steps.send(await self._send(exchange))
            except StopIteration as done:
                result: T = done.value
                return result

    async def _send(self, x: Exchange) -> Outcome:
        messages: list[bytes] = []
        call = x.channel.unary_stream(x.method)(x.request, timeout=x.timeout, metadata=self._nodes.metadata)
        try:
            async for message in call:
                messages.append(message)
        except grpc.RpcError as error:
            return Outcome(messages, (error.code(), error.details()))
        return Outcome(messages, None)
