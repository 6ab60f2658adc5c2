"""Images that do what the conformance suite needs of its own, made from Debian's packages and the suite's programs."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path

from harness.suite.archives import Image
from install import TOOLS, debian, debian_with_needs, install, once

SOURCES = Path(__file__).parent
SHELL_PACKAGES = ["busybox-static", "bash-static"]
NETWORK_PACKAGES = ["bind9-dnsutils", "curl", "hostname", "libc-bin", "netcat-openbsd"]
NETWORK_PROGRAMS = ["curl", "dig", "getent", "hostname", "nc.openbsd", "nslookup"]
USERS = {"root": 0, "user-defined-in-image": 1000, "nobody": 65534}
ACCOUNTS = {
    "etc/passwd": "".join(f"{name}:x:{number}:{number}::/:/bin/sh\n" for name, number in USERS.items()),
    "etc/group": "".join(f"{name}:x:{number}:\n" for name, number in USERS.items())
    + "group-defined-in-image:x:50000:user-defined-in-image\n",
    "etc/nsswitch.conf": "hosts: files dns\n",
}
PAGES = "usr/local/apache2/htdocs"


def fill(layer: Path, files: dict[str, Path | str]) -> Path:
    """A path is copied, and a string is the file's text."""
    for name, content in files.items():
        (layer / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copy(content, layer / name)
        else:
            (layer / name).write_text(content)
    return layer


def find(unpacked: Path, program: str) -> Path:
    return next(unpacked.glob(f"**/bin/{program}"))


def shell_layer(layer: Path) -> Path:
    once("shell", SHELL_PACKAGES, debian)
    busybox = find(TOOLS / "shell", "busybox")
    fill(layer, {"bin/busybox": busybox, "bin/bash": find(TOOLS / "shell", "bash-static"), **ACCOUNTS})
    for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox", "sh"}:
        (layer / "bin" / applet).symlink_to("busybox")
    compiled(layer, "shell.c", "bin/sh")
    for folder in ("home", "root", "tmp", "usr/bin", "var/log"):
        (layer / folder).mkdir(parents=True)
    (layer / "tmp").chmod(0o1777)
    (layer / "usr/bin/env").symlink_to("/bin/busybox")
    return layer


def with_libraries(layer: Path, programs: dict[str, Path], search: list[Path]) -> Path:
    """Each library goes where the loader looks first."""
    files: dict[str, Path | str] = dict(programs)
    environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(map(str, search))}
    for program in programs.values():
        listed = subprocess.run(["ldd", program], env=environment, capture_output=True, text=True, check=False).stdout
        for words in map(str.split, listed.splitlines()):
            if words[1:2] == ["=>"]:
                files[f"lib/{words[0]}"] = Path(words[2])
            elif words[0].startswith("/"):
                files[words[0].lstrip("/")] = Path(words[0])
    return fill(layer, files)


def network_layer(layer: Path) -> Path:
    once("network-tools", NETWORK_PACKAGES, debian_with_needs)
    unpacked = TOOLS / "network-tools"
    programs = {f"usr/bin/{name.removesuffix('.openbsd')}": find(unpacked, name) for name in NETWORK_PROGRAMS}
    # busybox's shell would run its own nc, hostname and nslookup instead of these.
    (layer / "bin").mkdir(parents=True)
    (layer / "bin/sh").symlink_to("bash")
    return with_libraries(layer, programs, list(unpacked.glob("**/lib/*-linux-gnu")))


def agnhost_layer(layer: Path, agnhost: Path) -> Path:
    fill(layer, {"agnhost": agnhost})
    (layer / "agnhost-2").symlink_to("agnhost")
    (layer / "uploads").mkdir()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=localhost"
    names = ["-out", "localhost.crt", "-keyout", "localhost.key"]
    subprocess.run([*request.split(), *names], cwd=layer, check=True, capture_output=True)
    (layer / "localhost.key").chmod(0o644)
    return layer


def compiled(layer: Path, source: str, name: str, mode: int = 0o755) -> Path:
    (layer / name).parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-static", "-Os", "-s", SOURCES / source, "-o", layer / name], check=True)
    (layer / name).chmod(mode)
    return layer


def make(scratch: Path, agnhost: Path, sample_apiserver: Path) -> dict[str, Image]:
    """By the last part of the image's name, without its tag."""
    install("clients", "etcd")
    shell, network = shell_layer(scratch / "shell"), network_layer(scratch / "network")
    tools = [shell, network, agnhost_layer(scratch / "agnhost", agnhost)]
    etcd = Path(os.environ.get("ETCD", TOOLS / "etcd/usr/bin/etcd"))
    page = fill(scratch / "page", {f"{PAGES}/index.html": "<p>A page to ask for.</p>\n"})
    # As process 1, busybox's server would ignore the signal to stop.
    web = Image([shell, page], {"Cmd": ["sh", "-c", f"trap 'exit 0' TERM; httpd -f -h /{PAGES} & wait"]})

    def picture(name: str) -> Image:
        # The spec on image volumes reads both files.
        system = 'NAME="A stand-in for an image on Alpine Linux"\n'
        data = fill(scratch / name, {"data.json": json.dumps({"image": f"{name}.jpg"}), "etc/os-release": system})
        return Image([*tools, data], {"Entrypoint": ["/agnhost", "test-webserver"]})

    dns_tools = Image(tools, {"Cmd": ["bash"]})
    return {
        "agnhost": Image(tools, {"Entrypoint": ["/agnhost"], "Cmd": ["pause"]}),
        "busybox": Image([shell], {"Cmd": ["sh"]}),
        "etcd": Image([shell, with_libraries(scratch / "etcd", {"usr/local/bin/etcd": etcd}, [])], {}),
        "glibc-dns-testing": dns_tools,
        "httpd": web,
        "jessie-dnsutils": dns_tools,
        "kitten": picture("kitten"),
        "nautilus": picture("nautilus"),
        "nginx": web,
        "nonewprivs": Image([compiled(scratch / "nnp", "effective_user.c", "bin/nnp", 0o4755)], {"Cmd": ["/bin/nnp"]}),
        "pause": Image([compiled(scratch / "pause", "pause.c", "pause")], {"Entrypoint": ["/pause"]}),
        "sample-apiserver": Image(
            [shell, fill(scratch / "sample", {"sample-apiserver": sample_apiserver})],
            {"Entrypoint": ["/sample-apiserver"]},
        ),
    }
