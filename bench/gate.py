#!/usr/bin/env python3
"""How often `cpuscope compare --max-increase 5%` is right, beside hyperfine in the same time.

The command is two programs. They do a fixed amount of work, and not a fixed amount of CPU time, so
that the machine's noise and drift reach the totals. Either both sides are the same, or one program
is given so much more work that the total is 10% higher. In the last row one early run also takes
five times as long, on the base side and on the new side by turns.

hyperfine has no gate, so it is scored in two ways: by its ratio of mean wall times alone, and by
that ratio less the ± that it prints. It cannot name a program.
"""

import argparse
import json
import math
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from common import table

LIMIT = 0.05
INCREASE = 0.1
RUN_SECONDS = 0.016
# Most trials end well before this, and hyperfine then gets as long as cpuscope took.
MAX_TIME = "3s"
TRIALS_AT_ONCE = 2
ODD_FACTOR = 5
BYSTANDER, CULPRIT = "parser", "optimiser"
EXCEEDED = 124

# The arguments are the steps, and optionally a file that counts the runs, the number of the odd
# run, and the further steps of that one.
SPIN = """
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
    long steps = atol(argv[1]);
    if (argc > 2) {
        int counter = open(argv[2], O_WRONLY | O_APPEND | O_CREAT, 0600);
        if (write(counter, "x", 1) != 1) return 1;
        if (lseek(counter, 0, SEEK_CUR) == atol(argv[3])) steps += atol(argv[4]);
    }
    volatile unsigned long state = 1;
    for (; steps > 0; steps--) state = state * 6364136223846793005UL + 1;
    return 0;
}
"""


@dataclass(frozen=True)
class Load:
    folder: Path
    # The steps of each program, and those that take as long as a whole run.
    steps: int
    steps_of_a_run: int = 0

    def command(self, increase: float = 0.0, counter: str = "/dev/null", odd_run: int = -1) -> str:
        steps = self.steps + round(increase * self.steps_of_a_run)
        odd = f"{counter} {odd_run} {(ODD_FACTOR - 1) * self.steps_of_a_run}"
        return f"{self.folder / BYSTANDER} {self.steps} {odd}; {self.folder / CULPRIT} {steps}"


@dataclass(frozen=True)
class Trial:
    status: int
    names_the_culprit: bool
    seconds: float
    # hyperfine's ratio of new to base, and its ±.
    ratio: float
    scatter: float


def hyperfine(commands: list[str], runs: int, folder: Path) -> list[dict[str, float]]:
    export = folder / "hyperfine.json"
    options = ["--shell=none", "--style=none", f"--runs={runs}", f"--export-json={export}"]
    lines = [f"sh -c '{command}'" for command in commands]
    subprocess.run(["hyperfine", *options, *lines], check=True, capture_output=True)
    results: list[dict[str, float]] = json.loads(export.read_text())["results"]
    return results


def calibrate(folder: Path) -> Load:
    def cpu_seconds(steps: int) -> float:
        [result] = hyperfine([Load(folder, steps).command()], 50, folder)
        return result["user"] + result["system"]

    trial_steps = 5_000_000
    start_up_s = cpu_seconds(0)
    step_s = (cpu_seconds(trial_steps) - start_up_s) / (2 * trial_steps)
    return Load(folder, round((RUN_SECONDS - start_up_s) / step_s / 2), round(RUN_SECONDS / step_s))


def trial(load: Load, increase: float, has_odd_run: bool, number: int) -> Trial:
    with tempfile.TemporaryDirectory() as name:

        def commands(tool: str) -> list[str]:
            odd_runs = [-1, -1]
            if has_odd_run:
                odd_runs[number % 2] = 1 + number % 5
            return [
                load.command(0.0, f"{name}/{tool}-base", odd_runs[0]),
                load.command(increase, f"{name}/{tool}-new", odd_runs[1]),
            ]

        options = [f"--max-increase={LIMIT:.0%}", f"--max-time={MAX_TIME}"]
        compare = ["cpuscope", "compare", *options, *commands("cpuscope")]
        started = time.monotonic()
        done = subprocess.run(
            compare, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        seconds = time.monotonic() - started

        usual_seconds = seconds - has_odd_run * (ODD_FACTOR - 1) * RUN_SECONDS
        runs = max(5, round(usual_seconds / ((2 + increase) * RUN_SECONDS)))
        base, new = hyperfine(commands("hyperfine"), runs, Path(name))

    first_cause = done.stdout.partition("\n")[0].partition("behind it: ")[2]
    ratio = new["mean"] / base["mean"]
    scatter = ratio * math.hypot(base["stddev"] / base["mean"], new["stddev"] / new["mean"])
    return Trial(done.returncode, first_cause.startswith(CULPRIT), seconds, ratio, scatter)


def rows(comparisons: int, load: Load) -> Iterator[list[str]]:
    more = f"`{CULPRIT}`, +{INCREASE:.0%}"
    cases = [("none", 0.0, False), (more, INCREASE, False), (f"{more}, an odd run", INCREASE, True)]
    for change, increase, has_odd_run in cases:
        with ThreadPoolExecutor(TRIALS_AT_ONCE) as pool:
            trials = list(pool.map(partial(trial, load, increase, has_odd_run), range(comparisons)))
        counts = [
            sum(it.status == EXCEEDED for it in trials),
            sum(it.status == EXCEEDED and it.names_the_culprit for it in trials),
            sum(it.status not in (0, EXCEEDED) for it in trials),
            sum(it.ratio > 1 + LIMIT for it in trials),
            sum(it.ratio - it.scatter > 1 + LIMIT for it in trials),
        ]
        seconds = statistics.mean(it.seconds for it in trials)
        yield [change, f"{seconds:.2f} s", *(f"{count / comparisons:.1%}" for count in counts)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--comparisons", type=int, default=200, help="for each row; default: 200")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for program in (BYSTANDER, CULPRIT):
            compiler = ["cc", "-O1", "-x", "c", "-o", str(folder / program), "-"]
            subprocess.run(compiler, input=SPIN, text=True, check=True)
        header = ["change", "mean time", "failed", f"failed, naming `{CULPRIT}`", "not judged"]
        header += ["hyperfine: ratio over", "ratio less its ± over"]
        table(header, rows(args.comparisons, calibrate(folder)))


if __name__ == "__main__":
    main()
