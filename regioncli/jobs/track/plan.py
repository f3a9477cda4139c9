"""Sorting frames, masks and truth into clips, by their names alone."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from regioncli.errors import UsageError
from regioncli.files.names import IMAGE_SUFFIXES, find_images, stem_key
from regioncli.jobs.pairs import index_by_stem

if TYPE_CHECKING:
    from regioncli.files.annotations.model import Page

ELSEWHERE = -1
_VIDEO_STEM = re.compile(r"(?:frame_?)?(\d{5,6})")
_DIGITS = re.compile(r"\d+")
_LAST_NUMBER = re.compile(r"(?:.*\D)?(\d+)")


@dataclass(frozen=True)
class Sources:
    """The inputs as given. `keyframes` says to use every mask of a sequence in a batch, not only its first.

    `start` is a mask for the paper's contour to start from.
    """

    frames: Path
    masks: Path
    reference: str | None = None
    truth: Path | None = None
    keyframes: bool = False
    mask_suffix: str = ""
    start: Path | None = None


@dataclass(frozen=True)
class Marking:
    """A given mask: a file, or a page of an annotation file."""

    path: str
    page: "Page | None" = None


@dataclass(frozen=True)
class Clip:
    """One video file, or one folder and the `files` in it. `name` is empty unless it is one of a batch.

    `keys` and `truth` go by the index of their frame; the key `ELSEWHERE` lies on the image `reference`. `faults` name
    masks that belong to no frame.
    """

    name: str
    source: str
    files: Sequence[str] = ()
    keys: Mapping[int, Marking] = field(default_factory=dict)
    truth: Mapping[int, str] = field(default_factory=dict)
    reference: str | None = None
    start: str | None = None
    faults: Sequence[str] = ()

    def path(self, index: int) -> str:
        """The file that holds a frame."""
        if index == ELSEWHERE:
            return str(self.reference)
        return f"{self.source}{os.sep}{self.files[index]}" if self.files else self.source

    def frame_name(self, index: int) -> str:
        return self.files[index] if self.files else f"{index:05d}"

    def stem(self, index: int) -> str:
        """The path of a frame's outputs within their folders, less the suffix."""
        name = self.frame_name(index)
        return f"{self.name}/{name.rpartition('.')[0] or name}".removeprefix("/")

    def inputs(self) -> list[str]:
        frames = map(self.path, range(len(self.files) or 1))
        masks = dict.fromkeys(marking.path for marking in self.keys.values())
        return [*frames, *masks, *self.truth.values(), *filter(None, [self.reference, self.start])]

    def locate(self, stems: Iterable[str], *, loosely: bool = True) -> dict[str, int]:
        """The index of each stem that names a frame. For a video, `loosely` accepts any that ends in a number."""
        if self.files:
            known = {stem_key(name): index for index, name in enumerate(self.files)}
            return {stem: known[stem] for stem in stems if stem in known}
        pattern = _LAST_NUMBER if loosely else _VIDEO_STEM
        return {stem: int(found[1]) for stem in stems if (found := pattern.fullmatch(stem))}


def list_frames(sources: Sources, skip: Sequence[Path]) -> list[str]:
    """The images under FRAMES by relative name; none for a video file."""
    frames = sources.frames
    if not frames.is_dir():
        if frames.suffix.lower() in IMAGE_SUFFIXES:
            raise UsageError(f"{frames} is one image; give the folder of frames, or a video file")
        return []
    others = [*skip, *filter(None, (sources.masks, sources.truth))]
    names = find_images(frames, skip=others, skip_outputs=True)
    if sources.masks.is_file() and sources.masks.parent.samefile(frames):
        names = [name for name in names if name != sources.masks.name]
    if sources.mask_suffix and sources.masks.samefile(frames):
        names = [name for name in names if not stem_key(name).endswith(sources.mask_suffix)]
    if not names:
        raise UsageError(f"{frames}: the folder is empty of frames ({' '.join(sorted(IMAGE_SUFFIXES))})")
    return names


def list_masks(sources: Sources, skip: Sequence[Path]) -> dict[str, Marking]:
    """The mask files by relative stem."""
    found = index_by_stem(sources.masks, (sources.mask_suffix,), [*skip, sources.frames])
    return {stem: Marking(path) for stem, path in found.items()}


