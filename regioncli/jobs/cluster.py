"""Running items on a dask.distributed cluster that sees the same files."""

import logging
from collections.abc import Iterable
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

from regioncli.errors import RegionError, UsageError
from regioncli.jobs.items import Item, Outcomes, Task, attempt, died

_QUEUED_PER_THREAD = 4
_CONNECT_SECONDS = 10


def run_on_cluster(task: Task, items: Iterable[Item], address: str) -> Outcomes:
    """Yield each item with its outcome as it finishes. The scheduler gives a dead worker's items to another."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise UsageError("--dask needs an extra; in the project's folder run: pip install '.[dask]'") from error
    logging.disable()  # dask and its servers log the troubles that they recover from, each at a level of its own
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"no dask scheduler answers at {address} ({error})") from error
    with closing(client):
        waiting, finishing = iter(items), as_completed(loop=client.loop)
        sent: dict[object, Item] = {}

        def top_up() -> None:
            room = _QUEUED_PER_THREAD * max(1, sum(client.nthreads().values())) - len(sent)
            for item in islice(waiting, max(0, room)):
                future = client.submit(attempt, task, _absolute(item), pure=False)
                sent[future] = item
                finishing.add(future)

        top_up()
        for future in finishing:
            item = sent.pop(future)
            top_up()
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = died(item)
            except CancelledError as error:
                raise RegionError(f"the dask scheduler at {address} went away; run again to go on") from error
            except Exception as error:  # `attempt` never raises, so the worker could not load it
                raise RegionError(f"a dask worker cannot run regioncli ({error}); install it there") from error
            given = dict(zip(_absolute(item).outputs, item.outputs, strict=True))
            yield item, replace(outcome, files={given[path]: data for path, data in outcome.files.items()})


def _absolute(item: Item) -> Item:
    """Workers have working folders of their own."""
    inputs = tuple(path and str(Path(path).absolute()) for path in item.inputs)
    return replace(item, inputs=inputs, outputs=tuple(str(Path(path).absolute()) for path in item.outputs))
