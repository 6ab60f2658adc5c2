"""An HTTP proxy, as a company has one."""

import socket
import socketserver
import threading

from harness.mocks.webhook_mock import PORT
from harness.servers.isolation import HOST_IP


class Proxy(socketserver.ThreadingTCPServer):
    """Tunnels every CONNECT to the mock webhook, and notes what was asked for. It may demand a header."""

    daemon_threads = True

    def __init__(self, demands: bytes = b"") -> None:
        super().__init__((HOST_IP, 0), Tunnel)
        self.asked: list[str] = []
        self.demands = demands
        self.address = f"{HOST_IP}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Tunnel(socketserver.StreamRequestHandler):
    server: Proxy

    def handle(self) -> None:
        self.server.asked.append(self.rfile.readline().split()[1].decode())
        headers = [b"", *iter(lambda: self.rfile.readline().strip(), b"")]
        if self.server.demands not in headers:
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        hook = socket.create_connection(("127.0.0.1", PORT))
        threading.Thread(target=pump, args=(hook, self.request), daemon=True).start()
        pump(self.request, hook)


def pump(source: socket.socket, sink: socket.socket) -> None:
    try:
        while data := source.recv(65536):
            sink.sendall(data)
    except OSError:
        pass
