"""Follows a wave to its end, and submits what it left undone."""

import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence, Set

from mergen_sandbox.analysis.session import Session
from mergen_sandbox.batch.executors import Ending
from mergen_sandbox.batch.folder import BatchFolder, folder_name
from mergen_sandbox.batch.orders import Checked, Order
from mergen_sandbox.batch.pacing import Pacing
from mergen_sandbox.batch.slurm import commands
from mergen_sandbox.batch.slurm.earlier import EarlierWave
from mergen_sandbox.batch.slurm.packing import Entry
from mergen_sandbox.batch.slurm.submission import Submission
from mergen_sandbox.batch.slurm.wave import Failure, Report, Wave
from mergen_sandbox.batch.worker import is_finished
from mergen_sandbox.errors import EndpointError, EngineError, MergenError
from mergen_sandbox.llm.allowance import BudgetError
from mergen_sandbox.text import count_of

MOST_LOSSES = 5
MOST_BARREN_WAVES = 3
# If this many tasks meet an outage and no job ends, the others need not wait their turn to meet it too.
ENOUGH_OUTAGES = 5
_POLL_SECONDS = (0.5, 30)
# A task that is ending does not yet show why, and one on a dead node may never finish ending.
_SECONDS_TO_END = 90


class SlurmExecutor:
    def __init__(
        self,
        session: Session,
        folder: BatchFolder,
        pacing: Pacing,
        checked: Mapping[str, Checked],
        earlier: EarlierWave | None,
    ) -> None:
        self._session, self._folder, self._pacing, self._checked = session, folder, pacing, checked
        self._submission = Submission(session, folder, pacing)
        self._losses, self._overruns = Counter[str](), Counter[str]()
        self._lost_tasks = self._barren_waves = 0
        self._earlier = earlier
        self._wave: Wave | None = None
        if earlier and earlier.queue.live:
            earlier.require_same(checked, pacing)
            session.progress.note(f"Slurm is still at work on {earlier.wave.name}, so nothing is submitted twice.")
            self._wave = earlier.wave

    def close(self) -> None:
        if self._wave:
            self._wave.set_followed(False)

    def run(self, orders: Iterable[Order]) -> Generator[Ending]:
        waiting = {order.id: order for order in orders}
        while waiting:
            wave = self._wave = self._wave or self._submit(waiting.values(), is_followed=True)
            yield from _struck_off(waiting, self._follow(wave, waiting))

    def leave(self, orders: Sequence[Order]) -> tuple[str | None, list[Ending]]:
        """Instead of following: the name of the tasks that are at work, or how the last ones failed."""
        waiting, earlier = {order.id: order for order in orders}, self._earlier
        if earlier and earlier.queue.live:
            self._require_hope(earlier.wave, earlier.queue)
            earlier.wave.set_followed(False)
            return earlier.wave.name, []
        endings: list[Ending] = []
        if earlier and earlier.is_same(self._checked, self._pacing) and "CANCELLED" not in earlier.queue.states:
            endings += _struck_off(waiting, self._conclude(earlier.wave, waiting, set(earlier.queue.states)))
        # Otherwise a failure would be tried again at each repeat, and never be seen.
        if not waiting or any(error for _, error in endings):
            return None, endings
        return self._submit(waiting.values(), is_followed=False).name, endings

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

    def _submit(self, orders: Iterable[Order], *, is_followed: bool) -> Wave:
        if self._earlier:
            self._end(self._earlier.wave)
        if self._lost_tasks:
            lost = count_of(self._lost_tasks, "task")
            self._session.progress.note(f"Slurm lost {lost}. What is left is submitted again.")
        entries = [Entry(o, self._checked[o.id], self._losses[o.id], self._overruns[o.id]) for o in orders]
        return self._submission.submit(entries, is_followed=is_followed)

    def _end(self, wave: Wave) -> None:
        self._wave = self._earlier = None
        wave.withdraw()

    def _require_hope(self, wave: Wave, queue: commands.Queue) -> None:
        if queue.hopeless_reason:
            self._end(wave)
            raise EngineError(
                f"Slurm would never start the batch: {queue.hopeless_reason}. Choose another partition, "
                "or ask for less with --cpus, --memory, --timeout and --attempts."
            )

    def _follow(self, wave: Wave, waiting: Mapping[str, Order]) -> Iterator[Ending]:
        """`waiting` shrinks with each ending."""
        before, reports, states, outage = len(waiting), dict[int, Report](), set[str](), None
        for queue in self._watch(wave):
            wave.set_followed(True)
            yield from self._delivered(waiting)
            self._require_hope(wave, queue)
            states.update(queue.states)
            reports = wave.reports(reports)
            outages = [each.paused_by for each in reports.values() if each.paused_by and not each.paused_by.is_budget]
            if len(outages) >= ENOUGH_OUTAGES and len(waiting) == before:
                outage = outages[0]
                break
        yield from self._conclude(wave, waiting, states, outage)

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

    def _conclude(
        self, wave: Wave, waiting: Mapping[str, Order], states: Set[str], outage: Failure | None = None
    ) -> Iterator[Ending]:
        """`states` are those in which its tasks were seen. A job that gets no ending goes into the next wave."""
        contents, reports = wave.contents(), wave.reports({})
        packs = [list(jobs) for jobs in contents.packs] if contents else []
        has_started = any(wave.owner(number) for number in range(len(packs)))
        self._end(wave)
        yield from self._delivered(waiting)
        if waiting and not contents:
            raise EngineError(f"{wave.path} was deleted, which stopped the batch's tasks.")
        if outage:
            reports = {number: reports.get(number, Report(paused_by=outage)) for number in range(len(packs))}
        lost = [jobs for number, jobs in enumerate(packs) if _was_lost(jobs, reports.get(number), waiting)]
        yield from self._failed(packs, reports, waiting)
        if lost and "CANCELLED" in states:
            raise EngineError("The batch's tasks were cancelled on Slurm.")
        if lost and not has_started and states <= commands.STATES_OF_OUR_OWN_FAILURE:
            raise EngineError(
                f"No task got as far as its first job. Unless they were cancelled, see their logs in {wave.logs}; if "
                "there are none, the nodes do not share that folder. They must see this installation too."
            )
        if contents:
            self._losses |= Counter(contents.losses)
            self._overruns |= Counter(contents.overruns)
        yield from self._blame(wave, lost, waiting, states)
        has_crashed = states <= {*commands.STATES_OF_OUR_OWN_FAILURE, "OUT_OF_MEMORY"}
        is_barren = has_crashed and len(waiting) > 1 and all(job in waiting for jobs in packs for job in jobs)
        self._barren_waves = self._barren_waves + 1 if lost and is_barren else 0
        if self._barren_waves >= MOST_BARREN_WAVES:
            raise EngineError(f"The tasks keep ending with no result. See their logs in {wave.logs}.")
        self._lost_tasks = len(lost)

    def _blame(
        self, wave: Wave, lost: Sequence[Sequence[str]], waiting: Mapping[str, Order], states: Set[str]
    ) -> Iterator[Ending]:
        """A lost task was at the first of its jobs that has no result."""
        for job in filter(None, [next(filter(waiting.__contains__, jobs), None) for jobs in lost]):
            self._losses[job] += 1
            # Slurm soon forgets how a task ended.
            self._overruns[job] += "TIMEOUT" in states or (not states and self._losses[job] > 1)
            if self._losses[job] >= MOST_LOSSES:
                message = f"Slurm ended its task {MOST_LOSSES} times. See the logs in {wave.logs}."
                yield waiting[job], MergenError(message)

    def _failed(
        self, packs: Sequence[Sequence[str]], reports: Mapping[int, Report], waiting: Mapping[str, Order]
    ) -> Iterator[Ending]:
        # What one task lacked of the budget, another may have left over.
        may_pool = len(packs) > 1 and any(job not in waiting for jobs in packs for job in jobs)
        spent = self._folder.tokens_spent() if self._pacing.token_budget else 0
        for number, report in reports.items():
            for job in filter(waiting.__contains__, packs[number]):
                failure = report.failures.get(job, report.paused_by)
                if failure and not (failure.is_budget and may_pool):
                    yield waiting[job], _explained(failure.as_error(), spent, self._submission.engine)


def _struck_off(waiting: dict[str, Order], endings: Iterable[Ending]) -> Iterator[Ending]:
    for order, error in endings:
        del waiting[order.id]
        yield order, error


def _was_lost(jobs: Sequence[str], report: Report | None, waiting: Mapping[str, Order]) -> bool:
    if report is None:
        return any(job in waiting for job in jobs)
    # A task always has time for its first job.
    return jobs[0] in waiting and not report.failures.get(jobs[0], report.paused_by)


def _explained(error: MergenError, tokens_spent: int, engine: str) -> MergenError:
    if isinstance(error, BudgetError):
        return BudgetError(
            f"The token budget has no room for the next request: {tokens_spent:,} tokens are used. "
            "Raise --token-budget, or lower --max-tokens."
        )
    if isinstance(error, EndpointError) and error.extent == "for now":
        advice = "If compute nodes cannot reach the model, split the batch with --stage."
        return EndpointError(f"{error} {advice}", error.extent)
    if isinstance(error, EngineError) and engine == "docker":
        return EngineError(f'{error} Few clusters have Docker: for Apptainer, set engine = "apptainer" in your config.')
    return error
