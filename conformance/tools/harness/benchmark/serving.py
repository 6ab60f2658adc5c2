"""What each kind of request costs."""

import sys
import time
from functools import partial
from typing import Any

from harness.benchmark.measure import (
    AS_JSON,
    POD,
    PODS,
    Figures,
    Size,
    allow_pods,
    cost,
    cpu_seconds,
    create_pods,
    p99,
    pod_paths,
    resident_mib,
)
from harness.claims import must, send, within
from harness.clients import wire
from harness.clients.h2load import load
from harness.clients.strain_client import APPLY, JSON, MERGE, PROTOBUF
from harness.servers.cluster import USER, USER_TOKEN, Cluster
from harness.stress.many_definitions import DEFINITIONS

RBAC = "/apis/rbac.authorization.k8s.io/v1"
WIDGETS = "/apis/example.com/v1/namespaces/default/widgets"
# With their numbers in ObjectMeta.
METADATA_OF_A_CLIENT = {2: "generateName", 11: "labels", 12: "annotations"}
# Latency is measured with few requests in flight. With many, it shows only the length of the queue.
LATENCY_STREAMS = 8


def requests(target: str, size: Size) -> Figures:
    pods = size.pods
    with Cluster(target) as cluster:
        allow_pods(cluster)
        yield from cost(cluster, "create", pods, lambda: create_pods(cluster, pods))
        yield "loaded-mib", resident_mib(cluster.processes)
        paths = pod_paths(cluster, pods)
        yield from cost(cluster, "get", 2 * pods, lambda: load(cluster, 2 * pods, paths))
        for name, accept in (("list-json", JSON), ("list-protobuf", PROTOBUF)):
            lists = partial(load, cluster, 10, [f"{PODS}?resourceVersion=0"], None, [f"accept: {accept}"], streams=2)
            yield from cost(cluster, name, 10 * pods, lists)
        some = paths[:1000]
        for name, kind, query in (("patch", MERGE, ""), ("apply", APPLY, "?fieldManager=race")):
            body = {"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": {name: "yes"}}}
            headers = [":method: PATCH", f"content-type: {kind}"]
            patches = partial(load, cluster, len(some), [path + query for path in some], body, headers)
            yield from cost(cluster, name, len(some), patches)
        cluster.stop()
        cluster.start()
        yield "restart-ms", cluster.start_seconds * 1000
        if len(must(cluster, "GET", f"{PODS}?labelSelector=patch%3Dyes,apply%3Dyes")["items"]) != len(some):
            sys.exit(f"{target}: writes were lost in the restart")


def latency(target: str, size: Size) -> Figures:
    with Cluster(target) as cluster:
        allow_pods(cluster)
        yield "create-p99-ms", p99(create_pods(cluster, size.pods, LATENCY_STREAMS))
        yield "get-p99-ms", p99(load(cluster, size.pods, pod_paths(cluster, size.pods), streams=LATENCY_STREAMS))


def protobuf(target: str, size: Size) -> Figures:
    """Creates as client-go sends them, and the same in JSON. The pod is a server's answer, with its defaults."""

    def of_a_client(metadata: bytes) -> bytes:
        return b"".join(whole for number, _, whole in wire.fields(metadata) if number in METADATA_OF_A_CLIENT)

    with Cluster(target) as cluster:
        allow_pods(cluster)
        answer = cluster.client.call("POST", f"{PODS}?dryRun=All", POD, [("Accept", PROTOBUF)])[2]
        pod = wire.edited(answer, [wire.OBJECT, wire.METADATA], of_a_client)
        headers = [f"content-type: {PROTOBUF}", f"accept: {PROTOBUF}"]
        yield from cost(cluster, "create-protobuf", size.pods, lambda: load(cluster, size.pods, [PODS], pod, headers))
    with Cluster(target) as cluster:
        allow_pods(cluster)
        full = must(cluster, "POST", f"{PODS}?dryRun=All", POD)
        full["metadata"] = {name: full["metadata"][name] for name in METADATA_OF_A_CLIENT.values()}
        yield from cost(cluster, "create-full", size.pods, lambda: load(cluster, size.pods, [PODS], full, AS_JSON))


