"""Turns Python's, NumPy's and pandas' values into the messages of requests."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, ValuesView
from collections.abc import Set as AbstractSet
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeAlias
from uuid import UUID

import numpy as np
from flatbuffers import Builder

from . import trawl_generated as fb
from ._errors import BadRequestError

if TYPE_CHECKING:
    import pandas as pd

Rows: TypeAlias = "Iterable[Mapping[str, Any]] | pd.DataFrame"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

EMPTY = b"\x08\x00\x00\x00\x04\x00\x04\x00\x04\x00\x00\x00"
"""A table with no fields: the offset of the root, a vtable and the table."""


def query(
    dag: str | Mapping[str, Any],
    params: Mapping[str, Any] | None,
    timeout: float | None,
    now: datetime | None,
    partial: bool,
    variant: str | None,
    debug: int,
    why: list[str],
) -> bytes:
    if timeout is not None and not timeout > 0:
        raise BadRequestError(f"timeout is {timeout}; give seconds above 0")
    if now is not None and now.utcoffset() is None:
        raise BadRequestError("now has no time zone")
    b = Builder(256)
    offsets: list[tuple[Callable[[Builder, int], None], int]] = []
    if isinstance(dag, str):
        offsets.append((fb.QueryRequestAddStored, _string(b, dag)))
    else:
        offsets.append((fb.QueryRequestAddDag, b.CreateString(_json(dag, "the DAG"))))
    if params:
        offsets.append((fb.QueryRequestAddJsonParams, b.CreateString(_json(params, "the parameters"))))
    if variant:
        offsets.append((fb.QueryRequestAddVariant, _string(b, variant)))
    if ids := [_string(b, one) for one in why]:
        fb.QueryRequestStartWhyVector(b, len(ids))
        for one in reversed(ids):
            b.PrependUOffsetTRelative(one)
        offsets.append((fb.QueryRequestAddWhy, b.EndVector()))
    fb.QueryRequestStart(b)
    for add, offset in offsets:
        add(b, offset)
    if timeout is not None:
        fb.QueryRequestAddTimeoutNs(b, math.ceil(min(timeout * 1e9, 2**62)))
    if now is not None:
        fb.QueryRequestAddNow(b, (now - _EPOCH) // timedelta(microseconds=1))
    if partial:
        fb.QueryRequestAddPartial(b, True)
    if debug > 0:
        fb.QueryRequestAddDebug(b, 20 if debug is True else min(debug, 2**31 - 1))
    return _finish(b, fb.QueryRequestEnd(b))


def update(table: str, rows: Rows) -> bytes:
    b = Builder(256)
    lines, name = b.CreateByteVector(_lines(rows)), _string(b, table)
    fb.UpdateRequestStart(b)
    fb.UpdateRequestAddTableName(b, name)
    fb.UpdateRequestAddLines(b, lines)
    return _finish(b, fb.UpdateRequestEnd(b))


def events(stream: str, rows: Rows) -> bytes:
    b = Builder(256)
    lines, name = b.CreateByteVector(_lines(rows)), _string(b, stream)
    fb.EventsRequestStart(b)
    fb.EventsRequestAddStream(b, name)
    fb.EventsRequestAddLines(b, lines)
    return _finish(b, fb.EventsRequestEnd(b))


def _string(b: Builder, text: str) -> int:
    try:
        return int(b.CreateString(text))
    except UnicodeError as error:
        raise BadRequestError(str(error)) from None


def _finish(b: Builder, root: int) -> bytes:
    b.Finish(root)
    return bytes(b.Output())


def _lines(rows: Rows) -> bytes:
    pandas = sys.modules.get("pandas")  # optional, and loaded already if the caller has a frame
    lines = []
    for n, row in enumerate(_records(rows) if pandas and isinstance(rows, pandas.DataFrame) else rows, 1):
        if not isinstance(row, Mapping):
            raise BadRequestError(f"line {n} is a {type(row).__name__}; give a list of dicts, or a data frame")
        cells = {name: None if isinstance(x, float) and math.isnan(x) else x for name, x in row.items()}
        lines.append(_json(cells, f"line {n}") + b"\n")
    return b"".join(lines)


def _records(frame: Any) -> Iterator[dict[str, Any]]:
    """Read a frame column by column: by rows, pandas would make floats of the integers beside floats."""
    if keys := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(keys)
    if frame.columns.has_duplicates:
        raise BadRequestError(f"the frame has the column {frame.columns[frame.columns.duplicated()][0]!r} twice")
    columns = [column.array for _, column in frame.items()]
    return (dict(zip(frame.columns, cells, strict=True)) for cells in zip(*columns, strict=True))


def _plain(x: object) -> object:
    """Stand in for a value that json does not know."""
    pandas = sys.modules.get("pandas")
    if x is np.ma.masked or (pandas and (x is pandas.NA or x is pandas.NaT)):
        return None
    if isinstance(x, np.datetime64):
        return None if np.isnat(x) else str(x.astype("M8[us]")) + "Z"
    if isinstance(x, np.floating):
        return None if np.isnan(x) else float(str(x))  # a float32's 0.1 is 0.1, as in a source
    if isinstance(x, np.ndarray) and x.dtype.kind == "M":
        return list(x)
    if isinstance(x, np.ndarray | np.integer | np.bool_):
        return x.tolist()
    if pandas and isinstance(x, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        return list(x)
    if isinstance(x, date):
        return x.isoformat()
    if isinstance(x, Decimal):
        return format(x, "f")
    if isinstance(x, UUID):
        return str(x)
    if isinstance(x, Mapping):
        return dict(x)
    if isinstance(x, AbstractSet | ValuesView | range):
        return list(x)
    raise TypeError(f"a {type(x).__name__} is no value that Trawl takes")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)


def _json(value: object, what: str) -> bytes:
    try:
        return _ENCODER.encode(value).encode()
    except (TypeError, ValueError) as error:
        raise BadRequestError(f"{what}: {error}") from None
