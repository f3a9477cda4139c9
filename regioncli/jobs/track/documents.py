"""Annotation files as a whole: their pages as keyframes, and the one file for all the tracked frames."""

import json
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path, PureWindowsPath

from regioncli.errors import InputError
from regioncli.files.annotations import finding, yolo
from regioncli.files.annotations.documents import categories_of, encode_new, read_document
from regioncli.files.annotations.model import Page
from regioncli.files.annotations.names import match_names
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
        elif self._source.document and self._source.format == self.target.format == "coco":
            data = _coco_like(self._source.document.root, pages)
        else:
            data = encode_new(self.target.format, pages, self._categories)
        try:
            write_changed(batch.ledger, self.whole, data, force)
        except InputError as error:
            batch.failures += 1
            complain(str(error))


def _coco_like(root: dict, pages: Sequence[Page]) -> bytes:
    """A COCO file of `pages` that keeps the reference's categories and other keys, and the ids of what it held."""
    names = [str(image.get("file_name")) for image in root["images"]]
    listed = dict(zip(match_names(names, [Path(page.name) for page in pages]), root["images"], strict=True))
    new_image_ids = count(_after(image["id"] for image in root["images"]))
    new_ids = count(_after(entry.get("id") for entry in root["annotations"] if isinstance(entry, dict)))
    images, annotations = [], []
    for page in pages:
        height, width = page.size or (0, 0)
        image = listed.get(Path(page.name)) or {"id": next(new_image_ids)}
        images.append({**image, "file_name": page.name, "width": width, "height": height})
        for entry in page.entries:
            annotations.append(
                {**entry, "id": next(new_ids) if entry.get("id") is None else entry["id"], "image_id": image["id"]}
            )
    return json.dumps({**root, "images": images, "annotations": annotations}).encode()


def _after(ids: Iterable[object]) -> int:
    return 1 + max((number for number in ids if isinstance(number, int)), default=0)