def custom(target: str, size: Size) -> Figures:
    """Creates of a custom resource with defaults, patterns and four CEL rules, one of them on each of ten items."""

    def rules(*texts: str) -> dict[str, Any]:
        return {"x-kubernetes-validations": [{"rule": text} for text in texts]}

    text, number = {"type": "string", "maxLength": 63, "pattern": "^[a-z0-9.-]+$"}, {"type": "integer"}
    route = {"type": "object", "properties": {"host": text, "port": number, "weight": number | {"default": 1}}}
    route |= rules("self.port > 0 && self.host.endsWith('.example.com')")
    fields = {"least": number, "most": number, "routes": {"type": "array", "maxItems": 16, "items": route}}
    spec = {"type": "object", "properties": fields} | rules(
        "self.least <= self.most",
        "self.routes.all(a, self.routes.exists_one(b, a.host == b.host))",
        "self.routes.map(route, route.weight).sum() <= 100",
    )
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    definition = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    routes = [{"host": f"site-{index}.example.com", "port": 8000 + index} for index in range(10)]
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": POD["metadata"]}
    good, bad = (widget | {"spec": {"least": least, "most": 5, "routes": routes}} for least in (1, 9))
    with Cluster(target) as cluster:
        must(cluster, "POST", DEFINITIONS, {"metadata": {"name": "widgets.example.com"}, "spec": definition})
        if not within(30, lambda: cluster.client.call("POST", WIDGETS, bad)[0] == 422):
            sys.exit(f"{target}: the rules were not applied")
        time.sleep(3)  # the reference holds up the writes to a new definition
        yield from cost(cluster, "create-custom", size.pods, lambda: load(cluster, size.pods, [WIDGETS], good, AS_JSON))


def rbac(target: str, size: Size) -> Figures:
    """As a user whose rights come from a RoleBinding, beside 200 ClusterRoleBindings of other users."""

    def binding(user: str) -> dict[str, Any]:
        subjects = [{"kind": "User", "name": user}]
        return {"metadata": {"name": user}, "roleRef": {"kind": "ClusterRole", "name": "pods"}, "subjects": subjects}

    role = {
        "metadata": {"name": "pods"},
        "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "create"]}],
    }
    attributes = {"namespace": "default", "resource": "pods", "verb": "create"}
    review = {"spec": {"user": USER, "resourceAttributes": attributes}}
    pods = size.pods
    with Cluster(target) as cluster:
        allow_pods(cluster)
        must(cluster, "POST", f"{RBAC}/clusterroles", role)
        for index in range(size.of(200)):
            must(cluster, "POST", f"{RBAC}/clusterrolebindings", binding(f"other-{index}"))
        must(cluster, "POST", f"{RBAC}/namespaces/default/rolebindings", binding(USER))
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        within(30, lambda: send(cluster, "POST", reviews, review)[1]["status"]["allowed"])
        yield from cost(cluster, "create-rbac", pods, lambda: create_pods(cluster, pods, token=USER_TOKEN))
        paths = pod_paths(cluster, pods)
        yield from cost(cluster, "get-rbac", 2 * pods, lambda: load(cluster, 2 * pods, paths, token=USER_TOKEN))


def etcd(target: str, size: Size) -> Figures:
    """Both on the same build of etcd. The figures named `server` leave etcd's own share out."""
    pods = size.pods
    with Cluster("kelson-etcd" if target == "kelson" else target) as cluster:

        def costs(name: str, count: int, work: partial[list[float]]) -> Figures:
            before = cpu_seconds([cluster.server])
            yield from cost(cluster, f"etcd-{name}", count, work)
            yield f"etcd-{name}-server-cpu-us", (cpu_seconds([cluster.server]) - before) / count * 1e6

        allow_pods(cluster)
        yield from costs("create", pods, partial(create_pods, cluster, pods))
        yield "etcd-loaded-server-mib", resident_mib([cluster.server])
        yield from costs("get", 2 * pods, partial(load, cluster, 2 * pods, pod_paths(cluster, pods)))
        yield "etcd-create-p99-ms", p99(create_pods(cluster, max(pods // 5, 2), LATENCY_STREAMS))
