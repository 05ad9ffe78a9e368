"""The Python client of Trawl.

>>> trawl.Client("127.0.0.1:7701").query("feed", {"user": "17850"})["page"].ids
"""

from ._client import AsyncClient, Client
from ._errors import (
    BadRequestError,
    DeadlineError,
    InternalError,
    NotFoundError,
    OverloadedError,
    TooLargeError,
    TrawlError,
    UnauthorizedError,
    UnavailableError,
)
from ._results import Applied, Output, Response

__all__ = [
    "Applied",
    "AsyncClient",
    "BadRequestError",
    "Client",
    "DeadlineError",
    "InternalError",
    "NotFoundError",
    "Output",
    "OverloadedError",
    "Response",
    "TooLargeError",
    "TrawlError",
    "UnauthorizedError",
    "UnavailableError",
]
