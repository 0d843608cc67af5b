"""Follows a wave to its end, and submits what it left undone."""

import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from mergen_sandbox.analysis.session import Session
from mergen_sandbox.batch.executors import Ending
from mergen_sandbox.batch.folder import BatchFolder, folder_name
from mergen_sandbox.batch.orders import Checked, Order
from mergen_sandbox.batch.pacing import Pacing
from mergen_sandbox.batch.slurm import commands
from mergen_sandbox.batch.slurm.packing import Entry
from mergen_sandbox.batch.slurm.submission import Submission
from mergen_sandbox.batch.slurm.wave import Report, Wave
from mergen_sandbox.batch.worker import is_finished
from mergen_sandbox.errors import EndpointError, EngineError, InputError, MergenError
from mergen_sandbox.llm.allowance import BudgetError
from mergen_sandbox.text import count_of

MOST_LOSSES = 5
_POLL_SECONDS = (0.5, 30)
# A task that is ending does not yet show why, and one on a dead node may never finish ending.
_SECONDS_TO_END = 90
# If this many tasks meet an outage and no job ends, the others need not wait their turn to meet it too.
_ENOUGH_OUTAGES = 5


def wave_under_way(folder: BatchFolder) -> Wave | None:
    """Closes those that are over."""
    for wave in Wave.open_in(folder):
        with suppress(commands.NoSlurmError):
            if commands.queue_of(wave.name).live:
                return wave
        wave.close()
    return None


def still_at_work(wave: Wave, what: str, remedy: str) -> InputError:
    return InputError(f"Slurm is still working on {what}. {remedy}, or stop it with `scancel --name {wave.name}`.")


