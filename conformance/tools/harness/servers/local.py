"""Ports, certificates and processes for the servers that the checks start."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path


def free_ports(count: int) -> list[int]:
    with ExitStack() as probes:
        return [probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def free_port() -> int:
    return free_ports(1)[0]


def make_cert(folder: Path, name: str, subject: str, names: str = "", ca: str = "") -> None:
    """Write NAME.crt and NAME.key: a CA, or a leaf signed by the CA called `ca`."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-days", "2", "-subj", subject, "-keyout", f"{name}.key", "-out", f"{name}.crt"]
    if ca:
        command += ["-CA", f"{ca}.crt", "-CAkey", f"{ca}.key", "-addext", "basicConstraints=critical,CA:FALSE"]
    if names:
        command += ["-addext", f"subjectAltName={names}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def spawn(folder: Path, name: str, command: list[str], env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """Runs in the folder, and logs to NAME.log there."""
    with open(folder / f"{name}.log", "ab") as log:
        return subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env={**os.environ, **(env or {})})


@contextmanager
def paused(process: subprocess.Popen[bytes]) -> Iterator[None]:
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)
