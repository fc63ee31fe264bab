"""The results as Markdown."""

import dataclasses
from collections.abc import Callable, Sequence

import ceiling
import nuisance
import parallel
import services
import targets
from figures import Figure, markdown_table
from groups import GROUPS, rank
from launch import NATIVE
from results import Case, Results, Series, about
from workloads import WORKLOADS

Column = tuple[str, Callable[[Series], str]]


def median(title: str, metric: str, spec: str) -> Column:
    return title, lambda series: f"{series.figure(metric).median:{spec}}"


LOAD_COLUMNS: list[Column] = [
    ("requests/s", lambda series: f"{series.figure('per_second'):,.0f}"),
    ("of native", lambda series: f"{series.of_native():.2f}"),
    median("p50, µs", "p50_us", ",.0f"),
    median("p99, µs", "p99_us", ",.0f"),
    median("leader CPU, µs", "leader_cpu_us", ".1f"),
    median("all CPU, µs", "total_cpu_us", ".1f"),
    median("ghumvee, MB", "ghumvee_mb", ".1f"),
    ("failed", lambda series: f"{sum(sample['failed'] for sample in series.samples):.0f}"),
]
RECORDED = median("file, bytes a request", "recorded_bytes", ".0f")
MONITOR_MEMORY: Column = (
    "ghumvee and leader beyond native, MB",
    lambda series: f"{series.above_native('ghumvee_and_leader_mb').median:.1f}",
)


def load_table(results: Results, columns: Sequence[Column]) -> str:
    def row(case: Case, preset: str, series: Series) -> list[str]:
        replicas = "" if preset == NATIVE else str(case.replicas)
        names = [case.subject, preset, replicas, f"{case.connections:,}"]
        return names + [cell(series) for _, cell in columns]

    rows, baseline = [], None
    for case in sorted(results, key=rank):
        if results[case].native != baseline:
            baseline = results[case].native
            rows.append(row(case, NATIVE, results[case].baseline()))
        rows.append(row(case, case.preset, results[case]))
    header = ["server", "preset", "replicas", "connections", *(title for title, _ in columns)]
    return markdown_table(header, rows) if rows else ""


def preset_table(results: Results) -> str:
    columns = LOAD_COLUMNS[:2]
    rows = ([case.preset, *(cell(results[case]) for _, cell in columns)] for case in results)
    header = ["lighttpd under", *(title for title, _ in columns)]
    return markdown_table(header, rows) if results else ""


def call_table(results: Results, subject: str) -> str:
    routes = {case.preset: series for case, series in about(results, [subject]).items()}
    if not routes:
        return ""
    routes = {NATIVE: next(iter(routes.values())).baseline(), **routes}
    calls = routes[NATIVE].samples[0]
    rows = ([call, *(f"{each.figure(call):,.0f}" for each in routes.values())] for call in calls)
    return markdown_table(["call", *routes], rows)


def program_table(results: Results) -> str:
    readings = {
        "xz": ("xz: MB/s", "per_second", 1e-6),
        "startup": ("`true`: ms", "ms", 1),
        "idle": ("idle lighttpd: % of a core", "core_percent", 1),
    }
    rows = []
    for case, series in about(results, readings).items():
        title, metric, scale = readings[case.subject]
        figures = (each.figure(metric).times(scale) for each in (series.baseline(), series))
        rows.append([title, case.preset, *(f"{figure:.2f}" for figure in figures)])
    return markdown_table(["what", "preset", "native", "tandem"], rows) if rows else ""


def crash_table(results: Results) -> str:
    rows = [
        [case.preset, *(f"{series.above_native(metric):.1f}" for metric in series.samples[0])]
        for case, series in about(results, ["crash"]).items()
    ]
    return markdown_table(["preset", "the leader crashes", "a follower"], rows) if rows else ""


def nuisance_table(results: Results) -> str:
    columns = [
        median("p99 without, µs", "calm_p99_us", ",.0f"),
        median("p99 with, µs", "p99_us", ",.0f"),
        ("ratio", lambda series: f"{series.figure('p99_growth'):.2f}"),
        ("ratio natively", lambda series: f"{series.baseline().figure('p99_growth'):.2f}"),
    ]
    rows = [
        [case.subject, case.preset, *(cell(series) for _, cell in columns)]
        for case, series in about(results, nuisance.RUNNERS).items()
    ]
    header = ["server", "preset", *(title for title, _ in columns)]
    return markdown_table(header, rows) if rows else ""


def heap_table(results: Results) -> str:
    rows = []
    for case, diverse in about(results, WORKLOADS).items():
        same = results.get(dataclasses.replace(case, preset=case.preset.removesuffix("+diverse")))
        if same is None or same is diverse:
            continue
        pairs = zip(diverse.samples, same.samples, strict=True)
        kept = Figure.of(own["per_second"] / other["per_second"] for own, other in pairs)
        sizes = (f"{diverse.figure(metric).median:.1f}" for metric in ("leader_mb", "follower_mb"))
        rows.append([case.subject, case.preset, f"{kept:.2f}", *sizes])
    header = ["server", "preset", "of `--heap same`", "leader, MB", "follower, MB"]
    return markdown_table(header, rows) if rows else ""


def follower_table(results: Results, subject: str, columns: Sequence[Column]) -> str:
    rows = [
        [name, *(cell(each) for _, cell in columns)]
        for case, series in about(results, [subject]).items()
        for name, each in ((NATIVE, series.baseline()), (case.preset, series))
    ]
    return markdown_table(["preset", *(title for title, _ in columns)], rows) if rows else ""


def markdown(results: Results) -> str:
    servers = about(results, WORKLOADS)

    def sweep(group: str) -> Results:
        taken = {case: servers[case] for case in GROUPS[group] if case in servers}
        return taken if len(taken) > 1 else {}

    replicas, connections, modes = sweep("replicas"), sweep("connections"), sweep("modes")
    others = {
        case: series
        for case, series in servers.items()
        if case in GROUPS["servers"] or case not in replicas | connections | modes
    }
    sections = {
        "Targets": targets.table(results),
        "Servers": load_table(others, LOAD_COLUMNS),
        "Services, each with its config": services.table(results),
        "A toy server, beside the least that a monitor must do": ceiling.table(results),
        "Presets": preset_table(sweep("presets")),
        "Beside 200 clients that stall, reset or trickle": nuisance_table(results),
        "Replicas": load_table(replicas, LOAD_COLUMNS),
        "Connections": load_table(connections, [*LOAD_COLUMNS, MONITOR_MEMORY]),
        "Recovery modes": load_table(modes, LOAD_COLUMNS),
        "A diverse heap": heap_table(results),
        "Added to a request that crashes a replica: ms": crash_table(results),
        "Redis, recorded": follower_table(results, "recorded", [*LOAD_COLUMNS, RECORDED]),
        "lighttpd with an ASan observer": follower_table(results, "observed", LOAD_COLUMNS),
        "One call in the leader: real time, ns": call_table(results, "calls"),
        "One call in a follower: CPU time, ns": call_table(results, "followers"),
        "Computation, start-up and idling": program_table(results),
        "Parallel threads, on two cores": parallel.table(results),
    }
    methods = dict.fromkeys(f"{series.method}.\n" for series in results.values())
    tables = (f"### {title}\n\n{table}" for title, table in sections.items() if table)
    return "\n".join([*methods, *tables])
