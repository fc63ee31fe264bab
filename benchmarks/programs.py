"""Programs that run to their end, timed from outside."""

import functools
import random
import statistics
import string
import subprocess
import tempfile
import time

from launch import Settings
from results import Sample


def seconds_for(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


@functools.cache
def text_to_compress() -> bytes:
    draw = random.Random(1)
    words = ["".join(draw.choices(string.ascii_lowercase, k=7)) for _ in range(20_000)]
    return " ".join(draw.choices(words, k=500_000)).encode()


def run_xz(settings: Settings, preset: str) -> Sample:
    with tempfile.NamedTemporaryFile(prefix="tandem-bench-") as text:
        size = text.write(text_to_compress())
        text.flush()
        seconds = seconds_for([*settings.prefix(preset), "xz", "-T1", "-6", "-c", text.name])
    return {"per_second": size / seconds}


def run_true(settings: Settings, preset: str) -> Sample:
    runs = [seconds_for([*settings.prefix(preset), "true"]) for _ in range(15)]
    return {"ms": statistics.median(runs) * 1e3}
