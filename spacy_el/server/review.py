"""The page on which links are corrected, and the one route that only it needs."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel

from spacy_el.linking.lookup import EntityInfo
from spacy_el.server import limits
from spacy_el.server.limits import Items, Unicode, counted_first
from spacy_el.server.model_queue import queue_of

router = APIRouter(include_in_schema=False)

PAGE = Path(__file__).with_name("page")
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
_COST_OF_ENTITY = 5


class _Ids(BaseModel):
    ids: Annotated[Items[Unicode], counted_first(limits.MAX_SPANS, "ids", "ids")]


@router.get("/")
async def page() -> FileResponse:
    return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": _POLICY})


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
