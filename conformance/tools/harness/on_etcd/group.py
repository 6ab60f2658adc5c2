"""Several API servers on one etcd, and the questions that the checks ask of them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from harness.claims import CORE, SLICES, must, send, within
from harness.clients.strain_client import CUT
from harness.servers.cluster import Cluster
from harness.servers.etcd import Etcd

MAPS, NAMESPACES = f"{CORE}/configmaps", "/api/v1/namespaces"
PORT = 6443
SERVER_LEASES, LEASE_SECONDS = "/registry/masterleases/", 15
PATIENCE = float(os.environ.get("PATIENCE", "45"))


class Group(ExitStack):
    """`with Group() as group:` runs an etcd, and the servers that are added, until the block ends."""

    def __init__(self, members: int = 1, tls: bool = False, etcd_flags: Sequence[str] = ()) -> None:
        super().__init__()
        self.etcd = self.enter_context(Etcd(members, tls, etcd_flags))
        self.servers: list[Cluster] = []

    def prepare(self, target: str, flags: Sequence[str] = (), controllers: bool = False, port: int = PORT) -> Cluster:
        """One more server, not yet started, with an address of its own and the credentials of the first."""
        address, peer = f"192.0.2.{11 + len(self.servers)}", next(iter(self.servers), None)
        server = Cluster(target, controllers, flags, etcd=self.etcd, address=address, port=port, peer=peer)
        self.callback(server.close)
        self.servers.append(server)
        return server

    def add(self, target: str, flags: Sequence[str] = (), controllers: bool = False, port: int = PORT) -> Cluster:
        server = self.prepare(target, flags, controllers, port)
        server.start()
        return server

    def rewritten_during(self, seconds: float) -> list[str]:
        """The keys, other than leases, that anyone writes in that time."""
        before = self.etcd.records("/registry/")
        time.sleep(seconds)
        changed = {key for key, _ in before.items() ^ self.etcd.records("/registry/").items()}
        return sorted(key for key in changed if not key.startswith((SERVER_LEASES, "/registry/leases/")))


def soon(holds: Callable[[], object]) -> bool:
    return within(PATIENCE, holds, pause=0.1)


def code_of(server: Cluster, path: str) -> int:
    """The status code of a GET, or 0 for no answer."""
    with suppress(*CUT):
        return server.client.call("GET", path)[0]
    return 0


def await_served(server: Cluster, path: str) -> bool:
    return soon(lambda: code_of(server, path) == 200)


def objects(server: Cluster, path: str) -> dict[str, Any]:
    return {item["metadata"]["name"]: item for item in must(server, "GET", path)["items"]}


def published(server: Cluster) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
    """Each address and port in the `kubernetes` Endpoints, and each in its slices."""
    subsets = send(server, "GET", f"{CORE}/endpoints/kubernetes")[1].get("subsets", [])
    slices = objects(server, f"{SLICES}?labelSelector=kubernetes.io/service-name%3Dkubernetes").values()
    return (
        sorted((at["ip"], port["port"]) for it in subsets for at in it["addresses"] for port in it["ports"]),
        sorted(
            (at["addresses"][0], port["port"]) for it in slices for at in it["endpoints"] or [] for port in it["ports"]
        ),
    )


def lists_exactly(*live: Cluster) -> bool:
    wanted = sorted((server.address, server.port) for server in live)
    return published(live[0]) == (wanted, wanted)


def stop_cleanly(server: Cluster) -> bool:
    server.server.terminate()
    code = server.server.wait(120)
    server.stop()
    return code == 0


def definition(plural: str, *versions: str) -> dict[str, Any]:
    """Of a namespaced kind in example.io, which is stored in the first version."""
    spec = {"type": "object", "properties": {"size": {"type": "integer", "default": 1}, "note": {"type": "string"}}}
    status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": status}}}
    common = {"served": True, "schema": schema, "subresources": {"status": {}}}
    return {
        "metadata": {"name": f"{plural}.example.io"},
        "spec": {
            "group": "example.io",
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": plural.removesuffix("s").title()},
            "versions": [common | {"name": name, "storage": name == versions[0]} for name in versions],
        },
    }
