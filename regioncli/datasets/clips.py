"""Sorting frames, keyframes and truth into clips, by their names alone."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from regioncli.datasets.model import Dataset, ImageRef, Images, RegionsRef, Sample
from regioncli.datasets.names import last_number
from regioncli.datasets.pairing import partners
from regioncli.datasets.registry import format_named
from regioncli.errors import InputError, UsageError
from regioncli.files.names import stem_key
from regioncli.files.signatures import foreign_content

T = TypeVar("T")

ELSEWHERE = -1
_FRAME_NUMBER = re.compile(r"(?:frame[-_ ]?)?(\d+)", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Clip:
    """One video file, or one folder and the `files` in it. `name` is empty unless it is one of a batch.

    `keys` and `truth` go by the index of their frame; the key `ELSEWHERE` lies on the image `reference`. `unnamed` says
    that a lone mask names no frame. `faults` name masks that belong to no frame. `gone` has the digests of the files
    that were tracked and have since been deleted; copies of those still needed lie in `kept`.
    """

    name: str
    source: str
    files: Sequence[str] = ()
    keys: Mapping[int, RegionsRef] = field(default_factory=dict)
    truth: Mapping[int, RegionsRef] = field(default_factory=dict)
    reference: str | None = None
    unnamed: bool = False
    faults: Sequence[str] = ()
    gone: Mapping[str, str | None] = field(default_factory=dict)
    kept: str = ""

    def path(self, index: int) -> str:
        """The file that holds a frame."""
        if index == ELSEWHERE:
            return str(self.reference)
        return (
            f"{self.kept if self.is_gone(index) else self.source}{os.sep}{self.files[index]}"
            if self.files
            else self.source
        )

    def is_gone(self, index: int) -> bool:
        return 0 <= index < len(self.files) and self.files[index] in self.gone

    def frame_name(self, index: int) -> str:
        return self.files[index] if self.files else f"{index:05d}"

    def sample(self, index: int) -> Sample:
        name = f"{self.name}/{self.frame_name(index)}".removeprefix("/")
        if not self.files:
            return Sample(f"{name}.png", name, ImageRef(self.source, index), position=index)
        return Sample(
            name, name.rpartition(".")[0], ImageRef(f"{self.source}{os.sep}{self.files[index]}"), position=index
        )

    def inputs(self) -> list[str]:
        """The frames that are there, the reference image and the keyframes' files."""
        frames = [self.path(index) for index in range(len(self.files) or 1) if not self.is_gone(index)]
        return [*frames, *filter(None, [self.reference]), *dict.fromkeys(each.path for each in self.keys.values())]

    def locate(self, stems: Iterable[str], *, loosely: bool = True) -> dict[str, int]:
        """The index of each stem that names a frame, or is its number. Of a video, `loosely` any that ends in one."""
        if not self.files:
            numbered = (stem for stem in stems if loosely or _FRAME_NUMBER.fullmatch(stem))
            return {stem: number for stem in numbered if (number := last_number(stem)) is not None}
        known, by_number = {stem_key(name): index for index, name in enumerate(self.files)}, defaultdict(list)
        for stem, index in known.items():
            by_number[last_number(stem)].append(index)
        found = {
            stem: [known[stem]] if stem in known else by_number[last_number(stem)]
            for stem in stems
            if stem in known or _FRAME_NUMBER.fullmatch(stem)
        }
        return {stem: indices[0] for stem, indices in found.items() if len(indices) == 1}


def by_folder(named: Mapping[str, T]) -> dict[str, dict[str, T]]:
    folders: dict[str, dict[str, T]] = defaultdict(dict)
    for name, value in named.items():
        folder, _, file = name.rpartition("/")
        folders[folder][file] = value
    return dict(folders)


def by_frame(dataset: Dataset, frames: Images) -> dict[str, RegionsRef]:
    """The references by the relative stems of their frames; by their own, where they match none."""
    one_file = format_named(dataset.format).one_file
    return {
        stem_key(name or (PureWindowsPath(each.name).name if one_file else each.name)): each
        for each, name in partners(dataset, frames)
    }


