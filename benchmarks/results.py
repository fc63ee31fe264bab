"""What is measured, what came of it, and the JSON form of both."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from figures import Figure
from launch import BenchError

SCHEMA = 1

# The metrics of one run, by name.
Sample = dict[str, float]


@dataclass(frozen=True)
class Case:
    subject: str
    preset: str
    replicas: int = 2
    connections: int = 50


@dataclass(frozen=True)
class Series:
    """One sample for each round, and the native one of the same round."""

    method: str
    samples: list[Sample]
    native: list[Sample]

    def pairs(self, metric: str) -> list[tuple[float, float]]:
        rounds = zip(self.samples, self.native, strict=True)
        return [(own[metric], native[metric]) for own, native in rounds]

    def figure(self, metric: str) -> Figure:
        return Figure.of(sample[metric] for sample in self.samples)

    def of_native(self, metric: str = "per_second") -> Figure:
        return Figure.of(own / native for own, native in self.pairs(metric))

    def above_native(self, metric: str, times: int = 1) -> Figure:
        return Figure.of(own - times * native for own, native in self.pairs(metric))

    def baseline(self) -> "Series":
        return Series(self.method, self.native, self.native)


Results = dict[Case, Series]


def about(results: Results, subjects: Iterable[str]) -> Results:
    return {case: results[case] for name in subjects for case in results if case.subject == name}


def save(results: Results, path: Path) -> None:
    entries = [
        {
            "case": case,
            "series": series,
            "figures": {metric: series.figure(metric) for metric in series.samples[0]},
        }
        for case, series in results.items()
    ]
    report = {"schema": SCHEMA, "results": entries}
    path.write_text(json.dumps(report, default=dataclasses.asdict, indent=1) + "\n")


def load(path: Path) -> Results:
    try:
        report = json.loads(path.read_text())
        if report["schema"] != SCHEMA:
            raise BenchError(f"{path} has the schema {report['schema']}, not {SCHEMA}")
        return {Case(**entry["case"]): Series(**entry["series"]) for entry in report["results"]}
    except (ValueError, KeyError, TypeError) as error:
        raise BenchError(f"{path} is no bench.json: {error!r}") from error
