"""Turn rough regions into precise ones. The functions load on first use, so that `--help` stays quick."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "refine": "regioncli.refining.api",
    "resegment_labels": "regioncli.labels.api",
    "track_roi": "regioncli.tracking.api",
}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'regioncli' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
