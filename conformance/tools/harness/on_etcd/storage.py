"""How a server keeps its data in etcd, and what it does when etcd is away or has moved on."""

import json
import re
import time
from http.client import HTTPResponse
from itertools import islice

from harness.claims import CORE, Results, must, send
from harness.clients import wire
from harness.clients.recording import Recording
from harness.clients.strain_client import Api, events, named, version
from harness.on_etcd.group import MAPS, Group, await_served, code_of, definition, objects, soon
from harness.servers.cluster import USER, USER_TOKEN
from harness.servers.local import paused
from harness.stress.many_definitions import DEFINITIONS

BINDINGS = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
UNKNOWN_FIELD = wire.field(999, b"from a newer version")


def tls(target: str) -> Results:
    with Group(tls=True) as group:
        server = group.add(target, ["--etcd-prefix=/elsewhere"])
        made = must(server, "POST", MAPS, named("a"))
        record = group.etcd.records("/elsewhere/")["/elsewhere/configmaps/default/a"]
        yield "with a client certificate, an object is stored as protobuf", record.value.startswith(wire.MAGIC)
        yield "its resource version is etcd's revision", record.revision == version(made)
        yield "nothing is kept outside --etcd-prefix", not group.etcd.records("/registry")
        doubter = group.prepare(target, [f"--etcd-cafile={server.pki}/ca.crt"])
        doubter.launch()
        yield (
            "a server that trusts another authority blames the certificate",
            soon(lambda: "certificate" in doubter.logs()),
        )


def away(target: str) -> Results:
    with Group() as group:
        server = group.add(target)
        since = version(must(server, "POST", MAPS, named("kept")))
        with Recording([server], "-writes=50") as history:
            group.etcd.stop()
            yield "without etcd, /readyz fails", soon(lambda: code_of(server, "/readyz") >= 500)
            code, headers, body = server.client.call("POST", MAPS, named("refused"))
            message = json.loads(body)["message"]
            yield (
                f"a write gets {code} and Retry-After: {message}",
                code == 503 and "Retry-After" in headers and "etcd" in message,
            )
            yield "a read that must be current is not guessed", code_of(server, f"{MAPS}/kept") >= 500
            yield "a read that may be stale works", "kept" in objects(server, f"{MAPS}?resourceVersion=0")
            group.etcd.start()
            yield "with etcd back, /readyz passes", await_served(server, "/readyz")
        yield history.report, history.held
        must(server, "POST", MAPS, named("last"))
        seen = [item["metadata"]["name"] for _, item in events(server, MAPS, since, "last")]
        yield "a watch resumes from before, and the refused write never happened", seen == ["last"]


def silent(target: str) -> Results:
    with Group() as group:
        server = group.add(target)
        with paused(group.etcd.processes[0]):
            body = {"metadata": {"generateName": "doubtful-", "labels": {"doubtful": "yes"}}}
            code, headers, answer = server.client.call("POST", MAPS, body)
            yield "with etcd paused, /readyz fails", soon(lambda: code_of(server, "/readyz") >= 500)
        yield "and passes again afterwards", await_served(server, "/readyz")
        time.sleep(2)
        stored = len(objects(server, f"{MAPS}?labelSelector=doubtful"))
        is_unknown = code in (500, 504) and "Retry-After" not in headers
        claim = f"a write meanwhile got {code}, and was stored {stored} times: {json.loads(answer).get('message')}"
        yield claim, stored <= 1 if is_unknown else code == 503 and not stored


def compaction(target: str) -> Results:
    with Group() as group:
        one, other = (group.add(target, ["--etcd-compaction-interval=1s"]) for _ in range(2))
        old = version(must(one, "POST", MAPS, named("a")))

        def write_and_look() -> bool:
            must(other, "PATCH", f"{MAPS}/a", {"data": {"at": str(time.monotonic())}})
            return group.etcd.is_compacted(old)

        yield "old revisions are compacted", soon(write_and_look)
        yield "the servers take turns through kube-apiserver's key", bool(group.etcd.records("compact_rev_key"))
        yield "and agree on the objects", objects(one, MAPS) == objects(other, MAPS)


