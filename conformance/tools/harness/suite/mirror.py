"""Runs a command under `two-nodes`, beside a registry from which the nodes can pull the images of some archives.

python3 -m harness.suite.mirror [--logs FOLDER] ARCHIVE... -- COMMAND...
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

from harness.servers import machines

OCI = "application/vnd.oci.image"
MANIFEST = f"{OCI}.manifest.v1+json"


def member(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    content = archive.extractfile(name)
    assert content, f"{archive.name!r} lacks {name}"
    return content


class Contents:
    def __init__(self, files: list[Path]) -> None:
        self.hosts: set[str] = set()
        # By digest, and by `repository:tag`.
        self.manifests: dict[str, bytes] = {}
        # By digest: the archive, and the name in it.
        self.blobs: dict[str, tuple[Path, str]] = {}
        for file in files:
            with tarfile.open(file) as archive:
                for image in json.load(member(archive, "manifest.json")):
                    self.add(file, archive, image)

    def add(self, file: Path, archive: tarfile.TarFile, image: dict[str, Any]) -> None:
        def describe(kind: str, name: str, digest: str) -> dict[str, Any]:
            self.blobs[digest] = file, name
            return {"mediaType": f"{OCI}.{kind}", "digest": digest, "size": archive.getmember(name).size}

        config = member(archive, image["Config"]).read()
        # A Docker archive's layers are not compressed, so the configuration has their digests.
        layers = zip(image["Layers"], json.loads(config)["rootfs"]["diff_ids"], strict=True)
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": describe("config.v1+json", image["Config"], digest_of(config)),
            "layers": [describe("layer.v1.tar", name, digest) for name, digest in layers],
        }
        text = json.dumps(manifest).encode()
        self.manifests[digest_of(text)] = text
        for host, _, tagged in (name.partition("/") for name in image["RepoTags"]):
            self.hosts.add(host)
            self.manifests[tagged] = text

    def find(self, path: str) -> bytes | None:
        repository, kind, reference = ["", "", *path.removeprefix("/v2/").rsplit("/", 2)][-3:]
        if kind == "blobs" and reference in self.blobs:
            file, name = self.blobs[reference]
            with tarfile.open(file) as archive:
                return member(archive, name).read()
        return self.manifests.get(reference) or self.manifests.get(f"{repository}:{reference}")


def digest_of(content: bytes) -> str:
    return f"sha256:{sha256(content).hexdigest()}"


def serve(contents: Contents) -> str:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if (content := contents.find(urlsplit(self.path).path)) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Type", MANIFEST if "/manifests/" in self.path else "application/octet-stream")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Docker-Content-Digest", digest_of(content))
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        def do_HEAD(self) -> None:
            self.do_GET()

        def log_message(self, *_: Any) -> None:
            pass

    server = ThreadingHTTPServer((machines.GATEWAY, 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://{machines.GATEWAY}:{server.server_port}"


def point_nodes_at(url: str, hosts: set[str]) -> None:
    """A machine's /etc is read-only, so a folder is laid over it. That hides the mount of its resolv.conf too."""
    etc = Path(os.environ["CLUSTER_DIR"], "shared/etc")
    for host in hosts:
        (folder := etc / "containerd/certs.d" / host).mkdir(parents=True)
        (folder / "hosts.toml").write_text(f'server = "{url}"\n')
    (etc / "resolv.conf").write_text(f"nameserver {machines.GATEWAY}\n")
    for node in ("1", "2"):
        mount = ["mount", "-t", "overlay", "-o", f"lowerdir={machines.SHARED}/etc:/etc", "overlay", "/etc"]
        subprocess.run(["on-node", node, *mount], check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=Path, help="copy the nodes' logs here, as they go with their machines")
    parser.add_argument("archives", type=Path, nargs="+")
    end = sys.argv.index("--")
    args = parser.parse_args(sys.argv[1:end])
    contents = Contents(args.archives)
    point_nodes_at(serve(contents), contents.hosts)
    code = subprocess.run(sys.argv[end + 1 :], check=False).returncode
    if args.logs:
        shutil.copytree(os.environ["NODE_LOGS"], args.logs, dirs_exist_ok=True)
    return code


if __name__ == "__main__":
    sys.exit(main())
