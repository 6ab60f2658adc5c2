"""An HTTPS server whose answers a check sets path by path: an issuer, a webhook, and the like."""

from __future__ import annotations

import json
import shutil
import ssl
import tempfile
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from harness.servers.local import make_cert


class Received(NamedTuple):
    path: str
    body: Any
    authorization: str
    # The common name of the client's certificate.
    client: str


# An HTTP status, text as it is, or a value to send as JSON.
Reply = Any


class BackendMock(ThreadingHTTPServer):
    """`with BackendMock() as mock:`. Its folder also holds the files that a check hands to a server."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = Path(tempfile.mkdtemp(prefix="backend-"))
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.routes: dict[str, Callable[[Any], Reply]] = {}
        self.received: list[Received] = []
        make_cert(self.folder, "ca", "/CN=backend-ca")
        make_cert(self.folder, "server", "/CN=backend", "IP:127.0.0.1,DNS:localhost", "ca")
        make_cert(self.folder, "client", "/CN=the-api-server", ca="ca")
        self.authority = (self.folder / "ca.crt").read_text()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.folder / "server.crt", self.folder / "server.key")
        tls.load_verify_locations(self.folder / "ca.crt")
        tls.verify_mode = ssl.CERT_OPTIONAL
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        shutil.rmtree(self.folder, ignore_errors=True)

    def handle_error(self, *_: object) -> None:
        """A caller that gives up is part of a check."""

    def at(self, path: str) -> list[Received]:
        return [it for it in self.received if it.path == path]

    def write(self, name: str, content: Any) -> Path:
        """Replaces a file in one step, with text or else with YAML."""
        (draft := self.folder / "draft").write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return draft.rename(self.folder / name)

    def kubeconfig(self, name: str, url: str = "", **user: str) -> Path:
        """Leads to the path of this name, unless it is given a URL."""
        cluster = {"server": url or f"{self.url}/{name}", "certificate-authority": "ca.crt"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "far", "user": "near"}}],
            "clusters": [{"name": "far", "cluster": cluster}],
            "users": [{"name": "near", "user": user}],
        }
        return self.write(f"{name}.kubeconfig", config)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: BackendMock

    def do_GET(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, body = self.path.split("?")[0], json.loads(sent) if sent else None
        subject = (self.connection.getpeercert() or {}).get("subject", [[("", "")]])
        self.server.received.append(Received(path, body, self.headers.get("Authorization", ""), subject[0][0][1]))
        route = self.server.routes.get(path)
        reply = route(body) if route else 404
        data = b"" if isinstance(reply, int) else (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, *_: object) -> None:
        pass
