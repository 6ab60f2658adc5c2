"""What an operator does to etcd: restoring it, making room in it, renewing certificates, and filling it."""

import shutil
import signal
import subprocess
from contextlib import suppress

from harness.claims import CORE, Results, must, send
from harness.clients.strain_client import Api, named, version
from harness.mocks.narrow_relay import NarrowRelay
from harness.on_etcd.contention import SERVICES, create
from harness.on_etcd.group import MAPS, Group, await_served, code_of, lists_exactly, objects, soon, stop_cleanly
from harness.servers.cluster import Cluster, kelson_binary
from harness.servers.local import paused

QUOTA_BYTES = 8_000_000


def restored(target: str) -> Results:
    """etcd's own folder comes back, so its cluster ID and member ID stay the same."""
    with Group() as group:
        awake, cut_off, etcd = group.add(target), group.add(target), group.etcd
        data, backup = etcd.folder / "0.etcd", etcd.folder / "backup"
        must(awake, "POST", MAPS, named("in-backup"))
        etcd.stop()
        shutil.copytree(data, backup)
        etcd.start()
        yield "a restart of etcd is no restore", await_served(awake, MAPS) and await_served(cut_off, MAPS)
        must(awake, "DELETE", f"{MAPS}/in-backup")
        last = max(version(must(awake, "POST", MAPS, named(f"lost-{number}"))) for number in range(30))
        watch = Api(cut_off).watch(MAPS, Api(cut_off).snapshot(MAPS)[1])
        with paused(cut_off.server):
            etcd.stop()
            shutil.rmtree(data)
            backup.rename(data)
            etcd.start()
            yield "a server that sees the restore fails /livez", soon(lambda: code_of(awake, "/livez") == 500)
            while etcd.put("/filler", b"") < last + 100:
                pass
        yield "so does one that was cut off until etcd overtook it", soon(lambda: code_of(cut_off, "/livez") == 500)
        yield "its watches end", not watch.read()
        requests = [("GET", MAPS), ("GET", f"{MAPS}?resourceVersion=0"), ("GET", "/apis"), ("DELETE", f"{MAPS}/lost-0")]
        for server in (awake, cut_off):
            answers = [send(server, method, path)[:2] for method, path in requests]
            refuses = all(code == 503 and "restart" in status["message"] for code, status in answers)
            yield f"it serves nothing: {answers[0][1].get('message')}", refuses and code_of(server, "/readyz") == 500
            yield "and stops cleanly", stop_cleanly(server)
            server.start()
            yield "after a restart it serves the backup", list(objects(server, MAPS)) == ["in-backup"]


def full(target: str) -> Results:
    with Group(etcd_flags=[f"--quota-backend-bytes={QUOTA_BYTES}"]) as group:
        first, etcd, pods = group.add(target), group.etcd, f"{CORE}/pods"
        must(first, "POST", f"{CORE}/serviceaccounts", {"metadata": {"name": "default"}})
        spec = {"nodeName": "a", "containers": [{"name": "a", "image": "a"}]}
        must(first, "POST", pods, {"metadata": {"name": "a"}, "spec": spec})
        service = create(first)["metadata"]["name"]
        # A start would make these again, were there room.
        seeded = [
            "/apis/rbac.authorization.k8s.io/v1/clusterroles/view",
            "/apis/apiregistration.k8s.io/v1/apiservices/v1.batch",
        ]
        for path in seeded:
            must(first, "DELETE", path)
        writes = (send(first, "POST", MAPS, named(f"c{number}", a="x" * 300_000)) for number in range(100))
        code, status, _ = next(answer for answer in writes if answer[0] != 201)
        yield f"the write that fills etcd gets {code}: {status['message']}", "alarm disarm" in status["message"]
        first.stop()

        server = group.add(target, ["--etcd-compaction-interval=1s"])
        yield "a server starts, and its log says what to do", "alarm disarm" in server.logs()
        code, status, _ = send(server, "POST", MAPS, named("refused"))
        yield "as does a write that it refuses", code == 503 and "alarm disarm" in status["message"]
        yield "it serves reads", "c0" in objects(server, MAPS)
        for path in (MAPS, f"{SERVICES}/{service}", f"{pods}/a?gracePeriodSeconds=0"):
            yield f"it deletes {path}", send(server, "DELETE", path)[0] == 200
        yield (
            "and all are gone",
            not objects(server, MAPS) | objects(server, pods) and service not in objects(server, SERVICES),
        )
        deleted_at = Api(server).snapshot(MAPS)[1]
        yield "it compacts etcd", soon(lambda: etcd.is_compacted(deleted_at - 1))

        etcd.call(
            "kv/compaction", {"revision": etcd.delete("/registry/serviceaccounts/default/default"), "physical": True}
        )
        etcd.call("maintenance/defragment", {})
        for alarm in etcd.call("maintenance/alarm", {"action": "GET"})["alarms"]:
            etcd.call("maintenance/alarm", alarm | {"action": "DEACTIVATE"})
        yield "after that advice, writes work", soon(lambda: send(server, "POST", MAPS, named("new"))[0] == 201)
        yield "the start's own writes follow", all(await_served(server, path) for path in seeded)
        yield "and the server is listed", soon(lambda: lists_exactly(server))


