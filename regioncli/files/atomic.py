"""Writing a file whole or not at all."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import fsencode
from pathlib import Path

from regioncli.errors import InputError
from regioncli.files.names import StrPath


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a hidden file to write, which takes the place of `path` if the block succeeds.

    Its name follows from `path`, so the next run overwrites whatever a killed one left.
    """
    path = Path(path)
    draft = path.with_name(f".{zlib.crc32(fsencode(path.name)):08x}.draft")
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError):
            raise InputError(f"{path}: cannot be written ({error.strerror})") from error
        raise
