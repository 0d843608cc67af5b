"""The `demo` command."""

import tempfile
from functools import partial
from pathlib import Path

import click

from mergen_sandbox.cli.options import output_options


@click.command("demo")
@click.option("--replay", is_flag=True, help="Use the recorded replies even if a model is at hand.")
@output_options
def demo_command(replay: bool, out: str | None, as_json: bool, log_format: str | None) -> None:
    """Analyse a small invented trial, to see how it all works."""
    from mergen_sandbox.cli.show import show_and_exit
    from mergen_sandbox.cli.terminal import command_context

    with command_context(as_json=as_json, log_format=log_format) as progress:
        from mergen_sandbox.analysis.controller import answer_question
        from mergen_sandbox.analysis.job import Job
        from mergen_sandbox.analysis.session import open_session
        from mergen_sandbox.demo.example import QUESTION, write_example
        from mergen_sandbox.demo.models import choose_model

        progress.note(f"Question: {QUESTION}")
        with tempfile.TemporaryDirectory() as folder, open_session("demo", {"strategy": "guided"}, progress) as session:
            job = Job(QUESTION, [write_example(Path(folder))])
            result = answer_question(session, job, Path(out) if out else None, partial(choose_model, replay=replay))
    show_and_exit(result, as_json=as_json)
