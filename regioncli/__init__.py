"""Turn rough regions into precise ones. The functions load on first use, so that `--help` stays quick."""

from importlib import import_module
from typing import Any

from regioncli import errors

__version__ = "0.2.0"

_HOMES = {
    "learn": "regioncli.api.learning",
    "refine": "regioncli.api.masks",
    "refine_objects": "regioncli.api.objects",
    "resegment_labels": "regioncli.api.labels",
    "save_weights": "regioncli.api.learning",
    "track_roi": "regioncli.api.tracks",
}
__all__ = ["__version__", "errors", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'regioncli' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
