"""Work on simulated nodes, which only kelson has: what the benchmark and the rollout check share."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from harness.clients.strain_client import Object
from harness.servers.cluster import Cluster

APPS = "/apis/apps/v1/namespaces/default"
CORE = "/api/v1/namespaces/default"
SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
GIVE_UP_SECONDS = 300


def workload(name: str, **spec: Any) -> Object:
    container = {"name": name, "image": f"{name}:0", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    return {
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template} | spec,
    }


def states(cluster: Cluster, path: str, seconds: int = GIVE_UP_SECONDS) -> Iterator[tuple[str, Object | None]]:
    """Each object as it is, and then each change to one. A deletion gives None."""
    connection = cluster.client.connect()
    connection.timeout = seconds
    connection.request("GET", f"{path}&watch=true&timeoutSeconds={seconds}")
    for line in connection.getresponse():
        event = json.loads(line)
        if event["type"] == "ERROR":
            raise RuntimeError(f"the watch of {path} failed: {event['object']}")
        yield event["object"]["metadata"]["name"], None if event["type"] == "DELETED" else event["object"]
    raise TimeoutError(f"gave up on {path}")


def await_nodes(cluster: Cluster, count: int) -> None:
    """Until that many are Ready and free of taints."""
    usable = set()
    for name, node in states(cluster, "/api/v1/nodes?"):
        if node and not node["spec"].get("taints") and node["status"]["conditions"][0]["status"] == "True":
            usable.add(name)
        if len(usable) == count:
            return


def await_endpoints(cluster: Cluster, service: str, count: int) -> None:
    """Until the Service's slices list that many ready ones."""
    ready = {}
    for name, state in states(cluster, f"{SLICES}?labelSelector=kubernetes.io/service-name%3D{service}"):
        ready[name] = sum(endpoint["conditions"]["ready"] for endpoint in (state or {}).get("endpoints") or [])
        if sum(ready.values()) == count:
            return
