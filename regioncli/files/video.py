"""Read video files by frame number, either way, in bounded memory; write previews that play in a browser."""

import math
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from regioncli.errors import InputError
from regioncli.files.images import turn_upright
from regioncli.files.matroska import is_sound
from regioncli.files.signatures import foreign_format

USUAL_RATE = Fraction(25)
_BACKWARD_PIXELS = 32_000_000  # held at once: about 48 MB as decoded
# Playlists, manifests and name patterns are left out: they make FFmpeg open other files, or wait for them.
_SELF_CONTAINED = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,rm,wtv,dv,nut,ivf,obu,yuv4mpegpipe,h264,hevc,m4v,mjpeg,"
    "mpjpeg,jpeg_pipe,gif,apng,cine,ser,dhav"
)
_LAYOUTS = ("rgb24", "rgb48le", "gray10le", "gray12le", "gray16le")
_UNKNOWN = -(2**63)  # FFmpeg's own mark for a missing time
_REPEAT_BYTES = 8  # a packet this small only says that the picture stays
_TICKS_A_SECOND = 10_000
_SMPTE_170M = 6  # the colour matrix that the encoder's input is converted with
# Before version 19, which has no such option, PyAV refuses a file whose tags are not UTF-8.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


class Video:
    """A clip, decoded once on opening, because headers often miscount frames.

    `seconds` has each frame's time from the first. `fault` says why frames are missing, if any are. `aspect` is an
    upright pixel's width over its height.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fault: str | None = None
        self._pixels = 1
        with self._opened() as container:
            stream = container.streams.video[0]
            rate = stream.guessed_rate or stream.average_rate or USUAL_RATE
            self.rate = Fraction(rate.numerator, rate.denominator)
            aspect = stream.sample_aspect_ratio or 1
            self.aspect = Fraction(aspect.numerator, aspect.denominator)
            sent: list[int] = []
            self._stamps: list[int | None] = []
            stamps: list[int] = []
            for frame in self._decoded(container, sent):
                self._stamps.append(frame.pts if frame else None)
                if frame and not stamps and _orientation(frame) > 4:
                    self.aspect = 1 / self.aspect
                if frame:
                    stamps.append(_UNKNOWN if frame.pts is None else frame.pts)
            tick = stream.time_base
        if not stamps:
            raise InputError(f"{path}: no frame of the video can be read; it is empty, damaged or cut short")
        self._index_of: dict[int, int] = {}
        self.seconds = [float(index / self.rate) for index in range(len(self._stamps))]
        if tick and _UNKNOWN not in stamps and all(early < late for early, late in pairwise(stamps)):
            last = stamps[-1]
            stamps = sorted([*stamps, *_lost(stamps, sent, has_errors=None in self._stamps and not self.fault)])
            self._stamps, self._index_of = [*stamps], {stamp: index for index, stamp in enumerate(stamps)}
            self._last_decoded = self._index_of[last]
            self.seconds = [float((stamp - stamps[0]) * tick) for stamp in stamps]
        elif len(self._stamps) < len(sent) < 1.5 * len(self._stamps):  # twice as many would be interlaced fields
            self.fault = self.fault or f"{path}: the video is damaged: some frames cannot be decoded; copy it again"

    def __len__(self) -> int:
        return len(self._stamps)

    def read(self, indices: range) -> Iterator[np.ndarray | None]:
        """Upright frames, or None for one that is damaged. `indices` steps by 1 or -1.

        They are RGB of 8 bits, or of 16 if the video is deeper. Deep grey has one band, with its own values.
        """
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
        wanted, last = indices.start, -1
        with self._opened() as container:
            if seeking:
                container.seek(self._stamps[wanted] or 0, stream=container.streams.video[0])
            for place, frame in enumerate(self._decoded(container)):
                index = place if not self._index_of else self._index_of.get(frame.pts or 0, -1) if frame else -1
                if index > wanted and seeking and last < 0:
                    break  # seeking may land past the frame asked for
                while wanted <= index:
                    yield frame if frame and wanted == index and not frame.is_corrupt else None
                    if (wanted := wanted + 1) == indices.stop:
                        return
                last = max(last, index)
        if seeking:
            yield from self._run(range(wanted, indices.stop), may_seek=False)
        elif self._index_of and last >= self._last_decoded:
            yield from [None] * (indices.stop - wanted)
        else:
            raise InputError(f"{self.path}: the video changed while it was being read; run again")

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        if complaint := foreign_format(self.path):
            raise InputError(f"{self.path}: {complaint}")
        try:
            options = {"format_whitelist": _SELF_CONTAINED}
            with av.open(str(self.path.absolute()), container_options=options, **_LENIENT_TAGS) as container:
                if not container.streams.video or container.streams.video[0].codec_context is None:
                    raise InputError(f"{self.path}: the file holds no video that can be decoded")
                yield container
        except av.FFmpegError as error:
            raise InputError(
                f"{self.path}: cannot be read as a video ({error.strerror}); "
                "it may be empty, damaged, cut short, or only a list of other files"
            ) from error

    def _decoded(self, container: InputContainer, sent: list[int] | None = None) -> Iterator[av.VideoFrame | None]:
        """The frames, with None for a packet that fails. `sent` gets the times of the packets that hold a picture."""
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
                if packet.stream_index == stream.index:
                    packets += 1
                    if sent is not None and not packet.is_discard and packet.size > _REPEAT_BYTES:
                        sent.append(_UNKNOWN if packet.pts is None else packet.pts)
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
        if "matroska" in container.format.name:
            return not is_sound(self.path)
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


def _lost(decoded: list[int], sent: list[int], has_errors: bool) -> list[int]:
    """The times of the packets that gave no frame where one is due.

    Hidden reference frames and second fields give none either, but they leave no gap. Nor is anything lost before a
    recording's first keyframe. Only if the decoder `has_errors` do packets beyond the two ends count.
    """
    step = float(np.median(np.diff(decoded))) if len(decoded) > 1 else 0
    lost, before = [], -np.inf
    for stamp in sorted({*sent} - {*decoded, _UNKNOWN}):
        place = bisect(decoded, stamp)
        neighbors = [before, *decoded[max(place - 1, 0) : place + 1]]
        if (has_errors or 0 < place < len(decoded)) and min(abs(stamp - other) for other in neighbors) > 0.6 * step:
            lost.append(before := stamp)
    return lost


def _orientation(frame: av.VideoFrame) -> int:
    """The EXIF code that does what the frame's display matrix does."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(a) >= abs(b):
        return {(False, False): 1, (True, False): 2, (True, True): 3, (False, True): 4}[a < 0, d < 0]
    return {(False, False): 5, (False, True): 6, (True, True): 7, (True, False): 8}[b < 0, c < 0]


