#!/usr/bin/env python3
"""How often `cpuscope report --max-increase 5%` is right, on this machine's own noise.

Each comparison records 10 runs a side of a command of three programs, with perf refused. The
programs do a fixed amount of work, and not a fixed amount of CPU time, so that the machine's noise
and drift reach the totals. Either both sides are the same, or one program is given so much more
work that the total is 20% higher. The sides are recorded one after the other, and then again in
turns of one run each.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from common import REFUSE_PERF, table

RUNS = 10
LIMIT = "5%"
INCREASE = 0.2
RUN_SECONDS = 0.03
PROGRAMS = ["parser", "optimiser", "linker"]
CULPRIT = "optimiser"
EXCEEDED = 124

SPIN = """
#include <stdlib.h>
int main(int argc, char **argv) {
    volatile unsigned long state = 1;
    for (long n = atol(argv[1]); n > 0; n--) state = state * 6364136223846793005UL + 1;
    return 0;
}
"""


@dataclass(frozen=True)
class Verdict:
    status: int
    message: str

    def names_the_culprit(self) -> bool:
        return self.status == EXCEEDED and CULPRIT in self.message.partition("behind it:")[2]


def command(folder: Path, steps: int, extra_steps: int) -> list[str]:
    calls = [
        f"{folder / name} {steps + (extra_steps if name == CULPRIT else 0)}" for name in PROGRAMS
    ]
    return ["sh", "-c", "; ".join([*calls, "exit"])]


def record(words: Sequence[str], runs: int, folder: Path) -> str:
    """The text of a recording of `runs` runs."""
    path = folder / "runs.jsonl"
    repeat = ["--repeat", str(runs)] if runs > 1 else []
    run = ["cpuscope", "run", *repeat, "--record", str(path), "--force", "--", *words]
    subprocess.run([*REFUSE_PERF, *run], check=True, capture_output=True)
    return path.read_text()


def median_seconds(words: Sequence[str], folder: Path) -> float:
    lines = [json.loads(line) for line in record(words, 31, folder).splitlines()]
    return float(statistics.median(line["cpu_s"] for line in lines if line["type"] == "summary"))


def calibrate(folder: Path) -> tuple[int, int]:
    """The steps for each program, and the extra steps that add `INCREASE` to the total."""
    trial_steps = 5_000_000
    start_up_s = median_seconds(command(folder, 0, 0), folder)
    work_s = median_seconds(command(folder, trial_steps, 0), folder) - start_up_s
    step_s = work_s / (trial_steps * len(PROGRAMS))
    steps = round((RUN_SECONDS - start_up_s) / step_s / len(PROGRAMS))
    return steps, round(INCREASE * RUN_SECONDS / step_s)


def compare(base: Sequence[str], new: Sequence[str], turns: int, folder: Path) -> Verdict:
    texts = {"base": "", "new": ""}
    for _ in range(turns):
        texts["base"] += record(base, RUNS // turns, folder)
        texts["new"] += record(new, RUNS // turns, folder)
    for name, text in texts.items():
        (folder / name).write_text(text)
    report = ["cpuscope", "report", "base", "new", "--max-increase", LIMIT]
    done = subprocess.run(report, cwd=folder, capture_output=True, text=True, check=False)
    return Verdict(done.returncode, done.stderr)


def rows(comparisons: int, folder: Path) -> Iterator[list[str]]:
    steps, extra_steps = calibrate(folder)
    base = command(folder, steps, 0)
    changes = {"none": base, f"`{CULPRIT}`, +{INCREASE:.0%}": command(folder, steps, extra_steps)}
    for order, turns in [("one side, then the other", 1), ("in turns", RUNS)]:
        for change, new in changes.items():
            verdicts = [compare(base, new, turns, folder) for _ in range(comparisons)]
            counts = [
                sum(verdict.status == EXCEEDED for verdict in verdicts),
                sum(verdict.names_the_culprit() for verdict in verdicts),
                sum(verdict.status not in (0, EXCEEDED) for verdict in verdicts),
            ]
            yield [order, change, *(f"{count / comparisons:.1%}" for count in counts)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--comparisons", type=int, default=200, help="for each row; default: 200")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for program in PROGRAMS:
            compiler = ["cc", "-O1", "-x", "c", "-o", str(folder / program), "-"]
            subprocess.run(compiler, input=SPIN, text=True, check=True)
        header = ["recorded", "change", "failed", f"failed, naming `{CULPRIT}`", "not judged"]
        table(header, rows(args.comparisons, folder))


if __name__ == "__main__":
    main()
