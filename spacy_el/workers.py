"""Cuts work into batches, and runs tasks in worker processes or in this one."""

import math
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection, wait
from typing import Any, Self, TypeVar

from tqdm import tqdm

from spacy_el.errors import UserError

_REFRESH_SECONDS = 2
_FEWER_WORKERS = "Run the command again with fewer --workers: it keeps the finished work."
Item = TypeVar("Item")
Result = TypeVar("Result")

# In a worker: the `shared` function of its pool.
_shared: Any = None


def n_cores() -> int:
    """Those that this process may use, where the system says."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batches_by_size(
    items: Iterable[Item],
    size_of: Callable[[Item], int],
    full_size: int,
    max_items: float = math.inf,
    *,
    is_limit: bool = False,
) -> Iterator[list[Item]]:
    """A batch closes with the item that brings it to `full_size`, so it never waits for the next one.

    If that size `is_limit`, an item that would pass it opens the next batch.
    """
    batch: list[Item] = []
    size = 0
    for item in items:
        item_size = size_of(item)
        if is_limit and batch and size + item_size > full_size:
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += item_size
        if size >= full_size or len(batch) >= max_items:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], n_workers: int, remedy: str
) -> Iterator[Result]:
    """`Workers.map` for a function that holds much, such as a model. Each worker is given it only once."""
    with Workers(n_workers, work, remedy) as workers:
        yield from workers.map(_call_shared if n_workers > 1 else work, items)


def map_on_cores(work: Callable[[Item], Result], items: Sequence[Item], n_workers: int) -> Iterator[Result]:
    """`map_in_order` under the setting `pretrain.n_workers`, where -1 is all cores."""
    n_workers = min(n_workers if n_workers >= 0 else n_cores(), len(items))
    return map_in_order(work, items, n_workers, "Run the command again with a lower pretrain.n_workers.")


class Workers:
    """`remedy` is the advice for when the system kills a worker."""

    def __init__(self, n_workers: int, shared: Callable | None = None, remedy: str = _FEWER_WORKERS) -> None:
        self.n_workers, self._remedy = n_workers, remedy
        self._pool = None
        if n_workers > 1:
            # Forking is only for sharing: a worker would inherit, and soon copy, the table of all titles.
            context = multiprocessing.get_context(None if shared else "spawn")
            # Workers end when this pipe closes: on an error, and when this process is killed.
            workers_end, self._lifeline = context.Pipe(duplex=False)
            self._pool = ProcessPoolExecutor(
                n_workers, context, _start, (workers_end, self._lifeline, shared)
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: object) -> None:
        if self._pool is None:
            return
        if error is not None:
            # One task may be a whole file, which is too long to wait for.
            self._lifeline.close()
        self._pool.shutdown(cancel_futures=True)
        if isinstance(error, BrokenProcessPool):
            raise UserError(
                f"A worker process was killed, probably for lack of memory. {self._remedy}"
            ) from None

    def warm_up(self, task: Callable[[], object]) -> None:
        """Give idle workers something that they would otherwise do later."""
        for _ in range(self.n_workers if self._pool else 0):
            self.start([task])

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """The results in order. Only a few of `items` are in memory at a time."""
        if self._pool is None:
            yield from map(function, items)
            return
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(function, item))
            if len(pending) > 2 * self.n_workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def start(
        self, tasks: Sequence[Callable[[], Result]], description: str = "", note: Callable[[], str] = str
    ) -> Callable[[], list[Result]]:
        """Returns a function that waits for the results, which come in the order of the tasks.

        With a description it shows a progress bar, and beside it the latest `note`.
        """
        if self._pool is None:
            return lambda: [task() for task in _with_progress(tasks, len(tasks), description, note)]
        futures = [self._pool.submit(task) for task in tasks]

        def results() -> list[Result]:
            for future in _with_progress(as_completed(futures), len(tasks), description, note):
                future.result()
            return [future.result() for future in futures]

        return results


def _with_progress(
    items: Iterable[Item], total: int, description: str, note: Callable[[], str]
) -> Iterator[Item]:
    bar = tqdm(items, description, total, unit="part", disable=None if description else True)
    finished = threading.Event()

    def refresh() -> None:
        # One part may be a whole file that takes hours.
        while not bar.disable and not finished.wait(_REFRESH_SECONDS):
            bar.set_postfix_str(note())

    threading.Thread(target=refresh, daemon=True).start()
    try:
        yield from bar
    finally:
        finished.set()


def _start(lifeline: Connection, parents_end: Connection, shared: Callable | None) -> None:
    """Leave Ctrl-C to the parent, and end as soon as it closes its end of the `lifeline`."""
    global _shared
    _shared = shared
    parents_end.close()
    # The workers are the parallelism, and torch's threads can hang after a fork.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()


def _call_shared(item: Any) -> Any:
    return _shared(item)


def _end_with(lifeline: Connection) -> None:
    wait([lifeline])
    os._exit(1)
