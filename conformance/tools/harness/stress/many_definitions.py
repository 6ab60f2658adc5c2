"""The strain check that large CustomResourceDefinitions cost little while they are unused."""

import json
import time
from concurrent.futures import Executor

from harness.clients.strain_client import MIB, Api, Object, kill, memory
from harness.servers.cluster import Cluster

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
COUNT = 500
# Start-up may take this much longer for each MiB of definitions, and memory may grow by this multiple of their size.
SECONDS_PER_MIB = 0.02
MEMORY_FACTOR = 3


def schema(depth: int) -> Object:
    """Shaped like a generated one: mostly descriptions, with patterns, defaults and rules throughout."""
    description = "What this field means, at the length at which generators copy comments from source code. " * 2
    if depth == 0:
        return {"type": "string", "description": description, "maxLength": 63, "pattern": "^[a-z]+$", "default": "a"}
    properties = {f"field{i}": schema(depth - 1) for i in range(8)}
    rules = [{"rule": "has(self.field0) || !has(self.field1)"}]
    return {"type": "object", "description": description, "properties": properties, "x-kubernetes-validations": rules}


def definition(number: int) -> Object:
    group, root = f"group{number % 25}.example.com", {"type": "object", "properties": {"spec": schema(3)}}
    names = {"plural": f"things{number}", "kind": f"Thing{number}"}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": root}}]
    spec = {"group": group, "scope": "Cluster", "names": names, "versions": versions}
    return {"metadata": {"name": f"things{number}.{group}"}, "spec": spec}


def restart(cluster: Cluster) -> tuple[float, float]:
    """The seconds until the server is ready again, and its memory once it has answered discovery."""
    kill(cluster)
    cluster.stop()
    began = time.monotonic()
    cluster.start()
    seconds = time.monotonic() - began
    Api(cluster).call("GET", "/apis")
    return seconds, memory(cluster)


def definitions(cluster: Cluster, _: Executor) -> str:
    empty_seconds, empty_memory = restart(cluster)
    api, size = Api(cluster), COUNT * len(json.dumps(definition(0), separators=(",", ":"))) / MIB
    for number in range(COUNT):
        api.call("POST", DEFINITIONS, definition(number))
    seconds, used = restart(cluster)
    thing = {"apiVersion": "group0.example.com/v1", "kind": "Thing0", "metadata": {"name": "a"}}
    made = Api(cluster).call(
        "POST", "/apis/group0.example.com/v1/things0", thing | {"spec": {"field0": {"field0": {}}}}
    )
    assert made["spec"]["field0"]["field0"]["field7"] == "a", "the schema's defaults were not applied"
    slower, growth = seconds - empty_seconds, used - empty_memory
    figure = f"{COUNT} definitions of {size:.0f} MiB in all: start-up {slower:+.2f} s, memory {growth:+.0f} MiB"
    assert slower < SECONDS_PER_MIB * size and growth < MEMORY_FACTOR * size, figure
    return figure
