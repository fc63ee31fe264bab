"""Threaded programs under `--threads parallel`, on two cores."""

import functools
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable

from figures import Figure, markdown_table
from launch import Settings
from programs import text_to_compress
from results import Case, Results, Sample, Series, about

KERNELS = "parallel_kernels"
# Each reads the text on its standard input, or nothing.
COMMANDS = {
    "pigz -p2": ["pigz", "-p2", "-9"],
    "xz -T2": ["xz", "-T2", "-2", "--block-size=1MiB"],
    "fft": [KERNELS, "fft", "2", "1024", "8"],
    "lu": [KERNELS, "lu", "2", "1024", "8"],
}
COPIES_OF_TEXT = {"pigz -p2": 16, "xz -T2": 3}

CASES = [
    *(Case(subject, "guarded", replicas=1) for subject in COPIES_OF_TEXT),
    *(Case(subject, "guarded") for subject in COMMANDS),
]


def run(subject: str, settings: Settings, preset: str) -> Sample:
    program, *arguments = COMMANDS[subject]
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    command = ["taskset", "-c", cores, *settings.prefix(preset, "--threads", "parallel")]
    command += [settings.program(program) if program == KERNELS else program, *arguments]
    with tempfile.TemporaryFile(prefix="tandem-bench-") as text:
        text.write(text_to_compress() * COPIES_OF_TEXT.get(subject, 0))
        text.seek(0)
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run(command, stdin=text, stdout=subprocess.DEVNULL, check=True)
        seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    user, system = after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime
    return {"seconds": seconds, "user": user, "system": system}


RUNNERS: dict[str, Callable[[Settings, str], Sample]] = {
    subject: functools.partial(run, subject) for subject in COMMANDS
}


def of_best_case(case: Case, series: Series) -> Figure:
    """At best, each replica repeats the native user time, and the system time is spent once."""

    def best(native: Sample) -> float:
        user, system = native["user"], native["system"]
        return native["seconds"] * (case.replicas * user + system) / (user + system)

    rounds = zip(series.samples, series.native, strict=True)
    return Figure.of(own["seconds"] / best(native) for own, native in rounds)


def reading(case: Case) -> Callable[[Results], Figure]:
    return lambda results: of_best_case(case, results[case])


def table(results: Results) -> str:
    rows = []
    for case, series in about(results, COMMANDS).items():
        figures = (each.figure("seconds") for each in (series.baseline(), series))
        cells = (f"{figure:.2f}" for figure in (*figures, of_best_case(case, series)))
        rows.append([f"`{case.subject}`", str(case.replicas), *cells])
    header = ["program", "replicas", "native: s", "tandem: s", "time, of the best case"]
    return markdown_table(header, rows) if rows else ""
