"""The file that `learn` writes: a ZIP of ONNX models that replace shipped ones, with a manifest. It holds no code."""

import io
import json
import zipfile
import zlib
from functools import lru_cache
from os import PathLike
from pathlib import Path

from regioncli.errors import UsageError
from regioncli.networks import SHIPPED, Weights

FORMAT = 1
"""It also stands for the networks' input channels and the trunk, which the models of a file were trained on."""
_KIND, _MANIFEST = "regioncli weights", "manifest.json"
_REPLACEABLE = ("outline", "edge", "quality")
_LARGEST = 64 << 20


def encode_weights(weights: Weights) -> bytes:
    buffer = io.BytesIO()
    manifest = {"kind": _KIND, "format": FORMAT, "networks": sorted(weights.replaced)}
    members = {_MANIFEST: json.dumps(manifest).encode()} | {f"{n}.onnx": model for n, model in weights.replaced.items()}
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def load_weights(source: Weights | str | PathLike[str] | None) -> Weights:
    """The shipped weights, those given, or those of a file, which is read once as long as it does not change."""
    if source is None or isinstance(source, Weights):
        return source or SHIPPED
    try:
        status = Path(source).stat()
    except OSError as error:
        raise UsageError(f"{source}: {error.strerror}; give a file that `regioncli learn` wrote") from error
    return _read(Path(source).absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)
def _read(path: Path, *_signature: int) -> Weights:
    damaged = f"{path} is damaged, or no weights file; copy it again, or make it again with `regioncli learn`"
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST:
                raise ValueError("too large")
            manifest = json.loads(archive.read(_MANIFEST))
            version = int(manifest["format"])
            names = manifest["networks"] if version == FORMAT else []
            if manifest["kind"] != _KIND or not set(names) <= set(_REPLACEABLE):
                raise ValueError("something else")
            models = {name: archive.read(f"{name}.onnx") for name in names}
    except (OSError, EOFError, ValueError, KeyError, TypeError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(damaged) from error
    if version != FORMAT:
        raise UsageError(f"{path} is a weights file of format {version}, and this reads {FORMAT}; upgrade regioncli")
    weights = Weights(models)
    try:
        if any(_inputs(weights, name) != _inputs(SHIPPED, name) for name in models):
            raise ValueError("other inputs")
    except Exception as error:  # ONNX Runtime's errors have no base of their own
        raise UsageError(damaged) from error
    return weights


def _inputs(weights: Weights, name: str) -> list[tuple[str, int]]:
    return [(each.name, each.shape[1]) for each in weights.session(name).get_inputs()]
