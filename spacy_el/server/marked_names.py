"""The XML in which Spotlight's clients mark the names that they want linked."""

from xml.parsers import expat

from fastapi import HTTPException

from spacy_el.server import limits
from spacy_el.server.model_queue import TextToLink

_EXAMPLE = '<annotation text="Oslo won."><surfaceForm name="Oslo" offset="0"/></annotation>'


def read_marked_names(xml: str) -> TextToLink:
    texts: list[str] = []
    names: list[dict[str, str]] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag == "annotation" and "text" in attributes:
            texts.append(attributes["text"])
        elif tag == "surfaceForm":
            names.append(attributes)
            limits.require_at_most(limits.MAX_SPANS, len(names), "spans", "text")

    def refuse_doctype(*_: object) -> None:
        raise _refusal("it has a DOCTYPE")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, refuse_doctype
    try:
        parser.Parse(xml.strip(), True)
    except expat.ExpatError as error:
        raise _refusal(f"not well-formed XML ({error})") from None
    if len(texts) != 1:
        raise _refusal("it needs one annotation with a text")
    return TextToLink(texts[0], [_span(texts[0], name) for name in names])


def _span(text: str, marked: dict[str, str]) -> tuple[int, int]:
    name, offset = marked.get("name", ""), marked.get("offset", "")
    if not (name and offset.isdecimal() and len(offset) < 10 and text.startswith(name, int(offset))):
        raise _refusal(f"the name {name!r:.100} is not at the offset {offset!r:.20}, in code points")
    return int(offset), int(offset) + len(name)


def _refusal(cause: str) -> HTTPException:
    return HTTPException(422, f"text: {cause}. Mark names as in {_EXAMPLE}")
