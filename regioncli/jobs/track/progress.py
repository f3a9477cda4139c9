"""What `track-roi` was asked to do with a clip, and what earlier runs did of it, frame by frame."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from regioncli.datasets.clips import ELSEWHERE, Clip
from regioncli.datasets.formats import Reader
from regioncli.datasets.model import RegionsRef
from regioncli.jobs.items import failed
from regioncli.jobs.plans import Plan
from regioncli.jobs.store import Signature, Store, hashed, open_store
from regioncli.jobs.track.history import HISTORY, STORE_NAME, History, mask_digest, source_of
from regioncli.reports.drawing import pictures_recipe
from regioncli.reports.tables import Row

_FINISHED = "/finished"
_GONE = "its frame is gone; its output stays"


@dataclass(frozen=True)
class TrackPlan(Plan):
    """`folder` holds each clip's state and, unless the format has one file for all, its frames' files.

    `movie` is the overlay as an mp4 file.
    """

    reader: Reader
    folder: Path
    movie: Path | None
    force: bool


class Progress:
    """A frame that is gone goes by the digest that it had, so deleting it changes no signature."""

    def __init__(self, clip: Clip, plan: TrackPlan, store: Store) -> None:
        self.clip, self.plan, self.store, self.folder = clip, plan, store, plan.folder / clip.name
        self.digests = [
            clip.gone[clip.files[index]] if clip.is_gone(index) else store.ledger.digest(clip.path(index))
            for index in range(len(clip.files) or 1)
        ]
        true_classes = plan.truth_reader and plan.truth_reader.context
        self._extras = f"{pictures_recipe(plan.request.pictures, plan.output.path)} {true_classes}"
        keys, truth = ({at: self.digest_of(each) for at, each in side.items()} for side in (clip.keys, clip.truth))
        self.basis = hashed(plan.recipe, clip.files, self.digests, keys, clip.reference and self.digest(ELSEWHERE))
        self._whole = hashed(self.basis, store.engine, self._extras, truth, clip.faults, plan.movie)

    def digest(self, index: int) -> str | None:
        """Of the file that holds a frame."""
        if index == ELSEWHERE:
            return self.store.ledger.digest(self.clip.path(index))
        return self.digests[index if self.clip.files else 0]

    def digest_of(self, reference: RegionsRef | None) -> str:
        return hashed(reference.page, *map(self.store.ledger.digest, reference.own_files)) if reference else ""

    def sign(self, index: int, basis: str) -> Signature:
        """`basis` covers the settings, keyframes and frames that the frame's result follows from."""
        full = hashed(basis, index, self.store.engine, self._extras, self.digest_of(self.clip.truth.get(index)))
        return Signature(basis, full, [self.clip.path(index), *{each.path for each in self.clip.keys.values()}])

    def is_current(self, index: int, signature: Signature | None = None) -> bool:
        return self.store.is_current(self.clip.frame_name(index), signature) or self.clip.is_gone(index)

    def is_finished(self) -> bool:
        """Whether a run on these very inputs came to its end, and its files are still there."""
        whole, movie = self.store.get(_FINISHED), self.plan.movie
        done = whole and whole["signature"] == self._whole and (movie is None or movie.exists())
        return bool(done) and all(map(self.is_current, range(whole["frames"])))

    def begin(self, count: int) -> None:
        """Note the clip's frames, and forget those of any other clip."""
        clip, store = self.clip, self.store
        store.put(_FINISHED, None)
        frames = {clip.frame_name(index): self.digest(index) for index in range(count)}
        for name in store.keys() - frames.keys():
            store.discard(name)
        tied = [clip.frame_name(min(clip.keys)), mask_digest(clip)] if clip.unnamed else None
        store.put(HISTORY, vars(History(source_of(clip, self.folder), frames, tied)))

    def finish(self, count: int, faults: Sequence[str], is_final: bool) -> None:
        """`faults` are those of no one frame."""
        self.store.put(_FINISHED, {"signature": self._whole if is_final else None, "frames": count, "faults": faults})

    def parts(self) -> list[str]:
        return [part for name in self._names() for part in self.store.record(name).parts]

    def rows(self) -> Iterator[Row]:
        """The rows of a finished clip. As in DAVIS, its first and last frame are not scored, unless that is all."""
        whole, sequence = self.store.get(_FINISHED), {"sequence": self.clip.name} if self.clip.name else {}
        for index, name in enumerate(self._names()):
            unscored = {"j": None, "f": None} if whole["frames"] > 2 and index in (0, whole["frames"] - 1) else {}
            gone = {"preview": None, "message": _GONE} if self.clip.is_gone(index) else {}
            for row in (row for row in self.store.rows(name) if not (gone and row["status"] == "failed")):
                yield {"frame": name, **sequence, **row, **unscored, **gone}
        yield from ({"frame": "", **sequence, **failed(fault)} for fault in whole["faults"])

    def _names(self) -> Iterable[str]:
        return map(self.clip.frame_name, range(self.store.get(_FINISHED)["frames"]))


@contextmanager
def open_progress(clip: Clip, plan: TrackPlan, dry_run: bool = False) -> Iterator[Progress]:
    with open_store(plan.folder / clip.name / STORE_NAME, force=plan.force, dry_run=dry_run) as store:
        yield Progress(clip, plan, store)
