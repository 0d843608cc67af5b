"""A run in three stages, for data that lives where no model can be reached."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mergen_sandbox.analysis.admission import Admission, admit, clear
from mergen_sandbox.analysis.attempt import Attempt, Bench
from mergen_sandbox.analysis.controller import cleared_model, open_conversation, start_loop
from mergen_sandbox.analysis.handout import Handout, brief
from mergen_sandbox.analysis.job import Job, Sources, gather_sources
from mergen_sandbox.analysis.models import ModelSource
from mergen_sandbox.analysis.real_run import run_for_real, without_synthetic_results
from mergen_sandbox.analysis.recorder import recording
from mergen_sandbox.analysis.result import Result
from mergen_sandbox.analysis.session import Session
from mergen_sandbox.analysis.stand_in import StandIn, prepare_stand_in, r_in_sandbox
from mergen_sandbox.errors import InputError
from mergen_sandbox.execution.inputs import Inputs, collect_inputs
from mergen_sandbox.execution.result import Execution, Outcome, ScriptError
from mergen_sandbox.llm.reply import Reply
from mergen_sandbox.policy.classes import Clearance
from mergen_sandbox.records.schema import hash_text


@dataclass(frozen=True)
class Written:
    """What the model's side made of one handout. Only a script that passed on the twin is handed back."""

    outcome: Outcome
    script: str | None
    packages: list[str]

    @property
    def sha256(self) -> str | None:
        return None if self.script is None else hash_text(self.script)


def hand_out(session: Session, job: Job) -> tuple[StandIn, Sources, Admission]:
    """Where the data is. The last stage repeats this, which gives it the map back."""
    sources = gather_sources(job, session.progress)
    admission = admit(session, sources, clear(session, job, sources, is_for_model=True))
    run_r = r_in_sandbox(session.sandbox, session.settings.limits)
    return prepare_stand_in(session, job, sources, admission.clearance.values, run_r), sources, admission


def clear_handout(session: Session, profile: Path, passed_on: list[Path]) -> tuple[Sources, Clearance]:
    """The model's side has its own policy, under which a handout is a profile from elsewhere."""
    sources = Sources(collect_inputs([profile]), [], {}, [profile])
    return sources, clear(session, Job(profile=profile, references=passed_on), sources, is_for_model=True)


def write_script(session: Session, handout: Handout, profile: Path, out: Path, model_source: ModelSource) -> Result:
    """Where the model is. `profile` is the file that the handout's profile came from."""
    sources, clearance = clear_handout(session, profile, list(handout.passed_on.values()))
    with closing(cleared_model(session, clearance, model_source)) as model:
        admission = admit(session, sources, clearance)
        briefing = brief(session, handout, r_in_sandbox(session.sandbox, session.settings.limits))
        conversation = open_conversation(session, briefing)
        with recording(session, admission, out) as recorder:
            recorder.describe(handout.question, ["This stage had only the profile, and no data."], handout.profile)
            loop = start_loop(session, recorder, conversation, model, Inputs(list(briefing.files)), is_twin=True)
            best = loop.best_of(session.settings.max_attempts)
            if best.execution.outcome == "ok":
                recorder.record.advice = "The script passed on the twin. It has not run on any real data."
            return recorder.finish(without_synthetic_results(best), loop.notes)


def run_written(session: Session, job: Job, scripts: Callable[[str], Written | None], out: Path) -> Result:
    """Where the data is, again. `scripts` looks one up by its handout's hash."""
    stand_in, sources, admission = hand_out(session, job)
    written = scripts(stand_in.handout.sha256)
    if written is None:
        raise InputError(
            "No script was written for this job as it is now. Finish `--stage write`; if the question, "
            "the data's layout or the options have changed, repeat from `--stage profile`."
        )
    session.restore_packages(written.packages)
    with recording(session, admission, out) as recorder:
        recorder.describe(job.text(), stand_in.withheld, stand_in.profile)
        if place := recorder.record.job:
            place.handout_sha256 = stand_in.handout.sha256
            place.written_sha256 = written.sha256
        reply = Reply(written.script, prose="")
        if written.script is None:
            error = ScriptError("No script passed on the twin, so none ran. The write stage's report says why.")
            final = Attempt(1, "real", reply, Execution(written.outcome, error))
        else:
            recorder.folder.write("attempts/1/script.R", written.script)
            bench = Bench(session, sources.inputs, recorder.folder)
            final = run_for_real(Attempt(1, "attempts/1", reply, Execution("ok")), stand_in.map_back, bench, recorder)
        return recorder.finish(final)
