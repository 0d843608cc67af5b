"""What goes into and comes out of the admin's routes."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from mergen_sandbox.service.schemas import Name, Request, TableView, Text
from mergen_sandbox.service.store.schema import Role, State


class UserChange(Request):
    role: Role = "researcher"
    groups: list[Name] = Field([], max_length=200)


class NewToken(Request):
    user: Name | None = Field(None, description="Yourself, unless the policy has admins_issue_credentials.")
    label: Text = Field("", max_length=200)
    days: int = Field(365, ge=1, le=3650)
    metrics_only: bool = False
    agent_only: bool = Field(False, description="For the user's own agent. It opens /mcp and nothing else.")


class Secret(BaseModel):
    secret: str = Field(description="Only its hash is stored, so it cannot be shown again.")


class UserView(BaseModel):
    name: str
    role: Role
    groups: list[str]
    revoked: bool
    queued: int
    running: int
    results_used: int
    upload_used: int


class TokenView(BaseModel):
    id: str
    user: str
    label: str
    expires: datetime
    metrics_only: bool
    agent_only: bool


class DataSetView(BaseModel):
    id: str
    description: str
    paths: list[str]
    data_class: str | None = Field(description="Null if the policy refuses its paths.")
    public: bool
    needs_review: bool
    users: list[str] = Field(description="Those whose name or group is granted it now. Likewise the next two.")
    stewards: list[str]
    reviewers: list[str]
    codebook: str | None
    problems: list[str]


class DataSetCodebook(BaseModel):
    description: str
    tables: list[TableView] = Field(description="With placeholders for withheld names.")
    sent: list[str] = Field(description="What each request says of it now, and on which ground.")


class RunLine(BaseModel):
    id: str
    owner: str
    state: State
    created: datetime
    data: list[str]
    model: str | None
    tries: int
    size: int


class QueueView(BaseModel):
    trouble: str = Field(description="Why the worker takes no runs. Empty if all is well.")
    limit: int
    runs: list[RunLine] = Field(description="Those waiting or under way, oldest first.")
    reviews_waiting: int
    models: dict[str, str | None] = Field(description="Their endpoints.")


class StorageView(BaseModel):
    disk_free: int = Field(description="Rounded down to whole GiB, like the next.")
    disk_size: int
    results_quota: int
    upload_quota: int
    results_days: int | None
    largest: list[RunLine]


class SentEvent(BaseModel):
    time: datetime
    event: Literal["request", "real_failure_disclosed", "approved", "withdrawn", "reviewed"]
    user: str
    job: str | None = Field(description="The service's ID of the run. Null for the command line, and for 0.2.0.")
    model: str | None = None
    endpoint: str | None = None
    about: str | None = Field(None, description="The twin, or public data.")
    shared_columns: int | None = Field(None, description="How many had their real values shared by its author.")
    size: int | None = None
    sha256: str | None = None
    items: int | None = Field(None, description="How many texts were approved or withdrawn.")
    stored: Literal["matches", "differs", "gone"] | None = Field(None, description="The request in the run's folder.")
    is_readable: bool = Field(False, description="You may read it, as a steward of all its data.")


class Destination(BaseModel):
    model: str
    endpoint: str
    about: str
    requests: int
    with_shared_columns: int
    size: int
    users: list[str]
    first: datetime
    last: datetime


class SentView(BaseModel):
    destinations: list[Destination] = Field(description="All requests, summed up.")
    count: int
    events: list[SentEvent] = Field(description="Up to 100, newest first.")
    problems: list[str] = Field(description="Parts of the log that could not be read. The rest may then be incomplete.")
