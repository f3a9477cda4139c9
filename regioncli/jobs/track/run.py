"""Tracking one clip, doing only the gaps between keyframes that changed, and going on from saved state."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np

from regioncli.errors import InputError
from regioncli.files.images import Picture
from regioncli.files.masks import read_mask
from regioncli.files.rasters import naming
from regioncli.jobs.console import with_progress
from regioncli.jobs.track.frames import Frames, Unreadable
from regioncli.jobs.track.mask_files import Given, MaskFiles
from regioncli.jobs.track.plan import ELSEWHERE, Clip
from regioncli.jobs.track.products import Products
from regioncli.jobs.track.progress import Progress
from regioncli.jobs.track.state import State, load_state, save_state
from regioncli.jobs.track.task import TrackTask
from regioncli.reports.tables import Row
from regioncli.tracking.ahead import map_ahead
from regioncli.tracking.course import Course, Frame, Keyframe, Leg, Pending

_ENCODING_THREADS = 3
_FRAMES_BETWEEN_STATES = 100

Step = tuple[Frame, Pending, State | None]
Made = tuple[list[Row], dict[str, bytes]]


class ClipRun:
    """The tracker has the calling thread, and shares it only with the writing of files that others have encoded."""

    def __init__(self, clip: Clip, task: TrackTask, progress: Progress) -> None:
        self._clip, self._task, self._progress = clip, task, progress
        self._frames = Frames(clip)
        self._unusable: dict[int, Row] = {}
        self._faults = list(clip.faults)
        reader: type[MaskFiles] = MaskFiles
        if task.outputs.format != "png" or any(marking.page for marking in clip.keys.values()):
            from regioncli.jobs.track.annotation_files import AnnotationFiles

            reader = AnnotationFiles
        self._products = Products(clip, task, reader(clip, task))
        self._course: Course

    def run(self) -> None:
        self._progress.begin()
        if self._frames.video and self._frames.video.fault:
            self._faults.append(self._frames.video.fault)
        before, basis = None, ""
        for key, given, signature in self._keyframes():
            gap = range(before.index + 1 if before else 0, key.index)
            self._track_gap(before, key, gap, basis + signature)
            if key.index != ELSEWHERE and not self._progress.is_current(key.index, signature):
                made = self._products.make(key.index, key.image, self._course.publish(key.image, key.result), given)
                self._record(key.index, signature, made)
            before, basis = key, signature
        if before is None or not before.lessons:
            raise InputError(self._faults[-1])
        self._track_onward(before, basis)
        movie = self._write_movie()
        self._progress.finish(len(self._frames), self._faults, movie)

    def _write_movie(self) -> Path | str | None:
        if movie := self._task.outputs.movie:
            from regioncli.jobs.track.movie import write_movie

            try:
                write_movie(movie, self._frames, self._course.shape, self._progress, self._products.masks)
            except InputError as error:
                self._faults.append(str(error))
                return "failed"
        return movie

    def _keyframes(self) -> Iterator[tuple[Keyframe, Given, str]]:
        """Each usable keyframe with a signature of what its trackers are shown."""
        introductions, objects, begun = [self._clip.start], 0, False
        for index, marking in self._clip.keys.items():
            if index >= len(self._frames):
                self._faults.append(f"{marking.path}: it is for frame {index}, past the end of {self._clip.source}")
                continue
            if isinstance(picture := self._frames.one(index), Unreadable):
                self._faults.append(f"{picture.message}; so its mask {marking.path} cannot be used")
                continue
            if not begun:
                begun = True
                self._course = self._new_course(picture if index != ELSEWHERE else self._first_readable())
            given = self._products.masks.read(marking, picture)
            self._faults += given.problems
            if not objects and not given.objects.any() and index == max(self._clip.keys):
                raise InputError(
                    "; ".join([*given.problems, f"{marking.path}: the mask is empty; mark a region to follow"])
                )
            with naming(picture.path):
                key = self._course.keyframe(index, picture.pixels, given.objects)
            sources = [self._clip.path(index), marking.path]
            yield (
                key,
                given,
                self._progress.ledger.signature(f"{self._progress.recipe} {index}", introductions + sources),
            )
            if len(key.result.objects) > objects:
                introductions, objects = introductions + sources, len(key.result.objects)

    def _first_readable(self) -> Picture:
        for _, picture in self._frames.read(range(len(self._frames))):
            if isinstance(picture, Picture):
                return picture
        raise InputError(f"{self._clip.source}: none of its frames can be read")

    def _new_course(self, sample: Picture) -> Course:
        settings = self._task.settings
        if self._clip.start:
            settings = replace(settings, start=read_mask(self._clip.start, sample, self._task.masks).ids)
        return Course(sample.pixels, settings)

    def _track_gap(self, before: Keyframe | None, after: Keyframe, gap: range, basis: str) -> None:
        whole = self._progress.ledger.signature(basis, map(self._clip.path, gap))
        signatures = {index: self._signed(index, whole) for index in gap}
        if not all(self._progress.is_current(*pair) for pair in signatures.items()):
            results = self._course.between(before, after, self._usable(gap), self._usable(gap[::-1]))
            self._write(((frame, partial(replace, result), None) for frame, result in results), signatures)

    def _track_onward(self, key: Keyframe, basis: str) -> None:
        """From the last keyframe to the end. Each frame follows from those before it alone, so a clip may grow."""
        rest, ledger = range(key.index + 1, len(self._frames)), self._progress.ledger
        links = accumulate(rest, lambda link, index: ledger.signature(link, [self._clip.path(index)]), initial=basis)
        chain = dict(enumerate(links, key.index))
        signatures = {index: self._signed(index, chain[index]) for index in rest}
        due = next((index for index in rest if not self._progress.is_current(index, signatures[index])), None)
        if due is None:
            return
        leg, state = Leg(key, self._course.settings), load_state(self._progress.folder)
        if state and key.index < state.index < due and state.signature == chain[state.index]:
            for _, leg.previous in self._usable(range(state.index, state.index + 1)):
                leg.tracker.restore(dict(state.arrays))
                rest = range(state.index + 1, rest.stop)

        def snapshot(index: int) -> State:
            return State(index, chain[index], {name: np.array(array) for name, array in leg.tracker.state().items()})

        steps = (
            (frame, result, None if count % _FRAMES_BETWEEN_STATES else snapshot(frame[0]))
            for count, (frame, result) in enumerate(leg.steps(self._usable(rest)), 1)
        )
        if (last := self._write(steps, {index: signatures[index] for index in rest})) is not None:
            save_state(self._progress.folder, snapshot(last))

    def _signed(self, index: int, basis: str) -> str:
        return self._progress.ledger.signature(f"{basis} {index}", [self._clip.truth.get(index)])

    def _usable(self, indices: range) -> Iterator[Frame]:
        """The frames that can be tracked. The others get a row in `_unusable`."""
        for index, picture in self._frames.read(indices):
            if isinstance(picture, Picture):
                try:
                    image = self._course.levels(picture.pixels)
                except InputError as error:
                    self._unusable[index] = {"status": "failed", "message": f"{picture.path}: {error}"}
                else:
                    yield index, image
            elif index == len(self._clip.files) - 1:
                message = f"{picture.path}: it does not decode, and may still be being written; left for the next run"
                self._unusable[index] = {"status": "pending", "message": message}
            else:
                self._unusable[index] = {"status": "failed", "message": picture.message}

    def _write(self, steps: Iterable[Step], signatures: Mapping[int, str]) -> int | None:
        """Write whichever of these frames are not current. Returns the index of the last that was tracked."""
        due = {index for index, signature in signatures.items() if not self._progress.is_current(index, signature)}

        def make(step: Step) -> tuple[int, Made | None, State | None]:
            (index, image), result, state = step
            made = self._products.make(index, image, self._course.publish(image, result())) if index in due else None
            return index, made, state

        def record_unusable(before: float) -> None:
            for index in sorted(index for index in self._unusable if index < before):
                row = self._unusable.pop(index)
                self._record(index, signatures[index] if row["status"] == "failed" else None, ([row], {}))

        last, total = None, 0 if self._clip.name else len(signatures)
        for last, made, state in with_progress(map_ahead(make, steps, _ENCODING_THREADS), total, "frame"):
            record_unusable(last)
            if made:
                self._record(last, signatures[last], made)
            if state:
                save_state(self._progress.folder, state)
        record_unusable(np.inf)
        return last

    def _record(self, index: int, signature: str | None, made: Made) -> None:
        rows, files = made
        when: Row = {}
        if video := self._frames.video:
            when["time"] = round(video.seconds[index], 4)
        if self._task.outputs.pictures.review:
            when["moment"] = [self._clip.name, index, index in self._clip.keys]
            for row in filter(lambda row: "object" in row, rows):
                row["title"] = f"{self._clip.stem(index)}: object {row['object']}"
        self._progress.record(index, signature, [row | when for row in rows], files)
