#!/usr/bin/env python3
"""Install the pinned programs that the checks need into .tools/, without root.

Usage: install.py [GROUP...], where a group is clients (the default), kubernetes, etcd, node, go, java, npm, kopf,
mocks, pytest or lint. Prints a PATH that finds them.
"""

from __future__ import annotations

import fcntl
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
TOOLS = PROJECT / ".tools"
PYTHON = TOOLS / "python/bin/python"

PYTHON_PACKAGES = {
    "clients": ["PyYAML==6.0.5", "kubernetes==34.1.0"],
    "kopf": ["kopf==1.45.2"],
    "mocks": ["cryptography==51.0.1", "h2==4.4.1"],
    "pytest": ["pytest==9.2.0", "pytest-xdist==3.9.0"],
    "lint": ["mypy==2.5.0", "ruff==0.17.8", "types-PyYAML==6.0.12.20261223"],
}
CONDA_PACKAGES = {
    "clients": ["kubernetes-client==1.34.3", "kubernetes-helm==4.2.0", "jq==1.8.2", "openssl>=3"],
    "kubernetes": ["kubernetes-server==1.34.3", "kubernetes-node==1.34.3"],
    "node": ["coredns==1.8.4"],
    "go": ["go-nocgo==1.26.3"],
    "java": ["openjdk=21", "maven=3.9"],
    "npm": ["nodejs=22"],
    "lint": ["cargo-deny==0.19.0", "shellcheck==0.11.0", "actionlint==1.7.12"],
}
# With the libraries that a bare Debian may lack.
NODE_PACKAGES = [
    *("containerd", "runc", "containernetworking-plugins", "busybox-static", "nftables"),
    *("libnftables1", "libnftnl11", "libmnl0", "libxtables12", "libjansson4", "libedit2", "libbsd0", "libseccomp2"),
]
# For the portmap plugin.
IPTABLES_PACKAGES = ["iptables", "libip4tc2", "libip6tc2", "libnetfilter-conntrack3", "libnfnetlink0"]
GO_VERSION = (1, 26)
# Kubernetes 1.34 needs etcd 3.5.13 or later, which conda-forge does not have.
ETCD_MODULE = "go.etcd.io/etcd/server/v3@v3.5.21"
ETCD_PACKAGES = ["etcd-server", "etcd-client"]
JAVA_VERSION = 17
NODE_JS_VERSION = 20
FABRIC8_POM = PROJECT / "conformance/fabric8/pom.xml"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
GROUPS = [*CONDA_PACKAGES, "etcd", "kopf", "mocks", "pytest"]

RATTLER = "py-rattler==0.30.0"
RATTLER_SCRIPT = """
import asyncio, os, sys, rattler

async def main(prefix, *specs):
    records = await rattler.solve(["conda-forge"], list(specs), virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
os._exit(0)  # its threads can crash an orderly shutdown
"""


def search_path() -> str:
    """PATH, with every group in front. Those not installed do no harm."""
    folders = [PYTHON.parent, TOOLS / "etcd/usr/bin", *(TOOLS / group / "bin" for group in CONDA_PACKAGES)]
    return os.pathsep.join([*map(str, folders), os.environ["PATH"]])


def install(*groups: str) -> None:
    TOOLS.mkdir(exist_ok=True)
    with open(TOOLS / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for group in groups:
            if group in PYTHON_PACKAGES:
                once(f"{group}-pypi", PYTHON_PACKAGES[group], pip)
            if group == "node":
                once("runtime", NODE_PACKAGES, debian)
                once("iptables", IPTABLES_PACKAGES, debian)
            if group == "etcd":
                install_etcd()
            elif group == "java":
                install_java()
            elif group == "npm":
                install_npm()
            elif group in CONDA_PACKAGES and (group != "go" or not has_go()):
                once(group, CONDA_PACKAGES[group], conda_forge)


def once(name: str, packages: list[str], installer: Callable[[Path, list[str]], None]) -> None:
    """Runs the installer unless it has already finished with these very packages."""
    stamp, wanted = TOOLS / f"{name}.installed", " ".join(packages)
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"installing {wanted}", file=sys.stderr, flush=True)
    shutil.rmtree(TOOLS / name, ignore_errors=True)
    try:
        installer(TOOLS / name, packages)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot install {wanted}: {error}")
    stamp.write_text(wanted)


def run(*command: str | Path, cwd: str | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def has_go() -> bool:
    found = shutil.which("go") and re.search(r"go(\d+)\.(\d+)", run("go", "version"))
    return bool(found and (int(found[1]), int(found[2])) >= GO_VERSION)


def pip(_: Path, packages: list[str]) -> None:
    if not (PYTHON.parent / "pip").exists():
        run(sys.executable, "-m", "venv", PYTHON.parents[1])
    run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *packages)


