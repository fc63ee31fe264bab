"""Medians with their spread, and Markdown tables of them."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    median: float
    low: float
    high: float

    @staticmethod
    def of(samples: Iterable[float]) -> "Figure":
        values = list(samples)
        return Figure(statistics.median(values), min(values), max(values))

    def over(self, other: "Figure") -> "Figure":
        """A quotient of figures that were not taken in pairs, with the widest range they allow."""
        return Figure(self.median / other.median, self.low / other.high, self.high / other.low)

    def times(self, factor: float) -> "Figure":
        return Figure(self.median * factor, self.low * factor, self.high * factor)

    def __format__(self, spec: str) -> str:
        return f"{self.median:{spec}} ({self.low:{spec}}–{self.high:{spec}})"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
