"""How long a request takes on which one replica crashes."""

import contextlib
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from launch import NATIVE, BenchError, Settings, replica_pids
from results import Sample
from workloads import Site

TRIALS = 7


def start_of_fixture(pid: int) -> str:
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return next(line for line in lines if line.endswith("/fragile")).partition("-")[0]


def milliseconds_for(connection: socket.socket, request: str) -> float:
    start = time.perf_counter()
    connection.sendall(request.encode())
    if connection.recv(64) != b"answer\r\n":
        raise BenchError("the request was not answered")
    return (time.perf_counter() - start) * 1e3


def crash_once(settings: Settings, preset: str, replica: int) -> float:
    """Natively the address is wrong, so nothing crashes."""
    with contextlib.ExitStack() as stack:
        site = Site(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tandem-bench-"))))
        events = site.folder / "events"
        command = [
            *settings.prefix(preset, "--events", str(events)),
            *(str(settings.build / "fixtures/fragile"), site.port, str(settings.connections)),
        ]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        stack.enter_context(server)
        stack.callback(server.kill)
        if server.stdout is None or server.stdout.readline() != b"ready\n":
            raise BenchError("the fixture does not start")
        for _ in range(settings.connections):
            last = stack.enter_context(socket.create_connection(("127.0.0.1", int(site.port)), 10))
        for _ in range(20):
            milliseconds_for(last, "nothing 0\n")
        address = "0" if preset == NATIVE else start_of_fixture(replica_pids(events)[replica])
        milliseconds = milliseconds_for(last, f"crash {address}\n")
    return milliseconds


def run_crashes(settings: Settings, preset: str) -> Sample:
    return {
        metric: statistics.median(crash_once(settings, preset, replica) for _ in range(TRIALS))
        for replica, metric in enumerate(["leader_ms", "follower_ms"])
    }
