"""What the runs of one batch share. A single run has one to itself."""

from dataclasses import dataclass, field

from mergen_sandbox.analysis.shelf import Shelf
from mergen_sandbox.cancellation import Cancellation
from mergen_sandbox.execution.capacity import Capacity
from mergen_sandbox.llm.allowance import Budget


@dataclass(frozen=True)
class Workshop:
    capacity: Capacity | None = None
    # Nobody waits for any one job of a batch, so it can sit out an outage, and has no use for standbys.
    is_batch: bool = False
    for_user: str | None = None  # of the service, for the audit log
    budget: Budget = field(default_factory=Budget)
    shelf: Shelf = field(default_factory=Shelf)
    cancellation: Cancellation = field(default_factory=Cancellation)

    def close(self) -> None:
        self.shelf.close()
