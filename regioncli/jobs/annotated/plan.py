"""Pairing images with their annotations and truth, and naming the outputs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from regioncli.errors import InputError, UsageError
from regioncli.files.annotations import documents, finding, yolo
from regioncli.files.annotations.model import Categories, Document, Page
from regioncli.files.annotations.names import match_names
from regioncli.files.names import find_images, stem_key
from regioncli.jobs.batch import Destination
from regioncli.jobs.items import Item
from regioncli.jobs.ledger import state_beside
from regioncli.jobs.pairs import Sources, index_by_stem, pair_up

_DEFAULT_NAME = "annotations"
_RESULT_SUFFIXES = (".json", ".xml", ".txt", ".png")


@dataclass(frozen=True)
class Detail:
    """An item's image, by its name within IMAGES, and its pages where they come from a file of many images."""

    image: str
    page: Page | None = None
    truth: Page | None = None


@dataclass(frozen=True)
class Source:
    """Annotations as given: `document` if one file holds them all, else a file for each image. Masks are "png"."""

    path: Path
    format: str
    document: Document | None = None
    files: Sequence[Path] = ()

    @classmethod
    def open(cls, path: Path) -> "Source":
        if not finding.holds_annotations(path):
            return cls(path, "png")
        if path.is_dir() and (format := finding.folder_format(path)):
            return cls(path, format, files=list(finding.find_files(path, documents.CODECS[format].SUFFIX)))
        document = documents.read_document(path)
        whole = documents.CODECS[document.format].ONE_FILE
        return cls(path, document.format, document) if whole else cls(path, document.format, files=[path])

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def categories(self, numbered: bool) -> Categories:
        """All the classes. labelme lists none, so its files are read for them, if their numbers will be needed."""
        if self.format == "yolo":
            return yolo.read_names(self.folder)
        if self.format == "labelme" and numbered:
            return documents.labelme_categories(self.files)
        return self.document.categories if self.document else {}

    def partners(self, images: Path, paths: Sequence[Path]) -> list[Path | None]:
        """The image of each page, or of each file."""
        root = images if images.is_dir() else images.parent
        if self.document:
            return match_names([page.name for page in self.document.pages], paths, root)
        if not (images.is_dir() or self.path.is_dir()):
            return [images]
        found = match_names([file.relative_to(self.folder).as_posix() for file in self.files], paths, root)
        if self.format == "labelme" and None in found:
            names = [_image_name(file) if image is None else "" for file, image in zip(self.files, found, strict=True)]
            named = match_names(names, paths, root)
            found = [image or other for image, other in zip(found, named, strict=True)]
        return found


@dataclass(frozen=True)
class Target:
    """Where results go. `file` is set if there is a single one; `whole` if that holds every image's."""

    format: str
    out: Path
    file: Path | None
    whole: bool
    suffix: str

    @classmethod
    def choose(cls, format: str, out: Path, source: Source) -> "Target":
        codec = documents.CODECS.get(format)
        suffix, whole = (codec.SUFFIX, codec.ONE_FILE) if codec else (".png", False)
        if out.is_dir() or not (out.exists() or out.suffix.lower() in _RESULT_SUFFIXES):
            stem = source.path.stem if source.document else _DEFAULT_NAME
            return cls(format, out, out / (stem + suffix) if whole else None, whole, suffix)
        if out.suffix.lower() != suffix:
            kind = f"a {suffix} file" if whole else f"a folder of {suffix} files"
            raise UsageError(f"{out}: the output is {format}, {kind}; change its name, or name another --format")
        return cls(format, out, out, whole, suffix)

    @property
    def destination(self) -> Destination:
        if self.file == self.out:
            return Destination(state_beside(self.out), self.out.with_suffix(".report.csv"))
        return Destination.folder(self.out)

    def outputs(self, stem: str) -> list[Path]:
        return [] if self.whole else [self.file or self.out / (stem + self.suffix)]


