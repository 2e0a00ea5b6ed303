import select
import socket
import struct
import threading
from contextlib import suppress


class Relay:
    """A TCP proxy between two loopback ports, which can reset its open connections."""

    def __init__(self, target_port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.target = ("127.0.0.1", target_port)
        self.cut_count = 0
        threading.Thread(target=self.accept_connections, daemon=True).start()

    def accept_connections(self):
        with suppress(OSError):
            while True:
                threading.Thread(
                    target=self.forward_bytes, args=(self.listener.accept()[0], self.cut_count), daemon=True
                ).start()

    def forward_bytes(self, client, initial_cut_count):
        with suppress(OSError), client, socket.create_connection(self.target) as server:
            for connection in (client, server):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            while True:
                for source in select.select([client, server], [], [])[0]:
                    data = source.recv(1 << 16)
                    # Reset only on a response, so that the server has applied a request that the client must retry.
                    if not data or (source is server and self.should_drop_response(initial_cut_count)):
                        return
                    (server if source is client else client).sendall(data)

    def should_drop_response(self, initial_cut_count):
        """`initial_cut_count` is the value of `self.cut_count` when the connection was accepted."""
        return self.cut_count != initial_cut_count

    def cut_connections(self):
        """Makes each open connection drop its next response and reset."""
        self.cut_count += 1

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
