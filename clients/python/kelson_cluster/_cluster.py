"""One cluster, and the routes of its test lab."""

from __future__ import annotations

import http.client
import json
import os
import shutil
import ssl
import tempfile
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from kelson_cluster import _program
from kelson_cluster._program import KelsonError

Duration = str | float | timedelta
"""Text such as "90s" or "24h", a number of seconds, or a timedelta."""


def start(
    *,
    apply: Iterable[str | os.PathLike[str]] = (),
    flags: Iterable[str] = (),
    kubernetes_version: str | None = None,
) -> Cluster:
    """Starts a cluster with these manifests and flags of `kelson hold`. It ends with this process at the latest."""
    if isinstance(apply, str) or isinstance(flags, str):
        raise TypeError("apply and flags take a list, not one string")
    version = [f"--kubernetes-version={kubernetes_version}"] if kubernetes_version else []
    server, described = _program.hold([*(f"--apply={os.fspath(path)}" for path in apply), *flags, *version])
    return Cluster(described, Path(described["folder"]), lambda: _program.stop(server))


class Cluster:
    """A cluster that keeps no data. Get one from `start`, from `fork`, or from the fixture `kelson`."""

    def __init__(self, described: Mapping[str, Any], folder: Path, end: Callable[[], object]) -> None:
        self._described, self._end = described, end
        self._folder = Path(tempfile.mkdtemp(dir=folder))
        self.server: str = described["server"]
        """The URL of the API."""
        self.kubeconfig: str = str(self._folder / "kubeconfig")
        """The path of an administrator's kubeconfig."""
        Path(self.kubeconfig).write_text(described["kubeconfig"], encoding="utf-8")

    def __repr__(self) -> str:
        return f"Cluster({self.server!r})"

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Ends the cluster and its forks. A second call does nothing."""
        # The folder of a fork is within its parent's, and so is gone if that has ended.
        if self._folder.exists():
            shutil.rmtree(self._folder)
            self._end()

    def fork(self) -> Cluster:
        """An independent copy, with the same objects and time."""
        described = self._call("POST", "forks")
        return Cluster(described, self._folder, lambda: self._call("DELETE", f"forks/{described['name']}"))

    def apply(self, *manifests: str | os.PathLike[str] | Mapping[str, Any]) -> None:
        """Applies objects, and the files and folders at these paths. Definitions go before their uses."""
        objects = [dict(it) for it in manifests if isinstance(it, Mapping)]
        paths = [os.path.abspath(it) for it in manifests if not isinstance(it, Mapping)] + (["-"] if objects else [])
        _program.run("apply", f"--kubeconfig={self.kubeconfig}", *paths, text=json.dumps(objects))

    def settle(self, timeout: Duration = "30s", quiet: Duration | None = None) -> None:
        """Waits until the controllers have nothing to do, and no client has written for `quiet` or a second."""
        asked = {"timeout": _text(timeout), "quiet": None if quiet is None else _text(quiet)}
        if not (outcome := self._call("POST", "settle", asked)).pop("settled"):
            raise KelsonError(f"the cluster has not settled: {json.dumps(outcome, indent=2)}")

    def now(self) -> datetime:
        """The cluster's time."""
        return datetime.fromisoformat(self._call("GET", "clock")["now"])

    def advance_clock(self, duration: Duration) -> datetime:
        """Fires all that falls due in that time, in order, and returns the new time."""
        return datetime.fromisoformat(self._call("POST", "clock/advance", {"duration": _text(duration)})["now"])

    def add_fault(self, **fault: Any) -> dict[str, Any]:
        """Takes the fields of a fault, as in `verbs=["create"], resource="secrets", status=409`. Returns the rule."""
        return self._call("POST", "faults", fault)

    def faults(self) -> list[dict[str, Any]]:
        """The rules, each with how often it has `matched` and `fired`."""
        return self._call("GET", "faults")["items"]

    def clear_faults(self) -> None:
        self._call("DELETE", "faults")

    def history(
        self, resource: str, name: str, namespace: str = "default", *, show_secrets: bool = False
    ) -> dict[str, Any]:
        """What has happened to an object. Its `revisions` have a `diff`, a `user` and a `verb`."""
        query = {"resource": resource, "name": name, "namespace": namespace, "showSecrets": json.dumps(show_secrets)}
        return self._call("GET", f"history?{urlencode(query)}")

    def report(self) -> str:
        """What is not ready and why, as `kelson status` prints it. It is empty if all is well."""
        return _program.run("status", f"--kubeconfig={self.kubeconfig}")

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context, identity = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), self._folder / "identity.pem"
        context.load_verify_locations(cadata=self._described["certificateAuthority"])
        identity.write_text(self._described["clientCertificate"] + self._described["clientKey"], encoding="utf-8")
        context.load_cert_chain(identity)
        return context

    def _call(self, method: str, route: str, body: object = None) -> Any:
        if not self._folder.exists():
            raise KelsonError("the cluster has stopped")
        connection = http.client.HTTPSConnection(urlsplit(self.server).netloc, context=self._tls)
        try:
            sent = None if body is None else json.dumps(body).encode()
            connection.request(method, f"/kelson/{route}", sent, {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer = json.load(response)
        except (OSError, http.client.HTTPException) as error:
            raise KelsonError(f"cannot reach the cluster at {self.server}: {error}") from None
        finally:
            connection.close()
        if response.status >= 300:
            raise KelsonError(answer["message"])
        return answer


def _text(duration: Duration) -> str:
    if isinstance(duration, str):
        return duration
    return f"{duration.total_seconds() if isinstance(duration, timedelta) else duration:.6f}s"
