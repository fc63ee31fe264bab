"""The cost of single calls on a route, to the leader and to a follower."""

import json
import subprocess
import tempfile
from pathlib import Path

from launch import NATIVE, SOURCE, BenchError, Settings, replica_pids
from processes import cpu_seconds
from results import Sample

POLICIES = {
    NATIVE: NATIVE,
    "relaxed": str(SOURCE / "benchmarks/routes/relaxed.yaml"),
    "deferred": str(SOURCE / "benchmarks/routes/deferred.yaml"),
    "confirm": str(SOURCE / "benchmarks/routes/confirm.yaml"),
    "lockstep": "strict",
}
ROUTES = [route for route in POLICIES if route != NATIVE]


def run_leader(settings: Settings, route: str) -> Sample:
    """Nanoseconds of real time for each call, by the program's own clock."""
    command = [settings.program("call_cost"), "--benchmark_format=json", "--benchmark_min_time=0.1"]
    output = subprocess.check_output(settings.prefix(POLICIES[route]) + command)
    runs = json.loads(output)["benchmarks"]
    return {run["name"].removesuffix("/real_time"): run["real_time"] for run in runs}


def time_last_replica(settings: Settings, route: str, call: str) -> float:
    iterations = 100_000 if route in (NATIVE, "relaxed") else 10_000
    command = [settings.program("call_cost"), f"--benchmark_filter=^{call}/", str(iterations)]
    readings = []
    with (
        tempfile.NamedTemporaryFile(prefix="tandem-bench-") as events,
        subprocess.Popen(
            settings.prefix(POLICIES[route], "--events", events.name) + command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process,
    ):
        assert process.stdin and process.stdout
        for line in process.stdout:
            if line == b"waiting\n":
                pid = process.pid if route == NATIVE else replica_pids(Path(events.name))[-1]
                readings.append(cpu_seconds(pid))
                process.stdin.write(b"\n")
                process.stdin.flush()
    if process.returncode != 0 or len(readings) != 2:
        raise BenchError(f"timing {call} on the route {route} failed ({process.returncode})")
    return (readings[1] - readings[0]) * 1e9 / iterations


def run_follower(settings: Settings, route: str) -> Sample:
    """Nanoseconds of a follower's CPU time for each call, spinning included."""
    listing = [settings.program("call_cost"), "--benchmark_list_tests"]
    names = subprocess.check_output(listing, text=True).replace("/real_time", "").split()
    return {call: time_last_replica(settings, route, call) for call in names}
