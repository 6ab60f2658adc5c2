"""Bare machines on one network, for kelson to make nodes of. They live inside the sandbox of node_sandbox.py."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from harness.servers import node_sandbox
from harness.servers.node_sandbox import shell
from install import TOOLS

GATEWAY = "192.0.2.254"
# Each machine sees these, whatever its own /tmp and /var/lib hide.
SHARED, MOUNTED_TOOLS = Path("/run/shared"), Path("/run/tools")
PROGRAM_FOLDERS = ["kubernetes/bin", "runtime/usr/bin", "runtime/usr/sbin", "iptables/usr/sbin"]
CNI_PLUGINS = MOUNTED_TOOLS / "runtime/usr/lib/cni"


def address(number: int) -> str:
    return f"192.0.2.{number}"


def share(scratch: Path, file: Path, name: str) -> Path:
    """Returns the machines' path of the file. It stays the same there if the original is replaced."""
    target = scratch / "shared" / name
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(file.resolve())
    except OSError:
        shutil.copy(file, target)
    return SHARED / name


def environment() -> dict[str, str]:
    """What a command on a machine starts with."""
    libraries = [MOUNTED_TOOLS / path.relative_to(TOOLS) for path in TOOLS.glob("[ri]*/usr/lib/*-linux-gnu")]
    programs = [SHARED / "bin", *(MOUNTED_TOOLS / folder for folder in PROGRAM_FOLDERS)]
    return {
        "PATH": os.pathsep.join([*map(str, programs), "/usr/sbin", "/usr/bin", "/sbin", "/bin"]),
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
        "XTABLES_LIBDIR": os.pathsep.join(str(folder / "xtables") for folder in libraries),
        "HOME": "/var/lib/root",
    }


def start(scratch: Path, count: int) -> None:
    """Makes the machines node-1, node-2, ..., and the program `scratch/bin/on-node NUMBER COMMAND...`."""
    assert os.getpid() == 1, "this must run inside the sandbox"
    shell(f"""
        mkdir -p {scratch}/shared/bin {scratch}/bin
        ln -s {MOUNTED_TOOLS}/iptables/usr/sbin/xtables-nft-multi {scratch}/shared/bin/iptables
        ip link set lo up
        ip link add lan type bridge
        ip address add {GATEWAY}/24 dev lan
        ip link set lan up
    """)
    for names in node_sandbox.own_cgroups():
        node_sandbox.mount_hierarchy(names, scratch / "cgroup")
    variables = shlex.join(f"{name}={value}" for name, value in environment().items())
    on_node = scratch / "bin/on-node"
    on_node.write_text(f"""#!/bin/sh
        {joining_cgroups(scratch, "$1")}
        init=$(cat {scratch}/node-"$1"/init) || exit
        shift
        exec nsenter --target "$init" --net --mount --pid --uts --ipc --cgroup env -i {variables} "$@"
    """)
    on_node.chmod(0o755)
    for number in range(1, count + 1):
        start_machine(scratch, number)


def joining_cgroups(scratch: Path, number: str) -> str:
    return f'for procs in {scratch}/cgroup/*/node-"{number}"/cgroup.procs; do echo 0 >"$procs" || exit; done'


def start_machine(scratch: Path, number: int) -> None:
    name = f"node-{number}"
    (scratch / name).mkdir()
    for names in node_sandbox.own_cgroups():
        node_sandbox.make_cgroup(scratch / "cgroup" / names / name)
    command = shlex.join([*node_sandbox.UNSHARE, sys.executable, "-m", __name__, str(scratch), name])
    script = f"{joining_cgroups(scratch, str(number))}; exec {command}"
    tools = Path(__file__).parents[2]
    unshare = subprocess.Popen(["sh", "-c", script], cwd=tools, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if not (unshare.stdout and unshare.stdout.readline()):
        sys.exit(f"cannot make the machine {name}")
    init = subprocess.check_output(["pgrep", "--parent", str(unshare.pid)], text=True).strip()
    (scratch / name / "init").write_text(init)
    shell(f"""
        ip link add {name} type veth peer name eth0 netns {init}
        ip link set {name} master lan up
        {scratch}/bin/on-node {number} sh -ec '
            ip link set lo up
            ip address add {address(number)}/24 dev eth0
            ip link set eth0 up
            ip route add default via {GATEWAY}'
    """)


def be_init(scratch: Path, name: str) -> None:
    """Process 1 of a machine."""
    own = scratch / name
    (own / "resolv.conf").write_text(f"nameserver {GATEWAY}\n")
    node_sandbox.mount_kernel_files(own)
    shell(f"""
        umount {scratch}/cgroup/*
        cd {own}
        mkdir -p run/shared run/tools lib/root log
        mkdir -m 1777 tmp
        mount --bind {scratch}/shared run/shared
        mount --bind -o ro {TOOLS.resolve()} run/tools
        mount --bind resolv.conf /etc/resolv.conf
        mount --rbind run /run
        mount --bind lib /var/lib
        mount --bind log /var/log
        mount --bind tmp /tmp
        [ ! -d /lib/modules ] || mount -t tmpfs -o ro none /lib/modules
        mount -o remount,bind,ro /
        mount --make-rshared /
        hostname {name}
    """)
    print("ready", flush=True)
    os.chdir("/")
    # A shell that waits also reaps the orphans, and is smaller than Python.
    os.execvp("sh", ["sh", "-c", "while :; do sleep 1d & wait; done"])


if __name__ == "__main__":
    be_init(Path(sys.argv[1]), sys.argv[2])
