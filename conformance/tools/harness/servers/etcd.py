"""Start an etcd of one member or several, and look into it through its JSON gateway."""

from __future__ import annotations

import base64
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
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from harness.servers.local import free_ports, make_cert, spawn


class Record(NamedTuple):
    value: bytes
    revision: int
    lease: int


def encoded(data: str | bytes) -> str:
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


class Etcd:
    """`with Etcd() as etcd:` runs one until the block ends. With `tls`, it demands a client certificate."""

    def __init__(self, members: int = 1, tls: bool = False, own_flags: Sequence[str] = ()) -> None:
        self.own_flags = own_flags
        self.folder = Path(tempfile.mkdtemp(prefix="etcd-"))
        ports = free_ports(2 * members)
        self.ports, self.peers = ports[:members], [f"http://127.0.0.1:{port}" for port in ports[members:]]
        self.urls = [f"{'https' if tls else 'http'}://127.0.0.1:{port}" for port in self.ports]
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        self.flags = [f"--etcd-servers={','.join(self.urls)}"]
        self.tls: ssl.SSLContext | None = None
        if tls:
            self.make_certificates()
            files = {"cafile": "ca.crt", "certfile": "client.crt", "keyfile": "client.key"}
            self.flags += [f"--etcd-{flag}={self.folder / name}" for flag, name in files.items()]

    def make_certificates(self) -> None:
        """From a new authority, in the place of any earlier ones."""
        make_cert(self.folder, "ca", "/CN=etcd-ca")
        make_cert(self.folder, "server", "/CN=etcd", "IP:127.0.0.1", "ca")
        make_cert(self.folder, "client", "/CN=client", ca="ca")
        self.tls = ssl.create_default_context(cafile=self.folder / "ca.crt")
        self.tls.load_cert_chain(self.folder / "client.crt", self.folder / "client.key")

    def __enter__(self) -> Etcd:
        try:
            self.start()
            self.leader()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self) -> None:
        """Starts the members that are not running, on the data that they had."""
        tls = ["--cert-file=server.crt", "--key-file=server.key", "--trusted-ca-file=ca.crt", "--client-cert-auth"]
        for member in set(range(len(self.urls))) - self.processes.keys():
            command = [
                os.environ.get("ETCD", "etcd"),
                f"--name={member}",
                f"--listen-client-urls={self.urls[member]}",
                f"--advertise-client-urls={self.urls[member]}",
                f"--listen-peer-urls={self.peers[member]}",
                f"--initial-advertise-peer-urls={self.peers[member]}",
                f"--initial-cluster={','.join(f'{name}={url}' for name, url in enumerate(self.peers))}",
                *(tls if self.tls else []),
                *self.own_flags,
            ]
            self.processes[member] = spawn(self.folder, f"etcd-{member}", command)

    def stop(self, *members: int) -> None:
        """SIGKILL for these members, or all."""
        for member in members or list(self.processes):
            process = self.processes.pop(member)
            process.kill()
            process.wait()

    def call(self, path: str, body: Any, member: int = 0) -> Any:
        port = self.ports[member]
        with closing(
            http.client.HTTPSConnection("127.0.0.1", port, timeout=20, context=self.tls)
            if self.tls
            else http.client.HTTPConnection("127.0.0.1", port, timeout=20)
        ) as connection:
            connection.request("POST", f"/v3/{path}", json.dumps(body))
            data = (response := connection.getresponse()).read()
        if response.status != 200:
            raise http.client.HTTPException(f"etcd's {path}: {response.status} {data!r}")
        return json.loads(data)

    def leader(self) -> int:
        """The leading member, once there is one."""
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and all(process.poll() is None for process in self.processes.values()):
            for member in self.processes:
                with suppress(OSError, http.client.HTTPException):
                    status = self.call("maintenance/status", {}, member)
                    if status.get("leader") == status["header"]["member_id"]:
                        return member
            time.sleep(0.05)
        logs = "".join(log.read_text(errors="replace")[-1500:] for log in self.folder.glob("*.log"))
        sys.exit(f"{logs}\netcd elected no leader")

    def records(self, prefix: str) -> dict[str, Record]:
        end = prefix[:-1] + chr(ord(prefix[-1]) + 1)
        found = self.call("kv/range", {"key": encoded(prefix), "range_end": encoded(end)}).get("kvs", [])
        return {
            base64.b64decode(pair["key"]).decode(): Record(
                base64.b64decode(pair.get("value", "")), int(pair["mod_revision"]), int(pair.get("lease", 0))
            )
            for pair in found
        }

    def put(self, key: str, value: bytes) -> int:
        return int(self.call("kv/put", {"key": encoded(key), "value": encoded(value)})["header"]["revision"])

    def delete(self, key: str) -> int:
        return int(self.call("kv/deleterange", {"key": encoded(key)})["header"]["revision"])

    def is_compacted(self, revision: int) -> bool:
        try:
            self.call("kv/range", {"key": encoded("/"), "revision": revision})
        except http.client.HTTPException as error:
            if "compacted" not in str(error):
                raise
            return True
        return False
