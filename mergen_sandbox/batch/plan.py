"""Checks every job against the policy before any of them runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from mergen_sandbox.analysis.session import Session
from mergen_sandbox.analysis.settings import Settings, load_settings
from mergen_sandbox.batch.jobs_file import Jobs
from mergen_sandbox.batch.orders import Checked, Order, QuestionOrder
from mergen_sandbox.errors import InputError, PolicyError, problems_by_row
from mergen_sandbox.text import clip, some_of


@dataclass(frozen=True)
class Plan:
    orders: list[Order]
    checked: dict[str, Checked]  # by ID
    models: list[str]  # and their endpoints

    @property
    def classes(self) -> set[str]:
        return {name for each in self.checked.values() for name in each.classes}

    def disclosure(self) -> list[str]:
        """Said once, in place of each run's own notice."""
        asking = [order for order in self.orders if order.asks_model]
        public = sum(isinstance(order, QuestionOrder) and order.job.public for order in asking)
        lines = [f"Model: {some_of(self.models)}"] if asking else []
        if public:
            lines.append(f"The data of {public:,} of the jobs is declared public: the model may see real rows.")
        if len(asking) > public:
            which = "For the other questions, the" if public else "The"
            lines.append(f"{which} model sees synthetic twins. Each report lists what was withheld.")
        return lines


def make_plan(session: Session, jobs: Jobs, check: Callable[[Order, Session, Settings], Checked] | None = None) -> Plan:
    """Raises one InputError that lists every problem."""

    @cache
    def settings_for(options: tuple[tuple[str, object], ...]) -> Settings:
        return load_settings({key: value for key, value in options if key != "policy"}, session.policy)

    problems, rules, checked, models = list(jobs.problems), dict[str, None](), {}, dict[str, None]()
    session.progress.step("Checking the jobs")
    for order in jobs.orders:
        try:
            settings = settings_for(tuple(order.options.items()))
            checked[order.id] = check(order, session, settings) if check else order.check(session, settings)
            if order.asks_model:
                models[f"{settings.model} at {settings.base_url}"] = None
        except InputError as error:
            problems.append((order.row, clip(str(error), 600)))
            if isinstance(error, PolicyError):
                rules[error.rule] = None
        except OSError as error:
            problems.append((order.row, f"Cannot read {error.filename}: {error.strerror}."))
    for note in jobs.notes:
        session.progress.note(note)
    if problems:
        problems.sort(key=lambda problem: problem[0] if isinstance(problem[0], int) else 0)
        message = problems_by_row(jobs.source, problems)
        raise PolicyError(message, " ".join(rules)) if rules else InputError(message)
    return Plan(jobs.orders, checked, list(models))
