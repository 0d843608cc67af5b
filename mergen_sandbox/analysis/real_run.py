"""Takes the script that passed on the twin to the real data. This is the last step that the model has a part in."""

from dataclasses import replace

from mergen_sandbox.analysis.attempt import Attempt, Bench
from mergen_sandbox.analysis.loop import Loop
from mergen_sandbox.analysis.real_failure import reduce_failure
from mergen_sandbox.analysis.recorder import Recorder
from mergen_sandbox.analysis.restore import AmbiguousScriptError, MapBack
from mergen_sandbox.analysis.result import Result
from mergen_sandbox.errors import EndpointError
from mergen_sandbox.execution.result import Execution, ScriptError

_ADD_A_HINT = (
    'To continue, repeat the command with --hint "what to do differently" (and a new --out, if you gave one). '
    "The hint is sent to the model, with identifiers swapped as in the question, so do not paste values into it."
)


def finish_on_real_data(
    loop: Loop,
    attempts: int,
    retries: int,
    map_back: MapBack,
    bench: Bench,
    recorder: Recorder,
) -> Result:
    # Now, since copying real files between two requests would tell the model their size.
    bench.planned_mounts()
    loop.next_bench = bench
    best = loop.best_of(attempts)
    if best.execution.outcome != "ok":
        recorder.folder.write_json("placeholders.json", map_back.in_question)
        recorder.record.advice = "No script passed on the twin, so none ran on your data. " + _ADD_A_HINT
        return recorder.finish(without_synthetic_results(best), loop.notes)

    loop.progress.step("Running on your data")
    final = run_for_real(best, map_back, bench, recorder)
    retried = 0
    while final.execution.outcome != "ok" and final.execution.seconds and retried < retries:
        retried += 1
        failure = reduce_failure(final.execution)
        loop.progress.note(f"It failed on your data. As the policy allows, the model is told: {failure}.")
        recorder.record.told_of_real_runs.append(str(failure))
        bench.session.audit.write("real_failure_disclosed")
        loop.conversation.learn_from_real_run(best, failure)
        try:
            best = loop.best_of(1)
        except EndpointError as error:
            if loop.can_wait_out(error):
                raise
            loop.notes.append(f"No retry could be had. {error}")
            break
        if best.execution.outcome != "ok":
            break
        final = run_for_real(best, map_back, bench, recorder)
    if final.execution.outcome != "ok":
        told = "The model was told only the kind of error." if retried else "The model was told nothing of this."
        recorder.record.advice = f"The script passed on the twin, but not on your data. {told} {_ADD_A_HINT}"
    return recorder.finish(final, loop.notes)


def run_for_real(passed: Attempt, map_back: MapBack, bench: Bench, recorder: Recorder) -> Attempt:
    subfolder = f"real/{passed.number}"
    try:
        restored = map_back.apply(passed.reply.script or "")
    except AmbiguousScriptError as error:
        recorder.folder.write_json("placeholders.json", map_back.in_question | error.used)
        refusal = Execution("error", ScriptError(str(error)))
        return Attempt(passed.number, subfolder, replace(passed.reply, script=None), refusal)
    recorder.folder.write_json("placeholders.json", map_back.in_question | restored.used)
    attempt = bench.attempt(passed.number, subfolder, replace(passed.reply, script=restored.script))
    recorder.record.real_runs.append(attempt.record())
    return attempt


def without_synthetic_results(on_twin: Attempt) -> Attempt:
    """Only the outcome, an error and a script that passed get to the top of the run. The error says where it arose."""
    error = on_twin.execution.error
    marked = error and replace(error, message=f"(on the synthetic twin) {error.message}")
    reply = replace(on_twin.reply, script=None) if error else on_twin.reply
    return Attempt(on_twin.number, "real", reply, Execution(on_twin.execution.outcome, marked))
