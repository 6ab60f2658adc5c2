"""What the checks share. Each yields what it observes, and that must equal what it observed of the reference."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from harness.mocks.backend_mock import BackendMock
from harness.servers.cluster import Cluster

CONFIG = "apiserver.config.k8s.io/v1"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
# Nothing listens on this port of the checks' own network namespace.
ABSENT = "https://127.0.0.1:1"
PATIENCE = 90


class Promise(NamedTuple):
    """Something that kelson does and the reference need not."""

    is_kept: bool


Observations = Iterator[tuple[str, Any]]


def call(
    cluster: Cluster,
    token: str | None,
    method: str,
    path: str,
    body: Any = None,
    headers: Sequence[tuple[str, str]] = (),
) -> tuple[int, Any]:
    """As the holder of the token, anonymously if that is empty, or as the administrator if it is None."""
    headers = [*headers, *([("Authorization", f"Bearer {token}")] if token else [])]
    code, reply, data = cluster.client.call(method, path, body, headers, with_cert=token is None)
    return code, json.loads(data) if reply.get("Content-Type") == "application/json" else data.decode()


def code_of(cluster: Cluster, token: str | None, path: str) -> int:
    return call(cluster, token, "GET", path)[0]


def whoami(cluster: Cluster, token: str, mock: BackendMock) -> Any:
    code, answer = call(cluster, token, "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return steady(answer["status"]["userInfo"], mock) if code == 201 else code


def steady(value: Any, mock: BackendMock) -> Any:
    """Without the mock's port, which differs from run to run."""
    return json.loads(json.dumps(value).replace(mock.url, "MOCK"))


def grant(cluster: Cluster, role: str, kind: str, name: str) -> None:
    binding = {
        "metadata": {"generateName": "grant-"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": kind, "name": name}],
    }
    assert call(cluster, None, "POST", f"{RBAC}/clusterrolebindings", binding)[0] == 201


def add_users(cluster: Cluster, *lines: str) -> None:
    """Each is a name, perhaps followed by groups. A user's token is their name."""
    with open(cluster.folder / "tokens.csv", "a") as file:
        for name, *groups in map(str.split, lines):
            file.write(
                f"{name},{name},uid-{name}{',' if groups else ''}{json.dumps(','.join(groups)) if groups else ''}\n"
            )


def webhook(mock: BackendMock, name: str, resource: str, url: str = "", **fields: Any) -> dict[str, Any]:
    """A ValidatingWebhookConfiguration for the creation of a resource of the core group."""
    hook = {
        "name": f"{name}.example.com",
        "clientConfig": {
            "url": url or f"{mock.url}/{name}",
            "caBundle": base64.b64encode(mock.authority.encode()).decode(),
        },
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 30,
    }
    return {"metadata": {"name": name}, "webhooks": [hook | fields]}


def admitted(review: Any) -> dict[str, Any]:
    return review | {"request": None, "response": {"uid": review["request"]["uid"], "allowed": True}}


def metric(cluster: Cluster, name: str, /, **labels: str) -> float:
    """The sum of the series that have these labels."""
    lines = call(cluster, None, "GET", "/metrics")[1].splitlines()
    wanted = [f'{label}="{value}"' for label, value in labels.items()]
    named = (line for line in lines if line.startswith((name + "{", name + " ")))
    return sum(float(line.split()[-1]) for line in named if all(pair in line for pair in wanted))
