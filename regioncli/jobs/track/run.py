"""Tracking one clip, doing only the gaps between keyframes that changed, and going on from saved state."""

import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np

from regioncli.datasets.clips import ELSEWHERE
from regioncli.datasets.frames import Frames
from regioncli.datasets.identities import Keyed
from regioncli.errors import InputError
from regioncli.files.atomic import replacing
from regioncli.files.images import Picture
from regioncli.files.masks import read_mask
from regioncli.files.rasters import naming
from regioncli.jobs.console import with_progress
from regioncli.jobs.items import Outcome, failed
from regioncli.jobs.store import Signature, hashed
from regioncli.jobs.track.products import Products
from regioncli.jobs.track.progress import Progress
from regioncli.jobs.track.state import State, load_state, save_state
from regioncli.reports.tables import Row
from regioncli.tracking.ahead import map_ahead
from regioncli.tracking.propagation import ClipTracker, Frame, Keyframe, Pending, Propagation

_ENCODING_THREADS = 3
_FRAMES_BETWEEN_STATES = 100

Step = tuple[Frame, Pending, State | None]


class ClipRun:
    """The tracker has the calling thread, and shares it only with the writing of files that others have encoded."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._clip, self._plan, self._store = progress, progress.clip, progress.plan, progress.store
        self._frames = Frames(self._clip, self._plan.request.masks.axes)
        self._products = Products(self._clip, self._plan)
        self._faults = [*self._clip.faults, *filter(None, [getattr(self._frames.video, "fault", None)])]
        self._unusable: dict[int, Row] = {}
        self._pictures: dict[int, Picture] = {}  # of the frames on their way through the tracker
        self._is_sound = True  # until a frame changes under the run, after which nothing is final
        self._clip_tracker: ClipTracker

    def run(self) -> None:
        self._progress.begin(len(self._frames))
        start, before, basis = -1, None, ""
        for index, key, picture, given, key_basis in self._keyframes():
            self._keep(index)
            self._track_gap(before, key, range(start + 1, index), basis + key_basis)
            signature = self._progress.sign(index, key_basis)
            if key and index != ELSEWHERE and not self._progress.is_current(index, signature):
                result = self._clip_tracker.publish(key.image, key.result)
                self._commit(index, signature, self._products.make(index, picture, result, given))
            start, before, basis = index, key, key_basis
        if not basis or (before and not before.lessons):
            raise InputError(self._faults[-1])
        self._track_onward(start, before, basis)
        faults = len(self._faults)
        self._write_movie()
        self._progress.finish(len(self._frames), self._faults, self._is_sound and faults == len(self._faults))

    def _write_movie(self) -> None:
        if (movie := self._plan.movie) and len(self._frames) > len(self._clip.gone):
            from regioncli.jobs.track.movie import write_movie

            content = partial(write_movie, self._frames, self._clip_tracker.shape, self._progress, self._products)
            signature = Signature(self._progress.basis, None)
            rows = self._store.commit("/movie", signature, Outcome([], {str(movie): content}))
            self._faults += [row["message"] for row in rows]

    def _keyframes(self) -> Iterator[tuple[int, Keyframe | None, Picture, Keyed, str]]:
        """Each usable keyframe with a digest of what its trackers are shown. One whose frame is gone names objects."""
        introductions, objects, key = [self._plan.recipe], set[int](), None
        for index, reference in self._clip.keys.items():
            if index >= len(self._frames):
                self._faults.append(f"{reference.path}: it is for frame {index}, past the end of {self._clip.source}")
                continue
            found = self._read(index)
            if isinstance(found, InputError) and not self._clip.is_gone(index):
                self._faults.append(f"{found}; so its mask {reference.path} cannot be used")
                continue
            picture = found if isinstance(found, Picture) else self._first_readable()
            if not hasattr(self, "_clip_tracker"):
                self._clip_tracker = self._new_clip_tracker(picture if index != ELSEWHERE else self._first_readable())
            given = self._products.keyframe(reference, picture, partial(self._followed, key, index))
            problems = given.regions.problems(reference.path)
            self._faults += problems
            shown = set(np.unique(given.objects).tolist()) - {0}
            if not (objects or shown) and index == max(self._clip.keys):
                empty = f"{reference.path}: the mask is empty; mark a region to follow"
                raise InputError("; ".join([*problems, empty]))
            key, is_slice = None, getattr(self._frames.video, "is_volume", False)
            if found is picture:
                with naming(picture.path):
                    key = self._clip_tracker.keyframe(index, picture.pixels, given.objects, is_slice)
            sources = hashed(index, self._progress.digest(index), self._progress.digest_of(reference))
            yield index, key, picture, given, hashed(*introductions, sources)
            if shown - objects:
                introductions, objects = [*introductions, sources], objects | shown

    def _followed(self, key: Keyframe | None, index: int) -> np.ndarray | None:
        """The ids in a frame, as tracked from an earlier keyframe."""
        if not (key and key.lessons):
            return None
        frames = self._usable(range(key.index + 1, index + 1), hold=False)
        (((_, image), result),) = deque(Propagation(key, self._clip_tracker.settings).follow(frames), 1)
        return self._clip_tracker.publish(image, result).mask

    def _first_readable(self) -> Picture:
        for _, picture in self._frames.read(range(len(self._frames))):
            if isinstance(picture, Picture):
                return picture
        raise InputError(f"{self._clip.source}: none of its frames can be read")

    def _new_clip_tracker(self, sample: Picture) -> ClipTracker:
        settings = self._plan.request.settings
        if isinstance(start := getattr(settings, "start", None), Path):
            settings = replace(settings, start=read_mask(start, sample, self._plan.request.masks).ids)
        return ClipTracker(sample.pixels, settings)

    def _track_gap(self, before: Keyframe | None, after: Keyframe | None, gap: range, basis: str) -> None:
        basis = hashed(basis, *map(self._progress.digest, gap))
        signatures = {index: self._progress.sign(index, basis) for index in gap}
        # No tracker sets out across frames that are gone.
        if self._due(signatures) and after:
            before = None if self._clip.is_gone(gap.start) else before
            results = self._clip_tracker.between(before, after, self._usable(gap), self._usable(gap[::-1], hold=False))
            self._write(((frame, partial(replace, result), None) for frame, result in results), signatures)

    def _track_onward(self, start: int, key: Keyframe | None, basis: str) -> None:
        """From the last keyframe to the end. Each frame follows from those before it alone, so a clip may grow."""
        rest, progress = range(start + 1, len(self._frames)), self._progress
        chain = dict(enumerate(accumulate(map(progress.digest, rest), hashed, initial=basis), start))
        signatures = {index: progress.sign(index, chain[index]) for index in rest}
        if (due := min(self._due(signatures), default=None)) is None:
            return
        state, previous = load_state(progress.folder), None
        if state and start < state.index < due and state.signature == hashed(chain[state.index], self._store.engine):
            previous = self._frames.one(state.index)
        if state and isinstance(previous, Picture) and not any(map(self._clip.is_gone, range(state.index + 1, due))):
            anchor = state.anchor
        else:
            state, anchor = None, self._anchor(start, key, due)
        key = self._key_from_result(anchor, signatures[anchor]) if anchor is not None else key
        assert key
        propagation = Propagation(key, self._clip_tracker.settings)
        rest = range((state.index if state else key.index) + 1, rest.stop)
        if state and isinstance(previous, Picture):
            propagation.previous = self._clip_tracker.levels(previous.pixels)
            propagation.tracker.restore(dict(state.arrays))

        def snapshot(index: int) -> State:
            arrays = {name: np.array(array) for name, array in propagation.tracker.state().items()}
            return State(index, hashed(chain[index], self._store.engine), arrays, anchor)

        steps = (
            (frame, result, None if count % _FRAMES_BETWEEN_STATES else snapshot(frame[0]))
            for count, (frame, result) in enumerate(propagation.steps(self._usable(rest)), 1)
        )
        if (last := self._write(steps, {index: signatures[index] for index in rest})) is not None:
            self._save(snapshot(last))

    def _due(self, signatures: Mapping[int, Signature]) -> set[int]:
        return {index for index, signature in signatures.items() if not self._progress.is_current(index, signature)}

    def _anchor(self, start: int, key: Keyframe | None, due: int) -> int | None:
        """If the way from the keyframe to `due` is gone: the frame whose result takes the keyframe's place."""
        holes = [index for index in range(start + 1, due) if self._clip.is_gone(index)] or ([] if key else [start])
        for index in [*range(holes[-1] + 1, due + 1), *range(holes[-1], start, -1)] if holes else ():
            if self._store.record(self._clip.frame_name(index)).has_result and Path(self._clip.path(index)).exists():
                return index
        if holes:
            raise InputError(f"{self._clip.source}: the frames that were tracked are gone; give a mask for a new one")
        return None

    def _key_from_result(self, index: int, signature: Signature) -> Keyframe:
        picture, record = self._read(index), self._store.record(self._clip.frame_name(index))
        if isinstance(picture, InputError):
            raise picture
        ids = self._products.written(index, picture, record)
        if ids is None or not (key := self._clip_tracker.keyframe(index, picture.pixels, ids)).lessons:
            raise InputError(f"{picture.path}: the frames before it are gone, and it has no mask; give it one")
        if not self._progress.is_current(index, signature):
            result = self._clip_tracker.publish(key.image, key.result)
            sure = {row.get("object"): row.get("confidence") for row in record.rows}
            states = tuple(replace(state, confidence=sure.get(state.id) or 0) for state in result.objects)
            self._commit(index, signature, self._products.make(index, picture, replace(result, objects=states)))
        return key

    def _keep(self, index: int) -> None:
        """Copy a frame that later runs start from, in case it is cleaned away."""
        if self._clip.files and index >= 0 and not self._clip.is_gone(index) and self._is_sound:
            with replacing(Path(self._clip.kept, self._clip.files[index])) as draft:
                shutil.copyfile(self._clip.path(index), draft)

    def _save(self, state: State) -> None:
        if self._is_sound:
            needed = [index for index in (state.index, state.anchor) if index is not None]
            for index in needed:
                self._keep(index)
            save_state(self._progress.folder, state)
            names = {self._clip.frame_name(index) for index in [*needed, *self._clip.keys] if index < len(self._frames)}
            for path in Path(self._clip.kept).glob("*"):
                if path.name not in names:
                    path.unlink()

    def _read(self, index: int) -> Picture | InputError:
        picture = self._frames.one(index)
        self._check(index)
        return picture

    def _check(self, index: int) -> None:
        self._is_sound &= self._clip.is_gone(index) or self._store.ledger.untouched([self._clip.path(index)])

    def _usable(self, indices: range, hold: bool = True) -> Iterator[Frame]:
        """The frames that can be tracked. The others get a row in `_unusable`."""
        for index, picture in self._frames.read(indices):
            self._check(index)
            if isinstance(picture, Picture):
                try:
                    image = self._clip_tracker.levels(picture.pixels)
                except InputError as error:
                    self._unusable[index] = failed(f"{picture.path}: {error}")
                else:
                    self._pictures |= {index: picture} if hold else {}
                    yield index, image
            elif index == len(self._clip.files) - 1:
                message = "it does not decode, and may still be being written; left for the next run"
                self._unusable[index] = {"status": "pending", "message": f"{self._clip.path(index)}: {message}"}
            else:
                self._unusable[index] = failed(str(picture))

    def _write(self, steps: Iterable[Step], signatures: Mapping[int, Signature]) -> int | None:
        """Write whichever of these frames are not current. Returns the index of the last that was tracked."""
        due = self._due(signatures)

        def make(step: Step) -> tuple[int, Outcome | None, State | None]:
            (index, image), result, state = step
            picture = self._pictures.pop(index)
            if index not in due:
                return index, None, state
            return index, self._products.make(index, picture, self._clip_tracker.publish(image, result())), state

        def commit_unusable(before: float) -> None:
            for index in sorted(index for index in self._unusable if index < before):
                row, signature = self._unusable.pop(index), signatures[index]
                if self._is_sound:
                    self._store.discard(self._clip.frame_name(index))
                signature = signature if row["status"] == "failed" else signature._replace(full=None)
                self._commit(index, signature, Outcome([row]))

        last, total = None, 0 if self._clip.name else len(signatures)
        for last, outcome, state in with_progress(map_ahead(make, steps, _ENCODING_THREADS), total, "frame"):
            commit_unusable(last)
            if outcome:
                self._commit(last, signatures[last], outcome)
            if state:
                self._save(state)
        commit_unusable(np.inf)
        return last

    def _commit(self, index: int, signature: Signature, outcome: Outcome) -> None:
        clip, sample = self._clip, self._clip.sample(index)
        for row in outcome.rows:
            if self._frames.video and (seconds := self._frames.video.seconds[index]) is not None:
                row["time"] = round(seconds, 4)
            if self._plan.request.pictures.review:
                row["moment"] = [clip.name, index, index in clip.keys]
                row |= {"title": f"{sample.stem}: object {row['object']}"} if "object" in row else {}
        signature = signature if self._is_sound else signature._replace(full=None)
        self._store.commit(
            clip.frame_name(index), signature, outcome, self._plan.writer.paths(sample, self._plan.output)
        )
