"""Servers under load: native and monitored runs take turns, and are compared round by round."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from figures import Figure, markdown_table
from launch import ENVIRONMENT, NATIVE, BenchError, Settings
from workloads import WORKLOADS, Site, Workload

PATIENCE_SECONDS = 20


@dataclass(frozen=True)
class Sample:
    requests_per_second: float
    p50_us: float
    p99_us: float
    leader_cpu_us: float  # For each request, in all of the leader's processes.
    total_cpu_us: float  # The same, with followers and monitor.
    relaxed_share: float
    failed: int


@dataclass(frozen=True)
class Result:
    server: str
    preset: str
    requests_per_second: Figure
    of_native: Figure
    p50_us: Figure
    p99_us: Figure
    leader_cpu_us: Figure
    total_cpu_us: Figure
    relaxed_share: Figure
    failed: int


def cpu_seconds(root: int) -> float:
    """The CPU time of a process and its descendants."""
    parents, ticks = {}, {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields = stat.read_bytes().rpartition(b")")[2].split()
            pid = int(stat.parent.name)
            parents[pid], ticks[pid] = int(fields[1]), sum(map(int, fields[11:15]))
    family = [root]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return sum(ticks.get(pid, 0) for pid in family) / os.sysconf("SC_CLK_TCK")


def is_listening(site: Site) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(site.port))) == 0


@contextlib.contextmanager
def serving(command: list[str], site: Site) -> Iterator[int]:
    """Runs a server for the length of the block, and gives its pid."""
    log = site.folder / "server.log"
    with log.open("w") as output:
        # Apache signals its whole process group.
        server = subprocess.Popen(
            command, stdout=output, stderr=output, env=ENVIRONMENT, start_new_session=True
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_listening(site):
            if server.poll() is not None or time.monotonic() > deadline:
                raise BenchError("the server does not listen")
            time.sleep(0.02)
        time.sleep(0.3)  # Workers start after the port opens.
        yield server.pid
        server.terminate()
        if server.wait(PATIENCE_SECONDS) in (121, 125):
            raise BenchError(f"tandem ended with status {server.returncode}")
    except (BenchError, subprocess.SubprocessError) as error:
        raise BenchError(f"{' '.join(command)}: {error}\n{log.read_text()}") from error
    finally:
        server.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(PATIENCE_SECONDS)
        server.kill()


def run_once(settings: Settings, workload: Workload, preset: str) -> Sample:
    with tempfile.TemporaryDirectory(prefix="tandem-bench-") as folder:
        site = Site(Path(folder))
        stats, pid_file = site.folder / "stats.json", site.folder / "leader.pid"
        prefix = settings.prefix(preset, "--stats", str(stats), "--pid-file", str(pid_file))
        with serving(prefix + workload.server(site), site) as pid:
            leader = pid if preset == NATIVE else int(pid_file.read_text())
            leader_before, total_before = cpu_seconds(leader), cpu_seconds(pid)
            output = subprocess.check_output(workload.client(site, settings))
            leader_cpu = cpu_seconds(leader) - leader_before
            total_cpu = cpu_seconds(pid) - total_before
            load = json.loads(output.splitlines()[-1])
            if load["requests"] == 0:
                raise BenchError("no request was answered")
        calls = {} if preset == NATIVE else json.loads(stats.read_text())["calls"]
    return Sample(
        requests_per_second=load["requests"] / load["seconds"],
        p50_us=load["p50_us"],
        p99_us=load["p99_us"],
        leader_cpu_us=leader_cpu * 1e6 / load["requests"],
        total_cpu_us=total_cpu * 1e6 / load["requests"],
        relaxed_share=calls["relaxed"] / sum(calls.values()) if calls else 0,
        failed=load["failed"],
    )


def summarise(server: str, preset: str, samples: list[Sample], native: list[Sample]) -> Result:
    pairs = zip(samples, native, strict=True)
    return Result(
        server=server,
        preset=preset,
        requests_per_second=Figure.of(sample.requests_per_second for sample in samples),
        of_native=Figure.of(own.requests_per_second / to.requests_per_second for own, to in pairs),
        p50_us=Figure.of(sample.p50_us for sample in samples),
        p99_us=Figure.of(sample.p99_us for sample in samples),
        leader_cpu_us=Figure.of(sample.leader_cpu_us for sample in samples),
        total_cpu_us=Figure.of(sample.total_cpu_us for sample in samples),
        relaxed_share=Figure.of(sample.relaxed_share for sample in samples),
        failed=sum(sample.failed for sample in samples),
    )


def measure(settings: Settings, server: str, presets: list[str]) -> list[Result]:
    samples: dict[str, list[Sample]] = {preset: [] for preset in [NATIVE, *presets]}
    for _ in range(settings.rounds):
        for preset, taken in samples.items():
            taken.append(run_once(settings, WORKLOADS[server], preset))
            print(f"{server}, {preset}: {taken[-1].requests_per_second:,.0f}/s", file=sys.stderr)
    return [summarise(server, preset, taken, samples[NATIVE]) for preset, taken in samples.items()]


def table(results: list[Result]) -> str:
    header = ["server", "preset", "requests/s", "of native", "p50, µs", "p99, µs"]
    header += ["leader CPU, µs", "all CPU, µs", "relaxed", "failed"]
    rows = (
        [
            result.server,
            result.preset,
            f"{result.requests_per_second:,.0f}",
            f"{result.of_native:.2f}",
            f"{result.p50_us.median:,.0f}",
            f"{result.p99_us.median:,.0f}",
            f"{result.leader_cpu_us.median:.1f}",
            f"{result.total_cpu_us.median:.1f}",
            "" if result.preset == NATIVE else f"{result.relaxed_share.median:.1%}",
            str(result.failed),
        ]
        for result in results
    )
    return markdown_table(header, rows)
