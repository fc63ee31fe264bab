"""The speeds and sizes that tandem aims for, and whether a run reaches them."""

from collections.abc import Callable
from dataclasses import dataclass

import parallel
from figures import Figure, markdown_table
from groups import GROUPS, PAUSED
from results import Case, Results, about
from servers import LEARNED
from workloads import WORKLOADS

# Throughput, as a share of native.
THROUGHPUT = {
    Case("lighttpd", "guarded"): 0.60,
    Case("redis", "guarded"): 0.65,
    Case("memcached", "guarded"): 0.55,
    Case("nginx", "guarded"): 0.20,
    Case("lighttpd", "socket-rw"): 0.85,
    Case("redis", "socket-rw"): 0.85,
    Case("nginx", "fast"): 0.80,
    Case("memcached", "fast"): 0.70,
    Case("beanstalkd", "fast"): 0.70,
    Case("redis", "server"): 0.70,
    Case("lighttpd", "server"): 0.70,
    Case("nginx", "server"): 0.55,
    Case("nginx-connect", "server"): 0.50,
    Case("apache", "server"): 0.25,
    **{Case(subject, "server"): 0.97 for subject in PAUSED},
    Case("xz", "guarded"): 0.95,
}

# The leader's CPU time for a request under `fast`, as a multiple of native.
LEADER_CPU = {"lighttpd": 1.12, "redis": 1.06, "memcached": 1.14, "nginx": 1.28, "beanstalkd": 1.30}

BAD_CLOSE = "close_bad_descriptor"  # The cheapest call, with nothing to copy.

# Raises KeyError if a case that it needs has not been run.
Reading = Callable[[Results], Figure]


@dataclass(frozen=True)
class Target:
    what: str
    read: Reading
    limit: float
    is_floor: bool = False
    spec: str = ".2f"

    def accepts(self, value: float) -> bool:
        return value >= self.limit if self.is_floor else value <= self.limit

    def verdict(self, figure: Figure) -> str:
        if self.accepts(figure.median):
            return "yes"
        is_close = self.accepts(figure.low) or self.accepts(figure.high)
        return "**no**, but within the range" if is_close else "**no**"


def throughput_target(case: Case) -> Target:
    what = f"{case.subject}, `{case.preset}`: throughput, of native"
    return Target(what, lambda results: results[case].of_native(), THROUGHPUT[case], is_floor=True)


def added_by_relaxed(call: str) -> Reading:
    return lambda results: results[Case("calls", "relaxed")].above_native(call)


def lockstep_us(results: Results) -> Figure:
    return results[Case("calls", "lockstep")].figure(BAD_CLOSE).times(1e-3)


def leader_cpu_target(subject: str) -> Target:
    what, case = f"{subject}, `fast`: leader's CPU a request, of native", Case(subject, "fast")
    return Target(what, lambda run: run[case].of_native("leader_cpu_us"), LEADER_CPU[subject])


def startup_ms(results: Results) -> Figure:
    return results[Case("startup", "guarded")].figure("ms")


def largest_ghumvee_mb(results: Results) -> Figure:
    sizes = [each.figure("ghumvee_mb") for each in about(results, WORKLOADS).values()]
    if not sizes:
        raise KeyError("no server has been run")
    return max(sizes, key=lambda size: size.median)


def idle_percent(results: Results) -> Figure:
    case = Case("idle", "server")
    return results[case].above_native("core_percent", times=case.replicas)


def growth(read: Callable[[Results, Case], Figure]) -> Reading:
    few, many = (Case("redis", "server", connections=count) for count in (1000, 10_000))
    return lambda results: read(results, many).over(read(results, few))


def request_cost(results: Results, case: Case) -> Figure:
    return results[case].of_native("total_cpu_us")


def connection_memory(results: Results, case: Case) -> Figure:
    return results[case].above_native("ghumvee_and_leader_mb").times(1 / case.connections)


def gain_from_learning(results: Results) -> Figure:
    learned, guarded = (results[Case("nginx", preset)] for preset in (LEARNED, "guarded"))
    return learned.of_native().over(guarded.of_native())


def failover_ms(results: Results) -> Figure:
    return results[Case("crash", "guarded+failover")].above_native("leader_ms")


def parallel_target(case: Case) -> Target:
    what = f"`{case.subject}`, parallel, {case.replicas} replica(s): time, of the best case"
    return Target(what, parallel.reading(case), 1 / 0.9 if case.replicas == 1 else 1.15)


def nuisance_target(case: Case) -> Target:
    what = f"{case.subject}, `{case.preset}`: the others' p99, of that without them"
    return Target(what, lambda results: results[case].figure("p99_growth"), 2)


def recorded_throughput(results: Results) -> Figure:
    return results[GROUPS["record"][0]].of_native()


def observed_latency(results: Results) -> Figure:
    return results[GROUPS["observer"][0]].of_native("p50_us")


TARGETS = [
    *map(throughput_target, THROUGHPUT),
    Target("relaxed `close(-1)`: ns added", added_by_relaxed(BAD_CLOSE), 120, spec=".0f"),
    Target("relaxed `time`: ns added", added_by_relaxed("read_time"), 120, spec=".0f"),
    Target("lockstep `close(-1)`: µs", lockstep_us, 20, spec=".1f"),
    *map(leader_cpu_target, LEADER_CPU),
    Target("`tandem run -- true`: ms", startup_ms, 30, spec=".1f"),
    Target("ghumvee's peak memory, largest of all servers: MB", largest_ghumvee_mb, 30, spec=".1f"),
    Target("idle lighttpd: % of a core beyond two native ones", idle_percent, 1),
    Target("CPU a request, of native: 10,000 over 1,000 connections", growth(request_cost), 1),
    Target("monitor memory a connection: 10,000 over 1,000", growth(connection_memory), 1),
    Target("failover with 50 connections: ms added", failover_ms, 5, spec=".1f"),
    Target("redis, recorded: throughput, of native", recorded_throughput, 0.85, is_floor=True),
    Target("lighttpd with an ASan observer: median latency, of native", observed_latency, 1.1),
    Target("nginx: learned policy over `guarded`", gain_from_learning, 1, is_floor=True),
    *map(nuisance_target, GROUPS["nuisance"]),
    *map(parallel_target, parallel.CASES),
]


def table(results: Results) -> str:
    rows = []
    for target in TARGETS:
        try:
            figure = target.read(results)
        except KeyError:
            continue
        limit = f"{'≥' if target.is_floor else '≤'} {target.limit:{target.spec}}"
        rows.append([target.what, limit, f"{figure:{target.spec}}", target.verdict(figure)])
    return markdown_table(["what", "target", "measured", "met"], rows) if rows else ""
