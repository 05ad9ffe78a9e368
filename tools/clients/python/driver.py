"""Makes the calls that the tests ask for. See ../doc.go."""

import asyncio
import http.client
import inspect
import json
import sys
import time
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

import trawl

Json = dict[str, Any]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
loop = asyncio.new_event_loop()
clients: dict[int, trawl.Client | trawl.AsyncClient] = {}


def wait(result: Any) -> Any:
    return loop.run_until_complete(result) if inspect.iscoroutine(result) else result


def present(body: Json) -> Json:
    return {key: value for key, value in body.items() if value}


def error_body(error: trawl.TrawlError) -> Json:
    return {"code": type(error).code or error.code or "?", "message": str(error)} | present({"node": error.node})


def plain(x: Any) -> Any:
    if isinstance(x, np.datetime64):
        return {"micros": int(x.astype(np.int64))}
    return None if x is np.ma.masked else x.tolist()


def candidates(output: trawl.Output) -> list[Json]:
    fields = {name: list(column) for name, column in output.fields.items()}
    return [
        {"id": id, "score": score, "channels": {k: v[i] for k, v in output.channels.items() if not np.isnan(v[i])}}
        | present({"fields": {name: column[i] for name, column in fields.items()}})
        for i, (id, score) in enumerate(zip(output.ids, output.scores, strict=True))
    ]


def query(client: trawl.Client | trawl.AsyncClient, c: Json, deadline: float | None) -> Json:
    call = client.query(
        c["stored"] if "stored" in c else json.loads(c["inline"]),
        c.get("params"),
        timeout=c["timeout_ms"] / 1000,
        deadline=deadline,
        now=EPOCH + timedelta(microseconds=c["now_micros"]) if "now_micros" in c else None,
        partial=c.get("partial", False),
        variant=c.get("variant"),
        debug=c.get("debug", 0),
        why=c.get("why", ()),
    )
    r: trawl.Response = wait(call)
    return {
        "results": {node: candidates(output) for node, output in r.items()},
        "release": r.release,
        "coverage": {"shards": r.shards, "answered": r.answered},
        "degraded": [error_body(error) for error in r.degraded],
        "warnings": r.warnings,
        "trace_id": r.trace_id,
        "took_ms": r.took * 1000,
    } | present({"variant": r.variant, "why": r.why, "trace": r.trace})


TEXTS = ("items.title", "items.category", "items.brand")


def feeds(client: trawl.Client, users: list[str]) -> float:
    total = 0.0
    for user in users:
        page = client.query("feed", {"user": user}, timeout=10)["page"]
        total += page.scores.sum() + page.fields["items.price"].sum() + sum(map(len, page.ids))
        total += sum(sum(map(len, page.fields[name])) for name in TEXTS)
    return total


def feeds_over_http(address: str, users: list[str]) -> float:
    total = 0.0
    connection = http.client.HTTPConnection(address)
    for user in users:
        body = json.dumps({"dag": "feed", "params": {"user": user}, "timeout_ms": 10_000})
        connection.request("POST", "/v1/query", body.encode())
        for card in json.load(connection.getresponse())["results"]["page"]:
            fields = card["fields"]
            total += card["score"] + fields["items.price"] + len(card["id"])
            total += len(fields["items.title"]) + len(fields["items.category"]) + len(fields["items.brand"])
    connection.close()
    return total


def run(c: Json) -> Any:
    deadline = c["deadline_ms"] / 1000 if "deadline_ms" in c else None
    client = clients.get(c["client"])
    if c["do"] == "connect":
        kind = trawl.AsyncClient if c["style"] == "async" else trawl.Client
        addresses = c.get("addresses", [])
        clients[c["client"]] = kind(addresses, token=c.get("token"), tls="tls" in c, ca_file=c.get("ca_file"))
    elif client is None:
        pass
    elif c["do"] == "close":
        wait(clients.pop(c["client"]).close())
    elif c["do"] == "query":
        return query(client, c, deadline)
    elif c["do"] == "status":
        return wait(client.status(deadline=deadline))
    elif c["do"] == "feeds":
        assert isinstance(client, trawl.Client)
        start = time.process_time()
        total = feeds_over_http(c["http"], c["users"]) if "http" in c else feeds(client, c["users"])
        return {"cpu_seconds": time.process_time() - start, "sum": total}
    else:
        send = client.update if c["do"] == "update" else client.send_events
        done: trawl.Applied = wait(send(c["name"], c["rows"], deadline=deadline))
        return {"applied": done.applied} | present(vars(done))
    return {}


for line in sys.stdin:
    try:
        reply = run(json.loads(line))
    except trawl.TrawlError as error:
        reply = {"error": error_body(error)}
    try:
        print(json.dumps(reply, default=plain, allow_nan=False), flush=True)
    except ValueError:  # damage has made a NaN
        print("{}", flush=True)
