"""Where things are, and how a command is put under tandem."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
NATIVE = "native"
MODE_OPTIONS: dict[str, list[str]] = {
    "": [],
    "vote": ["--on-divergence", "vote"],
    "failover": ["--on-divergence", "failover"],
    "diverse": ["--heap", "diverse"],
    "independent": ["--processes", "independent"],
}
ENVIRONMENT = {"PATH": os.environ["PATH"] + ":/usr/sbin"}


class BenchError(Exception):
    """A run that gives no figures."""


@dataclass(frozen=True)
class Settings:
    build: Path
    seconds: int
    rounds: int
    replicas: int = 2
    connections: int = 50

    def program(self, name: str) -> str:
        return str(self.build / "bin" / name)

    def prefix(self, policy: str, *options: str) -> list[str]:
        """The words before a command that run it under this policy, or under POLICY+MODE."""
        if policy == NATIVE:
            return []
        policy, _, mode = policy.partition("+")
        run = [self.program("tandem"), "run", "--policy", policy, *MODE_OPTIONS[mode]]
        return [*run, "--replicas", str(self.replicas), *options, "--"]


def replica_pids(events: Path) -> list[int]:
    """From the start event of a run, leader first."""
    lines = map(json.loads, events.read_text().splitlines())
    return next(list(event["replicas"]) for event in lines if event["event"] == "start")
