"""Services made through several servers at once, which all want the same addresses and ports."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address
from secrets import token_hex
from typing import Any

from harness.claims import CORE, Results, send
from harness.clients.strain_client import CUT
from harness.on_etcd.group import objects
from harness.servers.cluster import Cluster

SERVICES, ADDRESSES = f"{CORE}/services", "/apis/networking.k8s.io/v1/ipaddresses"
FIRST_WISHED_IP, FIRST_WISHED_PORT, MOST_TURNS = IPv4Address("10.96.0.2"), 30000, 600
Made = list[tuple[Cluster, Any]]


def create(server: Cluster, ip: str = "", port: int = 0) -> Any:
    """The Service, if its creation was acknowledged."""
    spec = {"type": "NodePort", "clusterIP": ip, "ports": [{"port": 80, "nodePort": port}]}
    with suppress(*CUT):
        code, answer, _ = send(server, "POST", SERVICES, {"metadata": {"name": f"s{token_hex(6)}"}, "spec": spec})
        return answer if code == 201 else None


@contextmanager
def contending(servers: Sequence[Cluster], turn_seconds: float) -> Iterator[Made]:
    """At each turn, every server is asked for one and the same address, or port, or for any."""
    made: Made = []
    began, done = time.monotonic(), threading.Event()

    def contend(server: Cluster) -> None:
        while not done.wait(turn_seconds - (time.monotonic() - began) % turn_seconds):
            turn = round((time.monotonic() - began) / turn_seconds) % MOST_TURNS
            wishes = [(str(FIRST_WISHED_IP + turn), 0), ("", FIRST_WISHED_PORT + turn), ("", 0)]
            if service := create(server, *wishes[turn % 3]):
                made.append((server, service))

    with ThreadPoolExecutor(len(servers)) as pool:
        jobs = [pool.submit(contend, server) for server in servers]
        try:
            yield made
        finally:
            done.set()
        for job in jobs:
            job.result()


def none_shared(servers: Sequence[Cluster], made: Made) -> Results:
    found = objects(servers[0], SERVICES)
    shares = [sum(maker is server for maker, _ in made) for server in servers]
    kept = all(found.get(it["metadata"]["name"], {}).get("spec") == it["spec"] for _, it in made)
    yield f"the servers acknowledged {shares} Services, and all are there", all(shares) and kept
    specs = [service["spec"] for service in found.values()]
    claims = Counter([spec["clusterIP"] for spec in specs] + [spec["ports"][0].get("nodePort") for spec in specs])
    shared = [claim for claim, holders in claims.items() if holders > 1]
    yield f"no address or port is held twice {shared or ''}", not shared
    holders = {ip: it["spec"]["parentRef"]["name"] for ip, it in objects(servers[-1], ADDRESSES).items()}
    yield (
        "each address is recorded for its Service",
        all(holders.get(it["spec"]["clusterIP"]) == name for name, it in found.items()),
    )
