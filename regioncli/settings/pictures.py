"""Which pictures a run makes besides its results."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class PictureOptions:
    """A folder for each kind of picture wanted, and the path of the review page."""

    overlay: Path | None = None
    cutout: Path | None = None
    soft: Path | None = None
    review: Path | None = None

    @property
    def folders(self) -> dict[str, Path]:
        named = {"overlay": self.overlay, "cutout": self.cutout, "soft": self.soft}
        return {kind: folder for kind, folder in named.items() if folder}
