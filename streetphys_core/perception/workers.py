"""Sharing images out among threads, each of which reads a batch and has it analysed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import torch

from streetphys_core.errors import InputError, OutOfMemory
from streetphys_core.gpu import best_device
from streetphys_core.perception.journal import Rows
from streetphys_core.perception.pipeline import Analyser, View
from streetphys_core.perception.sources import Reader

GPU_BATCH = 4
"""Each thread has so many photos on the card, at about 25 MB each. More would overfill a laptop's."""
_GPU_THREADS = 8

Outcome = tuple[int, Rows | InputError]


@dataclass(frozen=True, eq=False)
class Workers:
    pool: ThreadPoolExecutor
    threads: int
    batch: int
    analyser: Analyser
    values_of: Callable[[Sequence[View]], Rows]

    def outcomes(self, readers: Iterable[tuple[int, Reader]]) -> Iterator[Outcome]:
        """Each image's number with its rows or its error, as they finish. Only a few are held at a time."""
        waiting = iter(readers)
        running: set[Future[list[Outcome]]] = set()
        while (batch := list(islice(waiting, self.batch))) or running:
            if batch:
                running.add(self.pool.submit(self._score, batch))
            if not batch or len(running) > self.threads:
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for future in finished:
                    yield from future.result()

    def _score(self, batch: list[tuple[int, Reader]]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        rows: Rows = []
        views = []
        for number, read in batch:
            try:
                shots = read()
            except (InputError, OutOfMemory) as error:  # One huge photo must not stop the job for good.
                outcomes.append((number, InputError(str(error))))  # Without the traceback and its pixels.
                continue
            own = [dict(cells) for cells, _ in shots]
            outcomes.append((number, own))
            rows += own
            views += [self.analyser.view_of(image) for _, image in shots]
        for row, values in zip(rows, self.values_of(views) if views else [], strict=True):
            if "embedding" in values:
                row["embedding"] = values.pop("embedding")
            row["values"] = list(values.values())
        return outcomes


@contextmanager
def local_workers(analyser: Analyser) -> Iterator[Workers]:
    cores = torch.get_num_threads()
    threads, batch = (min(cores, _GPU_THREADS), GPU_BATCH) if best_device() == "cuda" else (cores, 1)
    with one_core_each(threads) as pool:
        yield Workers(pool, threads, batch, analyser, analyser.values_of)


@contextmanager
def one_core_each(threads: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """By default a thread for each core. Each keeps to one core, so none idles while another decodes."""
    cores = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads or cores, initializer=_keep_to_one_core)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _keep_to_one_core() -> None:
    torch.get_num_threads()  # A thread takes up the shared setting on first use, which would undo its own.
    torch.set_num_threads(1)
