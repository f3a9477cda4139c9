"""The overlay of a whole clip as a video. It is made from the finished frames, whichever run made them."""

from pathlib import Path

import numpy as np

from regioncli.files.images import Picture
from regioncli.files.video import USUAL_RATE, mp4_writer
from regioncli.jobs.track.frames import Frames
from regioncli.jobs.track.mask_files import MaskFiles
from regioncli.jobs.track.progress import Progress
from regioncli.reports.pictures import overlay
from regioncli.reports.tables import Row
from regioncli.tracking.ahead import map_ahead

_DRAWING_THREADS = 3


def write_movie(path: Path, frames: Frames, shape: tuple[int, int], progress: Progress, masks: MaskFiles) -> None:
    """An unusable frame shows the one before it, so that the rest keep their times."""

    def draw(frame: tuple[int, object, list[Row]]) -> np.ndarray | None:
        index, picture, rows = frame
        if not isinstance(picture, Picture) or picture.pixels.shape[:2] != shape:
            return None
        return overlay(picture.pixels, None, masks.written(index, picture, rows))

    finished = ((index, picture, progress.rows_of(index)) for index, picture in frames.read(range(len(frames))))
    rate, shown = frames.video.rate if frames.video else USUAL_RATE, np.zeros((*shape, 3), np.uint8)
    progress.ledger.check_replaceable(path)
    with progress.ledger.writing(path) as draft, mp4_writer(draft, rate, shape) as append:
        for drawn in map_ahead(draw, finished, _DRAWING_THREADS):
            append(shown := shown if drawn is None else drawn)
