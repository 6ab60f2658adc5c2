"""A TCP relay that stalls after a number of bytes, which stops a client at a known point in its work."""

import socket
import threading
from contextlib import ExitStack, suppress


class NarrowRelay(ExitStack):
    """Relays one connection to a port on loopback. Only what the client sends counts against the allowance."""

    def __init__(self, port: int, allowance: int) -> None:
        super().__init__()
        self.is_spent = threading.Event()
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=self._relay, args=(listener, port, allowance), daemon=True).start()

    def _relay(self, listener: socket.socket, port: int, allowance: int) -> None:
        client = self.enter_context(listener.accept()[0])
        server = self.enter_context(socket.create_connection(("127.0.0.1", port)))
        threading.Thread(target=copy, args=(server, client, 1 << 62), daemon=True).start()
        copy(client, server, allowance)
        self.is_spent.set()


def copy(source: socket.socket, sink: socket.socket, allowance: int) -> None:
    with suppress(OSError):
        while allowance > 0 and (data := source.recv(min(allowance, 1 << 16))):
            sink.sendall(data)
            allowance -= len(data)
