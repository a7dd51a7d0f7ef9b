"""The page on which links are corrected, and the routes that only it needs."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from spacy_el.entities.lookup import EntityInfo
from spacy_el.server import limits
from spacy_el.server.limits import Items, Unicode, counted_first
from spacy_el.server.model_queue import queue_of
from spacy_el.server.opened_files import OpenedFile, open_file
from spacy_el.server.training_command import training_command
from spacy_el.server.uploads import FILE_ROUTE

router = APIRouter(include_in_schema=False)

PAGE = Path(__file__).with_name("page")
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
# After an upgrade, a browser must not run some of the old scripts on the saved corrections.
_HEADERS = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"}
_COST_OF_ENTITY = 5


class PageFiles(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


class _Ids(BaseModel):
    ids: Annotated[Items[Unicode], counted_first(limits.MAX_SPANS, "ids", "ids")]


@router.get("/")
async def page() -> FileResponse:
    return FileResponse(PAGE / "index.html", headers=_HEADERS)


@router.get("/page/command")
async def command(request: Request) -> str:
    return training_command(request.app.state.served)


@router.post(FILE_ROUTE)
async def texts(
    request: Request, name: Annotated[str, Query(max_length=limits.MAX_NAME_CHARACTERS)], by_line: bool
) -> OpenedFile:
    """The texts of the file that the body holds."""
    content = await request.body()
    return await queue_of(request).run(
        request, lambda: open_file(name, content, by_line=by_line), limits.MAX_BODY_BYTES
    )


@router.post("/page/entities")
async def entities(body: _Ids, request: Request) -> list[EntityInfo | None]:
    longest = max(map(len, body.ids), default=0)
    limits.require_at_most(limits.MAX_NAME_CHARACTERS, longest, "characters in an id", "ids")
    queue = queue_of(request)
    return await queue.run(
        request,
        lambda: [queue.linker.get_entity(key, all_aliases=False) for key in body.ids],
        _COST_OF_ENTITY * len(body.ids),
    )
