"""The series that alerts and dashboards read have the labels and the buckets of the reference."""

from __future__ import annotations

import re

from harness.claims import CORE, must, within
from harness.production.common import PATIENCE, Observations, Promise, call, metric
from harness.servers.cluster import USER_TOKEN, Cluster

OF_THE_SERVER = (
    "apiserver_client_certificate_expiration_seconds_bucket",
    "apiserver_flowcontrol_current_executing_requests",
    "apiserver_flowcontrol_current_limit_seats",
    "apiserver_flowcontrol_dispatched_requests_total",
    "apiserver_flowcontrol_nominal_limit_seats",
    "apiserver_flowcontrol_request_execution_seconds_bucket",
    "apiserver_flowcontrol_request_wait_duration_seconds_bucket",
    "apiserver_request_duration_seconds_bucket",
    "apiserver_request_sli_duration_seconds_bucket",
    "apiserver_request_total",
    "aggregator_unavailable_apiservice",
)
# In the reference these come from other programs.
OF_THE_CONTROLLERS = (
    "rest_client_request_duration_seconds_count",
    "rest_client_requests_total",
    "scheduler_pod_scheduling_sli_duration_seconds_count",
    "scheduler_schedule_attempts_total",
    "scheduler_scheduling_algorithm_duration_seconds_count",
    "scheduler_scheduling_attempt_duration_seconds_count",
    "workqueue_adds_total",
)


def metrics(target: str) -> Observations:
    is_kelson = target != "reference"
    with Cluster(target, controllers=is_kelson, flags=["--simulated-nodes=1"] * is_kelson) as cluster:
        spec = {"group": "a.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
        spec_of_remote = spec | {"service": {"namespace": "default", "name": "absent"}}
        service = {"metadata": {"name": "v1.a.test"}, "spec": spec_of_remote}
        must(cluster, "POST", "/apis/apiregistration.k8s.io/v1/apiservices", service)
        for token in (None, USER_TOKEN):
            call(cluster, token, "GET", f"{CORE}/secrets")
        unavailable = "aggregator_unavailable_apiservice"
        yield "an absent API", within(PATIENCE, lambda: metric(cluster, unavailable, name="v1.a.test") == 1, 0.2)
        text = call(cluster, None, "GET", "/metrics")[1]
        for name in OF_THE_SERVER:
            series = re.findall(rf"^{name}{{(.*)}} ", text, re.MULTILINE)
            labels = {pair for line in series for pair in re.findall(r'(\w+)="([^"]*)"', line)}
            bounds = sorted({float(value) for label, value in labels if label == "le" and value != "+Inf"})
            yield name, [sorted({label for label, _ in labels}), bounds]
        if is_kelson:
            pod = {"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
            must(cluster, "POST", f"{CORE}/pods", pod)
            for name in OF_THE_CONTROLLERS:
                yield name, Promise(within(PATIENCE, lambda n=name: metric(cluster, n) > 0, 0.2))  # type: ignore[misc]
