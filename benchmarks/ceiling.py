"""A toy server under tandem, and with a built-in monitor that only copies and compares."""

from figures import markdown_table
from launch import NATIVE, Settings
from results import Results, Sample, about
from servers import put_under_load, started
from workloads import Workload, wrk

# Each of the toy's own monitors is followed by the preset that does the same job.
PRESETS = ["unchecked", "fast", "courier", "guarded"]
BUILT_IN = PRESETS[::2]


def run_toy(settings: Settings, preset: str) -> Sample:
    mode, policy = (preset, NATIVE) if preset in BUILT_IN else ("plain", preset)
    workload = Workload(lambda site: [settings.program("toy_server"), site.port, mode], wrk())
    with started(settings, workload, policy) as server:
        return put_under_load(server, workload.client(server.site, settings))


def table(results: Results) -> str:
    rows = [
        [
            f"the toy's own, {case.preset}" if case.preset in BUILT_IN else f"`{case.preset}`",
            *(f"{series.of_native(metric):.2f}" for metric in ("per_second", "total_cpu_us")),
        ]
        for case, series in about(results, ["toy"]).items()
    ]
    header = ["monitor", "throughput, of native", "all CPU, of native"]
    return markdown_table(header, rows) if rows else ""
