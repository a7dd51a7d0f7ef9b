"""/reconcile: the Reconciliation Service API 0.2, as OpenRefine uses it."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from spacy.util import minibatch

from spacy_el import __version__
from spacy_el.commands.linked_mentions import LinkedMention
from spacy_el.entities.lookup import EntityInfo
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.name_matching import Query
from spacy_el.server import limits
from spacy_el.server.forms import described_form, read_form, refusal
from spacy_el.server.limits import Items, counted_first
from spacy_el.server.model_queue import TextToLink, queue_of
from spacy_el.server.suggest import ANY_TYPE, described

router = APIRouter(prefix="/reconcile", tags=["Reconciliation"])

_BATCH_SIZE = 50
_MAX_CELLS_OF_TURN = 5
# From this probability on, OpenRefine takes the best candidate without asking.
_SURE = 0.9
# NIL's probability is what the candidates leave of 1, and below this it is lost in rounding.
_MIN_NIL = 1e-6


class _OtherEntity(BaseModel):
    id: str
    name: str = ""


_Value = str | bool | int | float | _OtherEntity | None


class _Property(BaseModel):
    pid: str
    v: _Value | Items[_Value] = None


class _Cell(BaseModel):
    model_config = {"coerce_numbers_to_str": True}

    query: str | None = None
    type: str | Items[str] | None = None
    limit: int = Field(5, ge=0)
    properties: Items[_Property] = []

    @property
    def name(self) -> str:
        return (self.query or "").strip()

    @property
    def context(self) -> list[str]:
        values = [v for cell in self.properties for v in (cell.v if isinstance(cell.v, list) else [cell.v])]
        return [v.name or v.id if isinstance(v, _OtherEntity) else str(v) for v in values if v is not None]

    def in_context(self) -> TextToLink:
        """The cells of other columns follow the name, as in "Paris, Texas"."""
        if not 0 < len(self.name) <= limits.MAX_NAME_CHARACTERS:
            return TextToLink("", [])
        return TextToLink(", ".join([self.name, *self.context]), [(0, len(self.name))])

    @property
    def labels(self) -> set[str]:
        """Those that are asked for. None are, if any will do."""
        types = {self.type} if isinstance(self.type, str) else set(self.type or ())
        return types if types.isdisjoint({"", ANY_TYPE["id"]}) else set()

    def allows(self, entity: EntityInfo | None) -> bool:
        """An entity whose type is unknown may be of any."""
        return entity is not None and (not self.labels or not entity.label or entity.label in self.labels)


class _QueriesForm(BaseModel):
    queries: str


_CELLS: TypeAdapter[dict[str, _Cell]] = TypeAdapter(
    Annotated[dict[str, _Cell], counted_first(_BATCH_SIZE, "queries", "queries")]
)


@router.get("")
async def reconcile_query(request: Request, queries: str | None = None) -> dict[str, Any]:
    """The manifest, or the candidates for `queries`."""
    return await _reconcile(queries, request) if queries else _manifest(str(request.base_url))


@router.post("", openapi_extra=described_form(_QueriesForm))
async def reconcile_form(request: Request) -> dict[str, Any]:
    return await _reconcile((await read_form(request, _QueriesForm)).queries, request)


def _manifest(base_url: str) -> dict[str, Any]:
    return {
        "versions": ["0.2"],
        "name": "spacy-el",
        "serviceVersion": __version__,
        "identifierSpace": f"{base_url}entities/",
        "schemaSpace": f"{base_url}reconcile",
        "defaultTypes": [ANY_TYPE],
        "batchSize": _BATCH_SIZE,
        # OpenRefine leaves "&", "+" and "#" as they are, so the page takes all the rest for the id.
        "view": {"url": base_url + "?entity={{id}}"},
        "suggest": {
            kind: {"service_url": f"{base_url}reconcile", "service_path": f"/suggest{path}"}
            for kind, path in (("entity", ""), ("property", "/property"), ("type", "/type"))
        },
    }


async def _reconcile(queries: str, request: Request) -> dict[str, Any]:
    try:
        cells = _CELLS.validate_json(queries)
    except ValidationError as error:
        raise refusal(error, "queries") from None
    queue = queue_of(request)
    linked = await queue.link(request, [cell.in_context() for cell in cells.values()], "queries", list)

    def look_up(turn: list[tuple[str, list[LinkedMention]]]) -> dict[str, Any]:
        return {
            name: {"result": _candidates(queue.linker, cells[name], mentions[0]) if mentions else []}
            for name, mentions in turn
        }

    # Look-ups hold Python's lock, and would slow short requests down from another lane. So they take turns.
    results: dict[str, Any] = {}
    for turn in minibatch(zip(cells, linked, strict=True), _cells_of_turn(cells.values())):
        results |= await queue.run(request, partial(look_up, turn))
    return results


def _cells_of_turn(cells: Iterable[_Cell]) -> int:
    """Together they ask for no more candidates than one search may."""
    longest = max((cell.limit for cell in cells), default=0)
    return max(1, min(_MAX_CELLS_OF_TURN, limits.MAX_RESULTS // max(longest, 1)))


def _probabilities(linker: EntityLinkerPT, cell: _Cell, mention: LinkedMention) -> dict[str, float]:
    """Given the asked type. NIL keeps its odds, so a poor candidate is no match just for being the last."""
    scores = dict(mention.candidates)
    if not cell.labels:
        return scores
    nil = max(1 - sum(scores.values()), _MIN_NIL)
    kept = {key: p for key, p in scores.items() if cell.allows(linker.get_entity(key, all_aliases=False))}
    total = nil + sum(kept.values())
    return {key: p / total for key, p in kept.items()}


def _candidates(linker: EntityLinkerPT, cell: _Cell, mention: LinkedMention) -> list[dict[str, Any]]:
    """The linker's candidates with their probabilities, then at 0 what only a search finds."""
    limit = min(cell.limit, limits.MAX_RESULTS)
    scores = _probabilities(linker, cell, mention)
    # "Paris" is an id, but as a name it may mean another place.
    named = linker.get_entity(cell.name, all_aliases=False)
    if named and cell.allows(named) and (named.key not in scores or named.key == cell.name != named.name):
        scores = {named.key: 1.0}
    # Two cells that spell out one title are as good as its id.
    titles = Query.of(cell.name, cell.context).qualified_names()
    spelt = (linker.get_entity(title, all_aliases=False) for title in titles)
    if qualified := next((entity for entity in spelt if cell.allows(entity)), None):
        scores = dict.fromkeys([qualified.key, *scores], 0.0) | {qualified.key: 1.0}
    for key, _ in linker.search(cell.name, limit):
        scores.setdefault(key, 0.0)
    candidates: list[dict[str, Any]] = []
    for key, score in scores.items():
        if (
            len(candidates) < limit
            and (entity := linker.get_entity(key, all_aliases=False))
            and cell.allows(entity)
        ):
            own_type = {"id": entity.label, "name": entity.label} if entity.label else ANY_TYPE
            candidates.append(
                {**described(entity), "type": [own_type], "score": 100 * score, "match": score >= _SURE}
            )
    return candidates
