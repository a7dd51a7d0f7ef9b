"""/rest/annotate and /rest/disambiguate: the API of DBpedia Spotlight."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel, BeforeValidator, Field

from spacy_el.commands.linked_mentions import LinkedMention
from spacy_el.readers.xml_files import XmlFault, XmlReader
from spacy_el.server import limits
from spacy_el.server.forms import described_form, read_form
from spacy_el.server.model_queue import MentionsOfTexts, TextToLink, queue_of
from spacy_el.server.uris import entity_uri

router = APIRouter(tags=["DBpedia Spotlight"])

_EXAMPLE = '<annotation text="Oslo won."><surfaceForm name="Oslo" offset="0"/></annotation>'
_DBPEDIA_TYPES = {
    "PER": "DBpedia:Person",
    "PERSON": "DBpedia:Person",
    "LOC": "DBpedia:Place",
    "GPE": "DBpedia:Place",
    "ORG": "DBpedia:Organisation",
}


def _policy(written: str) -> str:
    return written.strip().lower() or "whitelist"


class Annotation(BaseModel):
    """Spotlight's other parameters choose among its own algorithms, and are ignored."""

    text: str
    # Clients send -1 to keep every link.
    confidence: float = Field(0.0, le=1, allow_inf_nan=False)
    support: int = 0
    types: str = ""
    policy: Annotated[Literal["whitelist", "blacklist"], BeforeValidator(_policy)] = "whitelist"
    sparql: str = ""
    spotter: str = "Default"


@router.get("/rest/annotate")
async def annotate_query(asked: Annotated[Annotation, Query()], request: Request) -> dict[str, Any]:
    return await _annotate(asked, request)


@router.post("/rest/annotate", openapi_extra=described_form(Annotation))
async def annotate_form(request: Request) -> dict[str, Any]:
    return await _annotate(await read_form(request, Annotation), request)


@router.get("/rest/disambiguate")
async def disambiguate_query(asked: Annotated[Annotation, Query()], request: Request) -> dict[str, Any]:
    """Link the names that `text` marks, in Spotlight's XML."""
    return await _annotate(asked, request, is_marked=True)


@router.post("/rest/disambiguate", openapi_extra=described_form(Annotation))
async def disambiguate_form(request: Request) -> dict[str, Any]:
    return await _annotate(await read_form(request, Annotation), request, is_marked=True)


async def _annotate(asked: Annotation, request: Request, *, is_marked: bool = False) -> dict[str, Any]:
    if asked.sparql:
        raise HTTPException(422, "sparql: this server has no SPARQL. Filter by types.")
    is_marked |= asked.spotter == "SpotXmlParser"
    to_link = _read_marked_names(asked.text) if is_marked else TextToLink(asked.text)
    queue, base_url = queue_of(request), str(request.base_url)
    types = {_bare(name) for name in asked.types.split(",") if name.strip()}

    def resources(linked: MentionsOfTexts) -> list[dict[str, str]]:
        kept = []
        for mention in linked[0]:
            if (entity := queue.linker.get_entity(mention.entity, all_aliases=False)) is None:
                continue
            label = entity.label or mention.label
            own_types = [_DBPEDIA_TYPES[label], label] if label in _DBPEDIA_TYPES else [label]
            is_listed = not types.isdisjoint(map(_bare, own_types))
            if (
                (mention.score or 0) >= asked.confidence
                # A popularity of 0 is unknown.
                and not 0 < entity.popularity < asked.support
                and (not types or is_listed == (asked.policy == "whitelist"))
            ):
                kept.append(_resource(mention, entity.popularity, own_types, base_url))
        return kept

    return {
        "@text": to_link.text,
        "@confidence": str(asked.confidence),
        "@support": str(asked.support),
        "@types": asked.types,
        "@sparql": "",
        "@policy": asked.policy,
        "Resources": await queue.link(request, [to_link], "text", resources),
    }


def _resource(mention: LinkedMention, popularity: float, types: list[str], base_url: str) -> dict[str, str]:
    second = mention.candidates[1][1] if len(mention.candidates) > 1 else 0.0
    return {
        "@URI": entity_uri(mention, base_url),
        "@support": str(round(popularity)),
        "@types": ",".join(types),
        "@surfaceForm": mention.text,
        "@offset": str(mention.start),
        "@similarityScore": str(mention.score),
        "@percentageOfSecondRank": str(second / mention.score if mention.score else 0.0),
    }


def _bare(type_name: str) -> str:
    """Clients write "DBpedia:Place", "Schema:Place" or "Place"."""
    return type_name.rpartition(":")[2].strip().casefold()


def _read_marked_names(xml: str) -> TextToLink:
    """Read the XML in which clients mark the names that they want linked."""
    limits.require_at_most(limits.MAX_SPANS, xml.count("<surfaceForm"), "spans", "text")
    if "<!DOCTYPE" in xml:
        raise _refusal("it has a DOCTYPE")
    try:
        elements = list(XmlReader({"annotation", "surfaceForm"}).read(xml.strip(), is_last=True))
    except XmlFault as fault:
        raise _refusal(f"it {fault}") from None
    texts = [element.attributes.get("text") for element in elements if element.tag == "annotation"]
    if len(texts) != 1 or (text := texts[0]) is None:
        raise _refusal("it needs one annotation with a text")
    return TextToLink(text, [_span(text, name.attributes) for name in elements if name.tag == "surfaceForm"])


def _span(text: str, marked: dict[str, str]) -> tuple[int, int]:
    name, offset = marked.get("name", ""), marked.get("offset", "")
    if not (name and offset.isdecimal() and len(offset) < 10 and text.startswith(name, int(offset))):
        raise _refusal(f"the name {name!r:.100} is not at the offset {offset!r:.20}, in code points")
    return int(offset), int(offset) + len(name)


def _refusal(cause: str) -> HTTPException:
    return HTTPException(422, f"text: {cause}. Mark names as in {_EXAMPLE}")
