"""Ways to run the command, and tasks that misbehave on request."""

import csv
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from regioncli.cli import main
from regioncli.datasets.model import Output
from regioncli.errors import InputError
from regioncli.jobs.items import Item, Outcome, attempt
from regioncli.jobs.runner import Destination, open_batch
from regioncli.settings.batch import BatchOptions

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "regioncli"]


def invoke(*arguments):
    """In this process, which is quickest for one image."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def report(out):
    with (out / "report.csv").open(newline="", encoding="utf-8") as file:
        return {row["image"]: row for row in csv.DictReader(file)}


def stamps(folder, pattern="*.png"):
    return {path.relative_to(folder).as_posix(): path.stat().st_ctime_ns for path in folder.rglob(pattern)}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@dataclass(frozen=True)
class Shout:
    """Copies a text file in capitals, unless the text asks for trouble."""

    ending: str = ""

    def __call__(self, item):
        text = Path(item.inputs[0]).read_text()
        if text == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if text == "refuse":
            raise InputError(f"{item.inputs[0]}: refused")
        if text == "crash":
            raise KeyError(text)
        path = item.outputs[text == "other format"]
        return Outcome([{"status": "ok", "run": time.time_ns()}], {path: (text.upper() + self.ending).encode()})


def shout(folder, ending="", **options):
    """Run `Shout` on the text files in `folder`. Returns the rows by name, and the number of failures."""
    out = folder / "out"
    items = [
        Item(path.stem, None, (str(path),), (str(out / path.name), str(out / f"{path.stem}.md")))
        for path in sorted(folder.glob("*.txt"))
    ]
    with open_batch("shout", items, Destination.of(Output(out)), BatchOptions(**options)) as batch:
        batch.run(Shout(ending), recipe=ending)
        if not options.get("dry_run"):
            batch.report(["image", "status", "run", "message"])
    return (report(out) if (out / "report.csv").exists() else None), batch.failures


def run_here(task, items, *_):
    """In place of the pool, whose workers would each load the libraries again and see no patches."""
    return ((item, attempt(task, item)) for item in items)
