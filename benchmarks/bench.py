"""Measures tandem against native runs. Prints Markdown, and writes bench.md and bench.json."""

import argparse
import dataclasses
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import calls
import servers
from launch import SOURCE, BenchError, Settings
from workloads import WORKLOADS


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    subjects = ["calls", *WORKLOADS, "all"]
    add("subjects", nargs="*", help=f"any of {', '.join(subjects)} (default: calls lighttpd)")
    add("--preset", action="append", help="for servers; repeatable (default: socket-rw, server)")
    add("--route", action="append", choices=calls.POLICIES, help="for calls (default: all)")
    add("--seconds", type=positive, default=5, help="of load in each run (default: %(default)s)")
    add("--rounds", type=positive, default=3, help="runs for each figure (default: %(default)s)")
    add("--replicas", type=positive, default=2, help="(default: %(default)s)")
    add("--connections", type=positive, default=50, help="(default: %(default)s)")
    add("--build", type=Path, default=SOURCE / "build", help="holds bin/ and gets the results")
    arguments = parser.parse_args()
    for subject in arguments.subjects:
        if subject not in subjects:
            parser.error(f"unknown subject {subject!r}")
    if "all" in arguments.subjects:
        arguments.subjects = subjects[:-1]
    return arguments


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {name}, Linux {platform.release()}"


def main() -> None:
    arguments = parse_arguments()
    settings = Settings(
        build=arguments.build.resolve(),
        replicas=arguments.replicas,
        connections=arguments.connections,
        seconds=arguments.seconds,
        rounds=arguments.rounds,
    )
    costs: calls.Costs = {}
    results: list[servers.Result] = []
    for subject in arguments.subjects or ["calls", "lighttpd"]:
        if subject == "calls":
            costs = calls.measure(settings, arguments.route or list(calls.POLICIES))
        else:
            presets = arguments.preset or ["socket-rw", "server"]
            results += servers.measure(settings, subject, presets)

    machine = describe_machine()
    parts = [f"{machine}. {settings.replicas} replicas; median (range) of {settings.rounds}.\n"]
    if costs:
        parts.append(calls.table(costs))
    if results:
        parts.append(f"{settings.connections} connections, {settings.seconds} s a run.\n")
        parts.append(servers.table(results))
    markdown = "\n".join(parts)
    print(markdown, end="")
    (settings.build / "bench.md").write_text(markdown, encoding="utf-8")

    method = {name: value for name, value in vars(settings).items() if name != "build"}
    report = {"machine": machine, **method, "calls_ns": costs, "servers": results}
    text = json.dumps(report, default=dataclasses.asdict, indent=2)
    (settings.build / "bench.json").write_text(text + "\n")
    if any(result.failed for result in results):
        raise BenchError("some requests failed")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bench: {error}")
