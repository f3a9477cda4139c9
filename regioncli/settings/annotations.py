"""How annotations are read and written."""

from dataclasses import dataclass

from regioncli.settings import require

FORMATS = ("coco", "yolo", "labelme", "cvat", "png")
HALF_PIXEL = 0.5


@dataclass(frozen=True)
class AnnotationSettings:
    """`format` is that of the output, None for the input's. `tolerance` is in pixels."""

    format: str | None = None
    tolerance: float = HALF_PIXEL
    from_boxes: bool = False

    def __post_init__(self) -> None:
        require(self.format in (None, *FORMATS), "format", self.format, f"one of {', '.join(FORMATS)}")
        require(0 <= self.tolerance < float("inf"), "tolerance", self.tolerance, "0 or more pixels")
