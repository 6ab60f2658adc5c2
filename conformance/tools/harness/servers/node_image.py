"""The one image that the checks on real nodes need, made without a registry."""

from __future__ import annotations

import io
import json
import subprocess
import tarfile
from hashlib import sha256
from pathlib import Path

from install import TOOLS

RUNTIME = TOOLS / "runtime"
IMAGE = "example.com/busybox:1"


def tar(entries: dict[str, bytes | str | None]) -> bytes:
    """Bytes make a file, a string a link, and None a folder."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, bytes):
                entry.size = len(content)
            else:
                entry.type, entry.linkname = (tarfile.SYMTYPE, content) if content else (tarfile.DIRTYPE, "")
            archive.addfile(entry, io.BytesIO(content) if isinstance(content, bytes) else None)
    return buffer.getvalue()


def image() -> bytes:
    """One image serves as the pause container and as every workload."""
    busybox = next(RUNTIME.glob("**/bin/busybox"))
    applets = subprocess.run([busybox, "--list"], check=True, capture_output=True, text=True).stdout.split()
    links = {f"bin/{name}": "busybox" for name in applets}
    # kubectl, which pods mount, needs no library but names the loader.
    loader = next(word for word in subprocess.check_output(["ldd", "/bin/sh"], text=True).split() if "/ld-" in word)
    programs = {"bin/busybox": busybox.read_bytes(), loader.lstrip("/"): Path(loader).read_bytes()}
    layer = tar({"bin": None, "tmp": None, **links, **programs})
    config = {
        "os": "linux",
        "architecture": subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip(),
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "1d"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    return tar({"layer.tar": layer, **documents})
