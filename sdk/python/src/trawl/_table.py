"""Reads FlatBuffers within bounds. The readers that flatc generates trust their input."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

U8, U32, I64 = struct.Struct("<B"), struct.Struct("<I"), struct.Struct("<q")
_I32, _U16 = struct.Struct("<i"), struct.Struct("<H")

# How many times over a message may be read. Offsets that all lead to one vector could make a small one huge.
_SHARING = 4

# A vtable is read in one step, padded to the most slots that this client knows a table to have.
_SLOTS = 13
_VTABLES = [struct.Struct(f"<{n}H") for n in range(_SLOTS + 1)]
_ABSENT = (0,) * _SLOTS

DAMAGE = (ValueError, IndexError, struct.error, RecursionError)
"""What reading a damaged message raises."""


def require(holds: object) -> None:
    if not holds:
        raise ValueError("it breaks the schema")


class Table:
    """A table of a message. A slot is the index of a field in sdk/trawl.fbs, from 0."""

    __slots__ = ("_at", "_budget", "_data", "_offsets")

    def __init__(self, data: bytes, pointer: int = 0, budget: list[int] | None = None) -> None:
        self._data = data
        self._budget = budget or [_SHARING * len(data)]  # shared by the message's tables
        offset: int = U32.unpack_from(data, pointer)[0]
        self._at = pointer + offset
        vtable = self._at - _I32.unpack_from(data, self._at)[0]
        size = _U16.unpack_from(data, vtable)[0]
        self._budget[0] -= 4
        require(offset >= 4 and size >= 4 and 0 <= vtable <= len(data) - size and self._budget[0] >= 0)
        self._offsets: tuple[int, ...] = _VTABLES[min(size // 2 - 2, _SLOTS)].unpack_from(data, vtable + 4) + _ABSENT

    def has(self, slot: int) -> bool:
        return self._offsets[slot] != 0

    def number(self, slot: int, kind: struct.Struct) -> int:
        offset = self._offsets[slot]
        return kind.unpack_from(self._data, self._at + offset)[0] if offset else 0

    def table(self, slot: int) -> Table:
        require(self._offsets[slot])
        return Table(self._data, self._at + self._offsets[slot], self._budget)

    def tables(self, slot: int) -> list[Table]:
        start, n = self._field(slot, 4)
        return [Table(self._data, at, self._budget) for at in range(start, start + 4 * n, 4)]

    def raw(self, slot: int) -> bytes:
        start, n = self._field(slot, 1)
        return self._data[start : start + n]

    def string(self, slot: int) -> str:
        return self.raw(slot).decode()

    def strings(self, slot: int) -> list[str]:
        start, n = self._field(slot, 4)
        spans = (self._vector(at, 1) for at in range(start, start + 4 * n, 4))
        return [self._data[at : at + size].decode() for at, size in spans]

    def array(self, slot: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        start, n = self._field(slot, dtype.itemsize)
        return np.frombuffer(self._data, dtype, n, start)

    def _field(self, slot: int, width: int) -> tuple[int, int]:
        offset = self._offsets[slot]
        return self._vector(self._at + offset, width) if offset else (0, 0)

    def _vector(self, pointer: int, width: int) -> tuple[int, int]:
        offset = U32.unpack_from(self._data, pointer)[0]
        n = U32.unpack_from(self._data, pointer + offset)[0]
        start = pointer + offset + 4
        self._budget[0] -= n * width
        require(offset >= 4 and start + n * width <= len(self._data) and self._budget[0] >= 0)
        return start, n
