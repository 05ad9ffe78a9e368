"""Chooses the node for a call, and what follows a failure. It does no I/O, so both clients share it."""

from __future__ import annotations

import os
import random
import re
import threading
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import grpc

from . import _replies, _requests
from ._errors import (
    BadRequestError,
    DeadlineError,
    InternalError,
    NotFoundError,
    TooLargeError,
    TrawlError,
    UnauthorizedError,
    UnavailableError,
)
from ._table import DAMAGE

T = TypeVar("T")

_AVOID_FOR = 5.0  # seconds for which a node that was unavailable is called only for want of another
_PROBE_WITHIN = 1.0  # seconds that a node has to show that it lives, if there is another to write to
_CLOCK_STEP = 0.002  # seconds by which gRPC may round a deadline
_LONGEST = 1e8  # seconds; gRPC takes a far later deadline for one in the past

_OPTIONS = [
    ("grpc.lb_policy_name", "round_robin"),  # over the addresses of one host name
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
]

_KINDS: dict[grpc.StatusCode, type[TrawlError]] = {
    grpc.StatusCode.UNAUTHENTICATED: UnauthorizedError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: TooLargeError,
    grpc.StatusCode.UNIMPLEMENTED: NotFoundError,
    grpc.StatusCode.DEADLINE_EXCEEDED: DeadlineError,
    grpc.StatusCode.UNAVAILABLE: UnavailableError,
    grpc.StatusCode.CANCELLED: UnavailableError,
}


@dataclass
class _Node:
    address: str
    channel: Any = None  # opened by the first call, so in the caller's process and event loop
    avoid_until: float = 0.0


class Exchange(NamedTuple):
    """A request for the client to send."""

    channel: Any
    method: str
    request: bytes
    timeout: float | None


class Outcome(NamedTuple):
    """The messages that came back, and the status that ended them unless it is OK."""

    messages: list[bytes]
    error: tuple[grpc.StatusCode, str | None] | None


Steps = Generator[Exchange, Outcome, T]
"""A call: it yields what to send, is told what came of it, and returns the result."""


@dataclass
class _Call(Generic[T]):
    method: str
    request: bytes
    read: Callable[[list[bytes]], T]
    end: float | None  # the deadline, by time.monotonic


class _Unreached(UnavailableError):
    """The node did no work on the call, or died at it."""


