import os
import signal
import socket
import subprocess
import sys
import time
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from kubernetes import client, config

from kelson_cluster import KelsonError, start


def core(cluster):
    return client.CoreV1Api(config.new_client_from_config(cluster.kubeconfig))


def config_map(**data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data}


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex((urlsplit(server).hostname, urlsplit(server).port)) == 0


@pytest.mark.parametrize("_", range(20))
def test_each_test_makes_the_same_namespace(kelson, _):
    assert core(kelson).create_namespace({"metadata": {"name": "shop"}}).status.phase == "Active"
    assert os.environ["KUBECONFIG"] == kelson.kubeconfig


def test_objects_and_files_are_applied_and_recorded(kelson, tmp_path):
    kelson.apply(config_map(k="é"))
    (tmp_path / "a.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: two}}")
    kelson.apply(tmp_path)
    first, second = kelson.history("configmap", "a")["revisions"]
    assert "é" in first["diff"] and "two" in second["diff"]
    with pytest.raises(KelsonError, match="colour"):
        kelson.apply(config_map() | {"colour": 1})


@pytest.mark.parametrize("day", ["24h", 86400, timedelta(days=1)])
def test_the_clock_moves(kelson, day):
    before = kelson.now()
    assert kelson.advance_clock(day) - before >= timedelta(days=1)
    kelson.settle(quiet=0)


def test_a_fault_fires(kelson):
    kelson.add_fault(verbs=["list"], resource="secrets", status=409)
    with pytest.raises(client.ApiException, match="409"):
        core(kelson).list_namespaced_secret("default")
    assert [rule["fired"] for rule in kelson.faults()] == [1]
    kelson.clear_faults()
    assert core(kelson).list_namespaced_secret("default").items == []
    with pytest.raises(KelsonError, match="verb"):
        kelson.add_fault(verb="list", status=409)


def test_a_fork_ends_with_its_parent():
    with start(flags=["--controllers=none"]) as parent:
        fork = parent.fork()
        assert is_listening(fork.server)
    assert not is_listening(fork.server) and not os.path.exists(fork.kubeconfig)
    fork.stop()
    with pytest.raises(KelsonError, match="has stopped"):
        fork.now()


def test_a_killed_process_leaves_no_server_and_no_file():
    script = "import kelson_cluster as k; c = k.start(); print(c.server, c.kubeconfig, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        server, kubeconfig = process.stdout.readline().decode().split()
        assert is_listening(server)
        process.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 60
    while is_listening(server) or os.path.exists(kubeconfig):
        assert time.monotonic() < deadline
        time.sleep(0.05)
