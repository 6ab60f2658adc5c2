"""kwok's own job: many pods on nodes that do not exist. On the reference's side, kwok plays the nodes."""

from __future__ import annotations

import json
import os
import shutil
import time
from pathlib import Path

from harness.benchmark.measure import Figures, Size, resident_mib
from harness.benchmark.placing import add_nodes
from harness.claims import must
from harness.clients.simulated import APPS, states, workload
from harness.scheduling.side import NO_RATE_LIMIT, start_kube_scheduler
from harness.servers.cluster import Cluster
from harness.servers.local import spawn
from install import TOOLS, install, once, run, search_path

MODULE = "sigs.k8s.io/kwok@v0.8.0"
# The stages that kwok ships for the quickest cluster.
STAGES = ["node/fast", "node/heartbeat-with-lease", "pod/fast"]
NODES, PODS, GIVE_UP_SECONDS = 1000, 10_000, 1200


def install_kwok() -> None:
    """Call this before `isolate`: Go has modules to download."""

    def build(folder: Path, _: list[str]) -> None:
        install("go")
        go = shutil.which("go", path=search_path()) or "go"
        source = Path(json.loads(run(go, "mod", "download", "-json", MODULE, cwd="/"))["Dir"])
        run(go, "build", "-o", folder / "kwok", "./cmd/kwok", cwd=str(source))
        files = [file for stage in STAGES for file in sorted((source / "kustomize/stage" / stage).glob("*.yaml"))]
        stages = [file.read_text() for file in files if file.name != "kustomization.yaml"]
        (folder / "stages.yaml").write_text("\n---\n".join(stages))

    if "KELSON_ISOLATED" not in os.environ:
        once("kwok", [MODULE], build)


def start_kwok(cluster: Cluster) -> None:
    flags = ["--manage-all-nodes", "--node-lease-duration-seconds=40", "--cidr=10.244.0.0/16"]
    command = [f"{TOOLS}/kwok/kwok", f"--kubeconfig={cluster.kubeconfig}", f"--config={TOOLS}/kwok/stages.yaml", *flags]
    cluster.processes.append(spawn(cluster.folder, "kwok", command))


def kwok(target: str, size: Size) -> Figures:
    """From launch until a Deployment's pods are all Ready."""
    nodes, pods, is_ours = size.of(NODES), size.of(PODS), target == "kelson"
    cluster = Cluster(target, controllers=True, flags=[f"--simulated-nodes={nodes}"] if is_ours else [])
    cluster.controller_manager_flags += NO_RATE_LIMIT
    began = time.monotonic()
    with cluster:
        if not is_ours:
            start_kube_scheduler(cluster)
            start_kwok(cluster)
            add_nodes(cluster, nodes)
        must(cluster, "POST", f"{APPS}/deployments", workload("web", replicas=pods))
        for _, deployment in states(cluster, f"{APPS}/deployments?", GIVE_UP_SECONDS):
            if deployment and deployment["status"].get("readyReplicas") == pods:
                break
        yield "kwok-ready-ms", (time.monotonic() - began) * 1000
        yield "kwok-peak-mib", resident_mib(cluster.processes, "VmHWM")
