"""Where and how fast a batch goes, and how long it holds on. None of it changes a job's result."""

from collections.abc import MutableMapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mergen_sandbox.errors import InputError


class Pacing(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    executor: Literal["local", "slurm"] = "local"
    detach: bool = False
    workers: int | None = Field(None, ge=1, le=1024)
    requests_per_minute: float | None = Field(None, ge=0.001)
    token_budget: int | None = Field(None, ge=1)
    wait: float = Field(60, ge=0, description="Seconds for which an outage is sat out.")

    @property
    def shared_among_tasks(self) -> dict[str, float | None]:
        """On Slurm, these are fixed once the jobs are submitted."""
        return self.model_dump(include={"workers", "requests_per_minute", "token_budget"})

    @classmethod
    def take_from(cls, options: MutableMapping[str, Any]) -> Self:
        given = {name: value for name in cls.model_fields if (value := options.pop(name, None)) is not None}
        if given.get("detach") and given.get("executor") != "slurm":
            raise InputError("--detach belongs to `--executor slurm`.")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(f"Bad value for {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from None