def plan(sources: Sources, source: Source, target: Target, extras: Sequence[Path]) -> list[Item]:
    """Items with `inputs` (image, annotations or mask, truth). Those of a document's pages come first, in order."""
    images, written = sources.images, [*([] if target.file == target.out else [target.out]), *extras]
    if source.format == "png":
        items = [replace(item, detail=Detail(item.name)) for item in pair_up(sources, skip=written)]
    else:
        skip = [*written, *filter(None, [sources.masks, sources.truth])]
        names = find_images(images, skip=skip, skip_outputs=True) if images.is_dir() else [images.name]
        name_of = {(images if images.is_dir() else images.parent) / name: name for name in names}
        items = _pair(source, images, name_of)
        if sources.truth:
            items = _with_truth(items, sources, Source.open(sources.truth), list(name_of))
    if target.file and not target.whole and sum(not item.verdict for item in items) > 1:
        raise UsageError(f"{target.out} names a file, but {target.format} has one for each image; give a folder to -o")
    return [item if item.verdict else _with_outputs(item, source, target, extras) for item in items]


def _pair(source: Source, images: Path, name_of: dict[Path, str]) -> list[Item]:
    found = source.partners(images, list(name_of))
    givens: Sequence[Page | Path] = source.document.pages if source.document else source.files
    items, repeats = [], Counter[str]()
    for given, image in zip(givens, found, strict=True):
        page, file = (given, None) if isinstance(given, Page) else (None, given)
        name = name_of[image] if image else given.name
        verdict = None
        if image is None and file and not finding.sniff(file):
            continue
        if image is None and not (file and source.format == "labelme" and _holds_image(file)):
            verdict = _without_image(source, images, given)
        repeats[name] += 1
        unique = name if repeats[name] == 1 else f"{name} ({repeats[name]})"
        inputs = tuple(str(path) if path else None for path in (image, file, None))
        items.append(Item(unique, inputs, detail=Detail(name, page), verdict=verdict))
    if all(item.verdict for item in items):
        example = f": it asks for {items[0].name}" if items else ""
        raise UsageError(f"no image in {images} has annotations in {source.path}{example}")
    annotated, skipped = set(found), {"status": "skipped", "message": "it has no annotations"}
    return items + [
        Item(name, (str(path),), verdict=skipped) for path, name in name_of.items() if path not in annotated
    ]


def _without_image(source: Source, images: Path, given: Page | Path) -> dict[str, str]:
    if not images.is_dir():
        return {"status": "skipped", "message": f"only {images.name} was asked for"}
    what = f"{source.path}: {given.name}" if isinstance(given, Page) else str(given)
    return {"status": "failed", "message": f"{what}: it has no image in {images}, or several that it could mean"}


def _labelme_root(file: Path) -> dict[str, object]:
    try:
        document = documents.read_document(file)
    except InputError:
        return {}
    return document.root if document.format == "labelme" else {}


def _image_name(file: Path) -> str:
    return str(_labelme_root(file).get("imagePath") or "")


def _holds_image(file: Path) -> bool:
    return bool(_labelme_root(file).get("imageData"))


def _with_truth(items: list[Item], sources: Sources, truth: Source, paths: Sequence[Path]) -> list[Item]:
    images = sources.images
    truth_of: dict[str | None, Page | Path | str | None]
    if truth.format == "png":
        only = None if images.is_dir() else stem_key(images.name)
        by_stem = index_by_stem(truth.path, (sources.mask_suffix, ""), only=only)
        truth_of = {item.inputs[0]: by_stem.get(stem_key(item.name)) for item in items if item.inputs[0]}
    else:
        givens: Sequence[Page | Path] = truth.document.pages if truth.document else truth.files
        truth_of = {str(image): given for image, given in zip(truth.partners(images, paths), givens, strict=True)}
    if not any(truth_of.get(item.inputs[0]) for item in items):
        raise UsageError(f"no image in {images} has its truth in {truth.path}")

    def add(item: Item, given: Page | Path | str | None) -> Item:
        if isinstance(given, Page):
            return replace(item, detail=replace(item.detail, truth=given))
        return replace(item, inputs=(*item.inputs[:2], str(given) if given else None))

    return [item if item.verdict else add(item, truth_of.get(item.inputs[0])) for item in items]


def _with_outputs(item: Item, source: Source, target: Target, extras: Sequence[Path]) -> Item:
    stem = own = item.detail.image.rpartition(".")[0]
    if source.format == target.format and item.inputs[1]:
        own = str(Path(item.inputs[1]).relative_to(source.folder).with_suffix(""))
    return replace(item, outputs=tuple(map(str, [*target.outputs(own), *(extra / f"{stem}.png" for extra in extras)])))