def is_whole_or_ended(stream: HTTPResponse, names: list[str]) -> bool:
    """Whether the watch gives these changes in order, or the first of them and then ends."""
    seen = [json.loads(line) for line in islice(stream, len(names))]
    if seen and seen[-1]["type"] == "ERROR":
        seen.pop()
    return [event["object"]["metadata"]["name"] for event in seen] == names[: len(seen)]


def overtaken(target: str) -> Results:
    with Group() as group:
        behind, ahead = group.add(target), group.add(target)
        role, subject = {"kind": "ClusterRole", "name": "cluster-admin"}, {"kind": "User", "name": USER}
        must(ahead, "POST", BINDINGS, {"metadata": {"name": USER}, "roleRef": role, "subjects": [subject]})
        for name in ("changed", "deleted"):
            must(ahead, "POST", MAPS, named(name))

        def as_user() -> int:
            return behind.client.call("GET", MAPS, None, [("Authorization", f"Bearer {USER_TOKEN}")], with_cert=False)[
                0
            ]

        yield "a right that one server grants holds on the other", soon(lambda: as_user() == 200)
        since = Api(behind).snapshot(MAPS)[1]
        stream = Api(behind).watch(MAPS, since)
        with paused(behind.server):
            # The restart cuts the paused server's watch of etcd, which would otherwise hold the changes for it.
            group.etcd.stop()
            group.etcd.start()
            soon(lambda: send(ahead, "POST", MAPS, named("added"))[0] in (201, 409))
            must(ahead, "PATCH", f"{MAPS}/changed", {"data": {"a": "b"}})
            must(ahead, "DELETE", f"{MAPS}/deleted")
            must(ahead, "DELETE", f"{BINDINGS}/{USER}")
            must(ahead, "POST", DEFINITIONS, definition("gadgets", "v1"))
            group.etcd.call("kv/compaction", {"revision": group.etcd.put("/filler", b""), "physical": True})
        await_served(behind, MAPS)
        yield (
            "a server that compaction overtook lists what the other does",
            objects(behind, MAPS) == objects(ahead, MAPS),
        )
        now = Api(behind).snapshot(MAPS)[1]
        must(ahead, "POST", MAPS, named("last"))
        missed = ["added", "changed", "deleted", "last"]
        yield "a watch that was open on it has no gap", is_whole_or_ended(stream, missed)
        (connection := behind.client.connect()).request("GET", f"{MAPS}?watch=true&resourceVersion={since}")
        resumed = connection.getresponse()
        yield "nor has one that resumes", resumed.status == 410 or is_whole_or_ended(resumed, missed)
        yield "a new watch works", len(list(events(behind, MAPS, now, "last"))) == 1
        yield "a right that was revoked meanwhile is gone", soon(lambda: as_user() == 403)
        yield "a kind that was defined meanwhile is served", await_served(behind, "/apis/example.io/v1/gadgets")


def event_leases(target: str) -> Results:
    with Group() as group:
        server, path, count = group.add(target, ["--event-ttl=3s"]), f"{CORE}/events", 5
        since = version(must(server, "POST", MAPS, named("lasting")))
        leases = []
        for name in (f"e{number}" for number in range(count)):
            about = {"kind": "Pod", "namespace": "default", "name": "a"}
            must(server, "POST", path, {"metadata": {"name": name}, "involvedObject": about})
            send(server, "PATCH", f"{path}/{name}", {"count": 2})
            leases += [record.lease for record in group.etcd.records(f"/registry/events/default/{name}").values()]
        yield "Events have leases, also after an update", bool(leases) and all(leases)
        kinds = (json.loads(line)["type"] for line in Api(server).watch(path, since))
        yield "a watch sees each one expire", len(list(islice(filter("DELETED".__eq__, kinds), count))) == count
        yield "other objects stay", not objects(server, path) and "lasting" in objects(server, MAPS)


