"""What the runs of one batch share. A single run has one to itself."""

from dataclasses import dataclass, field

from mergen_sandbox.analysis.shelf import Shelf
from mergen_sandbox.cancellation import Cancellation
from mergen_sandbox.execution.capacity import Capacity
from mergen_sandbox.llm.allowance import Budget


@dataclass(frozen=True)
class Workshop:
    capacity: Capacity | None = None
    # A batch keeps its cores busy with other jobs, and a standby would only take room from them.
    uses_standbys: bool = True
    for_user: str | None = None  # of the service, for the audit log
    budget: Budget = field(default_factory=Budget)
    shelf: Shelf = field(default_factory=Shelf)
    cancellation: Cancellation = field(default_factory=Cancellation)

    def close(self) -> None:
        self.shelf.close()
