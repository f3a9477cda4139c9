"""Which of an image's rows each decision is about. A worker and the planner both ask, and get one answer.

A fingerprint has two halves: one of the mask as given, and one of its refined result.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from regioncli.reports.decisions import Decision, plain_id
from regioncli.reports.tables import Row
from regioncli.settings.decisions import Limits

NO_ITEM = "matches no item"
_NOT_REVERTED = {"edited": "the output was edited by hand", "failed": "the item failed", "skipped": "it has no mask"}


@dataclass(frozen=True)
class Choices:
    """What bears on one image's output. Its repr tells whether that changed, so `written` stands for `decisions`."""

    limits: Limits
    written: str = ""
    decisions: Sequence[Decision] = field(default=(), repr=False)


@dataclass
class Matches:
    """The choice that counts for each row, by position, and the decisions to name, with what is the matter."""

    chosen: dict[int, str] = field(default_factory=dict)
    troubles: list[tuple[Decision, int | None, str]] = field(default_factory=list)


def match(decisions: Sequence[Decision], rows: Sequence[Row]) -> Matches:
    """A decision on one annotation overrules one on its whole image."""
    by_id, by_mask, matches = defaultdict(list), defaultdict(list), Matches()
    for at, row in enumerate(rows if decisions else ()):
        by_id[plain_id(row.get("annotation", ""))].append(at)
        by_mask[_given_half(row.get("fingerprint", ""))].append(at)
    for decision in sorted(decisions, key=lambda each: bool(each.annotation or each.fingerprint)):
        named = by_id[decision.annotation] if decision.annotation else list(range(len(rows)))
        if decision.fingerprint:
            # The mask is the better witness: ids move when a line is deleted, and spreadsheets round long ones.
            alike = by_mask[_given_half(decision.fingerprint)]
            named = [at for at in alike if at in named] or (alike if len(alike) == 1 else named)
        if not named:
            matches.troubles.append((decision, None, NO_ITEM))
        for at in named:
            applies, trouble = _standing(decision, rows[at])
            matches.chosen |= {at: decision.choice} if applies else {}
            matches.troubles += [(decision, at, trouble)] if trouble else []
    return matches


def _standing(decision: Decision, row: Row) -> tuple[bool, str]:
    fingerprint = row.get("fingerprint", "")
    if decision.choice == "revert" and (why := _NOT_REVERTED.get(row["status"])):
        return False, f"is not applied: {why}"
    if decision.fingerprint in ("", fingerprint):
        return True, ""
    if _given_half(decision.fingerprint) != _given_half(fingerprint):
        return False, "is not applied: the item has changed since"
    if decision.choice == "revert":  # the reviewer has accepted this very mask
        return True, "is applied, though the refined result has changed since"
    return False, "is not applied: the refined result has changed since"


def _given_half(fingerprint: str) -> str:
    return fingerprint.partition("-")[0]
