"""An exception for each error code of the API."""

from typing import Any


class TrawlError(Exception):
    """A failure, as the HTTP API would report it. Its text is for people, and may change."""

    code: str = ""
    node: str | None = None
    """The DAG node to blame, if one is."""
    trace_id: str | None = None
    """The request's name in the logs of the node, if it reached one."""
    trace: dict[str, Any] | None = None
    """The trace of a query with `debug` that failed as it ran."""


class BadRequestError(TrawlError):
    """The DAG, a parameter, a row or an argument is wrong. The same call would fail again."""

    code = "bad_request"


class UnauthorizedError(TrawlError):
    """The token does not allow the call."""

    code = "unauthorized"


class NotFoundError(TrawlError):
    """There is no such stored DAG, table or stream."""

    code = "not_found"


class TooLargeError(TrawlError):
    """The call is past a limit, which the message names."""

    code = "too_large"


class OverloadedError(TrawlError):
    """The node shed the call and did nothing. Do not repeat it at once."""

    code = "overloaded"


class InternalError(TrawlError):
    """The node failed, or its reply is damaged."""

    code = "internal"


class UnavailableError(TrawlError):
    """No node could be reached, or none is ready."""

    code = "unavailable"


class DeadlineError(TrawlError, TimeoutError):
    """The query's timeout or the call's deadline passed."""

    code = "timeout"


_BY_CODE = {kind.code: kind for kind in TrawlError.__subclasses__()}


def from_code(code: str, message: str, node: str | None) -> TrawlError:
    """Make the error that a node reported, whose code may be newer than this client."""
    error = _BY_CODE.get(code, TrawlError)(message)
    error.code = code
    error.node = node
    return error
