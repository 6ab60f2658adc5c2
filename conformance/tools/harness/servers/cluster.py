"""Start a control plane, kelson or the reference Kubernetes, and talk to it."""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from harness.releases import OLDEST, chosen_version, reference_folder
from harness.servers.etcd import Etcd
from harness.servers.isolation import HOST_IP, SERVICE_RANGE
from harness.servers.local import free_port, make_cert, spawn
from install import PROJECT

TARGETS = ("kelson", "kelson-etcd", "reference")
TOKEN = "test-admin-token"
# Has only the rights that a check binds to it.
USER, USER_TOKEN = "token-user", "test-user-token"
APISERVER_FLAGS = [
    "--enable-admission-plugins=NodeRestriction",
    "--allow-privileged=true",
    "--client-ca-file=data/pki/ca.crt",
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--service-account-key-file=service-account.pub",
    "--service-account-signing-key-file=data/pki/service-account.key",
    "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
]
CONTROLLER_MANAGER_FLAGS = [
    "--leader-elect=false",
    "--secure-port=0",
    "--root-ca-file=data/pki/ca.crt",
    "--service-account-private-key-file=data/pki/service-account.key",
    "--cluster-signing-cert-file=data/pki/ca.crt",
    "--cluster-signing-key-file=data/pki/ca.key",
    "--kube-api-qps=500",
    "--kube-api-burst=1000",
]


def kelson_binary() -> str:
    """$KELSON, or else the newest build under target/."""
    if "KELSON" in os.environ:
        return os.path.abspath(os.environ["KELSON"])
    builds = list((PROJECT / "target").glob("*/kelson"))
    if not builds:
        sys.exit("no kelson binary: run cargo build, or set KELSON")
    return str(max(builds, key=lambda path: path.stat().st_mtime).resolve())


def upstream_program(name: str) -> str:
    """Kubernetes' own program, of the chosen version and never of another that is on the PATH."""
    version = chosen_version()
    built = reference_folder(version) / "bin" / name
    if version != OLDEST and not built.exists():
        sys.exit(f"{name} is not built: run conformance/tools/build-reference {version} {name}")
    return name if version == OLDEST else str(built)


class Client:
    """Plain HTTP/1.1 over the current context of a kubeconfig."""

    def __init__(self, kubeconfig: Path) -> None:
        config = yaml.safe_load(kubeconfig.read_text())

        def named(kind: str, name: str) -> dict[str, str]:
            return next(entry[kind] for entry in config[kind + "s"] if entry["name"] == name)

        context = named("context", config["current-context"])
        cluster, user = named("cluster", context["cluster"]), named("user", context["user"])
        self.url = urlsplit(cluster["server"])
        with tempfile.TemporaryDirectory() as scratch:

            def pem(entry: dict[str, str], key: str) -> str:
                if key in entry:
                    return entry[key]
                Path(scratch, key).write_bytes(base64.b64decode(entry[key + "-data"]))
                return str(Path(scratch, key))

            self.tls_without_cert = ssl.create_default_context(cafile=pem(cluster, "certificate-authority"))
            self.tls = ssl.create_default_context(cafile=pem(cluster, "certificate-authority"))
            self.tls.load_cert_chain(pem(user, "client-certificate"), pem(user, "client-key"))

    def connect(self, with_cert: bool = True) -> http.client.HTTPSConnection:
        tls = self.tls if with_cert else self.tls_without_cert
        return http.client.HTTPSConnection(self.url.netloc, context=tls, timeout=40)

    def call(
        self, method: str, path: str, body: Any = None, headers: Sequence[tuple[str, str]] = (), with_cert: bool = True
    ) -> tuple[int, http.client.HTTPMessage, bytes]:
        with contextlib.closing(self.connect(with_cert)) as connection:
            return exchange(connection, method, path, body, headers)


def exchange(
    connection: http.client.HTTPConnection, method: str, path: str, body: Any, headers: Sequence[tuple[str, str]]
) -> tuple[int, http.client.HTTPMessage, bytes]:
    data = body.encode() if isinstance(body, str) else None if body is None else json.dumps(body).encode()
    given = {name.lower() for name, _ in headers}
    defaults = [("Accept", "application/json"), ("User-Agent", "parity/1")]
    if data is not None:
        defaults += [("Content-Type", "application/json"), ("Content-Length", str(len(data)))]
    connection.putrequest(method, path)
    for name, value in [*headers, *(h for h in defaults if h[0].lower() not in given)]:
        connection.putheader(name, value)
    connection.endheaders(data)
    response = connection.getresponse()
    return response.status, response.headers, response.read()


