"""How often `guarded` prevents each kind of exploit, by layout and heap. Prints Markdown."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from figures import markdown_table
from launch import SOURCE

Scenario = dict[str, object]

SETTINGS = {
    "`code`": ["--layout", "code"],
    "`partitioned`": ["--layout", "partitioned"],
    "`shuffled`": ["--layout", "shuffled"],
    "`shuffled`, `--heap diverse`": ["--layout", "shuffled", "--heap", "diverse"],
}
BUFFER = {"text": "A", "times": 16}
GOAL: dict[str, object] = {"address": "write_marker"}


def memory_error(name: str, *pieces: object, effect: str = "MARKER") -> Scenario:
    return {"command": ["memory_errors", name], "input": pieces, "effect": {"output": effect}}


def heap_error(name: str, effect: str = "MARKER") -> Scenario:
    return {"command": ["heap_errors", name], "input": "80", "effect": {"output": effect}}


EXPLOITS = {
    "A whole pointer to code": memory_error("function-pointer", BUFFER, GOAL),
    "Two low bytes of one": memory_error("function-pointer", BUFFER, GOAL | {"bytes": 2}),
    "A leak of an address": memory_error("format-leak", {"text": "%p"}, effect="0x"),
    "Heap: over-read": heap_error("over-read"),
    "Heap: over-read of one byte": heap_error("one-byte-over-read", effect="rM"),
    "Heap: under-read": heap_error("under-read"),
    "Heap: overflow into the next block": heap_error("overflow"),
    "Heap: overflow across 32 blocks": heap_error("long-overflow"),
    "Heap: use after free": heap_error("use-after-free"),
    "Heap: uninitialised reply": heap_error("uninitialised"),
    "Heap: double free": heap_error("double-free"),
    "Over-read within a pool": heap_error("pool-over-read"),
    "Overflow within a structure": memory_error("adjacent-flag", BUFFER, {"number": 1, "bytes": 4}),
}


def prevented(tandem: Path, exploit: Scenario, options: list[str], runs: int) -> int:
    common: Scenario = {**exploit, "options": options, "expect": "prevented"}
    scenarios: list[Scenario] = [{"name": f"run-{number}", **common} for number in range(runs)]
    with tempfile.TemporaryDirectory(prefix="tandem-bench-") as folder:
        source, matrix = Path(folder) / "runs.yaml", Path(folder) / "matrix.json"
        source.write_text(json.dumps({"version": 1, "scenarios": scenarios}))
        command = [tandem, "redteam", "--policy", "guarded", "--json", matrix, source]
        subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, check=False)
        cells = [each["results"][0] for each in json.loads(matrix.read_text())["scenarios"]]
    for cell in cells:
        if cell["result"] not in ("prevented", "missed"):
            raise SystemExit(f"detection: {exploit['command']}: {cell['detail']}")
    return sum(cell["result"] == "prevented" for cell in cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="for each cell (default: 100)")
    parser.add_argument("--build", type=Path, default=SOURCE / "build", help="holds bin/")
    arguments = parser.parse_args()
    tandem, runs = arguments.build / "bin/tandem", arguments.runs
    rows = [
        [name, *(str(prevented(tandem, exploit, each, runs)) for each in SETTINGS.values())]
        for name, exploit in EXPLOITS.items()
    ]
    print(markdown_table(["exploit", *SETTINGS], rows), end="")


if __name__ == "__main__":
    main()
