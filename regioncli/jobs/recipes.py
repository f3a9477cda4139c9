"""What a run was asked to do: checked before it starts, and put in words for its signatures and its report."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from regioncli.datasets.formats import Format
from regioncli.datasets.model import Dataset
from regioncli.datasets.registry import format_named
from regioncli.errors import UsageError
from regioncli.files.ledger import digest_of
from regioncli.settings.annotations import AnnotationSettings
from regioncli.settings.batch import MaskOptions
from regioncli.settings.pictures import PictureOptions


@dataclass(frozen=True)
class Request:
    """`settings` are those of the `method`; `options` is a dataclass of any that the command has besides."""

    method: str
    settings: Any
    masks: MaskOptions
    annotations: AnnotationSettings
    pictures: PictureOptions
    options: Any = None

    def check(self, source: Dataset | None) -> None:
        """Stop before the batch, not in every item, for an option that is not used or an extra that is missing."""
        if self.annotations.from_boxes and not (source and format_named(source.format).holds_objects):
            raise UsageError("--from-boxes is for annotations, and the input holds none; leave it out")
        if self.method in ("gmm", "snakes"):
            from regioncli.refining.rivals import check_available

            check_available(self.method)
        if getattr(self.settings, "features", None) == "deep":
            from regioncli.density import backbone

            backbone.check_available(self.settings.model)
        if weights := getattr(self.settings, "weights", None):
            from regioncli.weights_file import load_weights

            load_weights(weights)

    def recipe(self, writer: Format) -> str:
        """The settings that are not at their defaults, so that it reads the same to a later version that has more."""
        chosen = {
            f"{place}.{each.name}": digest_of(Path(value).read_bytes()) if _is_file(each.name, value) else value
            for place, group in enumerate((self.settings, self.masks, self.annotations, self.options))
            for each in (fields(group) if group else ())
            if (value := getattr(group, each.name)) != each.default and each.name != "format"
        }
        return f"{self.method} {writer.name} {sorted(chosen.items())}"

    def shown(self, writer: Format) -> dict[str, Any]:
        return {
            "method": self.method,
            **asdict(self.settings),
            **(asdict(self.options) if self.options else {}),
            "masks": asdict(self.masks),
            "annotations": asdict(self.annotations) | {"format": writer.name},
        }


def _is_file(name: str, value: object) -> bool:
    return name == "weights" or isinstance(value, Path)
