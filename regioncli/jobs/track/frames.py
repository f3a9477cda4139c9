"""A clip's frames, from a folder or a video file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from regioncli.errors import InputError
from regioncli.files.images import Picture, read_image
from regioncli.jobs.track.plan import Clip
from regioncli.tracking.ahead import map_ahead

_DECODING_THREADS = 3


@dataclass(frozen=True)
class Unreadable:
    path: str
    message: str


class Frames:
    """`video` is None for a folder."""

    def __init__(self, clip: Clip) -> None:
        self._clip = clip
        self.video = None
        if not clip.files:
            from regioncli.files.video import Video

            self.video = Video(Path(clip.source))

    def __len__(self) -> int:
        return len(self.video or self._clip.files)

    def read(self, indices: range) -> Iterator[tuple[int, Picture | Unreadable]]:
        """Each frame with its index, decoded ahead of its use."""
        if self.video is None:
            return map_ahead(lambda index: (index, self._read_file(index)), indices, _DECODING_THREADS)
        images = self.video.read(indices)

        def decode(index: int) -> tuple[int, Picture | Unreadable]:
            name, pixels = f"{self._clip.source}, frame {index}", next(images)
            return index, Unreadable(name, f"{name}: it is damaged") if pixels is None else Picture(pixels, name)

        return map_ahead(decode, indices)

    def one(self, index: int) -> Picture | Unreadable:
        return self._read_file(index) if index < 0 or not self.video else next(self.read(range(index, index + 1)))[1]

    def _read_file(self, index: int) -> Picture | Unreadable:
        try:
            return read_image(self._clip.path(index))
        except InputError as error:
            return Unreadable(self._clip.path(index), str(error))
