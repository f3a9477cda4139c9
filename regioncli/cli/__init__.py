"""The command line, and the one place where errors become messages. Importing it loads no numeric library."""

from typing import Any

import click

from regioncli import __version__
from regioncli.cli.evaluate import evaluate
from regioncli.cli.learn import learn
from regioncli.cli.refine import refine
from regioncli.cli.resegment_labels import resegment_labels
from regioncli.cli.track_roi import track_roi
from regioncli.errors import RegionError, UsageError
from regioncli.files.quiet import silence_decoders

INTERRUPTED = 130


class _Commands(click.Group):
    """A command returns its number of failed items, which becomes the exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        silence_decoders()
        try:
            failures = super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(str(error)) from error
        except BrokenPipeError:  # click ends quietly when `head` has read enough
            raise
        except (RegionError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo("Interrupted; run the same command again to go on.", err=True)
            ctx.exit(INTERRUPTED)
        ctx.exit(1 if failures else 0)


@click.group(
    "regioncli",
    cls=_Commands,
    commands=[refine, resegment_labels, track_roi, evaluate, learn],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100},
)
@click.version_option(__version__, prog_name="regioncli")
def main() -> None:
    """Turn rough masks, label maps and tracked regions into precise ones.

    \b
    Example:
      regioncli refine images/ masks/ -o refined/

    Exit status: 0 all done, 1 some items failed, 2 wrong usage.
    """
