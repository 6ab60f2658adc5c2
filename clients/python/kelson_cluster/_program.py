"""Finding and running the kelson program."""

from __future__ import annotations

import functools
import json
import os
import shutil
import subprocess
import tempfile
from importlib import metadata
from typing import Any


class KelsonError(Exception):
    """kelson refused something, or could not be reached."""


def program() -> str:
    found = os.environ.get("KELSON") or _packaged() or shutil.which("kelson")
    if not found:
        raise KelsonError("there is no kelson: install the wheel kelson-cluster, or set KELSON to the program's path")
    return found


@functools.cache
def _packaged() -> str | None:
    """The environment's folder of scripts need not be on the PATH."""
    files = (file for package in metadata.distributions(name="kelson-cluster") for file in package.files or [])
    return next((str(file.locate()) for file in files if file.name == "kelson"), None)


def run(*arguments: str, text: str = "") -> str:
    try:
        done = subprocess.run([program(), *arguments], input=text, capture_output=True, encoding="utf-8", check=False)
    except OSError as error:
        raise KelsonError(f"cannot run kelson: {error}") from None
    if done.returncode:
        raise KelsonError(done.stderr.strip())
    return done.stdout


def hold(flags: list[str]) -> tuple[subprocess.Popen[bytes], dict[str, Any]]:
    """Starts `kelson hold`, and returns it with its description of the cluster."""
    with tempfile.TemporaryFile() as log:
        try:
            # In its own session, it outlasts a Ctrl-C in a debugger. It ends with this process all the same.
            server = subprocess.Popen(
                [program(), "hold", *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            raise KelsonError(f"cannot run kelson: {error}") from None
        if server.stdout and (line := server.stdout.readline()):
            return server, json.loads(line)
        server.communicate()
        log.seek(0)
        raise KelsonError(log.read().decode(errors="replace").strip() or f"kelson exited with {server.returncode}")


def stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    server.communicate()
