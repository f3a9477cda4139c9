"""Running items on a dask.distributed cluster that sees the same files."""

import logging
from collections.abc import Iterable
from concurrent.futures import CancelledError
from contextlib import closing
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from regioncli import __version__
from regioncli.errors import RegionError, UsageError
from regioncli.files.quiet import silence_decoders
from regioncli.jobs.items import Item, Outcome, Outcomes, Task, attempt, died

_QUEUED_PER_THREAD = 4
_CONNECT_SECONDS = _WORKER_SECONDS = 10


def run_on_cluster(task: Task, items: Iterable[Item], address: str) -> Outcomes:
    """Yield each item with its outcome as it finishes. The scheduler gives a dead worker's items to another."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise UsageError("--dask needs an extra; in the project's folder run: pip install '.[dask]'") from error
    logging.disable()  # dask and its servers log the troubles that they recover from, each at a level of its own
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"no dask scheduler answers at {address} ({error})") from error
    with closing(client):
        waiting, finished, sent = iter(items), SimpleQueue[Any](), dict[object, Item]()
        while True:
            room = _QUEUED_PER_THREAD * _count_threads(client, address) - len(sent)
            for item in islice(waiting, max(0, room)):
                sent[future := client.submit(_attempt, __version__, task, item, pure=False)] = item
                future.add_done_callback(finished.put)
            if not sent:
                return
            try:
                item = sent[future := finished.get(timeout=_WORKER_SECONDS)]
                outcome = future.result(timeout=6 * _WORKER_SECONDS)
            except TimeoutError:  # its worker has taken the result with it, and another must make it again
                finished.put(future)
                continue
            except Empty:  # all the workers may have gone
                continue
            except KilledWorker:
                outcome = died(item)
            except CancelledError as error:
                raise RegionError(f"the dask scheduler at {address} went away; run again to go on") from error
            except UsageError:
                raise
            except Exception as error:  # `attempt` never raises, so the worker could not load it
                raise RegionError(
                    f"a dask worker cannot run regioncli {__version__} ({error}); install it there"
                ) from error
            yield sent.pop(future), outcome


def _count_threads(client: Any, address: str) -> int:
    """Workers may be starting, or being replaced, so they get a while to come."""
    try:
        if not (count := sum(client.nthreads().values())):
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError as error:
        raise RegionError(f"the dask scheduler at {address} has no workers; start some, and run again") from error
    except Exception as error:  # a closed client fails in many ways
        raise RegionError(f"the dask scheduler at {address} went away; run again to go on") from error
    return max(1, count)


def _attempt(version: str, task: Task, item: Item) -> Outcome:
    """On a worker, which may have joined at any time."""
    if version != __version__:
        raise UsageError(f"a dask worker has regioncli {__version__}, and this is {version}; install one on all")
    silence_decoders()
    return attempt(task, item)
