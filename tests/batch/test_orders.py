from pathlib import Path

from mergen_sandbox.analysis.job import Job
from mergen_sandbox.analysis.session import open_session
from mergen_sandbox.batch.orders import QuestionOrder, ScriptOrder


def test_fingerprints_are_those_of_the_first_release_on_any_engine():
    """Otherwise every finished job in users' folders would be asked again."""
    Path("a.csv").write_text("id,age\n1,2\n")
    Path("a.R").write_text("cat(1)\n")
    job = Job("Why?", [Path("a.csv")])
    options = {"model": "m", "base_url": "https://model.example/v1", "engine": "podman", "slurm": {"account": "a"}}
    with open_session("batch", options, None) as session:
        orders = QuestionOrder("q", 1, {}, job), ScriptOrder("s", 1, {}, job, Path("a.R"))
        assert [order.check(session, session.settings).fingerprint for order in orders] == [
            "53ce6d46c03a454873468549e4cd5ab0f3090efb76f8626d7fd43ebbfefdccb9",
            "1cef4649dd532fd690df4da3a2b248782dd64df2e3e3700ccade6c744f007ac8",
        ]
