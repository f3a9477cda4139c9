"""A clip's masks as the planes of one TIFF or NIfTI file. Planning for other files loads no numeric library."""

import base64
import io
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regioncli.datasets.formats import Format
from regioncli.datasets.model import Categories, Content, Dataset, Fragment, Images, Output, Page, RegionsRef, Sample
from regioncli.errors import InputError, UsageError
from regioncli.files.ledger import digest_of
from regioncli.files.names import is_stack_name
from regioncli.settings.batch import MaskOptions

if TYPE_CHECKING:
    import numpy as np

    from regioncli.datasets.regions import Regions
    from regioncli.files.images import Picture
    from regioncli.files.mask_stacks import MaskStack


def by_plane(dataset: Dataset, frames: Images, options: MaskOptions, drawn_only: bool) -> Dataset:
    """A stack of masks as a reference for each plane, named like its frame. Any other data set stays as it is.

    A reference's page has its plane's digest, so that redrawing one keyframe leaves the far frames as they are.
    """
    masks = _opened(str(dataset.path), options) if dataset.path.is_file() else None
    if masks is None:
        return dataset
    from regioncli.files.stacks import open_images_under

    if frames.root.is_file() and is_stack_name(frames.root):
        open_images_under(masks.stack, frames.root, options.axes).close()
    elif frames.names and len(frames.names) != len(masks):
        raise UsageError(f"{dataset.path} has {masks.stack}, but {frames.root} has {len(frames.names)} frames")
    if drawn_only and not masks.drawn:
        raise InputError(f"{dataset.path}: all its planes are empty; mark a region to follow")
    references = []
    for index in masks.drawn if drawn_only else range(len(masks)):
        name = frames.names[index] if frames.names else f"{index:05d}.png"
        page = Page(name, masks.stack.size, [digest_of(masks[index].tobytes()), masks.void], place=index)
        references.append(RegionsRef(name, str(dataset.path), page))
    return replace(dataset, references=references)


def read_plane(reference: RegionsRef, image: "Picture | None", options: MaskOptions) -> "Regions":
    """One of the planes that `by_plane` listed."""
    from regioncli.datasets.regions import Regions

    masks = _opened(reference.path, options)
    assert masks and reference.page and reference.page.place is not None
    if image and image.pixels.shape[:2] != masks.stack.size:
        height, width = image.pixels.shape[:2]
        raise InputError(f"{reference.path}: it has {masks.stack}, but {image.path} is {width} x {height}")
    return Regions.of_mask(masks.mask(reference.page.place))


def _opened(path: str, options: MaskOptions) -> "MaskStack | None":
    """Opening reads a stack through, so it is done once for all its planes."""
    return _open_version(path, options, Path(path).stat().st_ctime_ns) if is_stack_name(path) else None


@lru_cache(maxsize=2)
def _open_version(path: str, options: MaskOptions, version: int) -> "MaskStack | None":
    from regioncli.files.mask_stacks import open_masks

    return open_masks(path, options)


@dataclass
class Stacks(Format):
    """Writes a clip of `frames` as one file, laid out like the stack `masks`, else like the stack of frames."""

    frames: Images
    masks: Path
    options: MaskOptions

    name = "stack"
    suffixes = (".tif",)
    one_file = True
    holds_objects = False

    def __post_init__(self) -> None:
        self._places = {name: index for index, name in enumerate(self.frames.names)}
        if any("/" in name for name in self._places):
            raise UsageError(f"{self.frames.root} has subfolders, and a stack holds one clip; give a folder to -o")

    def encode(self, regions: "Regions", sample: Sample, image: "Picture", output: Output) -> Fragment:
        import numpy as np

        ids = regions.as_mask().ids
        np.save(buffer := io.BytesIO(), ids * np.uint8(255) if ids.dtype == bool else ids)
        packed = base64.b64encode(zlib.compress(buffer.getvalue())).decode()
        return Fragment(part=json.dumps([sample.key if self._places else sample.image and sample.image.index, packed]))

    def reference_of(self, part: str) -> RegionsRef:
        return RegionsRef("", "", Page("", None, [part]))

    def read(
        self, reference: RegionsRef, image: "Picture | None", options: MaskOptions, context: Mapping[str, Any]
    ) -> "Regions":
        from regioncli.datasets.regions import Regions

        assert reference.page
        return Regions.of_ids(_unpacked(reference.page.entries[0]))

    def assemble(
        self, parts: Iterable[str], source: Dataset | None, categories: Categories, output: Output
    ) -> Mapping[str, Content]:
        places = {self._places.get(frame := json.loads(part)[0], frame): part for part in parts}
        return {str(output.file): partial(self._write, places, str(output.file))}

    def _write(self, parts: Mapping[int, str], name: str, path: Path) -> None:
        """A frame that failed has an empty plane, so that the others keep their places."""
        import numpy as np

        from regioncli.files.planes import Layout
        from regioncli.files.stacks import open_stack, write_stack

        first, count = _unpacked(parts[min(parts)]), len(self._places) or max(parts) + 1

        def planes(length: int) -> Iterator[np.ndarray]:
            return (_unpacked(parts[index]) if index in parts else np.zeros_like(first) for index in range(length))

        masks = _opened(str(self.masks), self.options) if self.masks.is_file() else None
        if masks and len(masks) >= count:
            masks.write(path, name, planes(len(masks)))
            return
        dtype = np.result_type(*{_unpacked(part).dtype for part in parts.values()})
        with ExitStack() as held:
            stack = open_stack(self.frames.root, self.options.axes) if is_stack_name(self.frames.root) else None
            like = held.enter_context(stack) if stack else Layout("TYX", (count, *first.shape), dtype)
            write_stack(path, name, planes(len(like)), like, dtype)


def _unpacked(part: str) -> "np.ndarray":
    import numpy as np

    return np.load(io.BytesIO(zlib.decompress(base64.b64decode(json.loads(part)[1]))))


def refuse_unused_axes(options: MaskOptions, images: Images, *datasets: Dataset | None) -> None:
    masks = (reference.path for dataset in datasets if dataset for reference in dataset.references)
    names = chain([str(images.root)], images.names, masks)
    if options.axes and not any(is_stack_name(name) or name.lower().endswith(".npy") for name in names):
        raise UsageError("--axes is for TIFF, NIfTI and .npy files, and the input has none; leave it out")
