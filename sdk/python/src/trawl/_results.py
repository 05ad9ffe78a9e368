"""What calls return."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._errors import TrawlError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Output:
    """The candidates of one output node, best first, as columns. Arrays may be read-only views of the reply."""

    ids: NDArray[np.object_]
    """Each a `str`, so an id of any size is exact."""
    scores: NDArray[np.float64]
    fields: dict[str, NDArray[Any]]
    """The DAG's `fields`. A null is None in an array of objects, and masked in any other."""
    channels: dict[str, NDArray[np.float64]]
    """The scores that each recall node gave, with NaN for the candidates that it did not find."""

    def __len__(self) -> int:
        return len(self.ids)

    def to_pandas(self) -> pd.DataFrame:
        """Copy into a frame with the columns `id`, `score`, each field, and `channel:NAME` for each channel."""
        import pandas as pd

        columns: dict[str, Any] = {"id": self.ids, "score": self.scores}
        for name, column in self.fields.items():
            if name in columns:
                name = f"field:{name}"
            values, nulls = np.ma.getdata(column), np.ma.getmaskarray(column)
            if values.dtype.kind == "i":  # a null would otherwise make floats of them, and round large ones
                columns[name] = pd.arrays.IntegerArray(values, nulls)
            elif values.dtype.kind == "b":
                columns[name] = pd.arrays.BooleanArray(values, nulls)
            elif values.dtype.kind == "M":
                columns[name] = pd.Series(values).dt.tz_localize("UTC")
            else:
                columns[name] = values
        columns.update({f"channel:{name}": scores for name, scores in self.channels.items()})
        return pd.DataFrame(columns, copy=True)


@dataclass(frozen=True, eq=False)
class Response(Mapping[str, Output]):
    """The answer to a query: a mapping from the ids of the DAG's output nodes to their candidates."""

    outputs: dict[str, Output]
    release: str
    variant: str | None
    """The variant that answered, if the query named an experiment."""
    shards: int
    answered: int
    """Less than `shards` in a partial answer."""
    degraded: list[TrawlError]
    """The failures of optional nodes, which were skipped."""
    warnings: list[str]
    why: dict[str, list[dict[str, Any]]] | None
    """For each id of the query's `why`, what became of it at each node."""
    trace: dict[str, Any] | None
    trace_id: str
    took: float
    """The node's own time, in seconds."""

    def __getitem__(self, node: str) -> Output:
        if node not in self.outputs:
            raise KeyError(f"there is no output {node!r}; the outputs are {list(self.outputs)}")
        return self.outputs[node]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outputs)

    def __len__(self) -> int:
        return len(self.outputs)


@dataclass(frozen=True)
class Applied:
    """The reply to a batch."""

    applied: int
    """How many rows the batch had."""
    ignored_columns: list[str]
    """Those of its columns that the table does not have."""
    not_found: int
    """Its patches that found no row or entry. Always 0 for a table with a stream."""
