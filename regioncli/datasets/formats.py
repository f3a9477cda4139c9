"""What every format does. A format is a module whose `FORMAT` is an instance of a subclass, named in `registry.py`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regioncli.datasets.model import (
    Categories,
    Content,
    Dataset,
    Fragment,
    Images,
    Output,
    RegionsRef,
    Sample,
    Search,
    Size,
)
from regioncli.datasets.names import find_files, match_stems
from regioncli.settings.batch import MaskOptions

if TYPE_CHECKING:
    from regioncli.datasets.regions import Object, Regions
    from regioncli.files.images import Picture


class Format(ABC):
    """Only `read` and `encode` must be written; the rest suits a folder with one file for each image.

    `read` and `encode` run in workers, the others in the planner. `suffixes` are those that it writes.
    """

    name: str
    suffixes: tuple[str, ...]
    one_file = False  # whether one file covers many images
    holds_objects = True  # else it holds label maps
    states_size = True  # whether `read` can do without an image
    lists_empty = True  # whether it can say that an image has no regions
    for_video: str | None = None  # the format that stands in for this one if the frames are a video's

    def recognise(self, path: Path) -> bool:
        """Whether a file that has one of this format's suffixes is in this format."""
        return True

    def index(self, path: Path, search: Search) -> Dataset:
        """List the regions in a file or folder, without drawing them."""
        if not path.is_dir():
            return Dataset(self.name, path, [RegionsRef(path.name, str(path))])
        names = find_files(path, self.suffixes, search.skip)
        return Dataset(self.name, path, [RegionsRef(name, f"{path}{os.sep}{name}") for name in names])

    def classes(self, dataset: Dataset, options: MaskOptions) -> Categories:
        """All the classes, for another format that numbers them. This may read every file."""
        return dataset.categories

    def match(self, dataset: Dataset, images: Images) -> list[tuple[RegionsRef, str | None]]:
        """Each reference with the name of its image, or None."""
        return match_stems(dataset.references, images)

    def named_by(self, dataset: Dataset, truth: Dataset) -> Dataset:
        """The data set with the names that its ground truth has for the classes, if it knows those by id alone."""
        return dataset

    def ended_tracks(self, sample: Sample, context: Mapping[str, Any]) -> set[str]:
        """The tracks that are marked as not showing in a frame."""
        return set()

    def is_keyframe(self, reference: RegionsRef) -> bool:
        """Whether it marks anything to track from. Annotation tools list unmarked frames too."""
        return True

    def embeds_image(self, reference: RegionsRef) -> bool:
        """Whether `embedded_image` can stand in for a missing image file."""
        return False

    def embedded_image(self, reference: RegionsRef) -> "Picture":
        raise NotImplementedError(f"{self.name} embeds no images")

    def stand_in(self, references: Sequence[RegionsRef]) -> "Picture | None":
        """A blank image on which to compare regions that state no size, if they cannot do without one."""
        return None

    @abstractmethod
    def read(
        self, reference: RegionsRef, image: "Picture | None", options: MaskOptions, context: Mapping[str, Any]
    ) -> "Regions":
        """The regions, fitted to the upright `image` if there is one. `context` is the data set's."""

    def paths(self, sample: Sample, output: Output) -> Sequence[str]:
        """The paths that a sample's own file may take, the usual one first."""
        if self.one_file:
            return ()
        if output.file:
            return (str(output.file),)
        stem = f"{output.path}{os.sep}{sample.stem}" if output.path.parts else sample.stem
        return [stem + suffix for suffix in self.suffixes]

    def as_written(self, item: "Object", size: Size, output: Output) -> "Object":
        """A changed object with the pixels that it will have once encoded, so that a report speaks of those."""
        return item

    @abstractmethod
    def encode(self, regions: "Regions", sample: Sample, image: "Picture", output: Output) -> Fragment:
        """Encode regions that may have come from any format. It writes nothing."""

    def reference_of(self, part: str) -> RegionsRef | None:
        """A fragment's part as something to `read`, for a format whose samples have no files of their own."""
        return None

    def shared_paths(self, source: Dataset | None, output: Output) -> Sequence[Path]:
        """The files that `assemble` makes."""
        return [output.file] if self.one_file and output.file else []

    def assemble(
        self, parts: Iterable[str], source: Dataset | None, categories: Categories, output: Output
    ) -> Mapping[str, Content]:
        """The files that cover all the images, from the fragments' parts, in order, and the input's classes."""
        return {}


@dataclass(frozen=True)
class Reader:
    """A format with all that it needs to read one data set's references, in any process."""

    format: Format
    options: MaskOptions
    context: Mapping[str, Any] = field(default_factory=dict)

    def read(self, reference: RegionsRef, image: "Picture | None" = None) -> "Regions":
        return self.format.read(reference, image, self.options, self.context)
