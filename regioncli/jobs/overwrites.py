"""Refusing, before any work, a plan that would lose data."""

import os
from collections.abc import Iterable, Sequence

from regioncli.errors import UsageError
from regioncli.jobs.items import Item, source


def refuse_overwrites(items: Sequence[Item]) -> None:
    """No two items may claim one output, and no output may be an input, by name or through a link."""
    claims: dict[str, Item] = {}
    for item in items:
        for path in item.outputs:
            if path in claims:
                raise UsageError(f"{source(claims[path])} and {source(item)} would both be written to {path}")
            claims[path] = item
    existing = dict(_identities(claims))
    if existing:
        for identity, path in _identities(path for item in items for path in item.inputs if path):
            if identity in existing:
                raise UsageError(f"the output {existing[identity]} would replace the input {path}; write elsewhere")


def _identities(paths: Iterable[str]) -> Iterable[tuple[int, str]]:
    for path in paths:
        if os.access(path, os.F_OK):  # far cheaper than a failed stat
            status = os.stat(path)  # noqa: PTH116
            yield status.st_dev << 128 | status.st_ino, path
