"""Measures tandem against native runs. Prints Markdown, and writes bench.{md,json,svg}."""

import argparse
import resource
import subprocess
import sys
from pathlib import Path

import calls
import chart
import report
import results
import rounds
from groups import GROUPS, USUAL_GROUPS, cases
from launch import NATIVE, SOURCE, BenchError, Settings
from results import Case, Results
from workloads import WORKLOADS

FAILURES = (BenchError, OSError, subprocess.SubprocessError)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    groups, servers = ", ".join(GROUPS), ", ".join(WORKLOADS)
    add("subjects", nargs="*", help=f"groups ({groups}), servers ({servers}), or all (the default)")
    add("--preset", action="append", help="in place of the usual presets; repeatable")
    add("--route", action="append", choices=calls.POLICIES, help="for calls (default: all)")
    add("--seconds", type=positive, default=2, help="of load in each run (default: %(default)s)")
    add("--rounds", type=positive, default=3, help="runs for each figure (default: %(default)s)")
    add("--replicas", type=positive, help="in place of the usual 2")
    add("--connections", type=positive, help="in place of the usual 50")
    add("--build", type=Path, default=SOURCE / "build", help="holds bin/")
    add("--output", type=Path, metavar="FOLDER", help="gets the results (default: the build's)")
    add(
        "--merge",
        type=Path,
        action="append",
        default=[],
        metavar="JSON",
        help="report an earlier bench.json too, and run only the named subjects; repeatable",
    )
    arguments = parser.parse_args()
    for subject in arguments.subjects:
        if subject not in [*GROUPS, *WORKLOADS, "all"]:
            parser.error(f"unknown subject {subject!r}")
    if "all" in arguments.subjects or not (arguments.subjects or arguments.merge):
        arguments.subjects = USUAL_GROUPS
    return arguments


def selected_cases(arguments: argparse.Namespace) -> list[Case]:
    selected = []
    for subject in arguments.subjects:
        for case in GROUPS.get(subject) or cases([subject], ["socket-rw", "server"]):
            presets = arguments.route if case.preset in calls.ROUTES else arguments.preset
            replicas = arguments.replicas or case.replicas
            connections = arguments.connections or case.connections
            for preset in presets or [case.preset]:
                selected.append(Case(case.subject, preset, replicas, connections))
    return [case for case in selected if case.preset != NATIVE] or selected


def write(taken: Results, folder: Path) -> None:
    results.save(taken, folder / "bench.json")
    (folder / "bench.md").write_text(report.markdown(taken), encoding="utf-8")
    (folder / "bench.svg").write_text(chart.svg(taken), encoding="utf-8")


def main() -> None:
    arguments = parse_arguments()
    settings = Settings(arguments.build.resolve(), arguments.seconds, arguments.rounds)
    folder = arguments.output or settings.build
    folder.mkdir(parents=True, exist_ok=True)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 16384), most_files))

    taken: Results = {}
    for path in arguments.merge:
        taken |= results.load(path)
    problems = []
    # A batch that fails, or a run that is cut short, does not cost the figures of the others.
    try:
        for batch in rounds.batches(selected_cases(arguments)):
            try:
                taken |= rounds.measure(settings, batch)
            except FAILURES as error:
                problems.append(f"{batch[0].subject}: {error}")
    finally:
        write(taken, folder)
    print(report.markdown(taken), end="")
    for case, series in taken.items():
        if any(sample.get("failed") for sample in series.samples + series.native):
            problems.append(f"{case.subject}, {case.preset}: some requests failed")
    if problems:
        raise BenchError("\n".join(problems))


if __name__ == "__main__":
    try:
        main()
    except FAILURES as error:
        sys.exit(f"bench: {error}")
