"""Options that several commands share. Each group reaches its command as one settings object."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from regioncli.cli.config import load_config
from regioncli.jobs.cores import limited_threads, usable_cores
from regioncli.settings import choose
from regioncli.settings.adaptive import FEATURES
from regioncli.settings.batch import MASK_KINDS, REPORT_SUFFIXES, BatchOptions, MaskOptions

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


class SharedPath(click.Path):
    """With --dask it is made absolute, as the workers have working folders of their own."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(super().convert(value, param, ctx))  # type: ignore[arg-type]
        return path.absolute() if ctx and isinstance(ctx.params.get("dask"), str) else path


EXISTING = SharedPath(exists=True)
ANY_PATH = SharedPath()


def bundle(options: Sequence[Decorator], gather: Callable[[dict[str, Any]], dict[str, Any]]) -> Decorator:
    """Declare `options` together. `gather` pops their values from the arguments and returns what takes their place."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(**arguments: Any) -> Any:
            bundled = gather(arguments)
            return command(**arguments, **bundled)

        for option in reversed(options):
            option(gathered)
        return gathered

    return decorate


def was_given(name: str) -> bool:
    """Whether an option was typed or came from --config."""
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def method_options(methods: Mapping[str, type], summary: str, declared: Mapping[str, tuple[Any, str]]) -> Decorator:
    """--method, and an option for each setting `declared` with its click type and help. Gives `method` and `settings`.

    Defaults, and the methods that use each option, come from the settings classes.
    """
    first = next(iter(methods))
    options = [click.option("--method", type=click.Choice(list(methods)), default=first, help=summary)]
    for name, (kind, text) in declared.items():
        users = {method: each.default for method, cls in methods.items() for each in fields(cls) if each.name == name}
        flag, default = "--" + name.replace("_", "-"), next(iter(users.values()))
        shared = {"is_flag": True} if kind is bool else {"type": kind}
        options.append(click.option(flag, default=default, help=f"{text} For {', '.join(users)}.", **shared))

    def gather(arguments: dict[str, Any]) -> dict[str, Any]:
        values = {name: arguments.pop(name) for name in declared}
        given = {name: value for name, value in values.items() if was_given(name)}
        return {"settings": choose(methods, arguments["method"], given)}

    return bundle(options, gather)


ADAPTIVE_OPTIONS = {
    "features": (click.Choice(FEATURES), "'deep' adds a pretrained embedding as evidence: slower, and needs an extra."),
    "model": (click.Path(resolve_path=True), "Folder that holds the model of --features deep."),
}


def _mask_id(text: str | int) -> int:
    try:
        return int(text[1:], 16) if isinstance(text, str) and text.startswith("#") else int(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a whole number nor a colour like #e0e0c0") from None


def _check_reports(_: click.Context, __: click.Parameter, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    for path in paths:
        if path.suffix.lower() not in REPORT_SUFFIXES:
            raise click.BadParameter(f"{path} must end in {', '.join(REPORT_SUFFIXES)}")
    return paths


def _gather_batch(arguments: dict[str, Any]) -> dict[str, Any]:
    values = {each.name: arguments.pop(each.name) for each in fields(BatchOptions)}
    values["jobs"] = 1 if values["jobs"] == 1 else min(values["jobs"] or sys.maxsize, usable_cores())
    click.get_current_context().with_resource(limited_threads(values["jobs"]))
    return {"batch": BatchOptions(**values)}


def _gather_masks(arguments: dict[str, Any]) -> dict[str, Any]:
    kind = arguments.pop("mask_kind", "ids")
    values = (arguments.pop(name) for name in ("stretch_mask", "ignore", "letterbox", "axes"))
    return {"mask_options": MaskOptions(kind, *values)}


output_option = click.option(
    "-o", "--output", "out", required=True, type=ANY_PATH, help="Folder for the results, or a file name for one result."
)
truth_option = click.option("--truth", type=EXISTING, help="Ground truth in any format, to score the results against.")
mask_suffix_option = click.option(
    "--mask-suffix", default="", metavar="TEXT", help="What ends the stems of masks: _mask pairs a.jpg with a_mask.png."
)
image_suffix_option = click.option(
    "--image-suffix",
    default="",
    metavar="TEXT",
    help="What ends the stems of images: _0000 pairs a_0000.png with a.png.",
)
_FITTING = [
    click.option("--stretch-mask", is_flag=True, help="Accept a mask of other proportions than its image."),
    click.option(
        "--axes",
        type=str.upper,
        metavar="TEXT",
        help="A file's axes, where it does not name them: ZYX, TYX, CYX, YXC ...",
    ),
    click.option("--letterbox", is_flag=True, help="Remove the padding that a network left around a mask."),
    click.option(
        "--ignore", type=_mask_id, metavar="VALUE", help="An id or #rrggbb colour that is void: it is left as it is."
    ),
]
id_options = bundle(_FITTING, _gather_masks)
mask_options = bundle(
    [
        click.option("--mask-kind", type=click.Choice(MASK_KINDS), default="auto", help="What a mask's values mean."),
        *_FITTING,
    ],
    _gather_masks,
)
batch_options = bundle(
    [
        click.option(
            "--report",
            "reports",
            multiple=True,
            type=SharedPath(dir_okay=False),
            callback=_check_reports,
            help="Also write a report: .csv, .json, or .html for the review page. May be repeated.",
        ),
        click.option("-j", "--jobs", type=click.IntRange(min=1), show_default="all usable", help="Cores to use."),
        click.option(
            "--force", is_flag=True, help="Redo everything, and replace files that were edited or are foreign."
        ),
        click.option("--dry-run", is_flag=True, help="Show the plan and write nothing."),
        click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            is_eager=True,
            expose_value=False,
            callback=load_config,
            help="TOML file of options.",
        ),
        click.option(
            "--dask", metavar="ADDRESS", is_eager=True, help="Run on the dask.distributed scheduler at this address."
        ),
    ],
    _gather_batch,
)
