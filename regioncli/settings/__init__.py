"""Each method's settings. Nothing here imports the numeric stack: the command line reads its defaults from here."""

from collections.abc import Mapping
from dataclasses import fields
from difflib import get_close_matches
from typing import Any

from regioncli.errors import KeywordError, UsageError


def choose(methods: Mapping[str, type], method: str, options: Mapping[str, Any]) -> Any:
    """Build the settings of `method`, refusing an option that it does not use."""
    if method not in methods:
        raise UsageError(f"there is no method {method!r}; choose one of {', '.join(methods)}")
    known = {field.name for settings in methods.values() for field in fields(settings)}
    if unknown := sorted(options.keys() - known):
        hint = "".join(f"; did you mean {name!r}?" for name in get_close_matches(unknown[0], known, n=1))
        raise KeywordError(f"unexpected keyword argument {unknown[0]!r}{hint}")
    if unused := sorted(options.keys() - {field.name for field in fields(methods[method])}):
        flag = "--" + unused[0].replace("_", "-")
        raise KeywordError(f"{flag} is not used by --method {method}; leave it out or choose another method")
    return methods[method](**options)


def require(holds: bool, name: str, value: object, expected: str) -> None:
    """Refuse a setting that is out of range."""
    if not holds:
        raise UsageError(f"--{name.replace('_', '-')} is {value!r}; it must be {expected}")
