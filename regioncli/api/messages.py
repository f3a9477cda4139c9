"""Errors are worded once, for the command line. Here their options become keywords."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from regioncli.errors import RegionError

_CHOICE = re.compile(r"(?<!\S)--(method|features|mask-kind|labels-kind) (?!is\b)([\w-]+(?:(?:, [\w-]+)+ or [\w-]+)?)")
_FLAG = re.compile(r"(?<!\S)--([a-z][a-z-]*)")


@contextmanager
def in_python_terms() -> Iterator[None]:
    """Reword `--mask-kind ids` as `mask_kind="ids"` in any error of this package."""
    try:
        yield
    except RegionError as error:
        message = _CHOICE.sub(lambda found: f"--{found[1]}={_quoted(found[2])}", str(error))
        error.args = (_FLAG.sub(lambda found: found[1].replace("-", "_"), message),)
        raise


def _quoted(choices: str) -> str:
    return re.sub(r"[\w-]+", lambda word: "or" if word[0] == "or" else f'"{word[0]}"', choices)