class SlurmExecutor:
    def __init__(
        self, session: Session, folder: BatchFolder, pacing: Pacing, checked: Mapping[str, Checked], wave: Wave | None
    ) -> None:
        """`wave` is one that an earlier command left under way."""
        self._session, self._folder, self._pacing, self._checked = session, folder, pacing, checked
        self._submission = Submission(session, folder, pacing)
        self._losses = Counter[str]()
        self._most_tasks: int | None = None
        self._wave = wave
        if wave:
            contents = wave.contents()
            jobs = [job for jobs in contents.packs for job in jobs.items()] if contents else []
            if not jobs or any(job in checked and checked[job].digest != digest for job, digest in jobs):
                raise still_at_work(wave, "these jobs as they were before a change", "Wait for it")
            session.progress.note(f"Slurm is still at work on {wave.name}, so nothing is submitted twice.")

    def close(self) -> None:
        if self._wave:
            self._wave.set_followed(False)

    def leave(self, orders: Sequence[Order]) -> str:
        """Submits without following. Returns the wave's name."""
        self._wave = self._wave or self._submit(orders, is_followed=False)
        self._wave.set_followed(False)
        return self._wave.name

    def offer_to_cancel(self) -> None:
        if not (wave := self._wave):
            return
        progress = self._session.progress
        if progress.confirm("Cancel the batch's tasks on Slurm?"):
            self._end(wave)
            self._session.audit.write("slurm_cancelled", name=wave.name)
            progress.note("Cancelled. The results so far are kept.")
        else:
            progress.note(f"Slurm goes on. Repeat the command to follow it, or run `scancel --name {wave.name}`.")

    def run(self, orders: Iterable[Order]) -> Generator[Ending]:
        waiting = {order.id: order for order in orders}
        while waiting:
            wave = self._wave = self._wave or self._submit(list(waiting.values()), is_followed=True)
            wave.set_followed(True)
            for order, error in self._follow(wave, waiting):
                del waiting[order.id]
                yield order, error

    def _submit(self, orders: Sequence[Order], *, is_followed: bool) -> Wave:
        entries = [Entry(order, self._checked[order.id], self._losses[order.id]) for order in orders]
        return self._submission.submit(self._submission.arrange(entries, self._most_tasks), is_followed=is_followed)

    def _end(self, wave: Wave) -> None:
        wave.close()
        self._wave = None
        commands.cancel(wave.name)

    def _follow(self, wave: Wave, waiting: Mapping[str, Order]) -> Iterator[Ending]:
        """`waiting` shrinks with each ending."""
        contents, before, reports, was_cancelled = wave.contents(), len(waiting), dict[int, Report](), False
        outage = None
        for queue in self._watch(wave):
            yield from self._delivered(waiting)
            was_cancelled |= "CANCELLED" in queue.states
            if queue.hopeless_reason:
                self._end(wave)
                raise EngineError(
                    f"Slurm would never start the batch: {queue.hopeless_reason}. Choose another partition, "
                    "or ask for less with --cpus, --memory, --timeout and --attempts."
                )
            reports = wave.reports(reports)
            outages = [each.paused_by for each in reports.values() if each.paused_by]
            if len(outages) >= _ENOUGH_OUTAGES and len(waiting) == before and not self._pacing.token_budget:
                outage = outages[0]
                break

        packs = [list(jobs) for jobs in contents.packs] if contents else []
        has_started = any(wave.owner(number) for number in range(len(packs)))
        reports = wave.reports({})
        self._end(wave)
        yield from self._delivered(waiting)
        if outage:
            reports = {number: reports.get(number, Report(paused_by=outage)) for number in range(len(packs))}
        lost = [jobs for number, jobs in enumerate(packs) if _was_lost(jobs, reports.get(number), waiting)]
        yield from self._failed(packs, reports, waiting)
        if lost and was_cancelled:
            raise EngineError("The batch's tasks were cancelled on Slurm.")
        if lost and not has_started:
            raise EngineError(
                f"No task got as far as its first job. Their logs are in {wave.logs}; if there are none, that "
                "folder is not on a file system that the nodes share. They must see this installation too."
            )
        yield from self._given_up(wave, lost, waiting)

    def _watch(self, wave: Wave) -> Iterator[commands.Queue]:
        """Asks less and less often, to spare Slurm. Ends once no task is left."""
        started = answered = was_live = time.monotonic()
        reasons = set[str]()
        while True:
            try:
                queue, answered = commands.queue_of(wave.name), time.monotonic()
            except EngineError:
                if time.monotonic() - answered > self._pacing.wait:
                    raise
            else:
                yield queue
                if queue.live:
                    was_live = answered
                elif not queue.states["COMPLETING"] or answered - was_live > _SECONDS_TO_END:
                    return
                if not queue.states["RUNNING"] and answered - started > 10 and (new := queue.reasons - reasons):
                    self._session.progress.note(f"Waiting in Slurm's queue: {', '.join(sorted(new))}.")
                    reasons |= new
            shortest, longest = _POLL_SECONDS
            time.sleep(min(max((time.monotonic() - started) / 30, shortest), longest))

    def _delivered(self, waiting: Mapping[str, Order]) -> Iterator[Ending]:
        present = {path.name for path in (self._folder.path / "runs").glob("*")}
        for order in [order for order in waiting.values() if folder_name(order.id) in present]:
            if is_finished(order, self._checked[order.id], self._folder.record(order.id)):
                yield order, None

    def _failed(
        self, packs: Sequence[Sequence[str]], reports: Mapping[int, Report], waiting: Mapping[str, Order]
    ) -> Iterator[Ending]:
        """A job that its task had no time for has no failure, and goes into the next wave."""
        # What one task lacked of the budget, another may have left over.
        tasks = min(len(packs), self._most_tasks or len(packs))
        spent = self._folder.tokens_spent() if self._pacing.token_budget else 0
        for number, report in reports.items():
            for job in filter(waiting.__contains__, packs[number]):
                if not (failure := report.failures.get(job, report.paused_by)):
                    continue
                error = failure.as_error()
                if isinstance(error, BudgetError) and tasks > 1:
                    self._most_tasks = max(1, tasks // 4)
                else:
                    yield waiting[job], _explained(error, spent)

    def _given_up(self, wave: Wave, lost: Sequence[Sequence[str]], waiting: Mapping[str, Order]) -> Iterator[Ending]:
        if lost:
            self._session.progress.note(f"Slurm lost {count_of(len(lost), 'task')}. What is left is submitted again.")
        for job in filter(None, [next(filter(waiting.__contains__, jobs), None) for jobs in lost]):
            self._losses[job] += 1
            if self._losses[job] >= MOST_LOSSES:
                message = (
                    f"Slurm ended its task {MOST_LOSSES} times before it had a result. See the logs in {wave.logs}."
                )
                yield waiting[job], MergenError(message)


def _was_lost(jobs: Sequence[str], report: Report | None, waiting: Mapping[str, Order]) -> bool:
    if report is None:
        return any(job in waiting for job in jobs)
    # A task always has time for its first job.
    return jobs[0] in waiting and not report.failures.get(jobs[0], report.paused_by)


def _explained(error: MergenError, tokens_spent: int) -> MergenError:
    if isinstance(error, BudgetError):
        return BudgetError(
            f"The token budget has no room for the next request: {tokens_spent:,} tokens are used. "
            "Raise --token-budget, or lower --max-tokens."
        )
    if isinstance(error, EndpointError) and error.extent == "for now":
        advice = "If compute nodes cannot reach the model, split the batch with --stage."
        return EndpointError(f"{error} {advice}", error.extent)
    return error
