"""What clients that stall, reset or trickle cost the others."""

import contextlib
import functools
import itertools
import socket
import struct
import threading
from collections.abc import Iterator

from launch import Settings
from results import Sample
from servers import put_under_load, started
from workloads import WORKLOADS

CLIENTS = 200
# Each acts once in this time. If they were busier, their own CPU time would double a native p99.
ROUND_SECONDS = 1
SETTLING_SECONDS = 2

HTTP = b"GET /index.html HTTP/1.1\r\nHost: a\r\n\r\n"
# Each gets a reply of about 4 KB.
REQUESTS = {"lighttpd": HTTP, "nginx": HTTP, "redis": b"ECHO " + b"x" * 4096 + b"\r\n"}

# It does a little at each step.
Client = Iterator[None]


def connect(port: int) -> socket.socket:
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    connection.connect(("127.0.0.1", port))
    connection.setblocking(False)
    return connection


def stall(connection: socket.socket, request: bytes) -> Client:
    while True:
        connection.send(request * 8)
        yield


def reset(connection: socket.socket, request: bytes) -> Client:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.send(request * 2)
    yield


def trickle(connection: socket.socket, request: bytes) -> Client:
    connection.send(request * 8)
    for byte in itertools.cycle(request):
        yield
        connection.send(bytes([byte]))
        with contextlib.suppress(BlockingIOError):
            connection.recv(256)


def persist(number: int, port: int, request: bytes) -> Client:
    """Comes back whenever its connection has ended, or takes no more."""
    behave = (stall, reset, trickle)[number % 3]
    while True:
        with contextlib.suppress(OSError), connect(port) as connection:
            yield from behave(connection, request)
            continue
        yield


@contextlib.contextmanager
def pestered(port: int, request: bytes) -> Iterator[None]:
    is_over = threading.Event()

    def pester() -> None:
        for client in itertools.cycle([persist(each, port, request) for each in range(CLIENTS)]):
            if is_over.wait(ROUND_SECONDS / CLIENTS):
                return
            next(client)

    thread = threading.Thread(target=pester)
    thread.start()
    try:
        is_over.wait(SETTLING_SECONDS)
        yield
    finally:
        is_over.set()
        thread.join()


def run(name: str, settings: Settings, preset: str) -> Sample:
    with started(settings, WORKLOADS[name], preset) as server:
        client = WORKLOADS[name].client(server.site, settings)
        calm = put_under_load(server, client)
        with pestered(int(server.site.port), REQUESTS[name]):
            troubled = put_under_load(server, client)
    return {
        "p99_growth": troubled["p99_us"] / calm["p99_us"],
        "calm_p99_us": calm["p99_us"],
        "p99_us": troubled["p99_us"],
        "failed": calm["failed"] + troubled["failed"],
    }


RUNNERS = {f"{name}-pestered": functools.partial(run, name) for name in REQUESTS}
