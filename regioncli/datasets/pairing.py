"""Pairing images with their regions and their ground truth, in any formats."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from regioncli.datasets.formats import Reader
from regioncli.datasets.model import Categories, Dataset, ImageRef, Images, RegionsRef, Sample, Search
from regioncli.datasets.registry import format_named, is_annotation_name, open_dataset
from regioncli.errors import UsageError
from regioncli.files.names import IMAGE_SUFFIXES, STATE_NAME, find_images, stem_key, suffix_of
from regioncli.files.signatures import foreign_content
from regioncli.settings.batch import MaskOptions


@dataclass(frozen=True)
class Sources:
    """The inputs as given, each a file or a folder. `images` is None if the data set `regions` brings its own.

    `mask_suffix` ends the stems of mask files, as in a_mask.png, and `image_suffix` those of images.
    """

    images: Path | None
    regions: Path | None = None
    truth: Path | None = None
    mask_suffix: str = ""
    image_suffix: str = ""

    def __post_init__(self) -> None:
        for name in ("mask_suffix", "image_suffix"):
            if Path(suffix := getattr(self, name)).suffix.lower() in IMAGE_SUFFIXES:
                object.__setattr__(self, name, stem_key(suffix))

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.images, self.regions, self.truth) if path]

    def shown(self, out: Path) -> dict[str, str]:
        """For a report."""
        named = {"images": self.images, "masks": self.regions, "truth": self.truth, "output": out}
        return {name: str(path) for name, path in named.items() if path}

    def open(self, skip: Sequence[Path] = ()) -> tuple[Dataset | None, Dataset | None]:
        """The regions and the truth, where given."""
        search = Search((self.mask_suffix,), [*skip, *self.paths], own_images=self.images is None)
        regions = open_dataset(self.regions, search) if self.regions else None
        truth = open_dataset(self.truth, replace(search, suffixes=(self.mask_suffix, ""))) if self.truth else None
        return format_named(regions.format).named_by(regions, truth) if regions and truth else regions, truth


class Unpaired(NamedTuple):
    """Why a sample cannot run. `status` is "skipped" or "failed"."""

    status: str
    message: str


@dataclass(frozen=True)
class Pairing:
    """Every image, then the regions that have none. Those that cannot run are in `unpaired`, by key."""

    samples: Sequence[Sample]
    unpaired: Mapping[str, Unpaired] = field(default_factory=dict)
    single: bool = False


def reader_of(dataset: Dataset, options: MaskOptions, categories: Categories | None = None) -> Reader:
    """`categories`, from the format's `classes`, number the labels of files that do not list them."""
    format = format_named(dataset.format)
    numbering = {"categories": categories} if categories and not format.one_file else {}
    return Reader(format, options, {**dataset.context, **numbering})


def refuse_unused_options(
    options: MaskOptions, suffix: str, *datasets: Dataset | None, usual_kind: str = "auto"
) -> None:
    """The options of mask files are wrong usage if none are read."""
    given = {
        "--mask-kind": options.kind != usual_kind,
        "--ignore": options.ignore is not None,
        "--letterbox": options.letterbox,
        "--mask-suffix": suffix,
    }
    read = [dataset for dataset in datasets if dataset]
    flag = next(filter(given.get, given), None)
    if flag and all(format_named(dataset.format).holds_objects for dataset in read):
        found = f"{read[0].path} holds {read[0].format} annotations" if read else "none are given"
        raise UsageError(f"{flag} is for masks, and {found}; leave it out")


def list_images(sources: Sources, regions: Dataset | None, skip: Sequence[Path] = ()) -> Images:
    """The images given, without the masks that lie among them; else those that the regions bring."""
    path = sources.images
    if path is None:
        if not (regions and regions.images):
            raise UsageError(f"{sources.regions} is no whole data set, such as a data.yaml; give IMAGES and MASKS")
        if sources.image_suffix:
            raise UsageError(f"--image-suffix is not used with a whole data set, as {sources.regions} is; leave it out")
        return regions.images
    if is_annotation_name(path):
        raise UsageError(f"{path} holds annotations; give the images first, and then the regions")
    if not path.is_dir():
        return Images(path.parent, [path.name], True, sources.image_suffix)
    names = find_images(path, skip=[*skip, *sources.paths], skip_outputs=True)
    if regions and not format_named(regions.format).holds_objects:
        if path.samefile(regions.path):
            if not (suffix := sources.mask_suffix):
                raise UsageError(f"{path} is given as both images and masks; to tell them apart give --mask-suffix")
            names = [name for name in names if not stem_key(name).endswith(suffix)]
        elif path.samefile(regions.path.parent) and regions.path.name in names:
            names.remove(regions.path.name)
    return Images(path, names, False, sources.image_suffix)


