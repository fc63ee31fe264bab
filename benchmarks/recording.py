"""What recording costs a busy server, and what an observer adds to its latency."""

import subprocess
import sys
import tempfile
from pathlib import Path

from launch import NATIVE, SOURCE, BenchError, Settings
from results import Sample
from servers import put_under_load, started
from workloads import WORKLOADS


def run_recorded(settings: Settings, preset: str) -> Sample:
    workload = WORKLOADS["redis"]
    with tempfile.TemporaryDirectory(prefix="tandem-bench-") as folder:
        file, events = Path(folder) / "run.rec", Path(folder) / "events"
        options = ["--record", str(file), "--events", str(events)]
        with started(settings, workload, preset, *options) as server:
            sample = put_under_load(server, workload.client(server.site, settings))
        if preset == NATIVE:
            return {**sample, "recorded_bytes": 0}
        if "recording-ended" in events.read_text():
            raise BenchError("the recording has ended early")
        requests = sample["per_second"] * settings.seconds
        return {**sample, "recorded_bytes": file.stat().st_size / requests}


def asan_lighttpd(settings: Settings) -> str:
    folder = settings.build / "lighttpd"
    script = SOURCE / "tests/build_lighttpd.sh"
    command = [str(script), str(folder), "asan", "gcc", "-O1 -fsanitize=address"]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return str(folder / "asan/build/lighttpd")


def run_observed(settings: Settings, preset: str) -> Sample:
    """The clients pause, which gives a rate that the observer sustains."""
    workload = WORKLOADS["lighttpd-2ms"]
    with tempfile.NamedTemporaryFile("r", prefix="tandem-bench-") as events:
        options = ["--observer", asan_lighttpd(settings), "--events", events.name]
        # A small buffer, so that an observer that falls behind is noticed.
        options += ["--observer-buffer", "6MiB"]
        with started(settings, workload, preset, *options) as server:
            sample = put_under_load(server, workload.client(server.site, settings))
        if '"observer"' in events.read():
            raise BenchError("the observer has not followed to the end")
        return sample