def plan_clips(
    sources: Sources, names: Sequence[str], masks: Mapping[str, Marking], skip: Sequence[Path]
) -> list[Clip]:
    """One clip, or one for each subfolder if the masks name subfolders. A sequence with no mask has no keys."""
    frames_in = _by_folder(dict.fromkeys(names))
    truth_in = _by_folder(index_by_stem(sources.truth, (sources.mask_suffix, ""), skip))
    masks_in = _by_folder(masks)
    for folder in frames_in.keys() & masks.keys() - masks_in.keys():
        masks_in[folder] = {"": masks[folder]}
    if frames_in.keys() & masks_in.keys() - {""}:
        if sources.reference:
            raise UsageError(f"--reference names one frame, but {sources.frames} holds several sequences")
        clips = [
            _keyed(Clip(folder, str(sources.frames / folder), list(files)), masks_in.get(folder, {}), sources)
            for folder, files in frames_in.items()
            if folder
        ]
    else:
        if names and "" not in frames_in:
            raise UsageError(
                f"{sources.frames} holds only subfolders, such as {next(iter(frames_in))}, and {sources.masks} has "
                "no masks under their names; give one sequence, or a folder of masks laid out like the frames"
            )
        if "" not in masks_in:
            raise UsageError(f"{sources.masks}: it holds no masks for {sources.frames}, outside its subfolders")
        clip = Clip("", str(sources.frames), list(frames_in.get("", ())))
        clips = [
            _referred(clip, masks_in[""], sources.reference)
            if sources.reference
            else _keyed(clip, masks_in[""], sources)
        ]
    clips = [
        _with_truth(replace(clip, start=str(sources.start) if sources.start else None), truth_in.get(clip.name, {}))
        for clip in clips
    ]
    if sources.truth and not any(clip.truth for clip in clips):
        raise UsageError(f"no frame of {sources.frames} has its truth in {sources.truth}; they pair by path and stem")
    return clips


def _by_folder(files: Mapping[str, object]) -> dict[str, dict]:
    folders: dict[str, dict] = defaultdict(dict)
    for name, value in files.items():
        folder, _, file = name.rpartition("/")
        folders[folder][file] = value
    return dict(folders)


def _keyed(clip: Clip, masks: Mapping[str, Marking], sources: Sources) -> Clip:
    """Give each mask to the frame whose stem it bears; a lone one that bears none goes to the first frame."""
    places, every = clip.locate(masks, loosely=len(masks) > 1), sources.keyframes or not clip.name
    if len(masks) == 1 and not places:
        (stem,) = masks
        # In a folder, a mask named like the frames is for one that is missing.
        if not (sources.masks.is_dir() and _DIGITS.sub("#", stem) == _DIGITS.sub("#", stem_key(clip.frame_name(0)))):
            places = {stem: 0}
    if masks and not places and not clip.name:
        raise UsageError(
            f"no mask bears the stem of a frame of {clip.source}: found {next(iter(masks.values())).path}, "
            f"but the first frame's keyframe would be {clip.stem(0)}.png"
        )
    keys = sorted({index: masks[stem] for stem, index in places.items()}.items())
    faults = [
        f"{marking.path}: {stem} is no frame of {clip.source}" for stem, marking in masks.items() if stem not in places
    ]
    return replace(clip, keys=dict(keys if every else keys[:1]), faults=faults if every or not keys else ())


def _referred(clip: Clip, masks: Mapping[str, Marking], reference: str) -> Clip:
    """Give the mask to `reference`: a frame by its path, name, stem or number in a video, or another image."""
    path = Path(reference)
    marking = masks.get(stem_key(path.name)) if len(masks) > 1 else next(iter(masks.values()))
    if marking is None:
        raise UsageError(f"--reference takes one mask, but there are {len(masks)}; keyframes go by their own stems")
    index = next(iter(clip.locate([reference, stem_key(path.name)]).values()), None)
    if path.is_file() and not (clip.files and index is not None and path.samefile(clip.path(index))):
        return replace(clip, keys={ELSEWHERE: marking}, reference=str(path.absolute()))
    if index is None or not (path.is_file() or path.name == reference):
        raise UsageError(f"--reference {reference} is neither a file nor a frame, such as {clip.frame_name(0)}")
    return replace(clip, keys={index: marking})


def _with_truth(clip: Clip, truth: Mapping[str, str]) -> Clip:
    return replace(clip, truth={index: truth[stem] for stem, index in clip.locate(truth).items()})
