"""How annotations are read and written."""

from dataclasses import dataclass

from regioncli.settings import require

HALF_PIXEL = 0.5


@dataclass(frozen=True)
class AnnotationSettings:
    """`format` is that of the output, None for the input's. `tolerance` is in pixels; None suits it to each object."""

    format: str | None = None
    tolerance: float | None = None
    from_boxes: bool = False

    def __post_init__(self) -> None:
        require(0 <= (self.tolerance or 0) < float("inf"), "tolerance", self.tolerance, "0 or more pixels")
