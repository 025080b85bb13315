"""Judging cpuscope's findings against what is true of each patient."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .patient import Case, Culprit, Patient

ACCUSATIONS = {"serial", "lock", "peer", "output", "disk", "memory", "quota"}
SHARE_TOLERANCE = 0.05
LOWER_BOUND = re.compile(r"at least|or more|> ?\d", re.IGNORECASE)

Finding = dict[str, Any]


def names_culprit(finding: Finding, culprit: Culprit) -> bool:
    who = finding.get("who") or {}
    if culprit.pids and who.get("pid") not in culprit.pids:
        return False
    if culprit.address and who.get("address") != culprit.address:
        return False
    said = " ".join(text or "" for text in (who.get("name"), finding["text"], finding.get("next")))
    return re.search(culprit.words, said, re.IGNORECASE) is not None


@dataclass(frozen=True)
class Examination:
    """One answer about one patient. Each verdict is `None` where it does not apply."""

    patient: Patient
    case: Case
    has_neighbours: bool
    findings: list[Finding]
    # The share of its time that the load itself logged as awaiting a peer.
    true_share: float | None

    def kinds(self) -> list[str]:
        return [finding["kind"] for finding in self.findings]

    def true_finding(self) -> Finding | None:
        return next((it for it in self.findings if it["kind"] == self.patient.truth), None)

    def cause_is_first(self) -> bool | None:
        if not self.patient.is_sick() or self.has_neighbours:
            return None
        return self.kinds()[:1] == [self.patient.truth]

    def cause_is_found(self) -> bool | None:
        return self.true_finding() is not None if self.patient.is_sick() else None

    def is_spared(self) -> bool | None:
        return None if self.patient.is_sick() else ACCUSATIONS.isdisjoint(self.kinds())

    def culprit_is_named(self) -> bool | None:
        finding, culprit = self.true_finding(), self.case.culprit
        if not self.patient.is_sick() or culprit is None:
            return None
        return finding is not None and names_culprit(finding, culprit)

    def share_is_right(self) -> bool | None:
        finding = self.true_finding()
        if self.patient.truth != "peer" or self.true_share is None:
            return None
        if finding is None or finding.get("share") is None:
            return False
        error = float(finding["share"]) - self.true_share
        is_lower_bound = LOWER_BOUND.search(finding["text"]) is not None
        return abs(error) <= SHARE_TOLERANCE or (is_lower_bound and error < 0)

    def is_sound(self) -> bool:
        """What must hold even on a noisy machine."""
        return bool(self.cause_is_found() or self.is_spared())

    def faults(self) -> list[str]:
        if self.cause_is_found() is False:
            return ["MISSED"]
        verdicts = {
            "ACCUSED": self.is_spared(),
            "not first": self.cause_is_first(),
            "culprit not named": self.culprit_is_named(),
            "share is off": self.share_is_right(),
        }
        return [fault for fault, verdict in verdicts.items() if verdict is False]

    def row(self) -> list[str]:
        truth = self.patient.truth
        if self.true_share is not None:
            truth += f" ({self.true_share:.0%} awaiting)"
        found = [
            it["kind"] if it.get("share") is None else f"{it['kind']} {it['share']:.0%}"
            for it in self.findings
        ]
        machine = "busy" if self.has_neighbours else "quiet"
        verdict = ", ".join(self.faults()) or "right"
        return [self.patient.name, machine, truth, ", ".join(found) or "none", verdict]


ROW_HEADER = ["patient", "machine", "truth", "findings", "verdict"]
SCORE_HEADER = ["what", "quiet machine", "busy neighbours"]
SCORES: dict[str, Callable[[Examination], bool | None]] = {
    "sick programs whose first finding is the true cause": Examination.cause_is_first,
    "sick programs with the true cause among their findings": Examination.cause_is_found,
    "culprits named": Examination.culprit_is_named,
    "healthy twins, and hidden complaints, not accused": Examination.is_spared,
    "shares awaiting a peer within 5 points, or marked as a lower bound": Examination.share_is_right,
}


def score_rows(examinations: Sequence[Examination]) -> Iterator[list[str]]:
    for title, judge in SCORES.items():
        row = [title]
        for has_neighbours in (False, True):
            verdicts = [judge(it) for it in examinations if it.has_neighbours == has_neighbours]
            right, wrong = verdicts.count(True), verdicts.count(False)
            total = right + wrong
            row.append(f"{right} of {total} ({right / total:.0%})" if total else "")
        yield row
