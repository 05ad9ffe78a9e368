"""Turns the messages of a reply into a result, or into the error that they hold."""

from __future__ import annotations

import json
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import TrawlError, from_code
from ._results import Applied, Output, Response
from ._table import I64, U8, U32, Table, require
from .trawl_generated import Type

# The slots of each table of sdk/trawl.fbs.
_NAME, _TYPE, _LENGTH, _NULLS, _BOOLS, _INTS, _FLOATS, _TEXT, _TEXT_ENDS, _LIST_ENDS = range(10)  # Column
_CODE, _MESSAGE, _BLAMED = range(3)  # Failure
_CHANNEL, _ROWS, _ROW_SCORES = range(3)  # Channel
_NODE, _FIRST, _IDS, _SCORES, _CHANNELS, _FIELDS = range(6)  # Chunk
_FAILURE, _MORE, _CHUNKS, _RELEASE, _SHARDS, _ANSWERED, _DEGRADED, _WARNINGS = range(8)  # QueryReply
_TRACE_ID, _TOOK, _TRACE, _WHY, _VARIANT = range(8, 13)
_APPLIED, _IGNORED, _NOT_FOUND = range(1, 4)  # UpdateReply
_JSON = 1  # StatusReply

_BYTE, _UINT, _INT, _FLOAT, _TIME = (np.dtype(code) for code in ("u1", "<u4", "<i8", "<f8", "<M8[us]"))

# What stands in a null's place, so that it is no arbitrary value to one who drops the mask.
_FILLS = {"b": False, "i": 0, "f": np.nan, "M": np.datetime64("NaT", "us"), "O": None}


class Unfinished(Exception):
    """The stream ended before the reply did."""


class _Column(NamedTuple):
    name: str
    values: NDArray[Any]
    nulls: NDArray[np.bool_] | None


class _Chunk(NamedTuple):
    ids: NDArray[np.object_]
    scores: NDArray[np.float64]
    fields: dict[str, _Column]
    channels: dict[str, NDArray[np.float64]]


def response(messages: list[bytes]) -> Response:
    chunks: dict[str, list[_Chunk]] = {}
    counts: dict[str, int] = {}
    for message in messages:
        reply = Table(message)
        if reply.has(_FAILURE):
            error = _failure(reply.table(_FAILURE))
            error.trace_id = reply.string(_TRACE_ID) or None
            error.trace = _object(reply.raw(_TRACE))
            raise error
        for table in reply.tables(_CHUNKS):
            node, chunk = table.string(_NODE), _chunk(table)
            first = counts.get(node, 0)
            require(table.number(_FIRST, U32) == first)
            counts[node] = first + len(chunk.ids)
            chunks.setdefault(node, []).append(chunk)
        if not reply.number(_MORE, U8):
            return _response(reply, {node: _output(parts) for node, parts in chunks.items()})
    raise Unfinished


def applied(messages: list[bytes]) -> Applied:
    reply = _only(messages)
    return Applied(reply.number(_APPLIED, U32), reply.strings(_IGNORED), reply.number(_NOT_FOUND, U32))


def status(messages: list[bytes]) -> dict[str, Any]:
    body = _object(_only(messages).raw(_JSON))
    require(body)
    return body or {}


def anything(messages: list[bytes]) -> None:
    if not messages:
        raise Unfinished


def _only(messages: list[bytes]) -> Table:
    anything(messages)
    reply = Table(messages[0])
    if reply.has(_FAILURE):
        raise _failure(reply.table(_FAILURE))
    return reply


def _failure(table: Table) -> TrawlError:
    require(table.has(_CODE))
    return from_code(table.string(_CODE), table.raw(_MESSAGE).decode(errors="replace"), table.string(_BLAMED) or None)


def _object(text: bytes) -> dict[str, Any] | None:
    if not text:
        return None
    decoded: dict[str, Any] = json.loads(text)
    require(isinstance(decoded, dict))
    return decoded


def _response(reply: Table, outputs: dict[str, Output]) -> Response:
    return Response(
        outputs=outputs,
        release=reply.string(_RELEASE),
        variant=reply.string(_VARIANT) or None,
        shards=reply.number(_SHARDS, U32),
        answered=reply.number(_ANSWERED, U32),
        degraded=[_failure(table) for table in reply.tables(_DEGRADED)],
        warnings=reply.strings(_WARNINGS),
        why=_object(reply.raw(_WHY)),
        trace=_object(reply.raw(_TRACE)),
        trace_id=reply.string(_TRACE_ID),
        took=reply.number(_TOOK, I64) / 1e9,
    )


