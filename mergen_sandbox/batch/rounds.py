"""Feeds jobs to an executor, and sits out outages instead of spending the remaining jobs on them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from mergen_sandbox.analysis.progress import Progress
from mergen_sandbox.batch.executors import Executor
from mergen_sandbox.batch.orders import Order
from mergen_sandbox.errors import EndpointError, EngineError, MergenError, StorageError
from mergen_sandbox.logs import log
from mergen_sandbox.text import clip

_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 30


@dataclass
class Standing:
    """How this command has fared. Results are in the run folders."""

    total: int
    finished: set[str]
    errors: dict[str, MergenError] = field(default_factory=dict)  # the latest of each job that has no result
    paused_by: MergenError | None = None
    given_up: set[str] = field(default_factory=set)

    def note(self, order: Order, error: MergenError | None) -> None:
        if error is None:
            self.finished.add(order.id)
            self.errors.pop(order.id, None)
        else:
            self.errors[order.id] = error
            if not is_outage(error):
                self.given_up.add(order.id)


def work_through(
    orders: Sequence[Order],
    executor: Executor,
    standing: Standing,
    patience: float,
    progress: Progress,
    sleep: Callable[[float], None] = time.sleep,
) -> None:
    """Gives up once no job has ended for `patience` seconds of an outage."""
    pause, deadline = _FIRST_PAUSE_SECONDS, None
    while orders:
        remaining, outages = _round(orders, executor, standing, progress)
        if not remaining:
            return
        if len(remaining) < len(orders) or deadline is None:
            pause, deadline = _FIRST_PAUSE_SECONDS, time.monotonic() + patience
        lasting = [error for error in outages if isinstance(error, EndpointError) and error.extent == "until mended"]
        if len(lasting) == len(outages) or time.monotonic() >= deadline:
            standing.paused_by = (lasting or outages)[-1]
            log.warning("batch_paused", cause=type(standing.paused_by).__name__, remaining=len(remaining))
            return
        progress.note(f"Trying again in {pause} s. {clip(str(outages[-1]), 300)}")
        sleep(pause)
        orders, pause = remaining, min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _round(
    orders: Sequence[Order], executor: Executor, standing: Standing, progress: Progress
) -> tuple[list[Order], list[MergenError]]:
    outages: list[MergenError] = []
    held: list[Order] = []
    stopped: list[Order] = []

    def while_possible() -> Iterator[Order]:
        for order in orders:
            if any(order.asks_model or not isinstance(error, EndpointError) for error in outages):
                held.append(order)
            else:
                yield order

    with closing(executor.run(while_possible())) as endings:
        for order, error in endings:
            standing.note(order, error)
            if error and is_outage(error):
                outages.append(error)
                stopped.append(order)
            else:
                progress.count(len(standing.finished) + len(standing.given_up), standing.total)
    # Last, in case it is these jobs that bring the trouble about.
    return held + stopped, outages


def is_outage(error: MergenError) -> bool:
    if isinstance(error, EndpointError):
        return error.extent != "this request"
    return isinstance(error, EngineError | StorageError)
