"""One run of a server, under load or idle."""

import contextlib
import functools
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from launch import ENVIRONMENT, NATIVE, BenchError, Settings, replica_pids
from processes import cpu_seconds, own_memory_mb, peak_memory_mb
from results import Sample
from workloads import WORKLOADS, Site, Workload

PATIENCE_SECONDS = 20

# Stands for the policy that `tandem policy learn` proposes after an audit of the same workload.
LEARNED = "learned"


@dataclass(frozen=True)
class Server:
    site: Site
    root: int  # ghumvee, or the server itself in a native run.
    replicas: list[int]  # Leader first, and empty in a native run.

    @property
    def leader(self) -> int:
        return self.replicas[0] if self.replicas else self.root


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


@contextlib.contextmanager
def started(settings: Settings, workload: Workload, policy: str, *options: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="tandem-bench-") as folder:
        site = Site(Path(folder))
        # No --stats here: it has IP-MON time each call.
        if "--events" not in options:
            options += ("--events", str(site.folder / "events"))
        events = Path(options[options.index("--events") + 1])
        with serving(settings.prefix(policy, *options) + workload.server(site), site) as pid:
            yield Server(site, pid, [] if policy == NATIVE else replica_pids(events))


def put_under_load(server: Server, client: list[str]) -> Sample:
    def cpu() -> tuple[float, float]:
        return cpu_seconds(server.leader), cpu_seconds(server.root)

    before, line = cpu(), ""
    with subprocess.Popen(client, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or []:
            if line == "connected\n":
                before = cpu()
            elif line.startswith("{"):
                break
        after = cpu()
    if process.returncode != 0:
        raise BenchError(f"the client ended with status {process.returncode}")
    load = json.loads(line)
    if load["requests"] == 0:
        raise BenchError("no request was answered")
    monitor_mb = 0 if server.root == server.leader else peak_memory_mb(server.root)
    return {
        "per_second": load["requests"] / load["seconds"],
        "p50_us": load["p50_us"],
        "p99_us": load["p99_us"],
        "leader_cpu_us": (after[0] - before[0]) * 1e6 / load["requests"],
        "total_cpu_us": (after[1] - before[1]) * 1e6 / load["requests"],
        "ghumvee_mb": monitor_mb,
        "ghumvee_and_leader_mb": monitor_mb + peak_memory_mb(server.leader),
        "leader_mb": own_memory_mb(server.leader),
        "follower_mb": own_memory_mb([server.root, *server.replicas][-1]),
        "failed": load["failed"],
    }


@functools.cache
def learn(settings: Settings, subject: str) -> str:
    """Audits a run under the default policy, and gives the path of the policy learned from it."""
    workload, policy = WORKLOADS[subject], settings.build / f"learned-{subject}.yaml"
    with tempfile.NamedTemporaryFile(prefix="tandem-bench-") as events:
        audit = ["--on-divergence", "audit", "--events", events.name]
        with started(settings, workload, "guarded", *audit) as server:
            put_under_load(server, workload.client(server.site, settings))
        command = [settings.program("tandem"), "policy", "learn", events.name]
        policy.write_bytes(subprocess.check_output(command))
    return str(policy)


def run_loaded(subject: str, settings: Settings, preset: str) -> Sample:
    policy = learn(settings, subject) if preset == LEARNED else preset
    with started(settings, WORKLOADS[subject], policy) as server:
        return put_under_load(server, WORKLOADS[subject].client(server.site, settings))


def run_idle(settings: Settings, preset: str) -> Sample:
    with started(settings, WORKLOADS["lighttpd"], preset) as server:
        before = cpu_seconds(server.root)
        time.sleep(settings.seconds)
        return {"core_percent": (cpu_seconds(server.root) - before) * 100 / settings.seconds}
