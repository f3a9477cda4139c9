"""Pairing images with masks and truth, and naming their outputs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from regioncli.errors import UsageError
from regioncli.files.names import IMAGE_SUFFIXES, MASK_SUFFIXES, find_images, stem_key
from regioncli.jobs.batch import Destination
from regioncli.jobs.items import Item
from regioncli.jobs.ledger import state_beside


@dataclass(frozen=True)
class Sources:
    """The inputs as given: each a file or a folder. `mask_suffix` ends the stems of masks, as in a_mask.png."""

    images: Path
    masks: Path | None = None
    truth: Path | None = None
    mask_suffix: str = ""


def plan_pairs(sources: Sources, out: Path, extras: Sequence[Path] = ()) -> tuple[list[Item], Destination]:
    """An item for each image, with `inputs` (image, mask, truth).

    Its `outputs` are the mask's possible paths, then `<stem>.png` in each of the folders in `extras`.
    """
    to_file = _names_a_file(out, sources.images)
    folders = [path for path in (sources.images, sources.masks, sources.truth) if path and path.is_dir()]
    written = list(extras) if to_file else [out, *extras]
    refuse_shared_folders(folders, written)
    items = pair_up(sources, skip=written)
    prefixes = [f"{folder}{os.sep}" if folder.parts else "" for folder in (out, *extras)]
    for index, item in enumerate(items):
        if not item.verdict:
            stem = item.name.rpartition(".")[0] or item.name
            masks = [str(out)] if to_file else [prefixes[0] + stem + suffix for suffix in MASK_SUFFIXES]
            items[index] = Item(item.name, item.inputs, (*masks, *(f"{prefix}{stem}.png" for prefix in prefixes[1:])))
    return items, Destination(state_beside(out)) if to_file else Destination.folder(out)


def pair_up(sources: Sources, skip: Sequence[Path] = ()) -> list[Item]:
    """Match the sources by relative path and stem. What has no partner gets a verdict."""
    images, masks, truth, suffix = sources.images, sources.masks, sources.truth, sources.mask_suffix
    skip = [*skip, *filter(None, (images, masks, truth))]
    if suffix and Path(suffix).suffix.lower() in IMAGE_SUFFIXES:
        suffix = stem_key(suffix)
    names = find_images(images, skip=skip, skip_outputs=True) if images.is_dir() else [images.name]
    if masks and images.is_dir() and images.samefile(masks):
        if not suffix:
            raise UsageError(f"{images} is given as both images and masks; to tell them apart give --mask-suffix")
        names = [name for name in names if not stem_key(name).endswith(suffix)]
    if not names:
        raise UsageError(f"{images}: it holds no images ({' '.join(sorted(IMAGE_SUFFIXES))})")
    only = None if images.is_dir() else stem_key(images.name)
    mask_of = index_by_stem(masks, (suffix,), skip, only)
    truth_of = index_by_stem(truth, (suffix, ""), skip, only)
    folder, items = str(images if images.is_dir() else images.parent), []
    for name in names:
        key = stem_key(name)
        inputs = f"{folder}{os.sep}{name}", mask_of.get(key), truth_of.get(key)
        verdict = {"status": "skipped", "message": "it has no mask"} if masks and key not in mask_of else None
        items.append(Item(name, inputs, verdict=verdict))
    if all(item.verdict for item in items):
        raise UsageError(
            f"no image in {images} has a mask in {masks}: {names[0]} would pair with {stem_key(names[0])}{suffix}.png; "
            "for names like a_mask.png give --mask-suffix _mask"
        )
    if truth and not any(item.inputs[2] for item in items):
        raise UsageError(f"no image in {images} has its truth in {truth}; they pair by relative path and stem")
    for key in sorted(mask_of.keys() - map(stem_key, names)) if only is None else ():
        verdict = {"status": "failed", "message": f"{mask_of[key]}: it has no image in {images}"}
        items.append(Item(key + Path(mask_of[key]).suffix, (None, mask_of[key], None), verdict=verdict))
    return items


def index_by_stem(
    source: Path | None, suffixes: Sequence[str] = ("",), skip: Sequence[Path] = (), only: str | None = None
) -> dict[str, str]:
    """The path of each mask in `source` whose stem ends in one of `suffixes`, by the stem without it.

    A single file belongs to the stem `only`, if one is given, whatever its own name.
    """
    if source is None:
        return {}
    if not source.is_dir():
        return {only or stem_key(source.name).removesuffix(suffixes[0]): str(source)}
    found: dict[str, str] = {}
    for name in find_images(source, skip=skip):
        stem, path = stem_key(name), f"{source}{os.sep}{name}"
        suffix = next((suffix for suffix in suffixes if stem.endswith(suffix)), None)
        key = stem.removesuffix(suffix or "")
        if suffix is not None and only in (None, key) and found.setdefault(key, path) != path:
            raise UsageError(f"{found[key]} and {path} both claim the image {key}; remove or rename one")
    return found


def _names_a_file(out: Path, images: Path) -> bool:
    suffix = out.suffix.lower()
    if out.is_dir() or not (out.exists() or suffix in IMAGE_SUFFIXES):
        return False
    if images.is_dir():
        raise UsageError(f"{out} names a file, but {images} is a folder; give a folder to -o")
    if suffix not in (*MASK_SUFFIXES, ".tiff"):
        raise UsageError(f"{out}: masks are written without loss, so name a .png, .tif or .npy file")
    return True


def refuse_shared_folders(read: Sequence[Path], written: Sequence[Path]) -> None:
    """An output folder may lie inside an input folder, but may not be one, or another output folder."""
    taken = {folder.resolve(): f"the input folder {folder}" for folder in read}
    for folder in written:
        if folder.resolve() in taken:
            raise UsageError(f"the output folder {folder} is also {taken[folder.resolve()]}; write elsewhere")
        taken[folder.resolve()] = f"the output folder {folder}"
