"""Requests, watches and bookkeeping that the stress checks share."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from itertools import takewhile
from pathlib import Path
from typing import Any

from harness.servers.cluster import Cluster

HOME = "/api/v1/namespaces/strain"
MAPS, SERVICES = f"{HOME}/configmaps", f"{HOME}/services"
JSON, YAML, PROTOBUF, APPLY = (
    f"application/{k}" for k in ("json", "yaml", "vnd.kubernetes.protobuf", "apply-patch+yaml")
)
MERGE, STRATEGIC, OPS = (f"application/{k}-patch+json" for k in ("merge", "strategic-merge", "json"))
CUT, MIB = (OSError, HTTPException), 1 << 20
Object = dict[str, Any]
Event = tuple[str, Object]


class Expired(Exception):
    """A watch was answered with 410."""


def bounded(count: int, seconds: float) -> Iterator[int]:
    deadline = time.monotonic() + seconds
    return takewhile(lambda _: time.monotonic() < deadline, range(count))


def memory(cluster: Cluster, field: str = "VmRSS") -> float:
    texts = (Path(f"/proc/{process.pid}/status").read_text() for process in list(cluster.processes))
    return sum(int(size) for text in texts for size in re.findall(rf"{field}:\s+(\d+)", text)) / 1024


def kill(cluster: Cluster) -> None:
    for process in list(cluster.processes):
        process.kill()


def version(item: Object) -> int:
    return int(item["metadata"]["resourceVersion"])


def named(name: str, **data: str) -> Object:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def differences(*states: Object) -> list[str]:
    one, other = ({name: (version(item), item.get("data")) for name, item in state.items()} for state in states)
    return [name for name in one | other if one.get(name) != other.get(name)]


class Api:
    def __init__(self, cluster: Cluster) -> None:
        self.connection = cluster.client.connect()

    def call(self, method: str, path: str, body: Any = None, kind: str = JSON, allow: int = 0) -> Object:
        """The answer, which is empty if its code is the failure `allow`."""
        self.connection.request(method, path, body and json.dumps(body).encode(), {"Content-Type": kind})
        data = (response := self.connection.getresponse()).read()
        assert response.status in (200, 201, allow), f"{method} {path}: {response.status} {data[:250]!r}"
        return {} if response.status == allow else json.loads(data)

    def snapshot(self, path: str) -> tuple[Object, int]:
        answer = self.call("GET", path)
        return {item["metadata"]["name"]: item for item in answer["items"]}, version(answer)

    def watch(self, path: str, since: int, query: str = "") -> HTTPResponse:
        self.connection.request("GET", f"{path}?watch=true&resourceVersion={since}{query}")
        if (response := self.connection.getresponse()).status != 200:
            raise (Expired if response.status == 410 else AssertionError)(f"watch {path}: {response.status}")
        return response


def events(cluster: Cluster, path: str, since: int, last: str = "") -> Iterator[Event]:
    """In strict order, up to the object called `last` or else a crash. Resumes if the server ends the stream."""
    with suppress(*(() if last else CUT)):
        for _ in bounded(20, 60):
            for _, line in zip(bounded(10**6, 60), Api(cluster).watch(path, since), strict=False):
                if not line.endswith(b"\n"):
                    break
                kind, item = (event := json.loads(line))["type"], event["object"]
                if kind == "ERROR":
                    raise (Expired if item["code"] == 410 else AssertionError)(f"watch {path}: {item}")
                assert version(item) > since, f"a watch sent version {version(item)} after {since}"
                since = version(item)
                yield kind, item
                if item["metadata"]["name"] == last:
                    return
        raise AssertionError("a watch never reached the last write")


def replay(state: Object, seen: list[Event]) -> Iterator[Object]:
    """The state after each event."""
    state = dict(state)
    for kind, item in seen:
        name = item["metadata"]["name"]
        assert (kind == "ADDED") == (state.pop(name, None) is None), f"a watch sent {kind} out of turn for {name}"
        state |= {} if kind == "DELETED" else {name: item}
        yield state


def assert_complete(state: Object, since: int, seen: list[Event], versions: list[int], final: Object) -> None:
    missed = {v for v in versions if v > since} - {version(item) for _, item in seen}
    assert not missed, f"a watch from {since} missed versions {sorted(missed)[:3]}"
    assert not (wrong := differences([*replay(state, seen)][-1], final)), f"a watch ended unlike the list: {wrong[:3]}"
