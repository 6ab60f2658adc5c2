"""Servers that come, go and fail: who is listed as live, who runs the controllers, and that nothing is lost."""

import time
from collections.abc import Sequence
from itertools import count

from harness.claims import CORE, SLICES, Results, must, send
from harness.clients.recording import Recording
from harness.clients.simulated import APPS, workload
from harness.clients.strain_client import Api, events, version
from harness.on_etcd.contention import contending, none_shared
from harness.on_etcd.group import (
    LEASE_SECONDS,
    NAMESPACES,
    PORT,
    SERVER_LEASES,
    Group,
    await_served,
    code_of,
    lists_exactly,
    objects,
    soon,
    stop_cleanly,
)
from harness.servers.cluster import Cluster
from harness.servers.local import paused

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
OWN_LEASE = f"{LEASES}/kelson-controller-manager"
SIMULATED = ["--simulated-nodes=3"]
NAMES = (f"probe-{number}" for number in count())


def members(target: str) -> Results:
    with Group() as group:
        first, second, third = (group.add(target) for _ in range(3))
        yield (
            "the kubernetes Endpoints and slice list all three servers",
            soon(lambda: lists_exactly(first, second, third)),
        )
        leases = group.etcd.records(SERVER_LEASES)
        yield "each has a lease", len(leases) == 3 and all(record.lease for record in leases.values())
        rewritten = group.rewritten_during(LEASE_SECONDS + 2)
        yield f"while they renew them, nothing else is written {rewritten or ''}", not rewritten
        yield (
            "a server that is told to stop gives up its lease",
            stop_cleanly(third) and len(group.etcd.records(SERVER_LEASES)) == 2,
        )
        yield "and leaves", soon(lambda: lists_exactly(first, second))
        second.stop()
        yield "one that is killed leaves when its lease ends", soon(lambda: lists_exactly(first))
        second.start()
        yield "and is listed again after a restart", soon(lambda: lists_exactly(first, second))


def ports(target: str) -> Results:
    with Group() as group:
        first, second, odd = (group.add(target, port=port) for port in (PORT, PORT, PORT + 1))
        yield "each server is listed with its own port", soon(lambda: lists_exactly(first, second, odd))
        yield (
            "in one slice for each port",
            sorted(len(it["endpoints"]) for it in objects(first, SLICES).values()) == [1, 2],
        )
        rewritten = group.rewritten_during(3)
        yield f"they do not fight over it {rewritten or ''}", not rewritten
        yield (
            "a server that is told to stop gives up its lease",
            stop_cleanly(odd) and len(group.etcd.records(SERVER_LEASES)) == 2,
        )
        yield (
            "and its slice goes",
            soon(lambda: lists_exactly(first, second) and list(objects(first, SLICES)) == ["kubernetes"]),
        )


def holder(servers: Sequence[Cluster], lease: str = OWN_LEASE) -> Cluster | None:
    """The one among them that holds the Lease."""
    identity = send(servers[0], "GET", lease)[1].get("spec", {}).get("holderIdentity", "")
    return next((server for server in servers if f"{server.address}:{server.port}" in identity), None)


def leader(servers: Sequence[Cluster]) -> Cluster:
    soon(lambda: holder(servers))
    if (found := holder(servers)) is None:
        raise SystemExit(f"no live server holds the Lease: {send(servers[0], 'GET', OWN_LEASE)[1]}")
    return found


def new_namespace(server: Cluster) -> str:
    """The path of the ServiceAccount that a controller will make in it."""
    must(server, "POST", NAMESPACES, {"metadata": {"name": (name := next(NAMES))}})
    return f"{NAMESPACES}/{name}/serviceaccounts/default"


def controllers_work(server: Cluster) -> bool:
    account = new_namespace(server)
    return await_served(server, account)


def is_rolled_out(server: Cluster, replicas: int) -> bool:
    return must(server, "GET", f"{APPS}/deployments/web").get("status", {}).get("readyReplicas") == replicas


