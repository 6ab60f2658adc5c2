"""FlowSchemas and PriorityLevelConfigurations. A webhook holds requests in their seats for as long as a check likes."""

from __future__ import annotations

import threading
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from harness.claims import CORE, must, within
from harness.mocks.backend_mock import BackendMock
from harness.production.common import PATIENCE, Observations, add_users, admitted, call, grant, metric, webhook
from harness.servers.cluster import Cluster

FLOW = "/apis/flowcontrol.apiserver.k8s.io/v1"
HOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
SERIES = "apiserver_flowcontrol_"
EVERYTHING = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": True}


def add_schema(cluster: Cluster, name: str, level: str, subject: Any, precedence: int = 500, **rules: Any) -> None:
    spec = {
        "priorityLevelConfiguration": {"name": level},
        "matchingPrecedence": precedence,
        "distinguisherMethod": {"type": "ByUser"},
        "rules": [{"subjects": [subject], **(rules or {"resourceRules": [EVERYTHING]})}],
    }
    must(cluster, "POST", f"{FLOW}/flowschemas", {"metadata": {"name": name}, "spec": spec})


def add_level(cluster: Cluster, name: str, shares: int, queuing: Any = None, **fields: Any) -> None:
    response = {"type": "Queue", "queuing": queuing} if queuing else {"type": "Reject"}
    spec = {"type": "Limited", "limited": {"nominalConcurrencyShares": shares, "limitResponse": response} | fields}
    must(cluster, "POST", f"{FLOW}/prioritylevelconfigurations", {"metadata": {"name": name}, "spec": spec})


def group(name: str) -> dict[str, Any]:
    return {"kind": "Group", "group": {"name": name}}


def placed(cluster: Cluster, token: str | None, path: str, method: str = "GET", acting_as: str = "") -> list[Any]:
    """The schema and the level that the answer's headers name."""
    headers = [("Authorization", f"Bearer {token}")] if token else []
    headers += [("Impersonate-User", acting_as)] if acting_as else []
    _, reply, _ = cluster.client.call(method, path, None, headers, with_cert=token is None)
    objects = [
        it
        for kind in ("flowschemas", "prioritylevelconfigurations")
        for it in must(cluster, "GET", f"{FLOW}/{kind}")["items"]
    ]
    names = {it["metadata"]["uid"]: it["metadata"]["name"] for it in objects}
    return [names.get(reply[f"X-Kubernetes-PF-{kind}-UID"]) for kind in ("FlowSchema", "PriorityLevel")]


def dangling(cluster: Cluster, name: str) -> list[Any]:
    conditions = must(cluster, "GET", f"{FLOW}/flowschemas/{name}").get("status", {}).get("conditions", [])
    return [[it["type"], it["status"], it["reason"]] for it in conditions]


