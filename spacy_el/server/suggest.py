"""/reconcile/suggest: what OpenRefine, and the page, offer while a user types."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from spacy_el.entities.lookup import EntityInfo
from spacy_el.server import limits
from spacy_el.server.model_queue import queue_of

router = APIRouter(prefix="/reconcile/suggest", tags=["Reconciliation"])

ANY_TYPE = {"id": "entity", "name": "Entity"}
_N_SUGGESTIONS = 10
_CONTEXT = "Another column, which is read as the name's context"

_Prefix = Annotated[str, Query(max_length=limits.MAX_NAME_CHARACTERS)]
_Cursor = Annotated[int, Query(ge=0)]


@router.get("")
async def suggest(request: Request, prefix: _Prefix, cursor: _Cursor = 0) -> dict[str, Any]:
    """Entities with a name that starts so, and then whatever else a search finds."""
    queue, limit = queue_of(request), _end(cursor)

    def look_up() -> list[dict[str, str]]:
        keys = request.app.state.completer.entities(prefix, limit)
        keys += [key for key, _ in queue.linker.search(prefix, limit)]
        wanted = [*dict.fromkeys(keys)][cursor:limit]
        entities = (queue.linker.get_entity(key, all_aliases=False) for key in wanted)
        return [described(entity) for entity in entities if entity]

    return {"result": await queue.run(request, look_up)}


@router.get("/type")
async def suggest_type(request: Request, prefix: _Prefix, cursor: _Cursor = 0) -> dict[str, Any]:
    """The entities' labels that start so, and the type that all entities have."""
    completer = request.app.state.completer
    labels = await queue_of(request).run(request, lambda: completer.labels(prefix, _end(cursor)))
    return {"result": [*({"id": label, "name": label} for label in labels), ANY_TYPE][cursor : _end(cursor)]}


@router.get("/property")
async def suggest_property(prefix: _Prefix, cursor: _Cursor = 0) -> dict[str, Any]:
    """Every property is read as context, so a user may call it anything."""
    names = dict.fromkeys([prefix.strip() or "context", "context"])
    return {"result": [{"id": name, "name": name, "description": _CONTEXT} for name in names][cursor:]}


def described(entity: EntityInfo) -> dict[str, str]:
    return {"id": entity.key, "name": entity.name, "description": entity.description}


def _end(cursor: int) -> int:
    return min(cursor + _N_SUGGESTIONS, limits.MAX_RESULTS)