def leadership(target: str) -> Results:
    with Group() as group:
        servers = [group.add(target, SIMULATED, controllers=True) for _ in range(2)]
        old = leader(servers)
        new = next(server for server in servers if server is not old)
        yield "one server holds the scheduler's Lease too", soon(lambda: holder(servers, f"{LEASES}/kube-scheduler"))
        pods, replicas = f"{CORE}/pods", 10
        since = Api(new).snapshot(pods)[1]
        with paused(old.server):
            must(new, "POST", f"{APPS}/deployments", workload("web", replicas=replicas))
            yield (
                "when the leader is paused, the other takes over and rolls out",
                soon(lambda: is_rolled_out(new, replicas)),
            )
        time.sleep(3)
        must(new, "POST", pods, {"metadata": {"name": "last"}, "spec": workload("last")["spec"]["template"]["spec"]})
        added = sum(kind == "ADDED" for kind, _ in events(new, pods, since, "last")) - 1
        yield (
            f"the old leader wakes and adds nothing: {added} pods for {replicas}",
            added == replicas and leader(servers) is new,
        )

        stranger = {"spec": {"holderIdentity": "someone-else", "leaseDurationSeconds": 3600}}
        taken = version(must(new, "PATCH", OWN_LEASE, stranger))
        time.sleep(LEASE_SECONDS)
        account = new_namespace(new)
        time.sleep(3)
        untouched = version(must(new, "GET", OWN_LEASE)) == taken
        yield "while someone else holds the Lease, no controller runs", untouched and code_of(new, account) == 404
        must(new, "PATCH", OWN_LEASE, {"spec": {"holderIdentity": "", "leaseDurationSeconds": 1}})
        yield "they catch up once it is given back", await_served(new, account)

        leaving = leader(servers)
        staying = next(server for server in servers if server is not leaving)
        yield (
            "a leader that is told to stop gives up the Lease",
            stop_cleanly(leaving) and holder([staying, leaving]) is not leaving,
        )
        yield "and the other carries on", controllers_work(staying)


def failover(target: str) -> Results:
    with Group(members=3) as group:
        servers, etcd = [group.add(target, SIMULATED, controllers=True) for _ in range(3)], group.etcd

        def others(server: Cluster) -> list[Cluster]:
            return [other for other in servers if other is not server]

        def all_are_ready() -> bool:
            time.sleep(2)
            return soon(lambda: all(code_of(server, "/readyz") == 200 for server in servers))

        def resize(server: Cluster, replicas: int) -> None:
            soon(lambda: send(server, "PATCH", f"{APPS}/deployments/web", {"spec": {"replicas": replicas}})[0] == 200)

        must(servers[0], "POST", f"{APPS}/deployments", workload("web", replicas=5))
        with Recording(servers) as history, contending(servers, turn_seconds=0.5) as made:
            follower = others(leader(servers))[0]
            follower.stop()
            time.sleep(2)
            follower.start()
            with paused(follower.server):
                time.sleep(5)
            yield "a server is killed and then paused", all_are_ready()

            resize(old := leader(servers), 15)
            old.stop()
            yield "the controllers' leader is killed, and another takes over", controllers_work(others(old)[0])
            old.start()
            resize(old := leader(servers), 25)
            with paused(old.server):
                yield "that one is paused, and another takes over", controllers_work(others(old)[0])
            all_are_ready()

            etcd.stop(etcd.leader())
            resize(servers[0], 35)
            yield "etcd's leader is killed, and the servers go on without it", all_are_ready()
            etcd.start()
            time.sleep(3)
            with paused(etcd.processes[etcd.leader()]):
                time.sleep(8)
                resize(servers[0], 45)
                yield "etcd's leader is paused, and the servers go on without it", all_are_ready()
            all_are_ready()
        yield history.report, history.held
        yield from none_shared(servers, made)
        settled = soon(lambda: is_rolled_out(servers[0], 45) and len(objects(servers[0], f"{CORE}/pods")) == 45)
        yield "a Deployment that grew meanwhile has exactly its pods", settled
        yield "all three servers are listed", soon(lambda: lists_exactly(*servers))
