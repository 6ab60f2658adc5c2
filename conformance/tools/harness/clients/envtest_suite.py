"""Building the Go suite in envtest/, and running it on either server."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile

from harness.releases import chosen_version
from harness.servers.cluster import kelson_binary, upstream_program
from install import PROJECT, TOOLS, install, search_path

MODULE = PROJECT / "conformance/envtest"
SUITE = TOOLS / "envtest.test"


def build() -> None:
    """Call this before `isolate`: Go may have modules to download."""
    if "KELSON_ISOLATED" not in os.environ:
        install("go")
        command = ["go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-o", str(SUITE)]
        subprocess.run(command, cwd=MODULE, env=os.environ | {"PATH": search_path()}, check=True)


def run(target: str, *flags: str) -> subprocess.CompletedProcess[str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith(("TEST_ASSET_", "KELSON_"))}
    with tempfile.TemporaryDirectory() as assets:
        if target == "kelson":
            subprocess.run([kelson_binary(), "envtest", f"--dir={assets}"], check=True, stdout=subprocess.DEVNULL)
        else:
            for name, program in (
                ("etcd", os.environ.get("ETCD", "etcd")),
                ("kube-apiserver", upstream_program("kube-apiserver")),
            ):
                os.symlink(shutil.which(program) or program, f"{assets}/{name}")
        env |= {"KUBEBUILDER_ASSETS": assets, "TARGET": target, "WANTED_VERSION": chosen_version()}
        return subprocess.run(
            [SUITE, *flags],
            cwd=MODULE,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
