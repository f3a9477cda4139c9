"""Annotation files as a whole: their pages as keyframes, and the one file for all the tracked frames."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from regioncli.errors import InputError
from regioncli.files.annotations import coco, cvat, finding, yolo
from regioncli.files.annotations.documents import categories_of, encode_new, read_document
from regioncli.files.annotations.model import Page
from regioncli.files.names import stem_key
from regioncli.jobs.annotated.job import write_changed
from regioncli.jobs.annotated.plan import Source, Target
from regioncli.jobs.batch import Batch
from regioncli.jobs.console import complain
from regioncli.jobs.track.plan import Marking


class Documents:
    """Either side may be mask files. `whole` is what is written once: a COCO or CVAT file, or YOLO's class names."""

    def __init__(self, masks: Path, out: Path, format: str | None) -> None:
        self._source = Source.open(masks)
        self._categories = self._source.categories(numbered=True)
        self.target = Target.choose(format or self._source.format, out, self._source)
        self.whole = self.target.file if self.target.whole else None
        if self.target.format == "yolo":
            self.whole = out / yolo.NAMES_FILE

    def markings(self, frames: Path, names: Sequence[str]) -> dict[str, Marking]:
        """The pages that hold annotations, by the relative stems of their frames. Tools list unmarked frames too."""
        source, markings = self._source, {}
        givens: Sequence[Page | Path] = source.document.pages if source.document else source.files
        matches = source.partners(frames, [frames / name for name in names]) if names else [None] * len(givens)
        for given, frame in zip(givens, matches, strict=True):
            if isinstance(given, Page):
                file, page = source.path, given
            elif frame or given == source.path or finding.sniff(given):
                file, page = given, read_document(given, self._categories).pages[0]
            else:
                continue
            if page.entries:
                name = frame.relative_to(frames).as_posix() if frame else PureWindowsPath(given.name).name
                markings[stem_key(name)] = Marking(str(file), page)
        if source.format != "png" and not markings:
            raise InputError(f"{source.path}: it is empty of annotations; mark a region to follow")
        return markings

    def write_whole(self, batch: Batch, force: bool) -> None:
        pages = [Page(**row["page"]) for row in batch.rows() if "page" in row]
        if not (self.whole and pages):
            return
        if self.target.format == "yolo":
            data = yolo.encode_names(categories_of(pages, self._categories))
        elif self._source.document and self._source.format == self.target.format:
            data = (coco if self.target.format == "coco" else cvat).create_like(self._source.document.root, pages)
        else:
            data = encode_new(self.target.format, pages, self._categories)
        try:
            write_changed(batch.ledger, self.whole, data, force)
        except InputError as error:
            batch.failures += 1
            complain(str(error))