def keyframes_of(dataset: Dataset, frames: Images) -> dict[str, RegionsRef]:
    """As `by_frame`, without those that mark nothing."""
    if not dataset.references and (complaint := foreign_content(dataset.path)):
        raise UsageError(complaint)
    format = format_named(dataset.format)
    found = {stem: each for stem, each in by_frame(dataset, frames).items() if format.is_keyframe(each)}
    if format.holds_objects and not found:
        raise InputError(f"{dataset.path}: it is empty of annotations; mark a region to follow")
    return found


def plan_clips(
    frames: Images, masks: Mapping[str, RegionsRef], source: Path, reference: str | None, keyframes: bool
) -> list[Clip]:
    """One clip, or one for each subfolder if the masks, which lie in `source`, name subfolders.

    A sequence of a batch has its first mask as its key, or all with `keyframes`; with none it has no keys.
    """
    root, frames_in, masks_in = frames.root, by_folder(dict.fromkeys(frames.names)), by_folder(masks)
    for folder in frames_in.keys() & masks.keys() - masks_in.keys():
        masks_in[folder] = {"": masks[folder]}
    if frames_in.keys() & masks_in.keys() - {""}:
        if reference:
            raise UsageError(f"--reference names one frame, but {root} holds several sequences")
        clips = [Clip(folder, str(root / folder), list(files)) for folder, files in frames_in.items() if folder]
        return [_keyed(clip, masks_in.get(clip.name, {}), keyframes) for clip in clips]
    if frames.names and "" not in frames_in:
        raise UsageError(
            f"{root} holds only subfolders, such as {next(iter(frames_in))}, and {source} has no masks under their "
            "names; give one sequence, or a folder of masks laid out like the frames"
        )
    if "" not in masks_in:
        raise UsageError(f"{source}: it holds no masks for {root}, outside its subfolders")
    clip = Clip("", str(root), list(frames_in.get("", ())))
    return [_referred(clip, masks_in[""], reference) if reference else _keyed(clip, masks_in[""], True)]


def with_truth(clip: Clip, truth: Mapping[str, RegionsRef]) -> Clip:
    return replace(clip, truth={index: truth[stem] for stem, index in clip.locate(truth).items()})


def _keyed(clip: Clip, masks: Mapping[str, RegionsRef], every: bool) -> Clip:
    """Give each mask to the frame that it names. A lone one that is not named like a frame goes to the first."""
    places, first = clip.locate(masks, loosely=len(masks) > 1), stem_key(clip.frame_name(0))
    if len(masks) == 1 and not places:
        ((stem, mask),) = masks.items()
        if not (_FRAME_NUMBER.fullmatch(stem) or _DIGITS.sub("#", stem) == _DIGITS.sub("#", first)):
            return replace(clip, keys={0: mask}, unnamed=True)
    if masks and not places and not clip.name:
        stem, mask = next(iter(masks.items()))
        raise UsageError(
            f"no mask bears the stem of a frame of {clip.source}: {mask.path} is for {stem}, but the frames begin at "
            f"{first}; rename it, or name its frame with --reference"
        )
    keys = sorted({index: masks[stem] for stem, index in places.items()}.items())
    faults = [f"{mask.path}: {stem} is no frame of {clip.source}" for stem, mask in masks.items() if stem not in places]
    return replace(clip, keys=dict(keys if every else keys[:1]), faults=faults if every or not keys else ())


def _referred(clip: Clip, masks: Mapping[str, RegionsRef], reference: str) -> Clip:
    """Give the mask to `reference`: a frame by its path, name, stem or number, or another image."""
    path = Path(reference)
    mask = masks.get(stem_key(path.name)) if len(masks) > 1 else next(iter(masks.values()))
    if mask is None:
        raise UsageError(f"--reference takes one mask, but there are {len(masks)}; keyframes go by their own stems")
    index = next(iter(clip.locate([reference, stem_key(path.name)]).values()), None)
    is_frame = bool(clip.files) and index is not None and path.resolve() == Path(clip.path(index)).resolve()
    if path.is_file() and not is_frame:
        return replace(clip, keys={ELSEWHERE: mask}, reference=str(path.absolute()))
    if index is None or not (is_frame or path.name == reference):
        raise UsageError(f"--reference {reference} is neither a file nor a frame, such as {clip.frame_name(0)}")
    return replace(clip, keys={index: mask})
