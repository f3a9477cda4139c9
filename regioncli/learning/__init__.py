"""Training, for `regioncli learn` and for the shipped weights. Nothing else needs PyTorch for the default methods."""

from importlib.util import find_spec

from regioncli.errors import UsageError


def check_available() -> None:
    if not all(map(find_spec, ("torch", "onnx"))):
        raise UsageError("learning needs the extra `learn`; in the project's folder run: pip install '.[learn]'")
