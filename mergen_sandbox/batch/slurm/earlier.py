"""A wave that an earlier command submitted, and did not follow to its end."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from mergen_sandbox.batch.orders import Checked
from mergen_sandbox.batch.pacing import Pacing
from mergen_sandbox.batch.slurm import commands
from mergen_sandbox.batch.slurm.wave import Wave
from mergen_sandbox.errors import InputError


@dataclass(frozen=True)
class EarlierWave:
    wave: Wave

    @cached_property
    def queue(self) -> commands.Queue:
        try:
            return commands.queue_of(self.wave.name)
        except commands.NoSlurmError as error:
            raise InputError(
                f"Some of this folder's jobs were submitted to Slurm. {error} To go on without them, "
                f"delete {self.wave.path}."
            ) from None

    def is_same(self, checked: Mapping[str, Checked], pacing: Pacing) -> bool:
        """Jobs may have been added or left out."""
        contents = self.wave.contents()
        if not contents or contents.pace != pacing.shared_among_tasks:
            return False
        digests = (item for jobs in contents.packs for item in jobs.items())
        return all(job not in checked or checked[job].digest == digest for job, digest in digests)

    def require_same(self, checked: Mapping[str, Checked], pacing: Pacing) -> None:
        if not self.is_same(checked, pacing):
            raise self._still_at_work("these jobs, with other files or options", "Wait for it")

    def require_ended(self) -> None:
        if self.queue.live:
            raise self._still_at_work("this folder", "Follow it with --executor slurm")
        self.wave.withdraw()

    def close_if_finished(self, finished: set[str]) -> None:
        contents = self.wave.contents()
        if contents and all(finished.issuperset(jobs) for jobs in contents.packs):
            self.wave.close()

    def _still_at_work(self, what: str, remedy: str) -> InputError:
        return InputError(
            f"Slurm is still working on {what}. {remedy}, or stop it with `scancel --name {self.wave.name}`."
        )