class Nodes:
    """Nodes that give the same answers."""

    def __init__(
        self,
        addresses: str | Iterable[str],
        token: str | None,
        tls: bool,
        ca_file: str | os.PathLike[str] | None,
        channels: Any,  # grpc or grpc.aio
        options: Iterable[tuple[str, int]] = (),
    ) -> None:
        listed = addresses.split(",") if isinstance(addresses, str) else addresses
        self._nodes = [_Node(_checked(address)) for address in dict.fromkeys(a.strip() for a in listed)]
        if not self._nodes:
            raise BadRequestError("there are no addresses")
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise BadRequestError("the token has characters that are not printable ASCII")
        self.metadata = (("authorization", f"Bearer {token}"),) if token else None
        roots = None if ca_file is None else _certificates(ca_file)
        self._credentials = grpc.ssl_channel_credentials(roots) if tls or roots else None
        self._channels = channels
        self._options = [*_OPTIONS, *options]
        self._lock = threading.Lock()
        self._closed = False

    def close(self) -> list[Any]:
        """Refuse further calls, and return the channels to close."""
        with self._lock:
            self._closed = True
            return [node.channel for node in self._nodes if node.channel is not None]

    def read(
        self,
        method: str,
        request: bytes,
        read: Callable[[list[bytes]], T],
        deadline: float | None,
        overdue: float | None,
    ) -> Steps[T]:
        """Make a call that does no harm twice. After `overdue` seconds a silent node gives way to another."""
        _, result = yield from self._first_to_answer(_Call(method, request, read, _end(deadline)), overdue)
        return result

    def write(self, method: str, request: bytes, read: Callable[[list[bytes]], T], deadline: float | None) -> Steps[T]:
        """Make a call once. gRPC does not tell whether a failed call was sent, so first find a node that lives."""
        node, end = self._nodes[0], _end(deadline)
        if len(self._nodes) > 1:
            probe = _Call("Query", _requests.EMPTY, _replies.anything, end)
            node, _ = yield from self._first_to_answer(probe, _PROBE_WITHIN)
        try:
            return (yield from self._attempt(node, _Call(method, request, read, end), None))
        except _Unreached as error:
            raise UnavailableError(f"{error}; the batch may or may not have been stored") from None

    def _first_to_answer(self, call: _Call[T], overdue: float | None) -> Steps[tuple[_Node, T]]:
        now = time.monotonic()
        untried = sorted(self._nodes, key=lambda node: (node.avoid_until > now, random.random()))
        repeated = False  # at most two nodes work on a call, or a cluster in trouble would get each many times
        while True:
            node = untried.pop(0)
            try:
                return node, (yield from self._attempt(node, call, overdue if untried and not repeated else None))
            except _Unreached as error:
                if not untried:
                    raise UnavailableError(str(error)) from None
            except UnavailableError:
                if repeated or not untried:
                    raise
                repeated = True

    def _attempt(self, node: _Node, call: _Call[T], overdue: float | None) -> Steps[T]:
        timeout = None if call.end is None else call.end - time.monotonic()
        if timeout is not None and timeout <= 0:
            raise DeadlineError("the deadline passed")
        hurried = overdue is not None and overdue < (_LONGEST if timeout is None else timeout)
        method = f"/trawl.v1.Trawl/{call.method}"
        limit, start = overdue if hurried else timeout, time.monotonic()
        outcome = yield Exchange(self._channel(node), method, call.request, limit)
        if outcome.error and limit is not None and time.monotonic() - start >= limit - _CLOCK_STEP:
            # At the deadline the node resets the stream, which gRPC may notice first and report as CANCELLED.
            outcome = Outcome(outcome.messages, (grpc.StatusCode.DEADLINE_EXCEEDED, "the deadline passed"))
        try:
            return _settle(node.address, call.read, outcome, hurried)
        except UnavailableError:
            node.avoid_until = time.monotonic() + _AVOID_FOR
            raise

    def _channel(self, node: _Node) -> Any:
        with self._lock:
            if self._closed:
                raise UnavailableError("the client is closed")
            if node.channel is None and self._credentials is None:
                node.channel = self._channels.insecure_channel(f"dns:///{node.address}", self._options)
            elif node.channel is None:
                node.channel = self._channels.secure_channel(f"dns:///{node.address}", self._credentials, self._options)
            return node.channel


def _checked(address: str) -> str:
    match = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\]):([0-9]{1,5})", address)
    if not match or not 0 < int(match[1]) < 65536:
        raise BadRequestError(f"{address!r} is not HOST:PORT, such as 127.0.0.1:7701")
    return address


def _certificates(path: str | os.PathLike[str]) -> bytes:
    try:
        pem = Path(path).read_bytes()
    except OSError as error:
        raise BadRequestError(f"ca_file: {error}") from error
    if b"-----BEGIN CERTIFICATE-----" not in pem:
        raise BadRequestError(f"{path} holds no PEM certificate")
    return pem


def _end(deadline: float | None) -> float | None:
    return None if deadline is None else time.monotonic() + min(_LONGEST, deadline)


def _settle(address: str, read: Callable[[list[bytes]], T], outcome: Outcome, hurried: bool) -> T:
    """A whole reply counts however its stream ended: a node that drains answers, and then says UNAVAILABLE."""
    try:
        return read(outcome.messages)
    except DAMAGE as error:
        raise InternalError(f"the reply of {address} is damaged: {error}") from None
    except _replies.Unfinished:
        pass
    if outcome.error is None:
        raise _Unreached(f"{address} ended the call without an answer")
    code, details = outcome.error
    kind = _KINDS.get(code, InternalError)
    if kind is DeadlineError and hurried:
        raise UnavailableError(f"{address} did not answer in time")
    raise (_Unreached if kind is UnavailableError else kind)(f"{address}: {details}")