def conda_forge(folder: Path, packages: list[str]) -> None:
    if shutil.which("micromamba"):
        run("micromamba", "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", *packages)
    else:
        pip(folder, [RATTLER])
        run(PYTHON, "-c", RATTLER_SCRIPT, folder, *packages)


def install_java() -> None:
    found = shutil.which("javac") and shutil.which("mvn") and re.search(r"\d+", run("javac", "--version"))
    if not found or int(found[0]) < JAVA_VERSION:
        once("java", CONDA_PACKAGES["java"], conda_forge)
    once("fabric8", re.findall(r"<(?:artifactId|version)>(.*?)<", FABRIC8_POM.read_text()), fabric8_jars)


def install_npm() -> None:
    found = shutil.which("node") and shutil.which("npm") and re.search(r"\d+", run("node", "--version"))
    if not found or int(found[0]) < NODE_JS_VERSION:
        once("npm", CONDA_PACKAGES["npm"], conda_forge)
    # It does nothing if they are there. Its messages must stay out of the PATH that this program prints.
    command = ["npm", "install", "--no-audit", "--no-fund", "--loglevel=error"]
    environment = os.environ | {"PATH": search_path()}
    subprocess.run(command, cwd=PROJECT / "clients/node", env=environment, stdout=sys.stderr, check=True)


def fabric8_jars(folder: Path, _: list[str]) -> None:
    maven: list[str | Path] = ["mvn", "--batch-mode", "--quiet", "--file", FABRIC8_POM]
    # Maven prints its errors to the standard output, where this program prints only the PATH.
    command = [*maven, COPY_JARS, f"-DoutputDirectory={folder}"]
    subprocess.run(command, env=os.environ | {"PATH": search_path()}, stdout=sys.stderr, check=True)


def install_etcd() -> None:
    # Looking for the mirror takes a second, and every check that needs etcd comes here.
    stamp, wanted = TOOLS / "etcd.installed", (" ".join(ETCD_PACKAGES), ETCD_MODULE)
    if "ETCD" in os.environ or (stamp.exists() and stamp.read_text() in wanted):
        return
    if debian_mirror():
        once("etcd", ETCD_PACKAGES, debian_13)
    else:
        once("etcd", [ETCD_MODULE], etcd_from_source)


def debian_mirror() -> str | None:
    if not shutil.which("apt-get"):
        return None
    mirrors = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
    return next((uri for uri in mirrors if uri.rstrip("/").endswith("/debian")), None)


def etcd_from_source(folder: Path, packages: list[str]) -> None:
    """`go install` refuses etcd's module, which has `replace` lines, so it is built as a dependency."""
    if not has_go():
        once("go", CONDA_PACKAGES["go"], conda_forge)
    go = shutil.which("go", path=search_path()) or "go"
    with tempfile.TemporaryDirectory() as scratch:
        run(go, "mod", "init", "etcd", cwd=scratch)
        run(go, "get", *packages, cwd=scratch)
        run(go, "build", "-o", folder / "usr/bin/etcd", packages[0].partition("@")[0], cwd=scratch)


def debian_13(folder: Path, packages: list[str]) -> None:
    debian(folder, packages, "trixie")


def debian_with_needs(folder: Path, packages: list[str]) -> None:
    debian(folder, packages, with_needs=True)


def debian(folder: Path, packages: list[str], release: str = "", with_needs: bool = False) -> None:
    """Unpacks packages without installing them. Those of this machine's release fit its C library."""
    release = release or platform.freedesktop_os_release().get("VERSION_CODENAME", "stable")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "lists/partial").mkdir(parents=True)
        keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
        Path(scratch, "sources.list").write_text(f"deb [signed-by={keyring}] {debian_mirror()} {release} main\n")
        settings = {
            "Dir::Etc::SourceList": f"{scratch}/sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": f"{scratch}/lists",
            "Dir::Cache": scratch,
            "APT::Sandbox::User": "root",
        }
        apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        run(*apt, "update")
        if with_needs:
            # As for a machine that has nothing installed.
            bare = ["-oDir::State::status=/dev/null", "-oDebug::NoLocking=true"]
            run(*apt, *bare, "install", "--download-only", "--no-install-recommends", *packages)
        else:
            run(*apt, "download", *packages, cwd=scratch)
        for package in Path(scratch).glob("**/*.deb"):
            run("dpkg", "-x", package, folder)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("the checks need Python 3.11 or later")
    if set(sys.argv[1:]) - set(GROUPS):
        sys.exit(__doc__)
    install(*sys.argv[1:] or ["clients"])
    print(search_path())
