"""kelson and kube-apiserver on one etcd."""

import base64
import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.claims import CORE, SLICES, Results, must, send
from harness.clients.recording import Recording
from harness.clients.strain_client import Api, events, named, version
from harness.on_etcd.contention import SERVICES, contending, create, none_shared
from harness.on_etcd.group import (
    LEASE_SECONDS,
    MAPS,
    PORT,
    Group,
    await_served,
    lists_exactly,
    objects,
    soon,
    stop_cleanly,
)
from harness.on_etcd.samples import difference, differences, read, stored_kinds, write_all
from harness.servers.cluster import Cluster, kelson_binary

SECRETS, PROVIDERS = f"{CORE}/secrets", ("aesgcm", "aescbc", "secretbox")
# kube-apiserver puts its own objects right at least this often.
QUIET_SECONDS = 70
# kube-apiserver rewrites an object once if its stored bytes are not its own: these it keeps as JSON, or as a beta.
SPELT_OTHERWISE = ("/apis/example.", "/apiextensions.", "/apiservices/", "/apis/resource.", "/volumeattributesclasses/")


def kinds(first: str, second: str) -> Results:
    """The first server sets up the cluster and writes. The second joins, reads, changes and deletes."""
    with Group() as group:
        writer = group.add(first)
        samples = write_all(writer)
        joiner = group.add(second)
        lacking = stored_kinds(writer) - {(sample.api_version, sample.kind) for sample in samples}
        yield f"the samples cover every built-in kind {lacking or ''}", not lacking
        wrong = differences(writer, joiner, samples)
        yield f"{len(samples)} objects written through {first} read the same through {second}{wrong}", not wrong

        def accepts(server: Cluster, path: str) -> bool:
            return send(server, "PATCH", path, {"metadata": {"annotations": {"changed": path}}})[0] == 200

        # Kubernetes 1.34 itself refuses any patch of some claims.
        refused = [it.path for it in samples if not accepts(joiner, it.path) and accepts(writer, it.path)]
        yield f"{second} can change all that {first} can {refused or ''}", not refused
        wrong = differences(writer, joiner, samples)
        yield f"and the same through both afterwards{wrong}", not wrong

        def is_rewritten(path: str) -> bool:
            before = writer.client.call("GET", path)[2].decode()
            code, after, _ = send(writer, "PUT", path, before)
            return code == 200 and version(after) != version(json.loads(before))

        spelt_alike = (it.path for it in samples if not any(part in it.path for part in SPELT_OTHERWISE))
        rewritten = list(filter(is_rewritten, spelt_alike))
        yield f"{first} writes nothing for an update that changes nothing {rewritten or ''}", not rewritten
        for sample in reversed(samples):
            send(joiner, "DELETE", sample.path)
        wrong = differences(writer, joiner, samples)
        gone = sum(read(writer, sample.path) == 404 for sample in samples)
        yield (
            f"{gone} are gone after {second} has deleted them, and finalizers hold the rest alike{wrong}",
            gone > 0 and not wrong,
        )


def kinds_in(target: str) -> Results:
    return kinds("reference", target)


def kinds_out(target: str) -> Results:
    return kinds(target, "reference")


def watches(target: str) -> Results:
    with Group() as group:
        servers = [group.add("reference"), group.add(target)]
        with Recording(servers, "-writes=400") as history:
            pass
        yield history.report, history.held
        for writer, watcher in (servers, servers[::-1]):
            name, since = f"for-{watcher.address}", Api(watcher).snapshot(MAPS)[1]
            made = must(writer, "POST", MAPS, named(name, a="b"))
            seen = list(events(watcher, MAPS, since, name))
            yield f"a watch of {watcher.target} shows what {writer.target} wrote", seen == [("ADDED", made)]


def endpoints(target: str) -> Results:
    with Group() as group:
        reference, kelson = group.add("reference"), group.add(target)
        yield "the kubernetes Endpoints and slice list both", soon(lambda: lists_exactly(reference, kelson))
        yield "there is one slice", list(objects(reference, SLICES)) == ["kubernetes"]
        write_all(kelson)
        soon(lambda: not group.rewritten_during(5))
        rewritten = group.rewritten_during(QUIET_SECONDS)
        yield f"in {QUIET_SECONDS} s, neither rewrites them or any other object {rewritten or ''}", not rewritten
        yield "kelson leaves when it is told to stop", stop_cleanly(kelson) and soon(lambda: lists_exactly(reference))
        kelson.start()
        reference.stop()
        yield "kube-apiserver is dropped when it is killed", soon(lambda: lists_exactly(kelson))


