"""What is declared about a patient."""

from collections.abc import Callable
from dataclasses import dataclass

from .ward import Bed

# A program with nothing wrong. It may be called busy or idle, and must not be accused.
HEALTHY = "healthy"
# A program whose complaint leaves no evidence outside its memory. It must not be accused either.
HIDDEN = "hidden"


@dataclass(frozen=True)
class Culprit:
    """What the true finding must name. Each part that is given must be there."""

    # `who.pid` must be one of these.
    pids: tuple[int, ...] = ()
    # `who.address` must be this.
    address: str = ""
    # A regular expression, to be found in `who.name`, `text` or `next`.
    words: str = ""


@dataclass(frozen=True)
class Case:
    """A patient that has been started."""

    # The PID to ask about.
    target: int
    culprit: Culprit | None = None
    # How many of its threads log their waits for a peer. The true share is the mean of theirs.
    logging_threads: int = 0


Start = Callable[[Bed], Case]


@dataclass(frozen=True)
class Patient:
    name: str
    # The `kind` of the true finding, or `HEALTHY` or `HIDDEN`.
    truth: str
    start: Start
    # Whether it is in the short form, so must come out right on a noisy machine too.
    short: bool = False

    def is_sick(self) -> bool:
        return self.truth not in (HEALTHY, HIDDEN)
