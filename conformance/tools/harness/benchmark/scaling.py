"""Large clusters of simulated nodes. The reference has nothing to compare these with."""

import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from harness.benchmark.measure import Figures, Size, await_rest, cpu_seconds, p99, resident_mib
from harness.benchmark.serving import LATENCY_STREAMS
from harness.claims import CORE, must, within
from harness.clients.h2load import load
from harness.clients.simulated import APPS, await_endpoints, await_nodes, workload
from harness.clients.strain_client import MERGE, Api, named
from harness.servers.cluster import Cluster

NODES, PODS_OF_ONE_SERVICE = 5000, 10_000
# With the nodes, these are the limits that Kubernetes states for a cluster: 10,000 Services and 150,000 pods.
SERVICES, PODS_PER_SERVICE, SERVICES_PER_NAMESPACE = 10_000, 15, 100
SETTLE_SECONDS, IDLE_SECONDS, PATCHED_NAMESPACES = 1200, 10, 4


def service(name: str) -> dict[str, Any]:
    return {"metadata": {"name": name}, "spec": {"selector": {"app": name}, "ports": [{"port": 80}]}}


def simulation(target: str, size: Size) -> Figures:
    """From launch until every node takes pods, and from a Deployment's creation until its Service has every pod."""
    began, nodes, pods = time.monotonic(), size.of(NODES), size.of(PODS_OF_ONE_SERVICE)
    with Cluster(target, controllers=True, flags=[f"--simulated-nodes={nodes}"]) as cluster:
        await_nodes(cluster, nodes)
        yield f"{nodes}-nodes-ms", (time.monotonic() - began) * 1000
        must(cluster, "POST", f"{CORE}/services", service("web"))
        began = time.monotonic()
        must(cluster, "POST", f"{APPS}/deployments", workload("web", replicas=pods))
        await_endpoints(cluster, "web", pods)
        yield f"{pods}-pods-ms", (time.monotonic() - began) * 1000


@contextmanager
def probing(cluster: Cluster) -> Iterator[list[float]]:
    """The milliseconds of writes that another client makes meanwhile, up to 50 a second."""
    api, done = Api(cluster), threading.Event()
    milliseconds: list[float] = []

    def probe() -> None:
        api.call("POST", f"{CORE}/configmaps", named("probe"))
        while not done.wait(0.02):
            began = time.monotonic()
            api.call("PUT", f"{CORE}/configmaps/probe", named("probe", at=str(began)))
            milliseconds.append((time.monotonic() - began) * 1000)

    with ThreadPoolExecutor(1) as pool:
        prober = pool.submit(probe)
        try:
            yield milliseconds
        finally:
            done.set()
        prober.result()


def fill(cluster: Cluster, namespace: str, services: int) -> None:
    api = Api(cluster)
    api.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
    for name in (f"app-{number}" for number in range(services)):
        api.call("POST", f"/api/v1/namespaces/{namespace}/services", service(name))
        api.call("POST", f"/apis/apps/v1/namespaces/{namespace}/deployments", workload(name, replicas=PODS_PER_SERVICE))


def await_filled(cluster: Cluster, namespace: str, services: int, deadline: float) -> None:
    def ready() -> int:
        slices = must(cluster, "GET", f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices")["items"]
        return sum(endpoint["conditions"]["ready"] for item in slices for endpoint in item["endpoints"] or [])

    if not within(deadline - time.monotonic(), lambda: ready() == services * PODS_PER_SERVICE, pause=0.5):
        sys.exit(f"{namespace} has {ready()} of {services * PODS_PER_SERVICE} endpoints after {SETTLE_SECONDS} s")


def limit(target: str, size: Size) -> Figures:
    """Fills a cluster with Deployments and their Services until every pod is in a slice, and then patches pods."""
    nodes, total = size.of(NODES), size.of(SERVICES)
    shares = {f"team-{at}": min(SERVICES_PER_NAMESPACE, total - at) for at in range(0, total, SERVICES_PER_NAMESPACE)}
    with Cluster(target, controllers=True, flags=[f"--simulated-nodes={nodes}"]) as cluster:
        await_nodes(cluster, nodes)
        began = time.monotonic()
        with probing(cluster) as meanwhile:
            for namespace, services in shares.items():
                fill(cluster, namespace, services)
            for namespace, services in shares.items():
                await_filled(cluster, namespace, services, began + SETTLE_SECONDS)
        yield "limit-fill-ms", (time.monotonic() - began) * 1000
        yield "limit-filling-write-p99-ms", p99(meanwhile)
        await_rest(cluster)
        cpu = cpu_seconds(cluster.processes)
        time.sleep(IDLE_SECONDS)
        yield "limit-idle-cpu-us-per-s", (cpu_seconds(cluster.processes) - cpu) / IDLE_SECONDS * 1e6
        paths = [
            f"{pods}/{pod['metadata']['name']}"
            for pods in (f"/api/v1/namespaces/{namespace}/pods" for namespace in list(shares)[:PATCHED_NAMESPACES])
            for pod in must(cluster, "GET", pods)["items"]
        ]
        patch, headers = {"metadata": {"labels": {"patched": "yes"}}}, [":method: PATCH", f"content-type: {MERGE}"]
        yield "limit-write-p99-ms", p99(load(cluster, len(paths), paths, patch, headers, LATENCY_STREAMS))
        yield "limit-mib", resident_mib(cluster.processes)
        yield "limit-peak-mib", resident_mib(cluster.processes, "VmHWM")
