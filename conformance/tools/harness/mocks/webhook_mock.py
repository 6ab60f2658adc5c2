"""An HTTPS admission and conversion webhook for parity cases. The first path segment picks what it does:

/allow  /deny  /warn  /error (HTTP 500)  /slow (3 s)  /wrong-uid  /convert (sets apiVersion only)
/label/KEY/VALUE (adds a label)  /replicas/N (sets spec.replicas)  /bad-patch (removes a missing path)
/command/WORD (sets the command of an exec)
/convert/OLD/NEW (also renames a field of the spec, which is OLD in v1 and NEW in other versions)

It also stands in for an aggregated API: a GET under /apis gives back the list that was last PUT at that path.
"""

from __future__ import annotations

import base64
import json
import ssl
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from harness.servers.local import make_cert

PORT = 18443


def answer(action: str, args: list[str], request: dict[str, Any]) -> dict[str, Any]:
    def patched(*operations: dict[str, Any]) -> dict[str, Any]:
        return {
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(operations).encode()).decode(),
        }

    match action:
        case "deny":
            return {"allowed": False, "status": {"code": 403, "message": "not today"}}
        case "warn":
            return {"allowed": True, "warnings": ["mind the gap"]}
        case "wrong-uid":
            return {"allowed": True, "uid": "other"}
        case "label":
            labels = request["object"]["metadata"].get("labels", {}) | {args[0]: args[1]}
            return patched({"op": "add", "path": "/metadata/labels", "value": labels})
        case "replicas":
            return patched({"op": "add", "path": "/spec/replicas", "value": int(args[0])})
        case "command":
            return patched({"op": "add", "path": "/command", "value": args})
        case "bad-patch":
            return patched({"op": "remove", "path": "/no/such/path"})
        case "convert":
            converted = [o | {"apiVersion": request["desiredAPIVersion"]} for o in request["objects"]]
            if args:
                source, target = reversed(args) if request["desiredAPIVersion"].endswith("/v1") else args
                for spec in (o["spec"] for o in converted if source in (o.get("spec") or {})):
                    spec[target] = spec.pop(source)
            return {"result": {"status": "Success"}, "convertedObjects": converted}
        case "slow":
            time.sleep(3)
    return {"allowed": True}


def selected(stored: bytes, query: dict[str, list[str]]) -> bytes:
    """Leaves out the items whose labels lack the KEY=VALUE of a label selector. Items without metadata stay."""
    key, _, value = query.get("labelSelector", [""])[0].partition("=")
    listed = json.loads(stored)
    kept = [it for it in listed["items"] if "metadata" not in it or it["metadata"]["labels"].get(key) == value]
    return json.dumps(listed | {"items": kept}).encode()


class WebhookMock(ThreadingHTTPServer):
    """Listens on every address of the namespace, as 127.0.0.1 and as the Service `hook` in `default`."""

    def __init__(self) -> None:
        super().__init__(("0.0.0.0", PORT), Handler)
        self.seen: list[dict[str, Any]] = []
        self.stored: dict[str, bytes] = {}
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            make_cert(folder, "ca", "/CN=hook-ca")
            make_cert(folder, "hook", "/CN=hook", "IP:127.0.0.1,DNS:hook.default.svc", "ca")
            self.ca_bundle = base64.b64encode((folder / "ca.crt").read_bytes()).decode()
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(folder / "hook.crt", folder / "hook.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """A caller that rejects the certificate or times out is part of a case."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: WebhookMock

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review["request"]
        action, *args = self.path.split("?")[0].strip("/").split("/")
        if action != "convert":
            self.server.seen.append({"path": self.path} | {k: v for k, v in request.items() if k != "uid"})
        body = json.dumps(
            {
                "apiVersion": review["apiVersion"],
                "kind": review["kind"],
                "response": {"uid": request["uid"]} | answer(action, args, request),
            }
        ).encode()
        self.reply(500 if action == "error" else 200, body)

    def do_PUT(self) -> None:
        self.server.stored[unquote(self.path)] = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(200, b"{}")

    def do_GET(self) -> None:
        path = unquote(self.path.split("?")[0])
        match path.strip("/").split("/"):
            case ["apis", group, version]:
                offer = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": f"{group}/{version}"}
                samples = {"name": "samples", "kind": "Sample", "namespaced": True, "verbs": ["get"]}
                self.reply(200, json.dumps(offer | {"resources": [samples]}).encode())
            case _ if path in self.server.stored:
                self.reply(200, selected(self.server.stored[path], parse_qs(urlsplit(self.path).query)))
            case _:
                self.reply(404, b'{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 404}')

    def reply(self, code: int, body: bytes) -> None:
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