def _upright(frame: av.VideoFrame | None) -> np.ndarray | None:
    if frame is None:
        return None
    bands = frame.format.components
    layout = "rgb24" if bands[0].bits <= 8 else f"gray{bands[0].bits}le" if len(bands) == 1 else "rgb48le"
    return turn_upright(frame.to_ndarray(format=layout if layout in _LAYOUTS else "gray16le"), _orientation(frame))


@contextmanager
def mp4_writer(
    path: Path, rate: Fraction, shape: tuple[int, int], like: Video | None = None
) -> Iterator[Callable[[np.ndarray], None]]:
    """Give a function that appends an RGB frame of `shape`. Odd sides gain a pixel, as browsers' H.264 needs.

    The frames have the times and the shape of pixel that they have in the video `like`, if there is one.
    """
    margins, rate = [(0, shape[0] % 2), (0, shape[1] % 2), (0, 0)], rate.limit_denominator(1001)
    tick = 1 / rate / math.ceil(_TICKS_A_SECOND / rate)
    times: Iterator[float | Fraction] = iter(like.seconds) if like else (index / rate for index in count())
    with av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", rate, {"preset": "superfast", "crf": "21"})
        codec = stream.codec_context
        codec.height, codec.width = (side + side % 2 for side in shape)
        codec.pix_fmt, codec.colorspace = "yuv420p", _SMPTE_170M
        stream.time_base = codec.time_base = tick
        codec.sample_aspect_ratio = like.aspect if like else Fraction(1)

        def write(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = packet.duration or round(1 / rate / tick)
                container.mux(packet)

        def append(image: np.ndarray) -> None:
            frame = av.VideoFrame.from_ndarray(np.pad(image, margins, "edge"), format="rgb24")
            frame.pts, frame.time_base = round(next(times) / tick), tick
            write(frame)

        yield append
        write(None)