def unknown_field(target: str) -> Results:
    with Group() as group:
        server, pods = group.add(target), f"{CORE}/pods"
        must(server, "POST", f"{CORE}/serviceaccounts", {"metadata": {"name": "default"}})
        spec, container = 2, 2
        for name, place in (("top", []), ("nested", [spec, container])):
            key, path = f"/registry/pods/default/{name}", f"{pods}/{name}"
            must(
                server,
                "POST",
                pods,
                {"metadata": {"name": name}, "spec": {"containers": [{"name": "a", "image": "a"}]}},
            )
            newer = wire.edited(
                group.etcd.records(key)[key].value, [wire.OBJECT, *place], lambda it: it + UNKNOWN_FIELD
            )
            revision = group.etcd.put(key, newer)
            pod = must(server, "GET", path)
            yield (
                f"a pod with an unknown {name} field is read and listed",
                version(pod) == revision and name in objects(server, pods),
            )
            pod["metadata"]["labels"] = {"a": "b"}
            for method, suffix, body in (
                ("PUT", "", pod),
                ("PATCH", "", {"metadata": {"labels": {"a": "b"}}}),
                ("PATCH", "/status", {"status": {"message": "a"}}),
            ):
                code, status, _ = send(server, method, path + suffix, body)
                yield (
                    f"a {method}{suffix} gets {code}: {status.get('message')}",
                    code >= 400 and "field" in status["message"],
                )
            yield "and it is stored as it was", group.etcd.records(key)[key].value == newer
            code, answer, _ = send(server, "DELETE", path)
            yield f"it can be deleted {answer.get('message', '')}", code == 200 and not group.etcd.records(key)
        must(server, "POST", MAPS, named("sound"))
        group.etcd.put("/registry/configmaps/default/broken", wire.MAGIC + b"\xff\xff")
        yield "a value that cannot be decoded leaves its neighbours readable", code_of(server, f"{MAPS}/sound") == 200
        send(server, "POST", MAPS, named("broken"))
        kept = group.etcd.records("/registry/configmaps/default/broken").values()
        yield "and is not overwritten", [record.value for record in kept] == [wire.MAGIC + b"\xff\xff"]


def unsafe_delete(target: str) -> Results:
    with Group() as group:
        server, key = group.add(target), "/registry/configmaps/default/broken"
        unsafe = {"ignoreStoreReadErrorWithClusterBreakingPotential": True}
        group.etcd.put(key, wire.MAGIC + b"\xff\xff")
        yield "a list fails on a value that cannot be decoded", soon(lambda: code_of(server, MAPS) == 500)
        yield "an ordinary delete leaves it", send(server, "DELETE", f"{MAPS}/broken")[0] == 500
        status = send(server, "GET", MAPS)[1]
        send(server, "DELETE", f"{MAPS}/broken", unsafe | {"dryRun": ["All"]})
        yield "and so does a dry run of an unsafe one", bool(group.etcd.records(key))
        code = send(server, "DELETE", f"{MAPS}/broken", unsafe)[0]
        gates = server.client.call("GET", "/metrics")[2].decode()
        if not re.search(r'name="AllowUnsafeMalformedObjectDeletion".* 1\n', gates):
            yield "without its gate, an unsafe delete leaves it too", code == 500 and bool(group.etcd.records(key))
            return
        named_keys = [cause["field"] for cause in status["details"]["causes"]]
        yield f"the list names it: {named_keys}", [it.endswith("default/broken") for it in named_keys] == [True]
        yield "an unsafe delete removes it", code == 200 and not group.etcd.records(key)
        yield "and the list works again", soon(lambda: code_of(server, MAPS) == 200)