def partners(dataset: Dataset, images: Images) -> list[tuple[RegionsRef, str | None]]:
    """Each reference with its image's name, or None. Two single files pair whatever their names.

    Left out are stray files, and what an earlier run wrote inside the data set, unless they have an image.
    """
    format = format_named(dataset.format)
    if images.single and not format.one_file and dataset.path.is_file() and not dataset.images:
        return [(dataset.references[0], images.names[0])]
    pairs = format.match(dataset, images)
    if format.one_file or not dataset.path.is_dir():
        return pairs
    return [(each, name) for each, name in pairs if name or _is_meant(Path(each.path), dataset)]


def _is_meant(path: Path, dataset: Dataset) -> bool:
    inner = [folder for folder in path.parents if dataset.path in folder.parents]
    return format_named(dataset.format).recognise(path) and not any((up / STATE_NAME).exists() for up in inner)


def pair_up(images: Images, regions: Dataset | None, truth: Dataset | None = None) -> Pairing:
    """A sample for each image and each of its references."""
    truth_of = {name: reference for reference, name in partners(truth, images)} if truth else {}
    if truth and truth.image_ids:
        found = {reference.name: name for name, reference in truth_of.items() if name}
        images = replace(images, ids={key: found[name] for key, name in truth.image_ids.items() if name in found})
    regions_of: dict[str | None, list[RegionsRef]] = defaultdict(list)
    for reference, name in partners(regions, images) if regions else ():
        regions_of[name].append(reference)
    samples, unpaired, root, repeats = [], dict[str, Unpaired](), f"{images.root}{os.sep}", Counter[str]()

    def add(name: str, image: ImageRef | None, reference: RegionsRef | None, position: int = 0) -> str:
        key = name
        if reference and (reference.page or not image or len(regions_of[name]) > 1):
            repeats[name] += 1
            key = name if repeats[name] == 1 else f"{name} ({repeats[name]})"
        stem = name[: len(name) - len(suffix_of(name))].removesuffix(images.suffix)
        samples.append(Sample(key, stem, image, reference, truth_of.get(name) if image else None, position))
        return key

    holds = "annotations" if regions and format_named(regions.format).holds_objects else "mask"
    for position, name in enumerate(images.names):
        for reference in regions_of.get(name, ()):
            add(name, ImageRef(root + name), reference, position)
        if name not in regions_of:
            key = add(name, ImageRef(root + name), None)
            unpaired |= {key: Unpaired("skipped", f"it has no {holds}")} if regions else {}
    for reference in regions_of[None]:
        assert regions
        if format_named(regions.format).embeds_image(reference):
            add(reference.name, None, reference)
        elif not images.single:
            what = f"{reference.path}: {reference.name}" if reference.page else reference.path
            doubt = ", or several that it could mean" * (holds != "mask")
            unpaired[add(reference.name, None, reference)] = Unpaired(
                "failed", f"{what}: it has no image in {images.root}{doubt}"
            )
    if len(unpaired) == len(samples):
        raise UsageError(_why_no_pair(images, regions))
    if truth and not any(sample.truth for sample in samples):
        raise UsageError(
            f"no image in {images.root} has its truth in {truth.path}; they pair by relative path and stem"
        )
    return Pairing(samples, unpaired, images.single)


def _why_no_pair(images: Images, regions: Dataset | None) -> str:
    for folder in [images.root] * (not images.names) + ([regions.path] if regions and not regions.references else []):
        if complaint := foreign_content(folder):
            return complaint
    if not (images.names and regions):
        return f"{images.root}: it holds no images ({' '.join(sorted(IMAGE_SUFFIXES))})"
    found, image = f"no image in {images.root} has its regions in {regions.path}", stem_key(images.names[0])
    for stem in (stem_key(reference.name) for reference in regions.references):
        if image.startswith(stem) and image != stem:
            return f"{found}; to pair {images.names[0]} with {stem} give --image-suffix {image.removeprefix(stem)}"
    if regions.references and format_named(regions.format).holds_objects:
        return f"{found}: it asks for {regions.references[0].name}"
    return (
        f"{found}: {images.names[0]} would pair with {image}.png; for names like a_mask.png give --mask-suffix _mask, "
        "and for images like a_0000.png --image-suffix _0000"
    )
