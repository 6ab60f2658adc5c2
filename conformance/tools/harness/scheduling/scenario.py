"""A small random cluster and one pod to schedule in it, made from a seed."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

from harness.clients.strain_client import Object

HOST, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "rack"
NAMESPACES = {"default": "red", "other": "blue", "third": "red"}
PRIORITIES = {"low": 10, "medium": 20, "high": 30}
APPS, IMAGES = ("web", "db", "cache"), ("small:1", "large:latest", "huge:2")
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
CORE, APPS_V1 = "/api/v1", "/apis/apps/v1"


def selecting(key: str, *values: str, operator: str = "In") -> Object:
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


class Scenario(random.Random):
    """`objects` are created in order, each in its collection. A `status` is written afterwards."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.objects: list[tuple[str, Object]] = []
        self.nodes = [f"n{number}" for number in range(self.randint(2, 6))]
        self.theme = self.choice(["plain", "affinity", "affinity", "spread", "spread", "crowded", "volumes", "devices"])
        for name in self.nodes:
            self.add(f"{CORE}/nodes", name, **self.node(name))
        self.placed = [self.pod(is_placed=True) for _ in range(self.randint(0, 12 if self.theme == "crowded" else 7))]
        self.probe = self.pod(is_placed=False)
        self.add_spreading_by_default()
        for app in self.some(APPS, 0.3 if self.theme == "crowded" else 0):
            spec = {"selector": {"matchLabels": {"app": app}}, "minAvailable": 1}
            status = {"disruptionsAllowed": self.choice([0, 0, 1])}
            self.add("/apis/policy/v1/namespaces/default/poddisruptionbudgets", app, spec=spec, status=status)

    def add(self, collection: str, name: str, **body: Any) -> None:
        self.objects.append((collection, body | {"metadata": body.get("metadata", {}) | {"name": name}}))

    def happens(self, chance: float, *in_themes: str) -> bool:
        """Three times as likely in these themes."""
        return self.random() < chance * (3 if self.theme in in_themes else 1)

    def some(self, options: Sequence[Any], chance: float) -> list[Any]:
        return [option for option in options if self.random() < chance]

    def node(self, name: str) -> Object:
        labels = {HOST: name, "kelson.dev/simulated": "true"}
        labels |= {ZONE: self.choice("xyz")} if self.happens(0.9) else {}
        labels |= {RACK: self.choice("123")} if self.happens(0.7) else {}
        effects = self.some(["NoSchedule", "PreferNoSchedule", "NoExecute"], 0.07)
        room = {"cpu": self.choice("2348"), "memory": f"{self.choice('248')}Gi", "pods": self.choice(["3", "9", "9"])}
        room |= {"example.com/gpu": self.choice("12")} if self.happens(0.5) else {}
        images = [{"names": [name], "sizeBytes": (1 + 4 * size) * 10**8} for size, name in enumerate(IMAGES)]
        return {
            "metadata": {"labels": labels},
            "spec": {
                "taints": [{"key": self.choice("ab"), "effect": effect} for effect in effects],
                "unschedulable": self.happens(0.04),
            },
            "status": {"capacity": room, "allocatable": room, "images": self.some(images, 0.2)},
        }

    def container(self, name: str) -> Object:
        requests = {"cpu": self.choice(["0", "100m", "500m", "1", "1500m"])} if self.happens(0.4, "crowded") else {}
        requests |= {"memory": self.choice(["64Mi", "500M", "1Gi"])} if self.happens(0.4) else {}
        limits = {"example.com/gpu": "1"} if self.happens(0.04) else {}
        resources = {"requests": requests | limits, "limits": limits}
        return {"name": name, "image": self.choice([*IMAGES, "large"]), "resources": resources}

    def pod(self, is_placed: bool) -> Object:
        labels = {"app": self.choice(APPS), "version": self.choice("12")}
        spec: Object = {"containers": [self.container(f"c{number}") for number in range(self.choice([1, 1, 2]))]}
        if self.happens(0.15):
            spec["initContainers"] = [self.container(name) for name in ("first", "second")]
            self.choice(spec["initContainers"]).update({"restartPolicy": "Always"} if self.happens(0.5) else {})
        if self.happens(0.12):
            port = {"containerPort": 80, "hostPort": 80, "protocol": self.choice(["TCP", "TCP", "UDP"])}
            spec["containers"][0]["ports"] = [port | {"hostIP": self.choice(["", "192.0.2.7", "192.0.2.8"])}]
        if self.happens(0.4, "crowded"):
            spec["priorityClassName"] = self.choice(["low", *PRIORITIES] if is_placed else ["medium", "high", "never"])
        spec["affinity"] = {kind: self.pod_terms(is_placed) for kind in ("podAffinity", "podAntiAffinity")}
        if is_placed:
            spec["nodeName"] = self.choice(self.nodes)
        else:
            self.constrain(spec)
        namespace = self.choice(list(NAMESPACES)) if is_placed and self.happens(0.25) else "default"
        return {"metadata": {"namespace": namespace, "labels": labels}, "spec": spec}

    def constrain(self, spec: Object) -> None:
        if self.theme == "crowded":
            spec["containers"][0]["resources"]["requests"]["cpu"] = self.choice(["1", "2", "2500m"])
        spec["tolerations"] = [{"key": key, "operator": "Exists"} for key in self.some("ab", 0.3)]
        spec["nodeSelector"] = {ZONE: self.choice("xy")} if self.happens(0.08) else {}
        affinity: Object = {}
        if self.happens(0.15):
            affinity[REQUIRED] = {"nodeSelectorTerms": [self.node_term() for _ in range(self.randint(1, 2))]}
        if self.happens(0.25):
            affinity[PREFERRED] = [{"weight": self.randint(1, 100), "preference": self.node_term()} for _ in range(2)]
        spec["affinity"]["nodeAffinity"] = affinity
        keys = [key for key in (HOST, ZONE, RACK) if self.happens(0.17, "spread")]
        spec["topologySpreadConstraints"] = [self.spread(key) for key in keys]

    def node_term(self) -> Object:
        by_name = {
            "key": "metadata.name",
            "operator": self.choice(["In", "NotIn"]),
            "values": [self.choice(self.nodes)],
        }
        return self.choice(
            [
                selecting(ZONE, *self.sample("xyz", 2)),
                selecting(ZONE, self.choice("xyz"), operator="NotIn"),
                selecting(RACK, "2", operator=self.choice(["Gt", "Lt"])),
                selecting(RACK, operator=self.choice(["Exists", "DoesNotExist"])),
                {"matchFields": [by_name]},
            ]
        )

    def pod_selector(self) -> Object:
        exact = {"matchLabels": {"app": self.choice(APPS)}}
        listed = selecting("app", *self.sample(APPS, 2), operator=self.choice(["In", "In", "NotIn"]))
        return self.choice([exact, exact, listed, selecting("app", operator="Exists")])

    def pod_terms(self, is_placed: bool) -> Object:
        def term() -> Object:
            term: Object = {"topologyKey": self.choice([HOST, ZONE, RACK]), "labelSelector": self.pod_selector()}
            term |= {"namespaces": self.sample(list(NAMESPACES), 2)} if self.happens(0.15) else {}
            if self.happens(0.2):
                term["namespaceSelector"] = self.choice([{}, {"matchLabels": {"team": self.choice(["red", "blue"])}}])
            if self.happens(0.15):
                term[self.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["version"]
            return term

        chance = 0.03 if is_placed else 0.07
        required = [term() for _ in range(2) if self.happens(chance, "affinity")]
        preferred = [term() for _ in range(2) if self.happens(2 * chance, "affinity")]
        return {
            REQUIRED: required,
            PREFERRED: [{"weight": self.randint(1, 100), "podAffinityTerm": t} for t in preferred],
        }

    def spread(self, key: str) -> Object:
        constraint: Object = {
            "topologyKey": key,
            "maxSkew": self.choice([1, 1, 2]),
            "labelSelector": self.pod_selector(),
        }
        constraint["whenUnsatisfiable"] = self.choice(["DoNotSchedule", "ScheduleAnyway"])
        if constraint["whenUnsatisfiable"] == "DoNotSchedule" and self.happens(0.25):
            constraint["minDomains"] = self.randint(2, 4)
        for policy in self.some(["nodeAffinityPolicy", "nodeTaintsPolicy"], 0.4):
            constraint[policy] = self.choice(["Honor", "Ignore"])
        return constraint | ({"matchLabelKeys": ["version"]} if self.happens(0.2) else {})

    def add_spreading_by_default(self) -> None:
        labels = self.probe["metadata"]["labels"]
        if self.happens(0.4):
            spec = {"selector": {"app": labels["app"]}, "clusterIP": "None"}
            self.add(f"{CORE}/namespaces/default/services", "front", spec=spec)
        if self.happens(0.3):
            own = {"version": labels["version"]}
            template = {"metadata": {"labels": own}, "spec": {"containers": [{"name": "app", "image": "app"}]}}
            spec = {"selector": {"matchLabels": own}, "template": template}
            self.add(f"{APPS_V1}/namespaces/default/replicasets", "owner", spec=spec)
            owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "owner", "uid": "1", "controller": True}
            self.probe["metadata"]["ownerReferences"] = [owner]
