"""What it costs to tell others of a change."""

import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness.benchmark.measure import POD, PODS, Figures, Size, allow_pods, cost, create_pods
from harness.claims import must
from harness.clients.strain_client import MERGE
from harness.servers.cluster import Cluster

TURNS = 15


def watch(target: str, size: Size) -> Figures:
    """The cost of each event delivered: 300 creates seen by 200 watchers."""
    watchers, events = size.of(200), 300
    with Cluster(target) as cluster, ThreadPoolExecutor(watchers) as pool:
        allow_pods(cluster)
        streams = []
        for _ in range(watchers):
            connection = cluster.client.connect()
            connection.request("GET", f"{PODS}?watch=true&resourceVersion=0")
            streams.append(connection.getresponse())

        def deliver() -> None:
            seen = [pool.submit(lambda s: sum(b'"ADDED"' in s.readline() for _ in range(events)), s) for s in streams]
            create_pods(cluster, events, streams=2)
            if any(count.result() != events for count in seen):
                sys.exit(f"{target}: a watcher missed events")

        yield next(cost(cluster, "watch-event", watchers * events, deliver))


def endpoints(target: str, size: Size) -> Figures:
    """From a pod's readiness being sent to its EndpointSlice showing it, in a Service of 200 pods."""

    def status(index: int, ready: bool) -> dict[str, Any]:
        address = f"10.244.{index // 250}.{index % 250 + 1}"
        return {
            "status": {
                "phase": "Running",
                "podIP": address,
                "podIPs": [{"ip": address}],
                "conditions": [{"type": "Ready", "status": str(ready)}],
            }
        }

    with Cluster(target, controllers=True) as cluster:
        must(cluster, "POST", "/api/v1/nodes", {"metadata": {"name": "node"}})
        for index in range(max(TURNS, size.of(200))):
            must(
                cluster,
                "POST",
                PODS,
                POD
                | {
                    "metadata": {"name": f"web-{index}", "labels": {"app": "web"}},
                    "spec": POD["spec"] | {"nodeName": "node"},
                },
            )
            must(cluster, "PATCH", f"{PODS}/web-{index}/status", status(index, False))
        must(
            cluster,
            "POST",
            "/api/v1/namespaces/default/services",
            {"metadata": {"name": "web"}, "spec": {"selector": {"app": "web"}, "ports": [{"port": 8080}]}},
        )
        slices, writer = cluster.client.connect(), cluster.client.connect()
        slices.request("GET", "/apis/discovery.k8s.io/v1/endpointslices?watch=true&resourceVersion=0")
        stream, seconds = slices.getresponse(), []
        for index in range(TURNS):
            time.sleep(1.1 if index == 0 else 0.3)
            began = time.monotonic()
            writer.request(
                "PATCH", f"{PODS}/web-{index}/status", json.dumps(status(index, True)), {"Content-Type": MERGE}
            )
            writer.getresponse().read()
            while not any(
                e["conditions"]["ready"] and e.get("targetRef", {}).get("name") == f"web-{index}"
                for e in json.loads(stream.readline())["object"]["endpoints"] or []
            ):
                pass
            seconds.append(time.monotonic() - began)
        yield "ready-to-slice-ms", statistics.median(seconds) * 1000
