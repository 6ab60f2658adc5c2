"""Building the Go program in history/, and running it while a check makes faults."""

from __future__ import annotations

import fcntl
import os
import subprocess
from collections.abc import Sequence
from secrets import token_hex

from harness.claims import must
from harness.servers.cluster import TOKEN, Cluster
from install import PROJECT, TOOLS, install, search_path

PROGRAM = TOOLS / "history"


def build() -> None:
    """Call this before `isolate`: Go may have modules to download."""
    if "KELSON_ISOLATED" not in os.environ:
        install("go")
        with open(TOOLS / "history.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            env = os.environ | {"PATH": search_path()}
            subprocess.run(["go", "build", "-o", PROGRAM], cwd=PROJECT / "conformance/history", env=env, check=True)


class Recording:
    """Records through these servers during a `with` block. Afterwards, `held` and `report` say how it went."""

    def __init__(self, servers: Sequence[Cluster], *flags: str) -> None:
        namespace = f"history-{token_hex(4)}"
        must(servers[0], "POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        self.command = [
            str(PROGRAM),
            f"-servers={','.join(server.url for server in servers)}",
            f"-ca-file={servers[0].pki}/ca.crt",
            f"-token={TOKEN}",
            f"-namespace={namespace}",
            *flags,
        ]

    def __enter__(self) -> Recording:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True)
        assert self.process.stdout
        if (first := self.process.stdout.readline()) != "recording\n":
            raise SystemExit(f"the recording did not begin: {first}")
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.process.kill()
        self.report = self.process.communicate()[0].strip()
        self.held = self.process.returncode == 0
