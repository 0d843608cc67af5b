"""All that a model's side of a run needs, and may know. A briefing is made from this alone."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mergen_sandbox.analysis.conversation import Briefing
from mergen_sandbox.analysis.session import Session
from mergen_sandbox.data.profile.schema import Profile
from mergen_sandbox.data.rds import RunR
from mergen_sandbox.data.twin.generate import Twin, write_twin
from mergen_sandbox.execution.inputs import InputFile
from mergen_sandbox.logs import log
from mergen_sandbox.records.digests import describe_input
from mergen_sandbox.records.schema import hash_text


@dataclass(frozen=True)
class Handout:
    question: str  # with identifiers swapped
    instructions: str
    profile: Profile  # with what the user typed filled in
    genes: list[str]
    stand_ins: dict[tuple[int, int], list[str]]
    passed_on: Mapping[str, Path]  # dummies and references, by the name that the script uses
    earlier_questions: Sequence[str] = ()
    earlier_script: str = ""

    @cached_property
    def twin_sha256(self) -> str:
        files = {name: describe_input(path).sha256 for name, path in self.passed_on.items()}
        return hash_text(json.dumps([self.profile.to_json(), self.genes, sorted(self.stand_ins.items()), files]))

    @property
    def sha256(self) -> str:
        return hash_text(
            json.dumps(
                [self.question, self.instructions, self.twin_sha256, *self.earlier_questions, self.earlier_script]
            )
        )


def brief(session: Session, handout: Handout, run_r: RunR) -> Briefing:
    def make(folder: Path) -> tuple[Path, Twin]:
        twin = write_twin(handout.profile, folder, genes=handout.genes, stand_ins=handout.stand_ins, run_r=run_r)
        # Copied, because a script can read where its mounts come from, and real folders' names are withheld.
        for name, source in handout.passed_on.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / name)
        log.info("twin_made", files=len(twin.files))
        return folder, twin

    folder, twin = session.borrow(("twin", handout.twin_sha256), make)
    names = dict.fromkeys([*(file.name for file in handout.profile.files), *handout.passed_on])
    return Briefing(
        handout.question,
        handout.instructions,
        [InputFile(name, folder / name) for name in names],
        is_twin=True,
        is_shrunk=twin.is_shrunk,
        invented_identifiers=twin.invented_identifiers,
        earlier_questions=handout.earlier_questions,
        earlier_script=handout.earlier_script,
    )
