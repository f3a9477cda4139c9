"""`--config FILE.toml`: options from a file. The command line overrides them."""

from pathlib import Path
from typing import Any

import click

from regioncli.errors import UsageError


def load_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    """Take the top-level keys, then those in the table named after the command, as if they had been typed."""
    if path is None:
        return
    import tomllib

    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: it is not TOML in UTF-8 ({error})") from error
    commands = getattr(context.find_root().command, "commands", {})
    tables = {name: document.pop(name) for name in commands if isinstance(document.get(name), dict)}
    options = {
        flag.lstrip("-"): option
        for option in context.command.params
        for flag in option.opts
        if flag.startswith("--") and option.expose_value
    }
    context.default_map = {}
    for key, value in (document | tables.get(context.command.name, {})).items():
        option = options.get(key.replace("_", "-"))
        if option is None:
            raise UsageError(f"{path}: {key!r} is not an option of {context.command.name}; see its --help")
        context.default_map[str(option.name)] = _as_typed(value, option, context, f"{path}: {key}")


def _as_typed(value: Any, option: click.Parameter, context: click.Context, where: str) -> str | list[str]:
    """Values pass through text, so that 1.5 is no more a whole number here than on the command line."""
    values = value if option.multiple and isinstance(value, list) else [value]
    if any(isinstance(each, list | dict) for each in values):
        raise UsageError(f"{where} takes a single value, not {value!r}")
    try:
        for each in values:
            option.type.convert(str(each), option, context)
    except click.BadParameter as error:
        raise UsageError(f"{where}: {error.message}") from error
    return list(map(str, values)) if option.multiple else str(value)
