"""Tests what only the Python client has, on the shop of ../values_test.go."""

import asyncio
import os
import pickle
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

import trawl

ADDRESS = os.environ["TRAWL_ADDRESS"]
USER = {"user": "17850"}
IDS = ["18446744073709551615", "9007199254740993", "007"]
FIELDS = [f"items.{name}" for name in ("title", "price", "stock", "fresh", "added", "tags", "sizes")]
GET = {
    "params": {"keys": {}},
    "nodes": [{"id": "page", "op": "get", "table": "items", "keys": "$keys"}],
    "fields": FIELDS,
}


class Checks(unittest.TestCase):
    def setUp(self) -> None:
        self.client = trawl.Client(ADDRESS)
        self.addCleanup(self.client.close)

    def get(self, keys: Any) -> trawl.Output:
        return self.client.query(GET, {"keys": keys}, timeout=10)["page"]

    def test_columns_are_arrays(self) -> None:
        page = self.client.query("feed", USER, timeout=10)["page"]
        self.assertEqual((page.ids.tolist(), page.scores.tolist(), len(page)), (IDS, [3, 2, 1], 3))
        kinds = "".join(page.fields[name].dtype.kind for name in FIELDS)
        self.assertEqual(kinds, "OfibMOO")
        self.assertEqual(page.fields["items.stock"].tolist(), [2**63 - 1, -(2**53) - 1, None])
        self.assertTrue(np.isnan(np.asarray(page.fields["items.price"])[2]))

    def test_a_frame_keeps_large_integers_beside_nulls(self) -> None:
        frame = self.client.query("feed", USER, timeout=10)["page"].to_pandas()
        self.assertEqual(frame["id"].tolist(), IDS)
        self.assertEqual(frame["items.stock"].tolist()[:2], [2**63 - 1, -(2**53) - 1])
        self.assertEqual(frame["items.added"][0], pd.Timestamp("2024-02-29T12:00:00.000001Z"))
        self.assertEqual(frame["channel:page"].tolist(), [3, 2, 1])
        self.assertTrue(frame[FIELDS].iloc[2].isna().all())
        frame.loc[0, "score"] = 0  # it is no view of the reply
        empty = self.client.query("feed", {"user": "nobody"}, timeout=10)["page"].to_pandas()
        self.assertEqual((len(empty), list(empty)[:2]), (0, ["id", "score"]))

    def test_a_frame_is_a_batch_of_updates(self) -> None:
        keys = np.array([2**64 - 2, 2**53 + 3], np.uint64)
        columns: dict[str, Any] = {
            "title": ["é", None],
            "price": np.array([0.1, np.nan], np.float32),
            "stock": pd.array([2**53 + 1, None], "Int64"),
            "fresh": pd.array([True, None], "boolean"),
            "added": pd.to_datetime(pd.Series(["2024-05-02T14:00:00+02:00", None])),
            "tags": [["a"], np.nan],
            "sizes": [np.array([2**53 + 1]), None],
        }
        frame = pd.DataFrame(columns).set_index(pd.Index(keys, name="id"))
        self.assertEqual(self.client.update("items", frame), trawl.Applied(2, [], 0))
        page = self.get(keys)
        self.assertEqual(page.ids.tolist(), [str(key) for key in keys])
        first, second = zip(*(page.fields[name].tolist() for name in FIELDS), strict=True)
        self.assertEqual(first[:6], ("é", 0.1, 2**53 + 1, True, datetime(2024, 5, 2, 12), ["a"]))
        self.assertEqual((first[6].tolist(), second), ([2**53 + 1], (None,) * 7))

    def test_integers_beside_floats_stay_exact(self) -> None:
        self.client.update("items", pd.DataFrame({"id": [2**53 + 5], "price": [1.5]}))
        self.client.update("items", iter([{"id": np.int64(5), "price": Decimal("2.55"), "stock": float("nan")}]))
        self.assertEqual(self.get(pd.Series([2**53 + 5, 5])).fields["items.price"].tolist(), [1.5, 2.55])

    def test_any_column_of_ids_is_a_list(self) -> None:
        column, by_id = pd.Series(IDS, dtype="string"), {one: one for one in IDS}
        for keys in column.unique(), column.astype("category").values, by_id.keys(), by_id.values():
            self.assertEqual(self.get(keys).ids.tolist(), IDS)

    def test_bad_arguments_name_their_cause(self) -> None:
        row: Any = {"id": "a"}
        for words, call in {
            "line 1 is a str": lambda: self.client.update("items", row),
            "line 2: .*float": lambda: self.client.update("items", [row, {"id": "b", "price": float("inf")}]),
            "'id' twice": lambda: self.client.update("items", pd.DataFrame([[1, 2]], columns=["id", "id"])),
            "parameters: a bytes": lambda: self.client.query("feed", {"user": b"1"}),
            "time zone": lambda: self.client.query("feed", USER, now=datetime(2024, 1, 1)),
            "timeout is 0": lambda: self.client.query("feed", USER, timeout=0),
        }.items():
            self.assertRaisesRegex(trawl.BadRequestError, words, call)
        with self.assertRaisesRegex(KeyError, "the outputs are"):
            self.client.query("feed", USER, timeout=10)["pag"]

    def test_errors_cross_processes(self) -> None:
        with self.assertRaises(trawl.BadRequestError) as caught:
            self.client.query({"nodes": [{"id": "page", "op": "serch"}]}, timeout=10)
        copy = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((type(copy), copy.node, str(copy)), (trawl.BadRequestError, "page", str(caught.exception)))

    def test_threads_share_a_client_until_it_is_closed(self) -> None:
        with ThreadPoolExecutor(8) as threads:
            pages = list(threads.map(lambda i: self.get(IDS[i % 3]), range(60)))
        self.assertEqual([page.ids[0] for page in pages], IDS * 20)
        self.client.close()
        self.assertRaisesRegex(trawl.UnavailableError, "closed", self.get, "007")

    def test_tasks_share_a_client_made_before_their_loop(self) -> None:
        client = trawl.AsyncClient(ADDRESS)

        async def main() -> list[trawl.Response]:
            async with client:
                tasks = [asyncio.create_task(client.query(GET, {"keys": IDS[i % 3]}, timeout=10)) for i in range(31)]
                await asyncio.sleep(0)
                tasks[-1].cancel()
                with self.assertRaises(asyncio.CancelledError):
                    await tasks.pop()
                return await asyncio.gather(*tasks)

        self.assertEqual([r["page"].ids[0] for r in asyncio.run(main())], IDS * 10)


unittest.main()
