"""Does one job, from what its folder holds. Doing it again is harmless."""

from mergen_sandbox.analysis.exchange import Exchange
from mergen_sandbox.analysis.models import ModelSource
from mergen_sandbox.analysis.progress import Progress
from mergen_sandbox.analysis.session import Session, open_session
from mergen_sandbox.analysis.workshop import Workshop
from mergen_sandbox.batch.folder import BatchFolder
from mergen_sandbox.batch.orders import Checked, Order
from mergen_sandbox.records.schema import JobRecord, RunRecord


def is_finished(order: Order, checked: Checked, record: RunRecord | None) -> bool:
    if not (record and record.outcome and record.job and order.is_answered_by(record.job, checked)):
        return False
    # Cores only set the pace, unless time ran out.
    ignored = set() if record.outcome == "timeout" else {"cpus"}
    return record.limits.model_dump(exclude=ignored) == checked.limits.model_dump(exclude=ignored)


def work_on(
    order: Order,
    folder: BatchFolder,
    command: str,
    workshop: Workshop,
    model_source: ModelSource,
    received: dict[str, dict[int, Exchange]],
    progress: Progress | None = None,
) -> None:
    """`received` carries replies, by fingerprint, from one try to the next: a full disk cannot."""
    with open_session(command, order.options, progress, workshop) as session:
        # Again, since the files or the policy may have changed while the job waited.
        checked = order.check(session, session.settings)
        if is_finished(order, checked, folder.record(order.id)):
            return
        folder.set_aside(order.id)
        enrol(session, order, checked, folder, received)
        order.run(session, folder.run_folder(order.id).path, model_source)


def enrol(
    session: Session, order: Order, checked: Checked, folder: BatchFolder, received: dict[str, dict[int, Exchange]]
) -> None:
    """Makes the session that of this job, with the replies that it has had."""
    session.batch_job = JobRecord(id=order.id, fingerprint=checked.fingerprint)
    session.final_folder = folder.run_folder(order.id).path
    session.exchanges = received.setdefault(checked.fingerprint, {})
    session.exchanges |= folder.exchanges(order.id, checked.fingerprint)
