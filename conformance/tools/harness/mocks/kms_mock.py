"""A KMS v2 plugin on a Unix socket."""

from __future__ import annotations

import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import DataReceived, RequestReceived, StreamEnded

from harness.clients.wire import field, fields

ANNOTATION = field(1, b"mock.example.com") + field(2, b"kept")


class KmsMock:
    """It wraps with the last of `keys`, and unwraps only for a caller that hands back its annotation."""

    def __init__(self, path: Path) -> None:
        self.path, self.keys = path, {"key-1": os.urandom(32)}
        self.health, self.delay = "ok", 0.0
        self.calls: list[str] = []
        self.sockets: list[socket.socket] = []
        self.start()

    def provider(self, name: str = "mock") -> dict[str, dict[str, str]]:
        return {"kms": {"apiVersion": "v2", "name": name, "endpoint": f"unix://{self.path}", "timeout": "2s"}}

    def start(self) -> None:
        listener = socket.create_server(str(self.path), family=socket.AF_UNIX)
        self.sockets.append(listener)
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def stop(self) -> None:
        self.path.unlink()
        while self.sockets:
            with suppress(OSError):
                self.sockets.pop().shutdown(socket.SHUT_RDWR)

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError), listener:
            while True:
                self.sockets.append(connection := listener.accept()[0])
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        peer = H2Connection(H2Configuration(client_side=False))
        peer.initiate_connection()
        methods: dict[int, bytes] = {}
        bodies: dict[int, bytes] = {}
        with suppress(Exception), connection:
            while data := connection.recv(65536):
                for event in peer.receive_data(data):
                    if isinstance(event, RequestReceived):
                        methods[event.stream_id] = next(bytes(it[1]) for it in event.headers if it[0] == b":path")
                    elif isinstance(event, DataReceived):
                        bodies[event.stream_id] = bodies.get(event.stream_id, b"") + event.data
                        peer.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                    elif isinstance(event, StreamEnded):
                        stream = event.stream_id
                        answer = self._answer(methods.pop(stream).decode(), bodies.pop(stream)[5:])
                        peer.send_headers(stream, [(":status", "200"), ("content-type", "application/grpc")])
                        if answer:
                            peer.send_data(stream, b"\0" + len(answer).to_bytes(4) + answer)
                        status = (
                            [("grpc-status", "0")] if answer else [("grpc-status", "5"), ("grpc-message", "no key")]
                        )
                        peer.send_headers(stream, status, end_stream=True)
                connection.sendall(peer.data_to_send())

    def _answer(self, path: str, message: bytes) -> bytes:
        self.calls.append(method := path.removeprefix("/v2.KeyManagementService/"))
        time.sleep(self.delay)
        asked, newest = {number: content for number, content, _ in fields(message)}, list(self.keys)[-1]
        if method == "Status":
            return field(1, b"v2") + field(2, self.health.encode()) + field(3, newest.encode())
        if method == "Encrypt":
            wrapped = (nonce := os.urandom(12)) + AESGCM(self.keys[newest]).encrypt(nonce, asked[1], None)
            return field(1, wrapped) + field(2, newest.encode()) + field(3, ANNOTATION)
        if (key := self.keys.get(asked[3].decode())) is None or asked.get(4) != ANNOTATION:
            return b""
        return field(1, AESGCM(key).decrypt(asked[1][:12], asked[1][12:], None))