def flow_matching(target: str) -> Observations:
    cluster = Cluster(target)
    add_users(cluster, "jane devs", "joe", "system:node:a system:nodes", "system:kube-scheduler")
    add_users(cluster, *(f"system:serviceaccount:{it}:robot system:serviceaccounts" for it in ("kube-system", "shop")))
    with cluster:
        within(PATIENCE, lambda: dangling(cluster, "probes"))
        yield "a default schema's condition", dangling(cluster, "global-default")
        for level in ("catch-all", "exempt", "global-default", "workload-low", "system"):
            limits = [
                metric(cluster, f"{SERIES}{it}_limit_seats", priority_level=level)
                for it in ("nominal", "lower", "upper")
            ]
            yield f"the limits of {level}", limits
        requests = [
            (None, f"{CORE}/pods"),
            ("", "/readyz"),
            ("", "/readyz/ping"),
            ("", "/api"),
            ("bad", "/api"),
            ("jane", f"{CORE}/pods"),
            (None, f"{CORE}/pods?watch=1&timeoutSeconds=1"),
            (None, f"{CORE}/pods/p/log"),
            (None, f"{CORE}/pods/p/exec"),
            ("system:node:a", f"{LEASES}/a"),
            ("system:node:a", f"{CORE}/services"),
            ("system:kube-scheduler", f"{LEASES}/a"),
            ("system:kube-scheduler", LEASES),
            ("system:serviceaccount:kube-system:robot", "/api"),
            ("system:serviceaccount:shop:robot", "/api"),
        ]
        for token, path in requests:
            yield f"{token!r} at {path}", placed(cluster, token, path)
        yield "an impersonated user", placed(cluster, None, "/api", acting_as="jane")

        add_schema(cluster, "early", "later", group("devs"), 300)
        yield (
            "a schema without its level",
            within(PATIENCE, lambda: dangling(cluster, "early")) and dangling(cluster, "early"),
        )
        pods = {"verbs": ["get"], "apiGroups": [""], "resources": ["pods", "nodes/status"], "namespaces": ["default"]}
        add_schema(cluster, "b-pods", "system", group("devs"), resourceRules=[pods])
        add_schema(cluster, "a-pods", "node-high", {"kind": "User", "user": {"name": "jane"}}, resourceRules=[pods])
        nodes = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["nodes/status", "namespaces"], "clusterScope": True}
        add_schema(cluster, "nodes", "system", group("*"), resourceRules=[nodes])
        account = {"kind": "ServiceAccount", "serviceAccount": {"namespace": "shop", "name": "robot"}}
        add_schema(cluster, "account", "exempt", account)
        urls = [{"verbs": ["get"], "nonResourceURLs": ["/version", "/openapi/*", "/apis/apps"]}]
        add_schema(cluster, "urls", "workload-high", {"kind": "User", "user": {"name": "*"}}, nonResourceRules=urls)
        within(PATIENCE, lambda: placed(cluster, "joe", "/version")[0] == "urls")
        paths = [f"{CORE}/pods/p", f"{CORE}/pods", f"{CORE}/pods/p/status", "/api/v1/namespaces/other/pods/p", CORE]
        paths += ["/api/v1/nodes/a", "/api/v1/nodes/a/status", "/api/v1/namespaces", "/version/", "/versions"]
        for path in [*paths, "/openapi", "/openapi/v3", "/apis/apps", "/apis/apps/v1"]:
            yield f"jane at {path}", placed(cluster, "jane", path)
        yield "another verb", placed(cluster, "jane", f"{CORE}/pods/p", "DELETE")
        yield "one account", placed(cluster, "system:serviceaccount:shop:robot", f"{CORE}/pods")

        add_level(cluster, "later", 7, lendablePercent=40, borrowingLimitPercent=150)
        yield (
            "its level arrives",
            within(PATIENCE, lambda: dangling(cluster, "early") == [["Dangling", "False", "Found"]]),
        )
        yield "and it matches", within(PATIENCE, lambda: placed(cluster, "jane", f"{CORE}/pods") == ["early", "later"])
        yield (
            "its limits",
            [
                metric(cluster, f"{SERIES}{it}_limit_seats", priority_level="later")
                for it in ("nominal", "lower", "upper")
            ],
        )
        must(cluster, "DELETE", f"{FLOW}/prioritylevelconfigurations/later")
        yield "its level goes", within(PATIENCE, lambda: dangling(cluster, "early")[0][1] == "True")
        yield (
            "and it is passed over",
            within(PATIENCE, lambda: placed(cluster, "jane", f"{CORE}/pods")[0] == "global-default"),
        )


class Stall:
    """Keeps each create of a ConfigMap in its seat until it is let go."""

    def __init__(self, cluster: Cluster, mock: BackendMock) -> None:
        self.cluster, self.pool = cluster, ThreadPoolExecutor(80)
        self.permits, self.is_on = threading.Semaphore(0), False
        self.arrivals: list[str] = []
        self.sent: list[Future[tuple[int, Any]]] = []
        mock.routes["/stall"] = self._hold
        must(cluster, "POST", HOOKS, webhook(mock, "stall", "configmaps"))
        within(PATIENCE, lambda: self._create(None) and mock.at("/stall"), 0.1)
        self.is_on = True

    def _hold(self, review: Any) -> Any:
        if self.is_on:
            self.arrivals.append(review["request"]["userInfo"]["username"])
            self.permits.acquire(timeout=PATIENCE)
        return admitted(review)

    def _create(self, token: str | None, query: str = "") -> tuple[int, Any]:
        return call(self.cluster, token, "POST", f"{CORE}/configmaps?dryRun=All{query}", {"metadata": {"name": "a"}})

    def send(self, token: str | None, count: int, query: str = "") -> list[float]:
        """Once all have found their place: how many so far have been seated, are waiting, and were refused."""
        self.sent += [self.pool.submit(self._create, token, query) for _ in range(count)]
        within(PATIENCE, lambda: sum(self.state()) == len(self.sent), 0.1)
        return self.state()

    def state(self) -> list[float]:
        refused = sum(it.done() and it.result()[0] == 429 for it in self.sent)
        return [len(self.arrivals), metric(self.cluster, f"{SERIES}current_inqueue_requests"), refused]

    def end(self) -> dict[str, int]:
        self.permits.release(len(self.sent))
        codes = Counter(str(it.result()[0]) for it in self.sent)
        self.permits, self.arrivals, self.sent = threading.Semaphore(0), [], []
        return dict(codes)