def kubelets(target: str) -> Results:
    with Group() as group:
        for server in (group.add(target), group.add("reference")):
            for resource, subresource, expected in (("nodes", "proxy", True), ("secrets", "", False)):
                asked = {"verb": "get", "resource": resource, "subresource": subresource}
                spec = {"groups": ["system:kelson:kubelet-clients"], "resourceAttributes": asked}
                review = must(server, "POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
                yield f"{server.target} answers {expected} for {asked}", review["status"]["allowed"] == expected


def other_port(target: str) -> Results:
    with Group() as group:
        reference = group.add("reference")
        soon(lambda: lists_exactly(reference))
        odd = group.prepare(target, port=PORT + 1)
        odd.launch()
        said = soon(lambda: "kube-apiserver" in odd.logs() and str(PORT) in odd.logs())
        yield f"a kelson on another port says what is wrong: {odd.logs().strip()[-300:]}", said
        rewritten = [key for key in group.rewritten_during(LEASE_SECONDS) if key.endswith("/kubernetes")]
        yield "and is never listed under a port that it does not serve", not rewritten and lists_exactly(reference)


def services(target: str) -> Results:
    small, port_count = ["--service-cluster-ip-range=10.96.0.0/25", "--service-node-port-range=30000-30099"], 100
    with Group() as group, ThreadPoolExecutor(6) as pool:
        servers = [group.add("reference", small), group.add(target, small)]
        with contending(servers, turn_seconds=0.15) as made:
            soon(lambda: len(made) >= 40)
        crowd = servers * port_count
        made += [(server, it) for server, it in zip(crowd, pool.map(create, crowd), strict=True) if it]
        yield from none_shared(servers, made)
        yield "the range is full for both", not any(map(create, servers))
        for deleter, taker in (servers, servers[::-1]):
            service = next(it for maker, it in made if maker is taker)
            must(deleter, "DELETE", f"{SERVICES}/{service['metadata']['name']}")
            ip, port = service["spec"]["clusterIP"], service["spec"]["ports"][0]["nodePort"]
            # Until its next repair, kube-apiserver may go on believing that a port is taken.
            is_free = bool(create(taker, ip, port)) or taker.target == "reference" and bool(create(deleter, ip, port))
            yield f"what {taker.target} allocated is free once {deleter.target} has deleted it", is_free


def secrets(target: str) -> Results:
    """The servers read under all three providers, and write under the next one after each restart."""
    plain = "a-value-that-etcd-must-not-see"
    keys = {
        name: {"keys": [{"name": "one", "secret": base64.b64encode(os.urandom(32)).decode()}]} for name in PROVIDERS
    }
    with tempfile.TemporaryDirectory() as scratch, Group() as group:
        file = Path(scratch, "encryption.json")
        for provider in PROVIDERS:
            providers = [{name: keys[name]} for name in sorted(PROVIDERS, key=provider.__ne__)]
            config = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration"}
            file.write_text(json.dumps(config | {"resources": [{"resources": ["secrets"], "providers": providers}]}))
            servers = [group.add(name, [f"--encryption-provider-config={file}"]) for name in ("reference", target)]
            for writer, reader in (servers, servers[::-1]):
                name = f"by-{writer.address}"
                made = must(writer, "POST", SECRETS, {"metadata": {"name": name}, "stringData": {"a": plain}})
                (stored,) = (it.value for it in group.etcd.records(f"/registry/secrets/default/{name}").values())
                is_sealed = stored.startswith(f"k8s:enc:{provider}:v1:one:".encode()) and plain.encode() not in stored
                yield f"{writer.target} stores a Secret under {provider}", is_sealed
                yield f"and {reader.target} reads it", read(reader, f"{SECRETS}/{name}") == made
            listed = [objects(server, SECRETS) for server in servers]
            yield "both list every Secret so far", listed[0] == listed[1] and len(listed[0]) == len(group.servers)
            for server in servers:
                server.stop()


def moving(target: str) -> Results:
    def without_version(item: object) -> object:
        return item | {"metadata": item["metadata"] | {"resourceVersion": ""}} if isinstance(item, dict) else item

    with Cluster("kelson") as embedded, Group() as group:

        def move() -> subprocess.CompletedProcess[str]:
            command = [kelson_binary(), "move-to-etcd", f"--data-dir={embedded.folder}/data", *group.etcd.flags]
            return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)

        def changes(server: Cluster) -> str:
            return "".join(difference(path, was, without_version(read(server, path))) for path, was in before.items())

        samples, held = write_all(embedded), create(embedded)["spec"]
        # The servers themselves keep the status of these, each in its own words.
        kept = [it for it in samples if it.kind not in ("APIService", "FlowSchema", "ValidatingAdmissionPolicy")]
        before = {sample.path: without_version(must(embedded, "GET", sample.path)) for sample in kept}
        # Like any store that has been used, it gets more revisions than the move will give etcd.
        must(embedded, "POST", MAPS, named("old"))
        last_version = max(version(must(embedded, "PUT", f"{MAPS}/old", named("old", a=str(n)))) for n in range(200))
        done = move()
        yield (
            f"a store in use is not moved: {done.stderr.strip()}",
            done.returncode != 0 and not group.etcd.records("/"),
        )
        stop_cleanly(embedded)
        done = move()
        yield f"a stopped one is: {(done.stdout + done.stderr).strip()}", done.returncode == 0
        moved, done = group.etcd.records("/"), move()
        yield (
            f"but only into an empty etcd: {done.stderr.strip()}",
            done.returncode != 0 and group.etcd.records("/") == moved,
        )

        group.servers.append(embedded)
        for name in (target, "reference"):
            server = group.add(name)
            for sample in samples:
                await_served(server, sample.collection)
            yield f"{name} finds {len(before)} objects as they were{(wrong := changes(server))}", not wrong
            taken = not create(server, ip=held["clusterIP"]) and not create(server, port=held["ports"][0]["nodePort"])
            yield "with their addresses and ports still taken", taken and bool(create(server))
            if name == target:
                yield "a watch from a version that etcd has not reached is refused", has_expired(server, last_version)
                stop_cleanly(server)


def has_expired(server: Cluster, since: int) -> bool:
    code, _, body = server.client.call("GET", f"{MAPS}?watch=true&resourceVersion={since}&timeoutSeconds=10")
    return code >= 400 or b'"ERROR"' in body
