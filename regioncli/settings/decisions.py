"""What may keep a refined result out of the output."""

from dataclasses import dataclass
from pathlib import Path

from regioncli.errors import UsageError


@dataclass(frozen=True)
class Limits:
    """A result of less confidence, or whose outline moved by more pixels, is held back."""

    min_confidence: float | None = None
    max_shift: float | None = None

    def __post_init__(self) -> None:
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise UsageError(f"--min-confidence is {self.min_confidence:g}; give a number from 0 to 1")
        if self.max_shift is not None and not self.max_shift >= 0:
            raise UsageError(f"--max-shift is {self.max_shift:g}; give a number of pixels, 0 or more")

    def __bool__(self) -> bool:
        return (self.min_confidence, self.max_shift) != (None, None)


@dataclass(frozen=True)
class DecisionOptions:
    """A reviewer's `file` of decisions, and the `limits` for all that it does not settle."""

    file: Path | None = None
    limits: Limits = Limits()
