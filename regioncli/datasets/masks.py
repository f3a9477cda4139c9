"""Mask files: a label map for each image. Listing them loads no numeric library."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regioncli.datasets.formats import Format
from regioncli.datasets.model import Categories, Dataset, Fragment, Note, Output, RegionsRef, Sample, Search
from regioncli.datasets.stacks import read_plane
from regioncli.errors import InputError
from regioncli.files.names import MASK_SUFFIXES, NIFTI_SUFFIXES, find_images, stem_key, suffix_of
from regioncli.settings.batch import MaskOptions

if TYPE_CHECKING:
    from regioncli.datasets.regions import Regions
    from regioncli.files.images import Picture


class Masks(Format):
    name = "png"
    suffixes = (*MASK_SUFFIXES, *NIFTI_SUFFIXES)
    holds_objects = False

    def index(self, path: Path, search: Search) -> Dataset:
        """In a folder, only files whose stems end in one of the search's suffixes count, and they go by the rest."""
        if not path.is_dir():
            return Dataset(self.name, path, [RegionsRef(_without(search.suffixes[0], path.name), str(path))])
        references = []
        for name in find_images(path, skip=search.skip):
            suffix = next((each for each in search.suffixes if not each or stem_key(name).endswith(each)), None)
            if suffix is not None:
                references.append(RegionsRef(_without(suffix, name), f"{path}{os.sep}{name}"))
        return Dataset(self.name, path, references)

    def classes(self, dataset: Dataset, options: MaskOptions) -> Categories:
        """Colours are numbered in the order of their names, #rrggbb, over all the files."""
        from regioncli.files.masks import read_mask
        from regioncli.mask_kinds import distinct

        colors: set[int] = set()
        for path in filter(_may_hold_colors, (reference.path for reference in dataset.references)):
            with suppress(InputError):  # it fails later, by itself
                mask = read_mask(path, None, options)
                if mask.coding.colors is not None and mask.kind == "ids" and mask.values.itemsize >= 4:
                    colors |= set(distinct(mask.values).tolist()) - {0, mask.void}
        return {str(color): (number, f"#{color:06x}") for number, color in enumerate(sorted(colors))}

    def read(
        self, reference: RegionsRef, image: "Picture | None", options: MaskOptions, context: Mapping[str, Any]
    ) -> "Regions":
        from regioncli.datasets.regions import Regions
        from regioncli.files.masks import read_mask

        if reference.page:
            return read_plane(reference, image, options)
        mask = read_mask(reference.path, image, options)
        return Regions.of_mask(mask, format=self.name, categories=context.get("categories", {}))

    def paths(self, sample: Sample, output: Output) -> Sequence[str]:
        """NIfTI stays NIfTI, and nothing else becomes it unasked."""
        paths, own = super().paths(sample, output), suffix_of(sample.regions.path) if sample.regions else ""
        if output.file or own not in NIFTI_SUFFIXES:
            return paths[: len(MASK_SUFFIXES)]
        return [path for path in paths if path.endswith(own)]

    def encode(self, regions: "Regions", sample: Sample, image: "Picture", output: Output) -> Fragment:
        from regioncli.files.codings import encode_mask

        if regions.verbatim and regions.format == self.name and sample.regions:
            suffix = suffix_of(sample.regions.path).lower().replace(".tiff", ".tif")
            for path in (path for path in self.paths(sample, output) if path.lower().endswith(suffix)):
                return Fragment({path: Path(sample.regions.path).read_bytes()})
        mask, notes = regions.as_mask(), {}
        if regions.mask is None:
            mask = replace(mask, coding=replace(mask.coding, geo=image.geo, calibration=image.calibration))
            values = {at: value for value, at in enumerate(regions.painted(), 1)}
            for at, item in enumerate(regions.objects):
                void = item.has_area and (item.tag.void or item.tag.crowd)
                message = "it is written as void" if void else ""
                notes[at] = Note(message, not void and at not in values, mask.void if void else values.get(at))
        return Fragment(dict([encode_mask(mask.ids, mask.coding, self.paths(sample, output))]), notes=notes)


def _without(suffix: str, name: str) -> str:
    return stem_key(name).removesuffix(suffix) + suffix_of(name) if suffix else name


def _may_hold_colors(path: str) -> bool:
    """Grey and palette PNG files tell by their header that they do not."""
    with suppress(OSError), Path(path).open("rb") as file:
        head = file.read(26)
        return not head.startswith(b"\x89PNG") or head[25:] in (b"\2", b"\6")
    return False


FORMAT = Masks()
