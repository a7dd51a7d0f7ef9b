"""The server's own JSON: /link, /search, /entities and /health."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, StrictInt, model_validator

from spacy_el import __version__
from spacy_el.commands.linked_mentions import LinkedMention
from spacy_el.entities.lookup import EntityInfo, get_entities
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.server import limits
from spacy_el.server.limits import Items, Unicode, counted_first
from spacy_el.server.model_queue import MentionsOfTexts, TextToLink, queue_of

router = APIRouter(tags=["JSON"])

_COST_OF_HIT = 100
_Spans = Items[tuple[StrictInt, StrictInt]]


class _KnownFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _keep_one_unknown_field(cls, given: Any) -> Any:
        """Each would be a fault of its own, and only the first is reported."""
        if not isinstance(given, dict):
            return given
        known = cls.model_fields.keys()
        unknown = next((name for name in given if name not in known), None)
        return {name: given[name] for name in (*known, unknown) if name in given}


class MarkedText(_KnownFields):
    """Spans are [start, end] in code points. Without them, the names are found."""

    text: Unicode
    spans: _Spans | None = None


def _as_object(item: Any) -> Any:
    return {"text": item} if isinstance(item, str) else item


_TextOrObject = Annotated[MarkedText, BeforeValidator(_as_object, json_schema_input_type=str | MarkedText)]


class LinkRequest(_KnownFields):
    """Either `text`, perhaps with `spans`, or `texts`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "Oslo is cold."}]})

    text: Unicode | None = None
    spans: _Spans | None = None
    texts: Annotated[Items[_TextOrObject], counted_first(limits.MAX_TEXTS, "texts", "texts")] | None = None


class LinkedText(BaseModel):
    text: str
    mentions: list[LinkedMention]


class LinkedTexts(BaseModel):
    results: list[LinkedText]


class SearchHit(BaseModel):
    score: float
    entity: EntityInfo


class SearchHits(BaseModel):
    results: list[SearchHit]


class Health(BaseModel):
    status: str
    version: str
    language: str
    waiting: int


@router.post("/link", response_model=LinkedText | LinkedTexts)
async def link(body: LinkRequest, request: Request) -> Response:
    """Link one text, or many."""
    if body.text is not None and body.texts is None:
        texts = [_checked(body.text, body.spans, "spans")]
    elif body.texts is not None and body.text is None and body.spans is None:
        texts = [_checked(item.text, item.spans, f"texts.{i}.spans") for i, item in enumerate(body.texts)]
    else:
        raise HTTPException(422, 'text: send either "text", perhaps with "spans", or "texts".')
    queue = queue_of(request)
    top_k = queue.linker.options.top_k

    def answer(linked: MentionsOfTexts) -> Response:
        results = [
            LinkedText(text=item.text, mentions=[replace(m, candidates=m.candidates[:top_k]) for m in found])
            for item, found in zip(texts, linked, strict=True)
        ]
        reply = results[0] if body.texts is None else LinkedTexts(results=results)
        return Response(reply.model_dump_json(), media_type="application/json")

    return await queue.link(request, texts, "text" if body.texts is None else "texts", answer)


@router.get("/search")
async def search(
    request: Request,
    q: Annotated[str, Query(max_length=limits.MAX_NAME_CHARACTERS)],
    limit: Annotated[int, Query(ge=1, le=limits.MAX_RESULTS)] = 10,
) -> SearchHits:
    """Find entities by name or id, best first."""
    queue = queue_of(request)

    def look_up() -> list[SearchHit]:
        scores = dict(queue.linker.search(q, limit))
        entities = get_entities(shim_of(queue.linker.model).settled(), [*scores])
        found = zip(scores.values(), entities, strict=True)
        return [SearchHit(score=score, entity=entity) for score, entity in found if entity]

    return SearchHits(results=await queue.run(request, look_up, _COST_OF_HIT * limit))


@router.get("/entities/{id:path}")
async def get_entity(id: str, request: Request) -> EntityInfo:
    """What is known of an entity."""
    queue = queue_of(request)
    if entity := await queue.run(request, lambda: queue.linker.get_entity(id)):
        return entity
    raise HTTPException(404, f"id: there is no entity {id!r:.200}. /search finds entities by name.")


@router.get("/health")
async def health(request: Request) -> Health:
    """Answers at once, however busy the linker is."""
    queue = queue_of(request)
    return Health(status="ok", version=__version__, language=queue.nlp.vocab.lang, waiting=queue.n_requests)


def _checked(text: str, spans: _Spans | None, field: str) -> TextToLink:
    for index, (start, end) in enumerate(spans or ()):
        if not 0 <= start < end <= len(text):
            raise HTTPException(
                422, f"{field}.{index}: [{start}, {end}] is no span of a text of {len(text)} code points."
            )
    return TextToLink(text, spans)