def renewed(target: str) -> Results:
    with Group(tls=True) as group:
        server, etcd = group.add(target), group.etcd
        etcd.stop()
        etcd.make_certificates()
        etcd.start()
        yield "a new authority and client certificate are used with no restart", await_served(server, MAPS)
        (etcd.folder / "client.key").write_text("half written")
        etcd.stop()
        etcd.start()
        yield "a broken file leaves the last sound ones in use", await_served(server, MAPS)
        yield "and is logged once", server.logs().count("keeping the old certificates for etcd") == 1


def interrupted_move(target: str) -> Results:
    with Cluster("kelson") as embedded, Group() as group:
        api, etcd = Api(embedded), group.etcd
        for number in range(40):
            api.call("POST", MAPS, named(f"c{number}", a="x" * 100_000))
        stop_cleanly(embedded)
        move = [kelson_binary(), "move-to-etcd", f"--data-dir={embedded.folder}/data"]
        for ending in (signal.SIGINT, signal.SIGKILL):
            with NarrowRelay(etcd.ports[0], allowance=2_000_000) as relay:
                mover = subprocess.Popen([*move, f"--etcd-servers={relay.url}"], stderr=subprocess.PIPE, text=True)
                soon(relay.is_spent.is_set)
                mover.send_signal(ending)
                said = mover.communicate()[1].strip()
            copied = len(etcd.records("/registry/configmaps/default/"))
            yield f"{ending.name} ends a move after {copied} of 40: {said}", mover.returncode != 0 and 0 < copied < 40
            if ending == signal.SIGINT:
                yield "which says what to do", "run this command again" in said
            refuser = group.prepare(target)
            refuser.launch()
            with suppress(subprocess.TimeoutExpired):
                refuser.server.wait(60)
            yield (
                f"no server starts: {refuser.logs().strip()}",
                refuser.server.poll() == 1 and "move-to-etcd" in refuser.logs(),
            )
            group.servers.clear()

        embedded.start()
        must(embedded, "DELETE", f"{MAPS}/c0")
        must(embedded, "PUT", f"{MAPS}/c1", named("c1", a="changed"))
        wanted = {name: item["data"] for name, item in objects(embedded, MAPS).items()}
        stop_cleanly(embedded)
        yield "the same command finishes it", subprocess.run([*move, *etcd.flags], check=False).returncode == 0
        found = {name: item["data"] for name, item in objects(group.add(target), MAPS).items()}
        yield "with what the folder holds now, though it was used in between", found == wanted
        kept = list(etcd.records("/registry/kelson"))
        yield "and leaves no key of its own but the version", kept == ["/registry/kelson/version"]
