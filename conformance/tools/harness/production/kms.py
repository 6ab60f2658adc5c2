"""Encryption through a KMS plugin, and reloading the encryption file."""

from __future__ import annotations

import base64
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from typing import Any

from harness.claims import CORE, must, send, within
from harness.clients.wire import fields
from harness.mocks.backend_mock import BackendMock
from harness.mocks.kms_mock import KmsMock
from harness.production.common import CONFIG, PATIENCE, Observations, Promise, code_of, metric
from harness.servers.cluster import Cluster
from harness.servers.etcd import Etcd

RELOADS = "apiserver_encryption_config_controller_automatic_reloads_total"
PLAIN: dict[str, Any] = {"identity": {}}
VALUE = base64.b64encode(b"hunter2").decode()


def configure(mock: BackendMock, *providers: Any) -> list[str]:
    resources = [{"resources": ["secrets"], "providers": providers and list(providers)}]
    file = mock.write(
        "encryption.yaml", {"apiVersion": CONFIG, "kind": "EncryptionConfiguration", "resources": resources}
    )
    return [f"--encryption-provider-config={file}", "--encryption-provider-config-automatic-reload"]


def stored(cluster: Cluster, name: str) -> bytes:
    if cluster.etcd:
        return cluster.etcd.records("/registry/secrets/")[f"/registry/secrets/default/{name}"].value
    with TemporaryDirectory() as scratch:
        copy = copytree(cluster.folder / "data", Path(scratch, "data"))
        with closing(sqlite3.connect(copy / "kelson.db")) as database:
            return bytes(database.execute("SELECT json FROM objects WHERE key = ?", [f"default/{name}"]).fetchone()[0])


def sealing(cluster: Cluster, name: str) -> list[str]:
    """The provider that a Secret is stored under, and for a plugin its key."""
    *provider, rest = stored(cluster, name).split(b":", 5)
    is_plugin = provider[2:3] == [b"kms"]
    key = [content.decode() for number, content, _ in fields(rest) if number == 2] if is_plugin else []
    return [b":".join(provider).decode(), *key] if provider[:2] == [b"k8s", b"enc"] else ["plain"]


def put(cluster: Cluster, name: str) -> int:
    return send(cluster, "POST", f"{CORE}/secrets", {"metadata": {"name": name}, "data": {"a": VALUE}})[0]


def is_readable(cluster: Cluster, name: str) -> bool:
    return bool(send(cluster, "GET", f"{CORE}/secrets/{name}")[1].get("data") == {"a": VALUE})


def rewritten(cluster: Cluster, name: str) -> list[str]:
    """After a write that changes nothing, which is how administrators move objects to a new key."""
    must(cluster, "PUT", f"{CORE}/secrets/{name}", must(cluster, "GET", f"{CORE}/secrets/{name}"))
    return sealing(cluster, name)


def health(cluster: Cluster) -> list[int]:
    return [code_of(cluster, None, path) for path in ("/livez", "/readyz", "/healthz", "/healthz/kms-providers")]


def kms(target: str) -> Observations:
    with BackendMock() as mock:
        plugin = KmsMock(mock.folder / "kms.sock")
        with Cluster(target, flags=configure(mock, PLAIN)) as cluster:
            yield "before encryption", [put(cluster, "old"), sealing(cluster, "old")]
            configure(mock, plugin.provider(), PLAIN)
            within(PATIENCE, lambda: metric(cluster, RELOADS, status="success"), 0.2)
            yield "after a reload", [put(cluster, "new"), sealing(cluster, "new"), b"hunter2" in stored(cluster, "new")]
            yield "an old object moves", rewritten(cluster, "old")
            yield (
                "writes do not call the plugin",
                [[put(cluster, f"n{n}") for n in range(3)], plugin.calls.count("Encrypt")],
            )
            yield "health", health(cluster)
            mock.write("encryption.yaml", "{")
            yield (
                "a bad file",
                [
                    within(PATIENCE, lambda: metric(cluster, RELOADS, status="failure"), 0.2),
                    put(cluster, "b"),
                    sealing(cluster, "b"),
                ],
            )
            configure(mock, plugin.provider(), PLAIN)

            plugin.keys["key-2"] = os.urandom(32)
            yield (
                "a new key is taken up",
                within(PATIENCE, lambda: health(cluster) and rewritten(cluster, "new")[1] == "key-2", 0.5),
            )
            cluster.stop()
            cluster.start()
            yield "after a restart", [is_readable(cluster, name) for name in ("old", "new", "n0")]

            plugin.stop()
            within(PATIENCE, lambda: health(cluster)[3] == 500, 0.5)
            yield "health without the plugin", health(cluster)
            yield "reads and writes go on for a while", [is_readable(cluster, "new"), put(cluster, "meanwhile")]
            cluster.stop()
            cluster.launch()
            if cluster.etcd:
                within(PATIENCE, lambda: is_up(cluster), 0.2)
                codes = [
                    send(cluster, "GET", f"{CORE}/secrets/new")[0],
                    put(cluster, "refused"),
                    code_of(cluster, None, "/readyz"),
                ]
                assert codes == [500, 500, 500], codes
            plugin.start()
            yield (
                "the plugin comes after the server",
                within(PATIENCE, lambda: is_up(cluster) and is_readable(cluster, "meanwhile"), 0.3),
            )
            yield "and all is well", [within(PATIENCE, lambda: health(cluster) == [200] * 4, 0.3), put(cluster, "last")]
            plugin.health = "broken"
            yield (
                "a plugin that says it is unwell",
                within(PATIENCE, lambda: health(cluster) == [200, 500, 500, 500], 0.5),
            )
            yield "no Secret is logged", Promise(VALUE not in cluster.logs())


def is_up(cluster: Cluster) -> bool:
    try:
        return code_of(cluster, None, f"{CORE}/configmaps") == 200
    except OSError:
        return False


def kms_beside_reference(target: str) -> Observations:
    with BackendMock() as mock, Etcd() as etcd:
        plugin = KmsMock(mock.folder / "kms.sock")
        flags = configure(mock, plugin.provider())
        with (
            Cluster("reference", flags=flags, etcd=etcd, address="192.0.2.2", port=6443) as theirs,
            Cluster(target, flags=flags, etcd=etcd, address="192.0.2.3", port=6443, peer=theirs) as ours,
        ):
            yield "each writes", [put(theirs, "theirs"), put(ours, "ours")]
            yield "each reads the other's", [is_readable(ours, "theirs"), is_readable(theirs, "ours")]
            yield (
                "in the same form",
                [
                    [number for number, _, _ in fields(stored(ours, name).split(b":", 5)[5])]
                    for name in ("theirs", "ours")
                ],
            )
