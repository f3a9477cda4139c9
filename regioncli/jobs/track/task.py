"""What to do with a clip, and where its outputs go, as plain values."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from regioncli.files.names import MASK_SUFFIXES
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.pictures import with_previews
from regioncli.jobs.track.plan import Clip
from regioncli.jobs.track.progress import Progress, open_progress
from regioncli.settings.annotations import AnnotationSettings
from regioncli.settings.batch import MaskOptions
from regioncli.settings.pictures import PictureOptions

FRAME_SUFFIXES = {"png": MASK_SUFFIXES, "yolo": (".txt",), "labelme": (".json",)}


@dataclass(frozen=True)
class Outputs:
    """`folder` holds the state and, unless the `format` has one file for all, a file for each frame.

    `movie` is the overlay as an mp4 file.
    """

    folder: Path
    format: str
    pictures: PictureOptions
    movie: Path | None

    def masks(self, stem: str) -> list[str]:
        """The paths that a frame's mask may take."""
        return [f"{self.folder / stem}{suffix}" for suffix in FRAME_SUFFIXES.get(self.format, ())]

    def picture_item(self, stem: str) -> Item:
        """A frame as an item whose outputs are its pictures."""
        paths = tuple(f"{folder / stem}.png" for folder in self.pictures.folders.values())
        return with_previews([Item(stem, outputs=paths)], self.pictures)[0]


@dataclass(frozen=True)
class TrackTask:
    """An item's `detail` is its clip."""

    settings: Any
    masks: MaskOptions
    annotations: AnnotationSettings
    outputs: Outputs
    force: bool = False

    def __call__(self, item: Item) -> Outcome:
        with self.open_progress(item.detail) as progress:
            if not progress.is_finished(self.outputs.movie):
                from regioncli.jobs.track.run import ClipRun

                ClipRun(item.detail, self, progress).run()
            return Outcome(list(progress.rows()))

    def open_progress(self, clip: Clip, dry_run: bool = False) -> AbstractContextManager[Progress]:
        # The output folder may be moved, and the movie is made from finished frames.
        recipe = repr(replace(self, outputs=replace(self.outputs, folder=Path(), movie=None), force=False))
        return open_progress(clip, self.outputs.folder / clip.name, recipe, self.force, dry_run)
