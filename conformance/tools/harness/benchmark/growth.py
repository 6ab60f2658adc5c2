"""Work that must cost in proportion to its own size, whatever else the cluster holds. Only kelson runs these."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator
from functools import partial

from harness.benchmark.measure import Figures, Size, await_rest, cost
from harness.claims import CORE, must
from harness.clients.simulated import APPS, await_nodes, states, workload
from harness.clients.strain_client import MERGE, Api, Object
from harness.scheduling.scenario import REQUIRED, ZONE
from harness.servers.cluster import Cluster

NODES, CROWD, OTHERS, SINGLES, MEMBERS = 500, 5000, 2000, 50, (300, 3000)


def resize(cluster: Cluster, kind: str, name: str, replicas: int, **spec: Object) -> None:
    """Until the workload has that many pods, all ready and up to date."""
    changed = Api(cluster).call("PATCH", f"{APPS}/{kind}/{name}", {"spec": {"replicas": replicas} | spec}, MERGE)
    wanted = dict.fromkeys(("replicas", "readyReplicas", "updatedReplicas"), replicas)
    wanted["observedGeneration"] = changed["metadata"]["generation"]
    for _, state in states(cluster, f"{APPS}/{kind}?fieldSelector=metadata.name%3D{name}"):
        if state and all(state["status"].get(field, 0) == value for field, value in wanted.items()):
            return


def misfit(number: int) -> Object:
    """No two are alike. They are too large, select no node, miss a companion, or lack their claim."""
    companion = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "absent"}}}
    container = {"name": "app", "image": "app"}
    obstacles: list[Object] = [
        {"containers": [container | {"resources": {"requests": {"cpu": "1000"}}}]},
        {"nodeSelector": {"disk": "none"}},
        {"affinity": {"podAffinity": {REQUIRED: [companion]}}},
        {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": f"absent-{number}"}}]},
    ]
    spec = {"containers": [container]} | obstacles[number % len(obstacles)]
    return {"metadata": {"name": f"misfit-{number}", "labels": {"number": str(number)}}, "spec": spec}


def single_pods(cluster: Cluster, count: int) -> Iterator[float]:
    """The milliseconds from each creation to the binding. Each pod is deleted before the next comes."""
    api, pod = Api(cluster), workload("single")["spec"]["template"]
    changes = states(cluster, f"{CORE}/pods?labelSelector=app%3Dsingle")
    for name in (f"single-{number}" for number in range(count)):
        began = time.monotonic()
        api.call("POST", f"{CORE}/pods", pod | {"metadata": pod["metadata"] | {"name": name}})
        next(it for seen, it in changes if seen == name and it and "nodeName" in it["spec"])
        yield (time.monotonic() - began) * 1000
        api.call("DELETE", f"{CORE}/pods/{name}")


def crowd(target: str, size: Size) -> Figures:
    """The same pods are placed alone, and then beside a crowd that fits nowhere."""
    nodes, others = size.of(NODES), size.of(OTHERS)
    for variant, misfits in (("alone", 0), ("crowded", size.of(CROWD))):
        with Cluster(target, controllers=True, flags=[f"--simulated-nodes={nodes}"]) as cluster:
            await_nodes(cluster, nodes)
            api = Api(cluster)
            for number in range(misfits):
                api.call("POST", f"{CORE}/pods", misfit(number))
            must(cluster, "POST", f"{APPS}/deployments", workload("web", replicas=0))
            await_rest(cluster)
            yield f"{variant}-single-pod-ms", statistics.median(single_pods(cluster, SINGLES))
            yield from cost(cluster, f"{variant}-pod", others, partial(resize, cluster, "deployments", "web", others))


def ordered(target: str, size: Size) -> Figures:
    """For each pod of a StatefulSet with claims that is scaled up, rolled and scaled down, one pod at a time."""
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    body = workload("db", replicas=0, volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": claim}])
    edit: Object = {"template": {"metadata": {"annotations": {"edited": "yes"}}}}
    for members in map(size.of, MEMBERS):
        with Cluster(target, controllers=True, flags=[f"--simulated-nodes={size.of(NODES)}"]) as cluster:
            await_nodes(cluster, size.of(NODES))
            must(cluster, "POST", f"{APPS}/statefulsets", body)
            for step, replicas, spec in (("up", members, {}), ("roll", members, edit), ("down", 0, {})):
                work = partial(resize, cluster, "statefulsets", "db", replicas, **spec)
                yield from cost(cluster, f"ordered-{members}-{step}", members, work)
