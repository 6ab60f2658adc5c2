"""One cluster, on which many scenarios are played in step with each other."""

from __future__ import annotations

import itertools
import json
import random
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.clients.strain_client import CUT, JSON, MERGE, Api, Object
from harness.controllers.scenario import API_VERSIONS, Scenario, collection
from harness.controllers.stage import Stage
from harness.controllers.state import State
from harness.servers.cluster import Cluster, upstream_program
from harness.servers.etcd import Etcd
from harness.servers.local import spawn

# The state after each step.
Trace = list[State]

CONTROLLERS = (
    "deployment,replicaset,replicationcontroller,statefulset,daemonset,job,cronjob,ttl-after-finished,disruption,"
    "garbagecollector,persistentvolume-binder,pv-protection,pvc-protection"
)
FLAGS = ["--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,DefaultTolerationSeconds"]
# What is not compared need not be paid for.
REFERENCE_FLAGS = ["--runtime-config=/v1/events=false", "--enable-priority-and-fairness=false"]
MANAGER_FLAGS = ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=9999", "--kube-api-burst=9999"]
GO_SETTINGS = {"GOGC": "400"}
HOME_PREFIX, HOME_LENGTH = "zz", len("zz00000")
SAMPLE_SECONDS, QUIET_SECONDS, MAX_SETTLING_SECONDS = 0.03, 0.15, 120
# Kubernetes' Job controller gathers changes for a second.
SLOW_THEMES, SLOW_SECONDS = ("job",), 1.1
# One after the other, and claims twice, since the binder does not retry a write that conflicts.
RESYNCS = (
    ("PersistentVolumeClaim", "StatefulSet", "CronJob", "DaemonSet", "Deployment", "PodDisruptionBudget"),
    ("PersistentVolume",),
    ("PersistentVolumeClaim",),
)


def is_left_for_later(item: Object, step: Object) -> bool:
    match item["kind"]:
        # The binder looks at these two every 15 s, in no order.
        case "PersistentVolumeClaim" if item["spec"]["storageClassName"].startswith(HOME_PREFIX):
            return item["status"]["phase"] != "Bound" or step.get("kind") == "PersistentVolume"
        case "PersistentVolume":
            return "uid" in item["spec"].get("claimRef", {}) and item["status"]["phase"] != "Bound"
        case "StatefulSet":
            # It backs off while a pod's name or claim is taken, and does not watch its revisions.
            is_short = item["status"]["replicas"] < item["spec"]["replicas"]
            return step.get("kind") == "ControllerRevision" or (
                is_short and step["do"] in ("together", "reap", "delete")
            )
        case "Deployment":
            # Recreate looks again when its last old pod is gone, but not when the last has ended.
            return item["spec"]["strategy"]["type"] == "Recreate" and "replicas" not in item["status"]
        case "PodDisruptionBudget":
            # It is not told of a pod that leaves its selector.
            return step["do"] == "patch" and step.get("kind", "Pod") == "Pod"
        case "CronJob":
            # It does not watch a Job that has lost its owner.
            return step.get("kind") == "Job" and step["do"] != "finish"
        case "DaemonSet":
            # Its status follows a node only if a pod must come or go.
            return step.get("kind") == "Node"
    return False


