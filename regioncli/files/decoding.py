"""What all decoders share: the limits, and how their complaints reach the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from regioncli.errors import InputError
from regioncli.files.names import StrPath

MAX_PIXELS = 300_000_000
MAX_BYTES = 8 << 30


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Put a file's name in front of any complaint about its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


@contextmanager
def decoding(path: StrPath) -> Iterator[None]:
    """Turn whatever a decoder raises into a complaint that names the file."""
    with naming(path):
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # decoders answer damaged bytes with errors of every type
            if isinstance(error, OSError) and error.filename:
                raise InputError(f"it cannot be opened ({error.strerror})") from error
            cause = str(error).partition("\n")[0]
            raise InputError(f"it is damaged or cut short ({cause}); copy or export it again") from error


def check_size(height: int, width: int, sample_bytes: int) -> None:
    """Refuse, from the header alone, what is past the limits. `sample_bytes` is the decoded size."""
    if not height * width * sample_bytes:
        raise InputError("it has no pixels")
    if height * width > MAX_PIXELS or sample_bytes > MAX_BYTES:
        raise InputError(
            f"it is {width} x {height} pixels and {sample_bytes / 2**30:.1f} GiB decoded; the limits are "
            f"{MAX_PIXELS // 10**6} megapixels and {MAX_BYTES >> 30} GiB, so cut it into tiles"
        )