def _chunk(table: Table) -> _Chunk:
    scores, ids = table.array(_SCORES, _FLOAT), table.table(_IDS)
    n = len(scores)
    require(ids.number(_TYPE, U8) in (Type.String, Type.Text) and not ids.has(_NULLS))
    chunk = _Chunk(_column(ids, n).values, scores, {}, {})
    for field in table.tables(_FIELDS):
        column = _column(field, n)
        require(column.name)
        chunk.fields[column.name] = column
    channels = table.tables(_CHANNELS)
    for channel, dense in zip(channels, np.full((len(channels), n), np.nan), strict=True):
        name, rows, found = channel.string(_CHANNEL), channel.array(_ROWS, _UINT), channel.array(_ROW_SCORES, _FLOAT)
        require(name and len(rows) == len(found))
        dense.put(rows, found)
        chunk.channels[name] = dense
    return chunk


def _column(table: Table, n: int) -> _Column:
    kind = table.number(_TYPE, U8)
    nulls = table.array(_NULLS, _BYTE) != 0 if table.has(_NULLS) else None
    require(table.number(_LENGTH, U32) == n and (len(nulls) == n if nulls is not None else kind != Type.Null or n == 0))
    values = _values(table, kind, n)
    require(len(values) == n)
    if nulls is not None:
        values = values.copy()
        values[nulls] = _FILLS[values.dtype.kind]
    return _Column(table.string(_NAME), values, nulls)


def _values(table: Table, kind: int, n: int) -> NDArray[Any]:
    match kind:
        case Type.String | Type.Text:
            return _objects(_strings(table))
        case Type.Float:
            return table.array(_FLOATS, _FLOAT)
        case Type.Int:
            return table.array(_INTS, _INT)
        case Type.Time:
            return table.array(_INTS, _TIME)
        case Type.Bool:
            return table.array(_BOOLS, _BYTE).astype(np.bool_)
        case Type.Null:
            return np.full(n, None)
        case Type.Strings:
            return _objects(_cut(_strings(table), table.array(_LIST_ENDS, _UINT)))
        case Type.Ints:
            return _objects(_cut(table.array(_INTS, _INT), table.array(_LIST_ENDS, _UINT)))
        case Type.Floats:
            return _objects(_cut(table.array(_FLOATS, _FLOAT), table.array(_LIST_ENDS, _UINT)))
        case Type.EmptyList:
            return _objects(_cut([], table.array(_LIST_ENDS, _UINT)))
    raise ValueError(f"a column has the unknown type {kind}")


def _strings(table: Table) -> list[str]:
    text, ends = table.raw(_TEXT), table.array(_TEXT_ENDS, _UINT)
    if text.isascii():  # then one call decodes them all, since bytes and characters count alike
        return _cut(text.decode(), ends)
    return [one.decode() for one in _cut(text, ends)]


def _cut(whole: Any, ends: NDArray[np.uint32]) -> list[Any]:
    bounds = [0, *ends.tolist()]
    require(bounds[-1] == len(whole) and bounds == sorted(bounds))
    return [whole[start:end] for start, end in pairwise(bounds)]


def _objects(values: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))  # np.array would make a matrix of equally long lists


def _output(chunks: list[_Chunk]) -> Output:
    ids, scores, fields, channels = chunks[0] if len(chunks) == 1 else _join(chunks)
    return Output(ids, scores, {name: _masked(column) for name, column in fields.items()}, channels)


def _masked(column: _Column) -> NDArray[Any]:
    _, values, nulls = column
    return values if nulls is None or values.dtype.kind == "O" else np.ma.MaskedArray(values, nulls)


def _join(chunks: list[_Chunk]) -> _Chunk:
    def shape(chunk: _Chunk) -> object:
        return [(name, column.values.dtype) for name, column in chunk.fields.items()], list(chunk.channels)

    first = chunks[0]
    require(all(shape(chunk) == shape(first) for chunk in chunks))
    return _Chunk(
        np.concatenate([chunk.ids for chunk in chunks]),
        np.concatenate([chunk.scores for chunk in chunks]),
        {name: _join_columns([chunk.fields[name] for chunk in chunks]) for name in first.fields},
        {name: np.concatenate([chunk.channels[name] for chunk in chunks]) for name in first.channels},
    )


def _join_columns(parts: list[_Column]) -> _Column:
    nulls = np.concatenate([np.zeros(len(p.values), np.bool_) if p.nulls is None else p.nulls for p in parts])
    return _Column(parts[0].name, np.concatenate([p.values for p in parts]), nulls if nulls.any() else None)
