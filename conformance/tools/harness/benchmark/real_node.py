"""A single real node: the time to its first Ready pod, and each process's memory at rest."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

from harness.benchmark.measure import Figures, Size
from harness.servers.machines import address
from harness.servers.node_image import IMAGE

TOOLS = Path(__file__).parents[2]
# Go gives freed memory back only after a collection, of which it forces one every two minutes.
REST_SECONDS = 150
PROCESSES = ["kelson", "kubelet", "kube-proxy", "containerd"]


def node(_: str, size: Size) -> Figures:
    measure = ["python3", "-m", __name__, str(size.of(REST_SECONDS))]
    command = [str(TOOLS / "two-nodes"), "--bare", "--", *measure]
    env = os.environ | {"PYTHONPATH": str(TOOLS)}
    yield from json.loads(subprocess.check_output(command, env=env)).items()


def mib(process: str, field: str) -> float:
    status = subprocess.check_output(["on-node", "1", "sh", "-c", f"cat /proc/$(pgrep -x {process})/status"], text=True)
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def one_run(rest_seconds: int) -> Figures:
    """It runs under `two-nodes --bare`, and uses the first machine."""
    up = ["on-node", "1", "kelson", "up", "--node", "--detach", "--data-dir=/var/lib/data", "--apply=-"]
    spec = {"terminationGracePeriodSeconds": 0, "containers": [{"name": "first", "image": IMAGE}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "first"}, "spec": spec}
    up += [f"--kubernetes-version={os.environ['KELSON_KUBERNETES_VERSION']}", *shlex.split(os.environ["NODE_FLAGS"])]
    kubeconfig = Path(os.environ["CLUSTER_DIR"], "node-1/lib/data/kubeconfig")
    kubectl = ["kubectl", f"--kubeconfig={kubeconfig}", f"--server=https://{address(1)}:6443"]

    began = time.monotonic()
    started = subprocess.run(up, input=json.dumps(pod), capture_output=True, text=True, check=False)
    if started.returncode:
        sys.exit(started.stderr)
    yield "node-ready-ms", (time.monotonic() - began) * 1000
    subprocess.check_output([*kubectl, "wait", "--for=condition=Ready", "--timeout=120s", "pod/first"])
    yield "node-first-pod-ms", (time.monotonic() - began) * 1000

    subprocess.check_output([*kubectl, "delete", "pod/first"])
    time.sleep(rest_seconds)
    for field, unit in (("VmRSS", "mib"), ("RssAnon", "heap-mib")):
        shares = {process: mib(process, field) for process in PROCESSES}
        yield from ((f"node-{process}-{unit}", share) for process, share in shares.items())
        yield f"node-idle-{unit}", sum(shares.values())


if __name__ == "__main__":
    print(json.dumps(dict(one_run(int(sys.argv[1])))))
