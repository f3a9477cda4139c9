"""Writing a file whole or not at all."""

import shutil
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

    Its name follows from `path`, so the next run overwrites whatever a killed one left. A file that is replaced keeps
    its permissions.
    """
    path = Path(path)
    draft = path.with_name(f".{zlib.crc32(fsencode(path.name)):08x}.draft")
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # what is private stays so while it is being written
            draft.touch(path.stat().st_mode & 0o777 | 0o600)
        yield draft
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.replace(path)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError):
            raise InputError(f"{path}: cannot be written ({error.strerror})") from error
        raise
