"""Scoring on a Dask cluster. It needs no shared disk: it is sent the models and shrunken images."""

import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from streetphys_core.errors import InputError, StreetPhysError
from streetphys_core.gpu import best_device
from streetphys_core.perception.journal import Rows
from streetphys_core.perception.pipeline import Analyser, View
from streetphys_core.perception.workers import Workers

try:
    import distributed
except ImportError as error:
    raise InputError("Scoring on a cluster needs Dask. Run pip install distributed.") from error

CONNECT_S = 30
_BATCH = 4
_MIN_THREADS, _MAX_THREADS = 8, 128

_dask: Any = distributed


class _Models(distributed.WorkerPlugin):
    """The scheduler hands a plugin to every worker, even one that joins late or replaces one that died."""

    def __init__(self, analyser: Analyser) -> None:
        self.analyser = analyser

    def setup(self, worker: distributed.Worker) -> None:
        self.analyser = self.analyser.to(best_device())


def _values_on_worker(plugin: str, views: Sequence[View]) -> Rows:
    models: _Models = _dask.get_worker().plugins[plugin]
    return models.analyser.values_of(views)


@contextmanager
def cluster_workers(analyser: Analyser, scheduler: str) -> Iterator[Workers]:
    """Threads here read and shrink the images. Dask repeats the work of a worker that dies."""
    plugin = f"streetphys-{uuid.uuid4().hex}"
    try:
        client = _dask.Client(scheduler, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Give the address that `dask scheduler` printed."
        ) from error

    def values_of(views: Sequence[View]) -> Rows:
        with _explained(scheduler):
            return list(client.submit(_values_on_worker, plugin, views, pure=False).result())

    with client:
        with _explained(scheduler):
            client.wait_for_workers(1, timeout=CONNECT_S)
            client.register_plugin(_Models(analyser.to("cpu")), name=plugin)
            threads = min(max(2 * sum(client.nthreads().values()), _MIN_THREADS), _MAX_THREADS)
        pool = ThreadPoolExecutor(threads)
        try:
            yield Workers(pool, threads, _BATCH, analyser, values_of)
        finally:
            # Closing the client releases the threads, which would wait for ever on a cluster with no workers.
            pool.shutdown(wait=False, cancel_futures=True)
            with suppress(Exception):
                client.unregister_worker_plugin(plugin)


@contextmanager
def _explained(scheduler: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Whatever a worker raises comes back as it is.
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:160]}"
        raise StreetPhysError(
            f"The cluster at {scheduler} could not do the job ({cause}). Check that it has workers with this "
            "version of StreetPhys, then run the command again to resume."
        ) from error
