"""What every group uses: the meters, the amount of work, and a typical pod."""

from __future__ import annotations

import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.claims import CORE, must, within
from harness.clients.h2load import load
from harness.clients.simulated import GIVE_UP_SECONDS
from harness.servers.cluster import TOKEN, Cluster

Figures = Iterator[tuple[str, float]]
PODS = f"{CORE}/pods"
AS_JSON = ["content-type: application/json"]
POD: dict[str, Any] = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {
        "generateName": "web-",
        "labels": {"app": "web", "tier": "frontend", "version": "v42"},
        "annotations": {"example.com/checksum": "f" * 64},
    },
    "spec": {
        "containers": [
            {
                "name": name,
                "image": f"registry.example.com/team/{name}:1.2.3",
                "args": ["--port=8080", "--verbose"],
                "ports": [{"name": name, "containerPort": port}],
                "env": [{"name": f"SETTING_{i}", "value": f"value-{i}"} for i in range(6)],
                "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
                "readinessProbe": {"httpGet": {"path": "/healthz", "port": port}},
            }
            for name, port in (("app", 8080), ("proxy", 9090))
        ]
    },
}


class Size(NamedTuple):
    pods: int
    scale: float

    def of(self, full: int) -> int:
        return max(1, round(full * self.scale))


def cpu_seconds(processes: Sequence[subprocess.Popen[bytes]]) -> float:
    """Each process's CPU clock, as clock_getcpuclockid(3) names it."""
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in processes)


def await_rest(cluster: Cluster) -> None:
    def rests() -> bool:
        before = cpu_seconds(cluster.processes)
        time.sleep(0.5)
        return cpu_seconds(cluster.processes) - before < 0.005

    if not within(GIVE_UP_SECONDS, rests):
        raise TimeoutError("kelson never came to rest")


def resident_mib(processes: Sequence[subprocess.Popen[bytes]], field: str = "VmRSS") -> float:
    texts = (Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    return sum(int(re.findall(rf"{field}:\s+(\d+)", text)[0]) for text in texts) / 1024


def p99(samples: Sequence[float]) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[-1]


def cost(cluster: Cluster, name: str, count: int, work: Callable[[], object]) -> Figures:
    cpu, began = cpu_seconds(cluster.processes), time.monotonic()
    work()
    yield f"{name}-cpu-us", (cpu_seconds(cluster.processes) - cpu) / count * 1e6
    yield f"{name}-wall-us", (time.monotonic() - began) / count * 1e6


def allow_pods(cluster: Cluster) -> None:
    """Does what a controller would."""
    must(cluster, "POST", f"{CORE}/serviceaccounts", {"metadata": {"name": "default"}})


def create_pods(cluster: Cluster, count: int, streams: int = 64, token: str = TOKEN) -> list[float]:
    return load(cluster, count, [PODS], POD, AS_JSON, streams, token)


def pod_paths(cluster: Cluster, count: int) -> list[str]:
    paths = [f"{PODS}/{pod['metadata']['name']}" for pod in must(cluster, "GET", PODS)["items"]]
    if len(paths) != count:
        raise SystemExit(f"{cluster.target}: created {count} pods and listed {len(paths)}")
    return paths
