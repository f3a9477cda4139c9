"""Refusing, before any work, a plan that would lose data."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from regioncli.errors import UsageError
from regioncli.jobs.items import Item


def refuse_overwrites(items: Sequence[Item]) -> None:
    """No two items may claim one output, and no output may be an input, by name or through a link."""
    claims: dict[str, Item] = {}
    for item in items:
        for path in item.outputs:
            if path in claims:
                raise UsageError(f"{claims[path].source} and {item.source} would both be written to {path}")
            claims[path] = item
    if existing := dict(_identities(claims)):
        for identity, path in _identities(path for item in items for path in (*item.inputs, *item.truth)):
            if identity in existing:
                raise UsageError(f"the output {existing[identity]} would replace the input {path}; write elsewhere")


def refuse_shared_folders(read: Sequence[Path], written: Sequence[Path]) -> None:
    """An output folder may lie inside an input folder, but may not be one, or another output folder."""
    taken = {folder.resolve(): f"the input folder {folder}" for folder in read if folder.is_dir()}
    for folder in written:
        if folder.resolve() in taken:
            raise UsageError(f"the output folder {folder} is also {taken[folder.resolve()]}; write elsewhere")
        taken[folder.resolve()] = "given for other outputs"


def _identities(paths: Iterable[str]) -> Iterable[tuple[int, str]]:
    for path in paths:
        if os.access(path, os.F_OK):  # far cheaper than a failed stat
            status = os.stat(path)  # noqa: PTH116
            yield status.st_dev << 128 | status.st_ino, path
