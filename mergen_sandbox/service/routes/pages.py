"""The chat page's files, and the API's documentation. None of it needs anything from elsewhere."""

from pathlib import Path

import jinja2
from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, HTMLResponse

from mergen_sandbox.service.site import not_found

router = APIRouter(include_in_schema=False)

_SERVICE = Path(__file__).parent.parent
_STATIC = {path.name: path for path in (_SERVICE / "static").iterdir()}
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}


@router.get("/")
async def chat_page() -> FileResponse:
    return await static_file("index.html")


@router.get("/static/{name}")
async def static_file(name: str) -> FileResponse:
    if name not in _STATIC:
        raise not_found("file")
    return FileResponse(_STATIC[name], media_type=_TYPES[_STATIC[name].suffix])


@router.get("/docs")
def documentation(request: Request) -> HTMLResponse:
    template = jinja2.Template((_SERVICE / "templates/docs.html").read_text(encoding="utf-8"), autoescape=True)
    return HTMLResponse(template.render(spec=request.app.openapi()))