def flow_limits(target: str) -> Observations:
    """The shares add up to 300, for 30 seats."""
    cluster = Cluster(target, flags=["--max-requests-inflight=20", "--max-mutating-requests-inflight=10"])
    levels = ["rejecting", "queuing", "fair", "borrowing", "jailed"]
    add_users(cluster, *(f"{it} {it}" for it in levels), "quiet fair", "system:node:a system:nodes")
    with cluster, BackendMock() as mock:
        grant(cluster, "cluster-admin", "Group", "system:authenticated")
        add_level(cluster, "rejecting", 20, borrowingLimitPercent=0)
        add_level(cluster, "queuing", 15, {"queues": 8, "handSize": 2, "queueLengthLimit": 3}, borrowingLimitPercent=0)
        add_level(cluster, "fair", 5, {"queues": 512, "handSize": 1, "queueLengthLimit": 50}, borrowingLimitPercent=0)
        add_level(
            cluster, "borrowing", 15, {"queues": 1, "handSize": 1, "queueLengthLimit": 50}, borrowingLimitPercent=150
        )
        add_level(cluster, "jailed", 0, borrowingLimitPercent=0)
        for level in levels:
            add_schema(cluster, level, level, group(level))
        within(PATIENCE, lambda: placed(cluster, "jailed", CORE)[0] == "jailed")
        stall = Stall(cluster, mock)

        yield "a level that rejects", stall.send("rejecting", 5)
        code, reply, _ = cluster.client.call(
            "GET", CORE, None, [("Authorization", "Bearer rejecting")], with_cert=False
        )
        yield "its refusal", [code, "Retry-After" in reply, "X-Kubernetes-PF-PriorityLevel-UID" in reply]
        yield "its seats in use", metric(cluster, f"{SERIES}current_executing_requests", flow_schema="rejecting")
        lease = {"metadata": {"name": "a"}}
        yield (
            "others go on",
            [call(cluster, "quiet", "GET", CORE)[0], call(cluster, "system:node:a", "POST", LEASES, lease)[0]],
        )
        yield "their end", stall.end()
        yield "a level without shares", [stall.send("jailed", 3), stall.end()]
        yield "a level that queues", [stall.send("queuing", 12), stall.end()]

        stall.send("fair", 1)
        yield "a wait that takes too long", [stall._create("fair", "&timeout=2s")[0], stall.state()]
        stall.send("fair", 20)
        yield "a flood and one more request", stall.send("quiet", 1)
        stall.permits.release(3)
        yield (
            "that one overtakes the flood",
            within(PATIENCE, lambda: len(stall.arrivals) == 4) and "quiet" in stall.arrivals,
        )
        yield "and all are served", stall.end()

        stall.send("borrowing", 8)
        yield "a level borrows up to its limit", within(14, lambda: len(stall.arrivals) == 5, 0.1) and stall.state()
        yield "its limit then", metric(cluster, f"{SERIES}current_limit_seats", priority_level="borrowing")
        stall.end()
        # Last, as it leaves nothing to borrow until a whole period has passed without it.
        yield "an exempt level", [stall.send(None, 40), stall.end()]
        for level in levels[:3]:
            reasons = ("concurrency-limit", "queue-full", "time-out")
            rejected = [
                metric(cluster, f"{SERIES}rejected_requests_total", priority_level=level, reason=it) for it in reasons
            ]
            yield (
                f"the counts of {level}",
                [metric(cluster, f"{SERIES}dispatched_requests_total", priority_level=level), rejected],
            )
