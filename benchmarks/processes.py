"""CPU time and memory as seen from outside, since a replica's own clocks are the leader's."""

import contextlib
import re
import time
from pathlib import Path


def family_of(root: int) -> list[int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parents[int(stat.parent.name)] = int(stat.read_bytes().rpartition(b")")[2].split()[1])
    family = [root]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return family


def cpu_seconds(root: int) -> float:
    """The CPU time of a process and its living descendants."""
    total = 0.0
    for pid in family_of(root):
        with contextlib.suppress(OSError):
            # The clock of clock_getcpuclockid(3), which is far finer than the ticks in /proc.
            total += time.clock_gettime(~pid << 3 | 2)
    return total


def peak_memory_mb(pid: int) -> float:
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return sum(map(int, peak)) * 1024 / 1e6


def own_memory_mb(root: int) -> float:
    """The anonymous memory of a process and its descendants. Pages that they share count once."""
    kibibytes = 0
    for pid in family_of(root):
        with contextlib.suppress(OSError):
            # A courier is a child of the leader, and no part of the program.
            if not Path(f"/proc/{pid}/comm").read_text().startswith("tandem-"):
                rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
                kibibytes += sum(map(int, re.findall(r"Pss_Anon:\s*(\d+)", rollup)))
    return kibibytes * 1024 / 1e6
