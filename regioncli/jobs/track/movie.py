"""The overlay of a whole clip as a video. It is made from the finished frames, whichever run made them."""

from pathlib import Path

import numpy as np

from regioncli.datasets.frames import Frames
from regioncli.files.images import Picture
from regioncli.files.video import USUAL_RATE, Video, mp4_writer
from regioncli.jobs.store import Record
from regioncli.jobs.track.products import Products
from regioncli.jobs.track.progress import Progress
from regioncli.reports.pictures import overlay
from regioncli.tracking.ahead import map_ahead

_DRAWING_THREADS = 3


def write_movie(frames: Frames, shape: tuple[int, int], progress: Progress, products: Products, path: Path) -> None:
    """An unusable frame shows the one before it, so that the rest keep their times."""

    def draw(frame: tuple[int, object, Record]) -> np.ndarray | None:
        index, picture, record = frame
        if not isinstance(picture, Picture) or picture.pixels.shape[:2] != shape:
            return None
        ids = products.written(index, picture, record)
        return overlay(picture.pixels, None, [] if ids is None else ids)

    finished = (
        (index, picture, progress.store.record(progress.clip.frame_name(index)))
        for index, picture in frames.read(range(len(frames)))
    )
    rate, shown = frames.video.rate if frames.video else USUAL_RATE, np.zeros((*shape, 3), np.uint8)
    with mp4_writer(path, rate, shape, frames.video if isinstance(frames.video, Video) else None) as append:
        for drawn in map_ahead(draw, finished, _DRAWING_THREADS):
            append(shown := shown if drawn is None else drawn)
