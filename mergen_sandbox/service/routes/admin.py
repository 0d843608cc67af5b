"""For admins: users, tokens, data sets, the queue, storage, what was sent, and the metrics."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_LATEST

from mergen_sandbox.service import accounts, deletion, ledger, overview, runs
from mergen_sandbox.service.admin_schemas import (
    DataSetCodebook,
    DataSetView,
    NewToken,
    QueueView,
    Secret,
    SentView,
    StorageView,
    TokenView,
    UserChange,
    UserView,
)
from mergen_sandbox.service.guard import METRICS
from mergen_sandbox.service.routes.common import Admin, Profiling, TheSite
from mergen_sandbox.service.site import RefusalError, Site, not_found
from mergen_sandbox.service.store.schema import Run, User
from mergen_sandbox.text import neutralise

router = APIRouter(tags=["Admin"])

_USERS, _ADMIN = "/api/v1/users", "/api/v1/admin"
_LARGEST_LISTED = 50


@router.get(METRICS, response_class=Response)
def metrics(_: Admin, request: Request) -> Response:
    """For Prometheus, which should have a token with `metrics_only`."""
    return Response(request.app.state.metrics.text(), media_type=CONTENT_TYPE_LATEST)


@router.get(_USERS)
def list_users(site: TheSite, _: Admin) -> list[UserView]:
    """Every user, with their runs under way and what they have stored."""
    return [overview.user_view(site, user) for user in site.store.users.all()]


def _check_is_another(admin: User, name: str) -> None:
    """An admin who could join a group could grant themselves any data set."""
    if name.lower() == admin.name.lower():
        raise RefusalError(403, "Another admin, or the command line, must change your own account.")


def _known(site: Site, name: str) -> User:
    if user := accounts.find_user(site, name):
        return user
    raise not_found("user")


def _check_may_issue(site: Site, admin: User, user: User, command: str) -> None:
    if user.name != admin.name and not site.policy().service.admins_issue_credentials:
        raise RefusalError(
            403,
            f"With it you could act as {user.name}, so it is made on the service's machine: "
            f"mergen-sandbox {command} {user.name}. The policy's service.admins_issue_credentials would allow it here.",
        )


@router.put(_USERS + "/{name}")
def save_user(site: TheSite, admin: Admin, name: str, change: UserChange) -> UserView:
    """Adds a user, sets another's role and groups, or brings back one who was revoked."""
    _check_is_another(admin, name)
    groups = list(filter(None, (neutralise(group).strip() for group in change.groups)))
    return overview.user_view(site, accounts.save_user(site, name, change.role, groups, admin.name))


@router.delete(_USERS + "/{name}", status_code=204)
def revoke_user(site: TheSite, admin: Admin, name: str) -> None:
    """Ends their sessions, tokens and runs under way. Their results are kept."""
    _check_is_another(admin, name)
    accounts.revoke_user(site, _known(site, name).name, admin.name)


@router.post(_USERS + "/{name}/link", status_code=201)
def make_link(site: TheSite, admin: Admin, name: str, request: Request) -> Secret:
    """A sign-in link: for yourself, unless the policy has admins_issue_credentials."""
    user = _known(site, name)
    _check_may_issue(site, admin, user, "user link")
    # The address by which the admin came, which may be a tunnel's.
    return Secret(secret=accounts.sign_in_link(site, user.name, f"http://{request.url.netloc}", admin.name))


@router.get(_ADMIN + "/tokens")
def list_tokens(site: TheSite, _: Admin) -> list[TokenView]:
    """Those that are valid."""
    return [
        TokenView(
            id=each.id,
            user=each.user,
            label=each.label,
            expires=datetime.fromtimestamp(each.expires, UTC),
            metrics_only=each.kind == "metrics",
            agent_only=each.kind == "agent",
        )
        for each in site.store.tokens().all()
    ]


@router.post(_ADMIN + "/tokens", status_code=201)
def create_token(site: TheSite, admin: Admin, token: NewToken) -> Secret:
    user, label = _known(site, token.user or admin.name), neutralise(token.label)
    _check_may_issue(site, admin, user, "token create")
    kind = accounts.token_kind(metrics=token.metrics_only, agent=token.agent_only)
    return Secret(secret=accounts.issue(site, user.name, kind, token.days, label, admin.name))


@router.delete(_ADMIN + "/tokens/{token_id}", status_code=204)
def revoke_token(site: TheSite, admin: Admin, token_id: str) -> None:
    if not site.store.tokens().where(id=token_id).count():
        raise not_found("token")
    accounts.revoke_token(site, token_id, admin.name)


@router.get(_ADMIN + "/datasets")
def list_data_sets(site: TheSite, _: Admin) -> list[DataSetView]:
    """As the policy states them, with who has each now, and what seems misspelt."""
    return overview.data_set_views(site)


@router.get(_ADMIN + "/datasets/{data_id}/codebook")
async def get_data_sets_codebook(site: TheSite, admin: Admin, data_id: str, profiling: Profiling) -> DataSetCodebook:
    """No more than the model is told."""
    return await profiling.run(overview.data_set_codebook, site, admin, data_id)


@router.get(_ADMIN + "/datasets/{data_id}/sent")
async def get_sent(
    site: TheSite, admin: Admin, data_id: str, profiling: Profiling, skip: Annotated[int, Query(ge=0)] = 0
) -> SentView:
    """From the audit log: every request to a model about it, every approval, and every release."""
    return await profiling.run(ledger.sent_about, site, admin, (data_id, skip))


@router.get(_ADMIN + "/runs/{run_id}/requests/{sha256}", response_class=FileResponse)
def get_request(site: TheSite, admin: Admin, run_id: str, sha256: str) -> FileResponse:
    """The exact request, for an admin who is also a steward of all its data."""
    return FileResponse(ledger.stored_request(site, admin, run_id, sha256), media_type="application/json")


@router.get(_ADMIN + "/queue")
def get_queue(site: TheSite, _: Admin) -> QueueView:
    return QueueView(
        trouble=site.why_runs_wait,
        limit=site.policy().service.queue,
        runs=list(map(overview.run_line, overview.queue_of(site))),
        reviews_waiting=len(overview.waiting_for_review(site)),
        models=site.endpoints(),
    )


@router.get(_ADMIN + "/storage")
def get_storage(site: TheSite, _: Admin) -> StorageView:
    """The disk, the quotas and the largest runs. /api/v1/users has each user's share."""
    (free, size), policy = overview.disk_of(site), site.policy()
    return StorageView(
        disk_free=free,
        disk_size=size,
        results_quota=policy.service.results_quota,
        upload_quota=policy.service.upload_quota,
        results_days=policy.value("retention.results_days"),
        largest=list(map(overview.run_line, site.store.largest_runs().all(_LARGEST_LISTED))),
    )


def _any_run(site: Site, run_id: str) -> Run:
    if run := site.store.runs.where(id=run_id, deleted=False, stands_for="").first():
        return run
    raise not_found("run")


@router.post(_ADMIN + "/runs/{run_id}/cancel", status_code=204)
def cancel_any_run(site: TheSite, admin: Admin, run_id: str) -> None:
    runs.cancel(site, admin, _any_run(site, run_id))


@router.delete(_ADMIN + "/runs/{run_id}", status_code=204)
def delete_any_run(site: TheSite, admin: Admin, run_id: str) -> None:
    """As its owner could."""
    deletion.delete_run(site, admin, _any_run(site, run_id))
