"""A clip's frames, from a folder, a stack or a video file."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from regioncli.datasets.clips import Clip
from regioncli.errors import InputError
from regioncli.files.images import Picture, read_image
from regioncli.files.names import is_stack_name
from regioncli.files.stack_clips import StackClip
from regioncli.tracking.ahead import map_ahead

if TYPE_CHECKING:
    from regioncli.files.video import Video

_DECODING_THREADS = 3


class Frames:
    """`video` is None for a folder; else it has a length, `read(indices)`, `seconds`, `rate` and `fault`.

    A frame that cannot be read comes as the error that says why.
    """

    def __init__(self, clip: Clip, axes: str | None = None) -> None:
        self._clip, self._axes = clip, axes
        self.video: Video | StackClip | None = None
        if not clip.files and is_stack_name(clip.source):
            self.video = StackClip(Path(clip.source), axes)
        elif not clip.files:
            from regioncli.files import video

            self.video = video.Video(Path(clip.source))

    def __len__(self) -> int:
        return len(self.video or self._clip.files)

    def read(self, indices: range) -> Iterator[tuple[int, Picture | InputError]]:
        """Each frame that is not gone, with its index, decoded ahead of its use."""
        if self.video is None:
            present = (index for index in indices if not self._clip.is_gone(index))
            return map_ahead(lambda index: (index, self.one(index)), present, _DECODING_THREADS)
        images = self.video.read(indices)

        def decode(index: int) -> tuple[int, Picture | InputError]:
            name, pixels = f"{self._clip.source}, frame {index}", next(images)
            if pixels is None:
                return index, InputError(f"{name}: it is damaged")
            return index, pixels if isinstance(pixels, Picture) else Picture(pixels, name)

        return map_ahead(decode, indices)

    def one(self, index: int) -> Picture | InputError:
        """Of a frame that is gone, the copy that was kept."""
        if self.video and index >= 0:
            return next(self.read(range(index, index + 1)))[1]
        try:
            return read_image(self._clip.path(index), self._axes)
        except InputError as error:
            return error