class Cluster:
    """`with Cluster(target) as cluster:` runs one of TARGETS until the block ends.

    To make it one server among several, give it their `etcd`, an `address` of its own, and a `peer` whose
    certificate authority and service-account key it copies.
    """

    def __init__(
        self,
        target: str,
        controllers: bool = False,
        flags: Sequence[str] = (),
        *,
        etcd: Etcd | None = None,
        address: str = "",
        port: int = 0,
        peer: Cluster | None = None,
        in_memory: bool = False,
    ) -> None:
        self.target, self.controllers, self.in_memory = target, controllers, in_memory
        self.folder = Path(tempfile.mkdtemp(prefix=f"{target}-"))
        self.kubeconfig, self.pki = self.folder / "kubeconfig", self.folder / "data/pki"
        self.address, self.port = address or HOST_IP, port or free_port()
        self.url = f"https://{address or '127.0.0.1'}:{self.port}"
        self.own_etcd = None if etcd or target == "kelson" else Etcd()
        self.etcd = etcd or self.own_etcd
        self.env: dict[str, str] = {}
        self.controller_manager_flags = [*CONTROLLER_MANAGER_FLAGS]
        self.processes: list[subprocess.Popen[bytes]] = []
        (self.folder / "tokens.csv").write_text(f"{TOKEN},token-admin,1,system:masters\n{USER_TOKEN},{USER},2\n")
        self.flags = [
            f"--secure-port={self.port}",
            f"--bind-address={address or '127.0.0.1'}",
            f"--advertise-address={self.address}",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            f"--token-auth-file={self.folder}/tokens.csv",
            *(self.etcd.flags if self.etcd else []),
            *flags,
        ]
        if peer:
            shutil.copytree(peer.pki, self.pki)
        if target == "reference":
            self._write_reference_credentials()

    def __enter__(self) -> Cluster:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.stop()
        if self.own_etcd:
            self.own_etcd.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def launch(self) -> None:
        """Start the API server, and its etcd if it has its own, without waiting."""
        if self.own_etcd:
            self.own_etcd.start()
            self.processes += self.own_etcd.processes.values()
        if self.target == "reference":
            # It would add two lists of modes up, and refuses a list beside a file.
            has_own = any(flag.startswith(("--authorization-mode", "--authorization-config")) for flag in self.flags)
            modes = [] if has_own else ["--authorization-mode=Node,RBAC"]
            command = [upstream_program("kube-apiserver"), *modes, *APISERVER_FLAGS]
        else:
            storage = "--in-memory" if self.in_memory else "--data-dir=data"
            command = [kelson_binary(), "up", storage, f"--kubeconfig={self.kubeconfig}"]
            command += [] if self.controllers else ["--controllers=none"]
        self.server = spawn(self.folder, Path(command[0]).name, [*command, *self.flags], self.env)
        self.processes.append(self.server)

    def start(self) -> None:
        """Start, or restart on the same data, and wait until ready."""
        began = time.monotonic()
        self.launch()
        self._wait_for("/readyz")
        if self.controllers:
            if self.target == "reference":
                gates = [flag for flag in self.flags if flag.startswith("--feature-gates=")]
                flags = [f"--kubeconfig={self.kubeconfig}", *self.controller_manager_flags, *gates]
                name = "kube-controller-manager"
                self.processes.append(spawn(self.folder, name, [upstream_program(name), *flags]))
            self._wait_for("/api/v1/namespaces/default/serviceaccounts/default")
        self.start_seconds = time.monotonic() - began

    def stop(self) -> None:
        """SIGKILL: the data must survive it."""
        for process in reversed(self.processes):
            process.kill()
            process.wait()
        self.processes.clear()
        if self.own_etcd:
            self.own_etcd.stop()

    def logs(self) -> str:
        return "".join(log.read_text(errors="replace") for log in self.folder.glob("*.log"))

    def _wait_for(self, path: str) -> None:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and all(p.poll() is None for p in self.processes):
            try:
                if not hasattr(self, "client"):
                    self.client = Client(self.kubeconfig)
                if self.client.call("GET", path)[0] == 200:
                    return
            except (OSError, TypeError, KeyError, http.client.HTTPException):
                pass
            time.sleep(0.05 if self.target == "reference" else 0.005)
        sys.exit(f"{self.logs()[-3000:]}\n{self.target} never answered {path}")

    def _write_reference_credentials(self) -> None:
        """The shared ones go where kelson keeps its own, so that either can be the other's peer."""
        if not self.pki.exists():
            self.pki.mkdir(parents=True)
            make_cert(self.pki, "ca", "/CN=test-ca")
            make_cert(self.pki, "service-account", "/CN=service-account")
        public = ["-in", "data/pki/service-account.key", "-pubout", "-out", "service-account.pub"]
        subprocess.run(["openssl", "pkey", *public], cwd=self.folder, check=True)
        names = f"IP:127.0.0.1,IP:{self.address},IP:10.96.0.1,DNS:localhost"
        make_cert(self.folder, "server", "/CN=server", names, "data/pki/ca")
        make_cert(self.folder, "admin", "/O=system:masters/CN=admin", ca="data/pki/ca")
        cluster = {"server": self.url, "certificate-authority": f"{self.pki}/ca.crt"}
        user = {"client-certificate": f"{self.folder}/admin.crt", "client-key": f"{self.folder}/admin.key"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": user}],
        }
        self.kubeconfig.write_text(yaml.safe_dump(config))
