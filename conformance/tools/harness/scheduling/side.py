"""One scheduler with an API server of its own, on which scenarios are set up and taken down."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from harness.clients.strain_client import MERGE, Api, Object
from harness.scheduling.claims import CLAIMS, RESOURCE_CLAIMS, VOLUMES
from harness.scheduling.scenario import CORE, NAMESPACES, PRIORITIES, Scenario
from harness.servers.cluster import Cluster
from harness.servers.local import spawn

T = TypeVar("T")
PODS = f"{CORE}/namespaces/default/pods"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
PATIENCE = 20.0
# No controller runs that would take the taint off a new node.
UNTAINTED = "--disable-admission-plugins=TaintNodesByCondition"
NO_RATE_LIMIT = ["--kube-api-qps=5000", "--kube-api-burst=5000"]


class Outcome(NamedTuple):
    """A node, or else why there is none and perhaps the node that is being cleared."""

    node: str = ""
    message: str = ""
    nominated: str = ""


def until(probe: Callable[[], T], seconds: float = PATIENCE) -> T:
    """The first answer that is not empty, or else the last one."""
    deadline, pause = time.monotonic() + seconds, 0.004
    while not (answer := probe()) and time.monotonic() < deadline:
        time.sleep(pause := min(pause * 1.5, 0.2))
    return answer


def start_kube_scheduler(cluster: Cluster, *flags: str) -> None:
    usual = ["--leader-elect=false", "--secure-port=0", *NO_RATE_LIMIT]
    command = ["kube-scheduler", f"--kubeconfig={cluster.kubeconfig}", *usual, *flags]
    cluster.processes.append(spawn(cluster.folder, "scheduler", command))


class Side:
    def __init__(self, cluster: Cluster) -> None:
        self.api = Api(cluster)
        self.collections: set[str] = set()
        for name, team in NAMESPACES.items():
            self.api.call("POST", f"{CORE}/namespaces", {"metadata": {"name": name}}, allow=409)
            self.patch(f"{CORE}/namespaces/{name}", {"metadata": {"labels": {"team": team}}})
            until(partial(self.api.call, "GET", f"{CORE}/namespaces/{name}/serviceaccounts/default", allow=404))
        classes = [{"metadata": {"name": name}, "value": value} for name, value in PRIORITIES.items()]
        for body in [*classes, {"metadata": {"name": "never"}, "value": 40, "preemptionPolicy": "Never"}]:
            self.api.call("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", body)

    def patch(self, path: str, body: Object) -> None:
        self.api.call("PATCH", path, body, MERGE, allow=404)

    def items(self, collection: str) -> list[Object]:
        return self.api.call("GET", collection)["items"] or []

    def create(self, collection: str, body: Object) -> None:
        self.collections.add(collection)
        self.api.call("POST", collection, body)
        # Only a node is created with its status.
        if "status" in body and not collection.endswith("/nodes"):
            self.patch(f"{collection}/{body['metadata']['name']}/status", {"status": body["status"]})

    def set_up(self, scenario: Scenario) -> None:
        for collection, body in scenario.objects:
            self.create(collection, body)
        for number, pod in enumerate(scenario.placed):
            body = pod | {"metadata": pod["metadata"] | {"name": f"p{number}"}}
            if "priorityClassName" in scenario.probe["spec"]:
                # No two start together, so one set of victims is the best.
                body["status"] = {"startTime": f"2025-01-01T00:{number * 7 % 13:02}:00Z"}
            self.create(f"{CORE}/namespaces/{pod['metadata']['namespace']}/pods", body)
        if VOLUMES in self.collections:
            until(lambda: all(it["status"]["phase"] != "Pending" for it in self.items(VOLUMES)))
            until(
                lambda: all(it["status"]["phase"] == "Bound" for it in self.items(CLAIMS) if "volumeName" in it["spec"])
            )

    def take_down(self) -> None:
        for collection in sorted(self.collections, key=lambda path: (not path.endswith("/pods"), path)):
            if collection.endswith("/services"):
                self.api.call("DELETE", f"{collection}/front")
                continue
            self.api.call("DELETE", collection, {"gracePeriodSeconds": 0})
            for item in self.items(collection) if collection in (CLAIMS, VOLUMES, RESOURCE_CLAIMS) else []:
                self.patch(f"{collection}/{item['metadata']['name']}", {"metadata": {"finalizers": None}})
        self.collections.clear()

    def outcome(self, name: str) -> Outcome | None:
        pod = self.api.call("GET", f"{PODS}/{name}")
        if node := pod["spec"].get("nodeName"):
            return Outcome(node)
        for condition in pod["status"].get("conditions", []):
            # The wording of an error is each scheduler's own.
            message = condition["message"] if condition["reason"] == "Unschedulable" else condition["reason"]
            return Outcome("", message, pod["status"].get("nominatedNodeName", ""))
        # Nothing provisions volumes here, so the choice of a node is as far as such a pod gets.
        claims = self.items(CLAIMS) if CLAIMS in self.collections else []
        chosen = [node for claim in claims if (node := claim["metadata"].get("annotations", {}).get(SELECTED_NODE))]
        return Outcome(chosen[0]) if chosen else None

    def victims(self) -> list[tuple[str, list[tuple[str, str, str]]]]:
        leaving = [pod for pod in self.items(f"{CORE}/pods") if "deletionTimestamp" in pod["metadata"]]
        return [
            (pod["metadata"]["name"], [(it["type"], it["reason"], it["message"]) for it in pod["status"]["conditions"]])
            for pod in leaving
        ]

    def claimed(self) -> Object:
        """The claim of each volume, and the devices and users of each ResourceClaim."""
        found = {it["metadata"]["name"]: it["spec"].get("claimRef", {}).get("name") for it in self.items(VOLUMES)}
        for claim in self.items(RESOURCE_CLAIMS):
            users = [user["name"] for user in claim["status"].get("reservedFor", [])]
            metadata, allocation = claim["metadata"], claim["status"].get("allocation", {})
            # Times and generated IDs differ, but not whether there are any.
            allocation["allocationTimestamp"] = "allocationTimestamp" in allocation
            for result in allocation.get("devices", {}).get("results", []):
                result["shareID"] = "shareID" in result
            marks = metadata.get("finalizers"), metadata.get("annotations")
            found[metadata.get("generateName") or metadata["name"]] = allocation, users, marks
        for pod in self.items(PODS):
            if mappings := pod["status"].get("extendedResourceClaimStatus", {}).get("requestMappings"):
                found["mappings"] = sorted(sorted(mapping.items()) for mapping in mappings)
        return found


class ReferenceSide(Side):
    """Runs kube-scheduler, whose log has the score of each node that a pod fits on."""

    SCORE = re.compile(r"""final score for pod" pod="default/(\S+)" node="(\S+)" score=(\d+)""")

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        start_kube_scheduler(cluster, "--vmodule=schedule_one=10")
        self.log, self.position = cluster.folder / "scheduler.log", 0

    def scores(self, name: str) -> dict[str, int]:
        """Empty if the pod fitted on one node only."""
        with self.log.open("rb") as log:
            log.seek(self.position)
            text, self.position = log.read().decode(errors="replace"), log.tell()
        return {node: int(score) for pod, node, score in self.SCORE.findall(text) if pod == name}
