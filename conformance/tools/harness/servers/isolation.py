"""A network namespace that owns every address the checks use, so that nothing they dial can leave the machine."""

from __future__ import annotations

import fcntl
import os
import socket
import struct
import subprocess
import sys
from ipaddress import IPv4Interface

from harness.releases import OLDEST, VARIABLE, chosen_version, reference_folder
from install import install, search_path

HOST_IP = "192.0.2.1"
SERVICE_RANGE = "10.96.0.0/16"
SIOCSIFFLAGS, SIOCSIFADDR, SIOCSIFNETMASK, IFF_UP = 0x8914, 0x8916, 0x891C, 1


def isolate(*targets: str) -> None:
    """Installs what these targets need, and runs this program again inside a namespace of its own."""
    match os.environ.get("KELSON_ISOLATED"):
        case None:
            etcd = ["etcd"] if {"kelson-etcd", "reference"} & set(targets) else []
            install("clients", *etcd, *(["kubernetes"] if "reference" in targets else []))
            enter_namespace()
        case "entering":
            claim_addresses()
            os.environ["KELSON_ISOLATED"] = "yes"


def enter_namespace() -> None:
    unshare = ["unshare", "--net", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        sys.exit(
            "the checks need a network namespace: allow unprivileged user namespaces (on Ubuntu, "
            "sysctl kernel.apparmor_restrict_unprivileged_userns=0), or run them as root"
        )
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    version = chosen_version()
    built = [] if version == OLDEST else [str(reference_folder(version) / "bin")]
    env |= {"KELSON_ISOLATED": "entering", VARIABLE: version, "PATH": os.pathsep.join([*built, search_path()])}
    os.execvpe("unshare", [*unshare, sys.executable, *sys.argv], env)


def claim_addresses() -> None:
    """On the loopback interface, an address makes its whole subnet local."""
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        for index, subnet in enumerate(map(IPv4Interface, [f"{HOST_IP}/24", "10.96.0.1/16"])):
            for request, address in ((SIOCSIFADDR, subnet.ip), (SIOCSIFNETMASK, subnet.netmask)):
                alias = f"lo:{index}".encode()
                fcntl.ioctl(control, request, struct.pack("16sH2x4s16x", alias, socket.AF_INET, address.packed))
