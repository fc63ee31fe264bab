"""The cost of single calls, natively and on each route."""

import json
import subprocess
from collections import defaultdict

from figures import Figure, markdown_table
from launch import NATIVE, SOURCE, Settings

POLICIES = {
    NATIVE: NATIVE,
    "relaxed": str(SOURCE / "benchmarks/routes/relaxed.yaml"),
    "deferred": str(SOURCE / "benchmarks/routes/deferred.yaml"),
    "confirm": str(SOURCE / "benchmarks/routes/confirm.yaml"),
    "lockstep": "strict",
}

# Nanoseconds by call and route.
Costs = dict[str, dict[str, Figure]]


def run_once(settings: Settings, route: str) -> dict[str, float]:
    command = [settings.program("call_cost"), "--benchmark_format=json", "--benchmark_min_time=0.2"]
    output = subprocess.check_output(settings.prefix(POLICIES[route]) + command)
    runs = json.loads(output)["benchmarks"]
    return {run["name"].removesuffix("/real_time"): run["real_time"] for run in runs}


def measure(settings: Settings, routes: list[str]) -> Costs:
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(settings.rounds):
        for route in dict.fromkeys([NATIVE, *routes]):
            for call, nanoseconds in run_once(settings, route).items():
                samples[call][route].append(nanoseconds)
    return {
        call: {route: Figure.of(values) for route, values in by_route.items()}
        for call, by_route in samples.items()
    }


def table(costs: Costs) -> str:
    routes = next(iter(costs.values()))
    return markdown_table(
        ["call", *(f"{route}, ns" for route in routes)],
        ([call, *(f"{cost:,.0f}" for cost in row.values())] for call, row in costs.items()),
    )
