"""For tools whose checks yield claims, each with whether it held."""

from __future__ import annotations

import json
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harness.servers.cluster import Cluster
from harness.servers.isolation import isolate

Results = Iterator[tuple[str, bool]]
CORE = "/api/v1/namespaces/default"
SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"


def send(cluster: Cluster, method: str, path: str, body: Any = None) -> tuple[int, Any, list[str]]:
    kind = "json" if isinstance(body, list) else "merge"
    headers = [("Content-Type", f"application/{kind}-patch+json")] if method == "PATCH" else []
    code, reply, data = cluster.client.call(method, path, body, headers)
    return code, json.loads(data), reply.get_all("Warning", [])


def must(cluster: Cluster, method: str, path: str, body: Any = None) -> Any:
    code, answer, _ = send(cluster, method, path, body)
    if code >= 300:
        sys.exit(f"{method} {path}: {code} {answer}")
    return answer


def within(seconds: float, holds: Callable[[], object], pause: float = 0.01) -> bool:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True


def run_checks(
    usage: str | None,
    *functions: Callable[[str], Results],
    targets: Sequence[str] = ("kelson", "reference"),
    beside: Sequence[str] = (),
) -> None:
    """Runs the checks that the command line names, or all, against the target that it names first.

    `beside` names the other targets that the checks start.
    """
    checks = {check.__name__.replace("_", "-"): check for check in functions}
    target, *names = sys.argv[1:] or [""]
    if target not in targets or set(names) - checks.keys():
        sys.exit(usage)
    isolate(target, *beside)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    results = []
    for name in names or checks:
        for claim, held in checks[name](target):
            print("ok  " if held else "FAIL", f"{name}: {claim}", flush=True)
            results.append(held)
    print(f"{sum(results)} passed, {results.count(False)} failed")
    sys.exit(not all(results))
