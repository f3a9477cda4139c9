"""Read video files by frame number, either way, in bounded memory; write previews that play in a browser."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from regioncli.errors import InputError

USUAL_RATE = Fraction(25)
_BACKWARD_PIXELS = 32_000_000  # held at once: about 48 MB as decoded
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_SMPTE_170M = 6  # the colour matrix that the encoder's input is converted with
# Before version 19, which has no such option, PyAV refuses a file whose tags are not UTF-8.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


class Video:
    """A clip, decoded once on opening, because headers often miscount frames.

    `seconds` has each frame's time from the first. `fault` says why the file ends early, if it does.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fault: str | None = None
        self._pixels = 1
        with self._opened() as container:
            stream = container.streams.video[0]
            rate = stream.guessed_rate or stream.average_rate or USUAL_RATE
            self.rate = Fraction(rate.numerator, rate.denominator)
            self._stamps = [frame.pts if frame else None for frame in self._decoded(container)]
            tick = stream.time_base
        if not self._stamps:
            raise InputError(f"{path}: no frame of the video can be read; it is empty, damaged or cut short")
        stamps = [stamp for stamp in self._stamps if stamp is not None]
        is_timed = len(stamps) == len(self._stamps) and all(early < late for early, late in pairwise(stamps))
        self._index_of = {stamp: index for index, stamp in enumerate(stamps)} if is_timed else {}
        if is_timed and tick:
            self.seconds = [float((stamp - stamps[0]) * tick) for stamp in stamps]
        else:
            self.seconds = [float(index / self.rate) for index in range(len(self._stamps))]

    def __len__(self) -> int:
        return len(self._stamps)

    def read(self, indices: range) -> Iterator[np.ndarray | None]:
        """Upright RGB frames, or None for one that is damaged. `indices` steps by 1 or -1."""
        if indices.step > 0:
            yield from map(_upright, self._run(indices))
            return
        length = max(2, _BACKWARD_PIXELS // self._pixels)
        for start in range(0, len(indices), length):
            held = list(self._run(indices[start : start + length][::-1]))
            while held:
                yield _upright(held.pop())

    def _run(self, indices: range, may_seek: bool = True) -> Iterator[av.VideoFrame | None]:
        if not indices:
            return
        seeking = may_seek and indices.start > 0 and bool(self._index_of)
        wanted = indices.start
        with self._opened() as container:
            if seeking:
                container.seek(self._stamps[wanted] or 0, stream=container.streams.video[0])
            for count, frame in enumerate(self._decoded(container)):
                index = self._index_of.get(frame.pts or 0, -1) if seeking and frame else -1 if seeking else count
                if index > wanted:
                    break
                if index == wanted:
                    yield frame
                    if (wanted := wanted + 1) == indices.stop:
                        return
        if not seeking:
            raise InputError(f"{self.path}: the video changed while it was being read; run again")
        # Seeking may land past the frame asked for.
        yield from self._run(range(wanted, indices.stop), may_seek=False)

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        try:
            with av.open(str(self.path.absolute()), **_LENIENT_TAGS) as container:
                if not container.streams.video or container.streams.video[0].codec_context is None:
                    raise InputError(f"{self.path}: the file holds no video that can be decoded")
                yield container
        except av.FFmpegError as error:
            raise InputError(
                f"{self.path}: cannot be read as a video ({error.strerror}); it may be empty, damaged or cut short"
            ) from error

    def _decoded(self, container: InputContainer) -> Iterator[av.VideoFrame | None]:
        stream = container.streams.video[0]
        reached, packets, is_whole = 0.0, 0, True
        try:
            for packet in container.demux():
                if packet.is_corrupt:
                    is_whole = False
                    break
                if not packet.size:
                    continue
                stamp = packet.dts if packet.pts is None or container.format.name == "avi" else packet.pts
                if stamp is not None:
                    reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream.index == stream.index:
                    packets += 1
                    yield from self._frames_of(stream, packet)
        except av.FFmpegError:
            is_whole = False
        if is_whole and not self._ends_early(container, packets, reached):
            yield from self._frames_of(stream, None)
        else:
            # The frames still inside the decoder may have lost their predecessors, and so their numbers.
            self.fault = f"{self.path}: the video is cut short or damaged: it has {reached:.2f} seconds; copy it again"

    def _ends_early(self, container: InputContainer, packets: int, seconds: float) -> bool:
        """Whether the header promises more than was read, by the most exact promise that it makes."""
        stream = container.streams.video[0]
        missing = (container.duration or 0) / av.time_base - seconds
        if "matroska" in container.format.name and (size := _matroska_size(self.path)):
            # In a file of the right size, only damage hides more than the last frame's unstated length.
            return self.path.stat().st_size < size or missing > max(3 / float(self.rate), 0.5)
        if 0 < stream.frames <= packets:
            return False
        if container.format.name == "avi":  # FFmpeg shortens the duration of a cut AVI to match
            tick = float(stream.time_base or 0)
            return stream.frames * tick - seconds > 1 / float(self.rate) - tick / 2
        # Edit lists and repeated frames leave whole files with fewer packets than frames.
        return missing > max(1.5 / self.rate, 0.1)

    def _frames_of(self, stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame] | list[None]:
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            return [None]
        self._pixels = max([self._pixels, *(frame.width * frame.height for frame in frames)])
        return frames


def _matroska_size(path: Path) -> int | None:
    """The length in bytes that a WebM file declares; None for a live recording, which declares none."""
    with path.open("rb") as file:
        before, mark, after = file.read(256).partition(_MATROSKA_SEGMENT)
    width = 9 - int.from_bytes(after[:1]).bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(after[:width]) & unknown
    return len(before + mark) + width + size if mark and size != unknown else None


def _upright(frame: av.VideoFrame | None) -> np.ndarray | None:
    if frame is None:
        return None
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


@contextmanager
def mp4_writer(path: Path, rate: Fraction, shape: tuple[int, int]) -> Iterator[Callable[[np.ndarray], None]]:
    """Give a function that appends an RGB frame of `shape`. Odd sides gain a pixel, as browsers' H.264 needs."""
    margins = [(0, shape[0] % 2), (0, shape[1] % 2), (0, 0)]
    with av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", rate.limit_denominator(1001), {"preset": "superfast", "crf": "21"})
        stream.height, stream.width = (side + side % 2 for side in shape)
        stream.pix_fmt = "yuv420p"
        stream.codec_context.colorspace = _SMPTE_170M

        def append(image: np.ndarray) -> None:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.pad(image, margins, "edge"), format="rgb24")))

        yield append
        container.mux(stream.encode())
