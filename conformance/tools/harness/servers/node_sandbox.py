"""A machine for a kubelet: namespaces, cgroups and folders of its own, through which it can change nothing outside."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from harness.servers.isolation import HOST_IP
from install import debian_mirror

NODE = "node-1"
NEIGHBOUR_IP = "192.0.2.2"
UNSHARE = ["unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--kill-child", "--mount-proc"]
DIES_WITH_PARENT = ["setpriv", "--pdeathsig=KILL"]
NEEDED_CONTROLLERS = {"cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids"}
# A kubelet insists on these host-wide values, so it is shown files that hold them.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def own_cgroups() -> dict[str, str]:
    """This process's path in each cgroup v1 hierarchy."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {names.removeprefix("name="): path for _, names, path in lines if names}


def obstacle() -> str | None:
    """Why there can be no sandbox here."""
    if os.geteuid():
        return "it needs root"
    if not (debian_mirror() and shutil.which("curl") and shutil.which("ip")):
        return "it needs Debian, with curl and iproute2"
    hierarchies = own_cgroups()
    if not {name for names in hierarchies for name in names.split(",")} >= NEEDED_CONTROLLERS:
        return "it needs cgroup v1"
    if not all(os.access(f"/sys/fs/cgroup/{names}{path}", os.W_OK) for names, path in hierarchies.items()):
        return "it needs to create cgroups"
    if subprocess.run([*UNSHARE, "true"], check=False, capture_output=True).returncode:
        return "it needs to create namespaces"
    return None


def run_inside(command: list[str], env: dict[str, str]) -> int:
    """Runs the command, with a scratch folder as one more argument. Every process in the sandbox ends with it."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with ExitStack() as undo:
        scratch = undo.enter_context(tempfile.TemporaryDirectory(prefix="real-node-"))
        cgroups = [Path(f"/sys/fs/cgroup/{names}{path}", Path(scratch).name) for names, path in own_cgroups().items()]
        for cgroup in cgroups:
            undo.callback(remove_cgroup, cgroup)
            make_cgroup(cgroup)

        def join_cgroups() -> None:
            for cgroup in cgroups:
                (cgroup / "cgroup.procs").write_text("0")

        sandbox = subprocess.Popen([*DIES_WITH_PARENT, *UNSHARE, *command, scratch], env=env, preexec_fn=join_cgroups)
        undo.callback(sandbox.wait)
        undo.callback(sandbox.kill)
        # A second signal must not cut the clean-up short.
        for interruption in (signal.SIGTERM, signal.SIGINT):
            undo.callback(signal.signal, interruption, signal.SIG_IGN)
        return sandbox.wait()


def make_cgroup(cgroup: Path) -> None:
    cgroup.mkdir()
    for name in ("cpuset.cpus", "cpuset.mems"):
        if (cgroup / name).exists():
            (cgroup / name).write_text((cgroup.parent / name).read_text())


def remove_cgroup(cgroup: Path) -> None:
    """A cgroup is busy until its killed processes are gone."""
    deadline = time.monotonic() + 30
    while cgroup.exists():
        try:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                os.rmdir(folder)
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def furnish(scratch: Path) -> None:
    """Turns the new namespaces into a node."""
    assert os.getpid() == 1, "this must run inside the sandbox"
    mount_folders(scratch)
    mount_kernel_files(scratch)
    shell(f"""
        mount -o remount,bind,ro /
        mount --make-rshared /
        hostname {NODE}
        ip link set lo up
        ip netns add neighbour
        ip link add eth0 type veth peer name eth0 netns neighbour
        ip address add {HOST_IP}/24 dev eth0
        ip link set eth0 up
        ip -n neighbour address add {NEIGHBOUR_IP}/24 dev eth0
        ip -n neighbour link set eth0 up
        ip route add default via {NEIGHBOUR_IP}
    """)


def mount_folders(scratch: Path) -> None:
    """These stay writable when the root no longer is."""
    shell(f"mount --bind {scratch} {scratch}")
    for folder in ("/run", "/var/lib", "/var/log"):
        own = scratch / Path(folder).name
        own.mkdir()
        shell(f"mount --bind {own} {folder}")
    if Path("/lib/modules").is_dir():
        shell("mount -t tmpfs -o ro none /lib/modules")


def mount_kernel_files(scratch: Path) -> None:
    """Only the sandbox's own cgroups and network settings can be written."""
    shell("""
        umount --lazy /sys
        mount -t sysfs -o ro sysfs /sys
        mount -t tmpfs none /sys/fs/cgroup
        mount --bind /proc/sys /proc/sys
        mount --bind /proc/sys/net /proc/sys/net
        mount -o remount,bind,ro /proc/sys
    """)
    for names in own_cgroups():
        mount_hierarchy(names, Path("/sys/fs/cgroup"))
        for name in set(names.split(",")) - {names}:
            Path("/sys/fs/cgroup", name).symlink_to(names)
    for name, value in KERNEL_SETTINGS.items():
        shown = scratch / name.replace("/", ".")
        shown.write_text(f"{value}\n")
        shell(f"mount --bind {shown} /proc/sys/{name}")


def mount_hierarchy(names: str, parent: Path) -> None:
    """systemd's has a name and no controller."""
    options = "none,name=systemd" if names == "systemd" else names
    shell(f"mkdir -p {parent}/{names}; mount -t cgroup -o {options} cgroup {parent}/{names}")


def shell(script: str) -> None:
    subprocess.run(["sh", "-ec", script], check=True)
