"""What a fork costs, from one that is never used to one that runs a Deployment."""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from harness.benchmark.measure import Figures, Size, resident_mib
from harness.claims import CORE
from harness.clients.kept_connections import KeptConnections
from harness.servers.cluster import Client, Cluster
from harness.stress.many_definitions import DEFINITIONS, definition, schema

T = TypeVar("T")
FORKS, DEFINITION_COUNT = 1000, 200
# Only so many are written to, and so many of those get a Deployment.
WRITTEN, AWAKE = 200, 50
MAPS = f"{CORE}/configmaps"
# The server gives freed memory back within this time.
SWEEP_SECONDS = 4


def call(client: Client | KeptConnections, method: str, path: str, body: Any = None) -> Any:
    code, _, answer = client.call(method, path, body)
    if code >= 300:
        sys.exit(f"{method} {path}: {code} {answer!r}")
    return json.loads(answer)


def fill(parent: KeptConnections, definitions: int, objects: int) -> None:
    """Half of the objects are ConfigMaps, and the rest are spread over the definitions."""
    bodies = [definition(number) for number in range(definitions)]
    for body in bodies:
        body["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = schema(2)
        call(parent, "POST", DEFINITIONS, body)
    for number in range(objects // 2):
        kind, metadata = number % definitions, {"name": f"object-{number}"}
        version = f"{bodies[kind]['spec']['group']}/v1"
        thing = {"apiVersion": version, "kind": f"Thing{kind}", "metadata": metadata, "spec": {"field0": {}}}
        call(parent, "POST", f"/apis/{version}/things{kind}", thing)
        call(parent, "POST", MAPS, {"metadata": metadata, "data": {"text": "x" * 500}})
    call(parent, "POST", "/kelson/settle", {"timeout": "35s"})


def deploy(client: Client) -> None:
    """This starts the controllers of workloads, the scheduler and the garbage collector."""
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web"}]}}
    body = {"metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": labels}, "template": template}}
    call(client, "POST", "/apis/apps/v1/namespaces/default/deployments", body)
    call(client, "POST", "/kelson/settle", {"timeout": "35s"})


def fork(target: str, size: Size) -> Figures:
    with Cluster(target, controllers=True, in_memory=True) as cluster:
        parent = KeptConnections(cluster.client)
        fill(parent, size.of(DEFINITION_COUNT), size.pods)

        def memory_kib() -> float:
            time.sleep(SWEEP_SECONDS)
            return resident_mib(cluster.processes) * 1024

        def each(items: Sequence[T], work: Callable[[T], object]) -> tuple[float, float]:
            """The median of the milliseconds that the work takes, and the mean of the KiB that it adds."""
            before, seconds = memory_kib(), []
            for item in items:
                began = time.monotonic()
                work(item)
                seconds.append(time.monotonic() - began)
            return statistics.median(seconds) * 1000, (memory_kib() - before) / len(items)

        made: list[dict[str, str]] = []
        milliseconds, kib = each(range(size.of(FORKS)), lambda _: made.append(call(parent, "POST", "/kelson/forks")))
        yield "fork-ms", milliseconds
        yield "fork-kib", kib

        forks = []
        for described in made:
            (cluster.folder / "fork").write_text(described["kubeconfig"])
            forks.append(Client(cluster.folder / "fork"))
        milliseconds, added = each(forks, lambda it: call(it, "GET", f"{MAPS}/object-0"))
        yield "fork-first-get-ms", milliseconds
        yield "fork-read-kib", (kib := kib + added)
        added = each(forks[: size.of(WRITTEN)], lambda it: call(it, "POST", MAPS, {"metadata": {"name": "own"}}))[1]
        yield "fork-written-kib", (kib := kib + added)
        milliseconds, added = each(forks[: size.of(WRITTEN)], lambda it: call(it, "DELETE", f"{MAPS}/own"))
        yield "fork-first-delete-ms", milliseconds
        yield "fork-deleted-kib", (kib := kib + added)
        added = each(forks[: size.of(AWAKE)], deploy)[1]
        yield "fork-deployed-kib", kib + added
