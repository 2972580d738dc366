"""Gives each connection from the program a thread."""

import contextlib
import os
import resource
import socket
import struct
import threading
from collections.abc import Callable

from warplens.host.channel import Channel

_CREDENTIALS = struct.Struct("3i")


class Connections:
    def __init__(
        self,
        listener: socket.socket,
        serve: Callable[[Channel, int], bool],
        refuse: Callable[[str], None],
    ) -> None:
        """`serve` is also given the process, and returns whether it has kept the channel."""
        self._listener, self._serve, self._refuse = listener, serve, refuse
        self._connections: set[socket.socket] = set()
        self._threads: set[threading.Thread] = set()
        self._closing = False
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError):  # the program, which has started, keeps its own limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self._acceptor = threading.Thread(target=self._accept, name="warplens-accept", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._closing = True
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for thread in list(self._threads):
            thread.join()

    def _accept(self) -> None:
        try:
            while True:
                self._admit(self._listener.accept()[0])
        except (OSError, RuntimeError) as error:
            if not self._closing:
                self._refuse(
                    f"no more than {len(self._connections):,} threads can be served ({error}). "
                    "Each takes a file and a thread, so raise `ulimit -n` and `-u`."
                )
                self._listener.close()  # or those that come later would wait for ever

    def _admit(self, connection: socket.socket) -> None:
        thread = threading.Thread(target=self._attend, args=[connection], daemon=True)
        self._connections.add(connection)
        self._threads.add(thread)
        try:
            thread.start()
        except RuntimeError:
            self._threads.remove(thread)
            connection.close()
            raise

    def _attend(self, connection: socket.socket) -> None:
        credentials = connection.getsockopt(
            socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size
        )
        process, user, _ = _CREDENTIALS.unpack(credentials)
        channel, is_kept = Channel(connection), False
        try:
            with contextlib.suppress(ConnectionError):
                is_kept = user == os.geteuid() and self._serve(channel, process)
        finally:
            self._connections.discard(connection)
            self._threads.discard(threading.current_thread())
            if not is_kept:
                channel.close()
