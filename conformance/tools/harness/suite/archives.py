"""Container images as a Docker archive, in which each layer is stored once."""

from __future__ import annotations

import io
import json
import subprocess
import tarfile
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any, NamedTuple


class Image(NamedTuple):
    # Folders, each laid over those before it.
    layers: list[Path]
    # As in an OCI image's `config`.
    settings: dict[str, Any]


def as_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def pack(folder: Path) -> tuple[Path, str]:
    """The layer's file and its digest."""
    layer = folder.with_suffix(".tar")
    with tarfile.open(layer, "w") as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name, filter=as_root)
    with layer.open("rb") as content:
        return layer, file_digest(content, "sha256").hexdigest()


def write(file: Path, images: dict[str, Image]) -> None:
    layers = {folder: pack(folder) for folder in {folder for image in images.values() for folder in image.layers}}
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    manifest = []
    with tarfile.open(file, "w") as archive:

        def add(name: str, content: bytes) -> None:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))

        for layer, digest in layers.values():
            archive.add(layer, f"{digest}.tar")
        for name, image in images.items():
            digests = [layers[folder][1] for folder in image.layers]
            # The label gives each tag an ID of its own, which specs that change a pod's image look at.
            settings = {
                "Env": ["PATH=/usr/local/bin:/usr/bin:/bin"],
                "Labels": {"stands-in-for": name},
            } | image.settings
            rootfs = {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]}
            config = json.dumps({"os": "linux", "architecture": architecture, "config": settings, "rootfs": rootfs})
            config_name = f"{sha256(config.encode()).hexdigest()}.json"
            add(config_name, config.encode())
            manifest.append({"Config": config_name, "RepoTags": [name], "Layers": [f"{it}.tar" for it in digests]})
        add("manifest.json", json.dumps(manifest).encode())
