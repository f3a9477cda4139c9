"""What the commands that write regions share: opening their inputs, and what their workers need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from regioncli.datasets.formats import Format, Reader
from regioncli.datasets.model import Output, Sample
from regioncli.datasets.pairing import Sources, reader_of, refuse_unused_options
from regioncli.datasets.registry import choose_output, format_named
from regioncli.jobs.overwrites import refuse_shared_folders
from regioncli.jobs.recipes import Request
from regioncli.jobs.runner import Batch
from regioncli.reports.drawing import picture_paths


@dataclass(frozen=True)
class Plan:
    """How a worker reads a sample, and what it writes."""

    request: Request
    reader: Reader | None
    truth_reader: Reader | None
    writer: Format
    output: Output

    @property
    def recipe(self) -> str:
        return f"{self.request.recipe(self.writer)} {self.reader and self.reader.context}"

    def outputs(self, sample: Sample) -> list[str]:
        return [*self.writer.paths(sample, self.output), *picture_paths(self.request.pictures, sample.stem).values()]


class Job:
    """The planner's side: the data sets, which stay here, and the `plan`. `written` are the folders of outputs."""

    def __init__(self, sources: Sources, out: Path, request: Request, kind: str = "auto", video: bool = False) -> None:
        self.written = [out, *request.pictures.folders.values()]
        refuse_shared_folders(sources.paths, self.written)
        source, truth = sources.open(self.written)
        request.check(source)
        refuse_unused_options(request.masks, sources.mask_suffix, source, truth, usual_kind=kind)
        writer, output = choose_output(out, request.annotations, source, video)
        self.source, self.truth, self.own = source, truth, format_named(source.format if source else None)
        self._categories = source.categories if source else {}
        if source and writer.holds_objects and not output.in_kind:
            self._categories = self.own.classes(source, request.masks)
        reader = reader_of(source, request.masks, self._categories) if source else None
        truth_reader = reader_of(truth, request.masks.for_truth) if truth else None
        self.plan = Plan(request, reader, truth_reader, writer, output)

    def assemble(self, batch: Batch, plan: Plan, inputs: Sequence[str], copies: bool = False) -> None:
        """Write the files that cover all items. With no result there are none, unless the output `copies` the rest."""
        if not (plan.writer.shared_paths(self.source, plan.output) and (copies or batch.has_parts())):
            return
        make = partial(plan.writer.assemble, source=self.source, categories=self._categories, output=plan.output)
        recipe = f"{plan.recipe} {self._categories} {self.source and self.source.digest}"
        batch.assemble(make, recipe, inputs, plan.writer.one_file)
