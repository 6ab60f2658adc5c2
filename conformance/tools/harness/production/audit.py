"""The audit webhook, and the modes that make a request wait for its events."""

from __future__ import annotations

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness.claims import CORE, send, within
from harness.mocks.backend_mock import BackendMock
from harness.production.common import ABSENT, PATIENCE, Observations, call, metric
from harness.servers.cluster import Cluster


def start(target: str, mock: BackendMock, *flags: str) -> Cluster:
    rule = {
        "level": "Request",
        "verbs": ["create"],
        "namespaces": ["default"],
        "resources": [{"resources": ["configmaps"]}],
    }
    policy = mock.write("policy.yaml", {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]})
    return Cluster(target, flags=[f"--audit-policy-file={policy}", *(f"--audit-{flag}" for flag in flags)])


def create(cluster: Cluster, name: str, size: int = 1) -> list[int]:
    """The code of the create, and that of a read afterwards."""
    code = call(cluster, None, "POST", f"{CORE}/configmaps", {"metadata": {"name": name}, "data": {"a": "b" * size}})[0]
    return [code, send(cluster, "GET", f"{CORE}/configmaps/{name}")[0]]


def events(mock: BackendMock) -> list[Any]:
    return [event for it in mock.at("/audit") for event in it.body["items"]]


def audit_batches(target: str) -> Observations:
    with BackendMock() as mock:
        failures = [500]
        mock.routes["/audit"] = lambda _: failures.pop() if failures else 200
        flags = [
            f"config-file={mock.kubeconfig('audit', token='own')}",
            "batch-max-size=4",
            "batch-max-wait=3s",
            "initial-backoff=100ms",
        ]
        flags += ["truncate-enabled", "truncate-max-event-size=2000"]
        with start(
            target, mock, *(f"webhook-{flag}" for flag in flags), f"log-path={mock.folder}/log", "log-mode=blocking"
        ) as cluster:
            create(cluster, "first")
            yield (
                "a blocking log has the events",
                [json.loads(line)["stage"] for line in (mock.folder / "log").read_text().splitlines()],
            )
            within(PATIENCE, lambda: len(mock.received) == 2)
            failed, repeated = mock.received
            yield "a failed batch is sent again", failed.body == repeated.body
            yield (
                "a batch",
                [failed.body | {"items": [sorted(it) for it in failed.body["items"]]}, failed.authorization],
            )
            mock.received.clear()
            for number in range(6):
                create(cluster, f"n{number}")
            create(cluster, "large", 5000)
            yield "every event arrives", within(PATIENCE, lambda: len(events(mock)) == 14)
            yield "the largest batch", max(len(it.body["items"]) for it in mock.received)
            large = next(it for it in events(mock) if it["objectRef"].get("name") == "large")
            yield "a large event", ["requestObject" in large, large["annotations"].get("audit.k8s.io/truncated")]
            mock.routes["/audit"] = lambda _: 403
            yield "a webhook that refuses stops no request", create(cluster, "lost")
            yield (
                "and the loss is counted",
                within(PATIENCE, lambda: metric(cluster, "apiserver_audit_error_total", plugin="webhook") == 2, 0.2),
            )


def audit_blocking(target: str) -> Observations:
    with BackendMock() as mock:
        for mode in ("blocking", "blocking-strict"):
            released = threading.Event()
            mock.received.clear()
            mock.routes["/audit"] = lambda _, it=released: it.wait(PATIENCE) and 200  # type: ignore[misc]
            flags = [f"config-file={mock.kubeconfig('audit')}", f"mode={mode}", "initial-backoff=10ms"]
            with start(target, mock, *(f"webhook-{flag}" for flag in flags)) as cluster, ThreadPoolExecutor() as pool:
                held = pool.submit(create, cluster, "held")
                within(PATIENCE, lambda: mock.received)
                time.sleep(0.3)
                yield (
                    f"{mode}: a request waits for a slow webhook",
                    [held.done(), send(cluster, "GET", f"{CORE}/configmaps/held")[0]],
                )
                released.set()
                yield f"{mode}: and then goes on", [held.result(), [it["stage"] for it in events(mock)]]
                mock.received.clear()
                mock.routes["/audit"] = lambda _: 500
                yield f"{mode}: a webhook that fails", [create(cluster, "failed"), len(mock.received)]
                yield f"{mode}: refusals", metric(cluster, "apiserver_audit_requests_rejected_total")
        with start(
            target,
            mock,
            f"webhook-config-file={mock.kubeconfig('absent', ABSENT)}",
            "webhook-mode=blocking-strict",
            "webhook-initial-backoff=10ms",
        ) as cluster:
            yield "an absent webhook", create(cluster, "a")
        with start(target, mock, "log-path=/dev/full", "log-mode=blocking-strict") as cluster:
            yield "a full disk", create(cluster, "a")
