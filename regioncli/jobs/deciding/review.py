"""The planner's part: hand each image its decisions, put them in the report, and name those that went astray."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from regioncli.jobs.console import complain
from regioncli.jobs.deciding.matching import NO_ITEM, Choices, Matches, match
from regioncli.jobs.items import Item
from regioncli.jobs.store import Store
from regioncli.reports.decisions import Decision, plain_id, plain_name, read_decisions
from regioncli.reports.tables import Row
from regioncli.settings.decisions import DecisionOptions

_REMEMBERED = "/decisions"


class Review:
    """A run's decisions and limits. With neither it changes nothing."""

    def __init__(self, options: DecisionOptions) -> None:
        self._file, self._limits = options.file, options.limits
        self._decisions: dict[str, list[Decision]] = defaultdict(list)
        for decision in read_decisions(options.file) if options.file else ():
            self._decisions[decision.image].append(decision)
        self._saved_at = options.file and options.file.stat().st_mtime_ns
        self._fingerprints: dict[str, str] = {}  # by line, for decisions that bear none

    @property
    def columns(self) -> list[str]:
        return ["shift"] * (self._limits.max_shift is not None) + ["decision"] * bool(self._file)

    @property
    def settings(self) -> dict[str, Any]:
        given = {"decisions": self._file and str(self._file), **vars(self._limits)}
        return {name: value for name, value in given.items() if value is not None}

    def assign(self, items: Sequence[Item], store: Store) -> Sequence[Item]:
        """The items with their choices. Without limits only a revert changes an output, so the others do not run."""
        if not (self._decisions or self._limits):
            return items
        remembered = store.get(_REMEMBERED)
        if remembered and remembered["saved at"] == self._saved_at:
            self._fingerprints = remembered["fingerprints"]
        assigned = []
        for item in items:
            written = self._decisions.get(plain_name(item.key), [])
            decisions = self._completed(written, store.record(item.key).rows) if written else []
            if self._limits or any(each.choice == "revert" for each in written):
                dated = all(each.fingerprint for each in written) or self._saved_at
                item = item._replace(choices=Choices(self._limits, f"{written} {dated}", decisions))
            assigned.append(item)
        store.put(_REMEMBERED, {"saved at": self._saved_at, "fingerprints": self._fingerprints})
        return assigned

    def amend(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows with the decisions that count, and a message where one does not."""
        if not self._decisions:
            yield from rows
            return
        for _, own, matches in self._matched(rows):
            for at, choice in matches.chosen.items():
                own[at] = own[at] | {"decision": choice}
            for decision, place, trouble in matches.troubles:
                if place is not None:
                    said = [own[place].get("message"), f"the decision {decision.choice} {trouble}"]
                    own[place] = own[place] | {"message": "; ".join(filter(None, said))}
            yield from own

    def conclude(self, rows: Iterable[Row], store: Store, reported: bool) -> None:
        """Name each decision that matches no item or whose item has changed, and with no report what was held back."""
        if reported and not self._decisions:
            return
        unseen, troubles = dict(self._decisions), []
        for image, own, matches in self._matched(rows):
            for row in (row for row in own if row["status"] == "held" and not reported):
                complain(f"{row['image']}: {row['message']}", prefix="")
            unseen.pop(image, None)
            troubles += [(decision, trouble) for decision, _, trouble in matches.troubles]
        troubles += [(decision, NO_ITEM) for decisions in unseen.values() for decision in decisions]
        for decision, trouble in sorted(dict.fromkeys(troubles), key=lambda pair: pair[0].line):
            complain(f"{self._file}, row {decision.line}: {decision.choice} of {decision.item} {trouble}", "Warning: ")
        store.put(_REMEMBERED, {"saved at": self._saved_at, "fingerprints": self._fingerprints})

    def _matched(self, rows: Iterable[Row]) -> Iterator[tuple[str, list[Row], Matches]]:
        for key, group in groupby(rows, lambda row: row["image"]):
            own, image = list(group), plain_name(key)
            decisions = self._decisions.get(image, []) if own[0]["status"] != "orphaned" else []
            yield image if decisions else "", own, match(self._completed(decisions, own), own)

    def _completed(self, decisions: Sequence[Decision], rows: Sequence[Row]) -> list[Decision]:
        """A decision with no fingerprint is about its item as the first run after the file was saved found it."""
        unmarked = [each for each in decisions if not each.fingerprint and str(each.line) not in self._fingerprints]
        by_id = defaultdict(list)
        for row in rows if unmarked else ():
            by_id[plain_id(row.get("annotation", ""))].append(row.get("fingerprint"))
        for decision in unmarked:
            if len(found := by_id[decision.annotation]) == 1 and found[0]:
                self._fingerprints[str(decision.line)] = found[0]
        return [
            replace(each, fingerprint=each.fingerprint or self._fingerprints.get(str(each.line), ""))
            for each in decisions
        ]
