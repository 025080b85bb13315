"""Asks `cpuscope why` about each patient, as the patient's own user, and scores the answers."""

import argparse
import json
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatch
from pathlib import Path

from common import table

from . import kept_aside, patients, scores, vitals
from .patient import Case, Patient
from .scores import Examination
from .ward import AS_USER, Bed, Ward

# After its first piece of work, a load needs a moment to fill its pools, pipes and queues.
SETTLE_SECONDS = 0.4
HOLD_SECONDS = 60
# Whether there are neighbours at each examination. Once started, they stay.
MACHINES = {"quiet": [False], "busy": [True], "both": [False, True]}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/clinic/run", description=__doc__)
    add = parser.add_argument
    add("cpuscope", type=Path, help="the binary to examine them with")
    add("names", nargs="*", metavar="NAME", help="only these patients; * is a wildcard")
    add("--machine", choices=MACHINES, default="quiet", help="busy adds a hog for each CPU")
    add("--window", type=float, default=1.5, metavar="SECONDS", help="of each answer (1.5)")
    add("--kept-aside", action="store_true", help="the patients kept aside, in place of the rest")
    add("--text", action="store_true", help="also show each answer as text, from a second window")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--short", action="store_true", help="for CI: fail if a cause is missed or a twin accused")
    mode("--list", action="store_true", help="list the patients")
    mode("--hold", action="store_true", help="keep one patient up for a minute")
    mode("--vitals", action="store_true", help="show how sick each is, without cpuscope")
    return parser.parse_intermixed_args()


def choose(options: argparse.Namespace) -> list[Patient]:
    everyone = kept_aside.PATIENTS if options.kept_aside else patients.PATIENTS
    if options.short:
        everyone = [patient for patient in everyone if patient.short]
    patterns = options.names or ["*"]
    for pattern in patterns:
        if not any(fnmatch(patient.name, pattern) for patient in everyone):
            sys.exit(f"no patient matches {pattern}; --list shows them")
    return [it for it in everyone if any(fnmatch(it.name, pattern) for pattern in patterns)]


@contextmanager
def admitted(ward: Ward, patient: Patient) -> Iterator[tuple[Bed, Case]]:
    with ExitStack() as cleanup:
        bed = Bed(ward, cleanup)
        case = patient.start(bed)
        bed.until_working()
        time.sleep(SETTLE_SECONDS)
        yield bed, case
        bed.check_alive()


def examine(ward: Ward, patient: Patient, options: argparse.Namespace) -> Iterator[Examination]:
    with admitted(ward, patient) as (bed, case):
        why = [str(ward.cpuscope), "why", str(case.target), "--window", f"{options.window}s"]
        for has_neighbours in MACHINES[options.machine]:
            if has_neighbours:
                bed.neighbours()
            start = time.monotonic()
            lines = map(json.loads, bed.output_of(*why, "--format", "json").splitlines())
            true_share = vitals.share_awaiting_peer(bed, case, start, time.monotonic())
            (reading,) = (line for line in lines if line["type"] == "reading")
            yield Examination(patient, case, has_neighbours, reading["findings"], true_share)
            if options.text:
                print(f"\n{bed.output_of(*why)}", flush=True)


def score(ward: Ward, chosen: Sequence[Patient], options: argparse.Namespace) -> None:
    examinations: list[Examination] = []

    def rows() -> Iterator[list[str]]:
        for patient in chosen:
            for examination in examine(ward, patient, options):
                examinations.append(examination)
                yield examination.row()

    table(scores.ROW_HEADER, rows())
    table(scores.SCORE_HEADER, scores.score_rows(examinations))
    unsound = [it.patient.name for it in examinations if not it.is_sound()]
    if options.short and unsound:
        sys.exit(f"a cause was missed, or a healthy twin was accused: {', '.join(unsound)}")


def vitals_row(ward: Ward, patient: Patient, options: argparse.Namespace) -> list[str]:
    with admitted(ward, patient) as (bed, case):
        if options.machine == "busy":
            bed.neighbours()
        return [patient.name, patient.truth, *vitals.measure(bed, case, options.window)]


def hold(ward: Ward, patient: Patient, options: argparse.Namespace) -> None:
    with admitted(ward, patient) as (bed, case):
        if options.machine == "busy":
            bed.neighbours()
        print(f"{patient.name} ({patient.truth}) is up for {HOLD_SECONDS} s: {case}")
        print(*AS_USER, ward.cpuscope, "why", case.target, flush=True)
        time.sleep(HOLD_SECONDS)


def main() -> None:
    options = parse_arguments()
    chosen = choose(options)
    if options.list:
        table(["patient", "truth"], ([patient.name, patient.truth] for patient in chosen))
        return
    if os.geteuid() != 0:
        sys.exit("the clinic needs root, to make cgroups and to start programs as another user")
    if not options.cpuscope.is_file():
        sys.exit(f"{options.cpuscope} is not a file; give the path of cpuscope first")
    if options.hold and len(chosen) != 1:
        sys.exit("--hold takes the name of one patient")
    # Exiting runs the clean-up, which dying of these signals would skip.
    for request in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(request, lambda number, _frame: sys.exit(128 + number))
    # The ordinary user must be able to read what root builds.
    os.umask(0o022)
    with ExitStack() as cleanup:
        ward = Ward(cleanup, options.cpuscope)
        if options.hold:
            hold(ward, chosen[0], options)
        elif options.vitals:
            table(vitals.HEADER, (vitals_row(ward, patient, options) for patient in chosen))
        else:
            score(ward, chosen, options)


if __name__ == "__main__":
    main()
