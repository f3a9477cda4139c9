"""Each method's settings. Nothing here imports the numeric stack: the command line reads its defaults from here."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from regioncli.errors import UsageError


def choose(methods: Mapping[str, type], method: str, options: Mapping[str, Any]) -> Any:
    """Build the settings of `method`, refusing an option that it does not use."""
    if method not in methods:
        raise UsageError(f"there is no method {method!r}; choose one of {', '.join(methods)}")
    unused = sorted(options.keys() - {field.name for field in fields(methods[method])})
    if unused:
        flag = "--" + unused[0].replace("_", "-")
        raise UsageError(f"{flag} is not used by --method {method}; leave it out or choose another method")
    return methods[method](**options)


def require(holds: bool, name: str, value: object, expected: str) -> None:
    """Refuse a setting that is out of range."""
    if not holds:
        raise UsageError(f"--{name.replace('_', '-')} is {value!r}; it must be {expected}")
