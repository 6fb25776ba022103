"""A stand-in for a bad network between idalloc and one etcd member."""

import contextlib
import socket
import threading

_PREFACE_BYTES, _HEADER_BYTES = 24, 9
_DATA, _END_STREAM = 0, 1


class Proxy:
    """Relays HTTP/2, but catches the first request that has `marker` in it.

    Its sender never hears from etcd again on that connection. The request reaches etcd only
    through `deliver`, however long ago the sender gave up.
    """

    def __init__(self, member, marker):
        host, port = member.endpoint.split(":")
        self._member, self._marker = (host, int(port)), marker
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self._caught = threading.Event()
        self._newest = self._client = self._server = self._request = None
        self.endpoint = f"127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        _in_background(self._accept)
        return self

    def __exit__(self, *_):
        for each in self._sockets:
            with each, contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def wait_for_request(self):
        assert self._caught.wait(120), f"no request had {self._marker} in it"

    def deliver(self):
        self.wait_for_request()
        self._server.sendall(self._request)

    def hang_up(self):
        """Breaks the newest connection, on the client's side only."""
        self._newest.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            server = socket.create_connection(self._member)
            self._sockets += [client, server]
            self._newest = client
            _in_background(self._relay_requests, client, server)
            _in_background(self._relay_answers, server, client)

    def _relay_requests(self, client, server):
        with client.makefile("rb") as stream:
            server.sendall(stream.read(_PREFACE_BYTES))
            message = b""
            while len(header := stream.read(_HEADER_BYTES)) == _HEADER_BYTES:
                frame = header + stream.read(int.from_bytes(header[:3], "big"))
                is_data = header[3] == _DATA
                if is_data:
                    message += frame
                # etcd acts on a request once it has all of it, so the rest is enough to keep.
                if is_data and self._marker in message and not self._caught.is_set():
                    self._request = (self._request or b"") + frame
                    if header[4] & _END_STREAM:
                        self._client, self._server = client, server
                        self._caught.set()
                        return
                else:
                    server.sendall(frame)
                if is_data and header[4] & _END_STREAM:
                    message = b""

    def _relay_answers(self, server, client):
        while answer := server.recv(65536):
            if client is not self._client:
                client.sendall(answer)


def _in_background(work, *arguments):
    def until_closed():
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=until_closed, daemon=True).start()
