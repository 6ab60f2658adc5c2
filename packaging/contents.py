"""What every package holds: the binary, its version, and the licences."""

from __future__ import annotations

import functools
import gzip
import hashlib
import io
import json
import os
import subprocess
import tarfile
from collections import defaultdict
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[1]
NOTICE_NAMES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE")
# Tests pack a debug build, which is too large to be worth compressing.
COMPRESSION = int(os.environ.get("COMPRESSION", "6"))


def output(*command: str | Path, cwd: Path = PROJECT) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def host() -> str:
    return output("rustc", "--print=host-tuple").strip()


@functools.cache
def metadata() -> dict[str, Any]:
    return json.loads(output("cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={host()}"))


def dist_folder() -> Path:
    return Path(metadata()["target_directory"], "dist")


@functools.cache
def binary() -> Path:
    """That of $KELSON, or else a new build."""
    if not os.environ.get("KELSON"):
        output("cargo", "build", "--profile=dist", "--locked")
    return Path(os.environ.get("KELSON") or dist_folder() / "kelson").resolve()


def version() -> str:
    return output(binary(), "--version").split()[-1]


def licences() -> dict[str, bytes]:
    return {"LICENSE": (PROJECT / "LICENSE").read_bytes(), "THIRD-PARTY-NOTICES": notices().encode()}


def notices() -> str:
    """The crates that go into the binary, and each of their licence texts once."""
    tree = output("cargo", "tree", "--locked", "--package=kelson", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    index, texts = [], defaultdict(list)
    for package in sorted(metadata()["packages"], key=lambda package: package["name"]):
        if package["source"] is None or (package["name"], f"v{package['version']}") not in linked:
            continue
        name = f"{package['name']} {package['version']}"
        index.append(f"{name}: {package['license']}; source: {package['repository'] or 'crates.io'}")
        # Crates that bundle C code keep its licence further down.
        for file in sorted(Path(package["manifest_path"]).parent.rglob("*")):
            if file.name.upper().startswith(NOTICE_NAMES) and file.suffix != ".rs" and file.is_file():
                texts[file.read_text(errors="replace").strip()].append(name)
    sections = ["kelson contains these crates. The licence texts that they come with follow.\n\n" + "\n".join(index)]
    sections += [f"From {', '.join(dict.fromkeys(names))}:\n\n{text}" for text, names in texts.items()]
    return f"\n\n{'=' * 80}\n".join(sections) + "\n"


def pack(archive: Path, top: str, files: dict[str, bytes], links: dict[str, str], programs: set[str]) -> None:
    """It holds no folders, so unpacking it over /usr/local leaves their owners and modes alone."""
    time = int(os.environ.get("SOURCE_DATE_EPOCH") or output("git", "log", "-1", "--format=%ct"))
    archive.parent.mkdir(parents=True, exist_ok=True)
    with gzip.GzipFile(archive, "wb", COMPRESSION, mtime=time) as raw, tarfile.open(fileobj=raw, mode="w") as tar:
        for name in sorted(files | links):
            entry, content = tarfile.TarInfo(f"{top}/{name}"), files.get(name, b"")
            entry.mtime, entry.size, entry.mode = time, len(content), 0o755 if name in programs else 0o644
            if name in links:
                entry.type, entry.linkname = tarfile.SYMTYPE, links[name]
            tar.addfile(entry, io.BytesIO(content))


def write_checksum(file: Path) -> None:
    """As `sha256sum --check` reads it."""
    Path(f"{file}.sha256").write_text(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n")
