"""Checking the structure of a Matroska or WebM file. FFmpeg passes over damage in one, and only logs it."""

from pathlib import Path
from typing import BinaryIO

_SEGMENT, _CLUSTER, _BLOCK_GROUP = 0x18538067, 0x1F43B675, 0xA0
_OUTER = {0x1A45DFA3, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367, 0xEC, 0xBF}
_INNER = {0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xAF, 0xA1, 0xA2, 0x75A1, 0x9B, 0xFA, 0xFB, 0xFD, 0xA4, 0x75A2, 0x8E, 0xC8}


def is_sound(path: Path) -> bool:
    """Whether known elements follow each other without a gap, up to the end that the file declares."""
    end = length = path.stat().st_size
    with path.open("rb") as file:
        while file.tell() < end:
            (name, _), (size, width) = _number(file), _number(file)
            size -= 1 << 7 * width
            is_open = size == (1 << 7 * width) - 1  # a live recording states no sizes
            if size < 0 or (not is_open and file.tell() + size > length):
                return False
            if name == _SEGMENT and not is_open:
                end = file.tell() + size
            elif name in _OUTER or name in _INNER:
                file.seek(size, 1)
            elif name not in (_SEGMENT, _CLUSTER, _BLOCK_GROUP):
                return False
    return True


def _number(file: BinaryIO) -> tuple[int, int]:
    """A number whose leading zeros count its further bytes, and its width."""
    first = file.read(1)
    width = 9 - int.from_bytes(first).bit_length()
    return int.from_bytes(first + file.read(width - 1)), width