class Side:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.local, self.pool = cluster, threading.local(), ThreadPoolExecutor(6)
        self.homes = (f"{HOME_PREFIX}{number:05}" for number in itertools.count())
        self.resyncs = itertools.count()
        self.objects: defaultdict[str, dict[str, Object]] = defaultdict(dict)
        self.changed_at, self.broken = time.monotonic(), ""
        for kind in API_VERSIONS:
            threading.Thread(target=self.follow, args=[kind], daemon=True).start()

    def send(self, method: str, path: str, body: Any, content_type: str = JSON) -> int:
        for is_last in (False, True):
            try:
                connection = self.local.__dict__.get("connection") or self.cluster.client.connect()
                self.local.connection = connection
                connection.request(method, path, json.dumps(body).encode(), {"Content-Type": content_type})
                (response := connection.getresponse()).read()
                break
            except CUT:
                # The server closes an idle connection.
                self.local.connection = None
                if is_last:
                    raise
        return response.status

    def follow(self, kind: str) -> None:
        with suppress(*CUT):
            connection = Api(self.cluster).connection
            connection.timeout = None
            connection.request("GET", f"{collection(kind)}?watch=true&timeoutSeconds=86400")
            for line in connection.getresponse():
                event = json.loads(line)
                meta = event["object"]["metadata"]
                meta.pop("managedFields", None)
                objects = self.objects[meta.get("namespace") or meta["name"][:HOME_LENGTH]]
                if event["type"] == "DELETED":
                    objects.pop(meta["uid"], None)
                else:
                    objects[meta["uid"]] = event["object"]
                self.changed_at = time.monotonic()
        self.broken = f"{self.cluster.target} ended the watch of {kind}"

    def is_working(self) -> bool:
        """Whether a thread runs or waits for a core or the disk. Silence alone means nothing on a busy machine."""
        etcd = self.cluster.etcd.processes.values() if self.cluster.etcd else ()
        for process in (*self.cluster.processes, *etcd):
            for thread in Path(f"/proc/{process.pid}/task").iterdir():
                with suppress(OSError):
                    if (thread / "stat").read_bytes().rpartition(b") ")[2][:1] in b"RD":
                        return True
        return False

    def settle(self, quiet: float) -> None:
        """Waits until nothing has changed for `quiet` seconds, and the cluster was idle for about that long."""
        began = since = time.monotonic()
        idle = 0.0
        while idle < quiet or self.changed_at > since:
            if self.broken or time.monotonic() > began + MAX_SETTLING_SECONDS:
                sys.exit(self.broken or f"{self.cluster.target} does not settle")
            time.sleep(SAMPLE_SECONDS)
            if self.changed_at > since:
                since, idle = time.monotonic(), 0
            elif not self.is_working():
                idle += SAMPLE_SECONDS

    def play(self, scenarios: list[Scenario], patience: float = 1) -> list[Trace]:
        is_slow = self.cluster.target == "reference" and any(it.theme in SLOW_THEMES for it in scenarios)
        quiet = QUIET_SECONDS * patience + SLOW_SECONDS * is_slow
        stages = [Stage(next(self.homes), self.send) for _ in scenarios]
        self.send_all([("POST", "/api/v1/namespaces", {"metadata": {"name": it.home}}, JSON) for it in stages])
        traces: list[Trace] = [[] for _ in scenarios]
        for number in range(max((len(it.steps) for it in scenarios), default=0)):
            playing = [at for at, scenario in enumerate(scenarios) if number < len(scenario.steps)]
            steps = [(stages[at], scenarios[at].steps[number]) for at in playing]
            list(self.pool.map(lambda pair: Stage.take(*pair), steps))
            self.settle(quiet)
            for kinds in RESYNCS:
                if self.resync(steps, kinds):
                    self.settle(quiet)
            # The API's times are whole seconds, and must tell which step came first.
            time.sleep(max(0, self.changed_at + 1 - time.monotonic()))
            for at in playing:
                traces[at].append(stages[at].look(list(self.objects[stages[at].home].values())))
        # Each DaemonSet looks at every node.
        leftovers = [(stage, item) for stage in stages for item in stage.objects.values()]
        for kind, options in (("DaemonSet", {"propagationPolicy": "Background"}), ("Node", {})):
            self.send_all([("DELETE", at.path(it), options, JSON) for at, it in leftovers if it["kind"] == kind])
        return traces

    def send_all(self, requests: list[tuple[str, str, Object, str]]) -> None:
        list(self.pool.map(lambda request: self.send(*request), requests))

    def resync(self, steps: list[tuple[Stage, Object]], kinds: tuple[str, ...]) -> bool:
        """Has the reference look again at what it leaves for later. kelson must do without."""
        touch = {"metadata": {"labels": {"resync": str(next(self.resyncs))}}}
        requests = [
            ("PATCH", stage.path(item), touch, MERGE)
            for stage, step in (steps if self.cluster.target == "reference" else [])
            for item in list(self.objects[stage.home].values())
            if item["kind"] in kinds and is_left_for_later(item, step)
        ]
        random.shuffle(requests)
        self.send_all(requests)
        return bool(requests)

    def await_controllers(self) -> None:
        """The collector is the last to start."""
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"}
        self.send("POST", collection("ConfigMap", "default"), {"metadata": {"name": "a", "ownerReferences": [owner]}})
        deadline = time.monotonic() + MAX_SETTLING_SECONDS
        while self.send("GET", f"{collection('ConfigMap', 'default')}/a", None) != 404:
            if time.monotonic() > deadline:
                sys.exit(f"{self.cluster.logs()[-3000:]}\n{self.cluster.target}'s controllers did not start")
            time.sleep(0.2)
        self.settle(1)


@contextmanager
def started(target: str) -> Iterator[Side]:
    with ExitStack() as stack:
        if target == "reference":
            etcd = stack.enter_context(Etcd(own_flags=["--unsafe-no-fsync", "--log-level=error"]))
            cluster = Cluster(target, flags=[*FLAGS, *REFERENCE_FLAGS], etcd=etcd)
            cluster.env = GO_SETTINGS
            stack.enter_context(cluster)
            command = [
                upstream_program("kube-controller-manager"),
                f"--kubeconfig={cluster.kubeconfig}",
                *MANAGER_FLAGS,
            ]
            command += [f"--controllers={CONTROLLERS}", "--pvclaimbinder-sync-period=24h"]
            cluster.processes.append(spawn(cluster.folder, "kube-controller-manager", command, GO_SETTINGS))
        else:
            cluster = stack.enter_context(
                Cluster(target, True, [*FLAGS, f"--controllers={CONTROLLERS},serviceaccount"])
            )
        side = Side(cluster)
        side.await_controllers()
        yield side
