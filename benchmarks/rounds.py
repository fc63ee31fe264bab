"""Takes the samples. Native and monitored runs alternate, and are compared round by round."""

import dataclasses
import functools
import os
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

import calls
import ceiling
import nuisance
import parallel
import programs
import recording
import recovery
import servers
import services
from launch import NATIVE, Settings
from results import Case, Results, Sample, Series
from workloads import WORKLOADS

RUNNERS: dict[str, Callable[[Settings, str], Sample]] = {
    "calls": calls.run_leader,
    "followers": calls.run_follower,
    "toy": ceiling.run_toy,
    "xz": programs.run_xz,
    "startup": programs.run_true,
    "crash": recovery.run_crashes,
    "recorded": recording.run_recorded,
    "observed": recording.run_observed,
    "idle": servers.run_idle,
    **nuisance.RUNNERS,
    **parallel.RUNNERS,
    **services.RUNNERS,
    **{name: functools.partial(servers.run_loaded, name) for name in WORKLOADS},
}


def describe_method(settings: Settings) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = model[1] if model else platform.machine()
    machine = f"{len(os.sched_getaffinity(0))} cores of {name}, Linux {platform.release()}"
    return f"{machine}; median (range) of {settings.rounds} rounds, {settings.seconds} s of load"


def native_of(case: Case) -> Case:
    return Case(case.subject, NATIVE, connections=case.connections)


def batches(cases: list[Case]) -> list[list[Case]]:
    """Cases that can share their native runs."""
    by_native: dict[Case, list[Case]] = {}
    for case in dict.fromkeys(cases):
        by_native.setdefault(native_of(case), []).append(case)
    return list(by_native.values())


def run(settings: Settings, case: Case) -> Sample:
    own = dataclasses.replace(settings, replicas=case.replicas, connections=case.connections)
    sample = RUNNERS[case.subject](own, case.preset)
    metric, value = next(iter(sample.items()))
    print(f"{case.subject}, {case.preset}: {value:,.1f} {metric}", file=sys.stderr)
    return sample


def measure(settings: Settings, batch: list[Case]) -> Results:
    native = native_of(batch[0])
    # The native run is in the middle, so that no run is far from its partner. The order turns round
    # each time, so that a machine that drifts favours neither.
    middle = len(batch) // 2
    order = list(dict.fromkeys([*batch[:middle], native, *batch[middle:]]))
    samples: dict[Case, list[Sample]] = {case: [] for case in order}
    for _ in range(settings.rounds):
        for case in order:
            samples[case].append(run(settings, case))
        order.reverse()
    method = describe_method(settings)
    return {case: Series(method, samples[case], samples[native]) for case in batch}
