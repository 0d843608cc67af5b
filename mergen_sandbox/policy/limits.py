"""The limits of one container."""

import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from mergen_sandbox.text import format_size

MIB = 1024**2
GIB = 1024**3
_SIZE = re.compile(r"(\d{1,20}(?:\.\d+)?) ?(?:([kmgt])(?:i?b|i)?|b)?", re.IGNORECASE)


def parse_size(value: object) -> object:
    """Read sizes as Docker does: 4g, 4GB and 4GiB are all 4 * 1024**3 bytes."""
    if not isinstance(value, str):
        return value
    match = _SIZE.fullmatch(value.strip())
    if not match:
        raise ValueError("write a size such as 512M or 8G")
    return int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower()))


def show_limit(name: str, value: float) -> str:
    return format_size(value) if name in ("memory", "disk", "output") else f"{value:.10g}"


Size = Annotated[int, BeforeValidator(parse_size, json_schema_input_type=int | str)]


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    timeout: float = Field(600, gt=0, le=30 * 86_400, description="Seconds of wall time.")
    memory: Size = Field(8 * GIB, ge=64 * MIB, le=2**50, description="Memory, with no swap.")
    cpus: float = Field(2, ge=0.1, le=4096, description="CPU cores.")
    processes: int = Field(512, ge=16, le=2**22, description="Processes and threads.")
    disk: Size = Field(2 * GIB, ge=MIB, le=2**50, description="Files in the working folder, and in /tmp.")
    files: int = Field(10_000, ge=16, le=10**7, description="Number of files written.")
    output: Size = Field(16 * MIB, ge=1024, le=GIB, description="Printed output.")

    @property
    def usable_disk(self) -> int:
        """Files live in memory. Leaving half to R lets a full disk be told from a lack of memory."""
        return min(self.disk, self.memory // 2)
