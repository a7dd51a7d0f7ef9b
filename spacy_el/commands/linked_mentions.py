"""A pipeline's links as plain records, which the command line prints and the server sends."""

from collections.abc import Sequence

from spacy.language import Language
from spacy.tokens import Doc

from spacy_el.kb.records import NIL, NO_ENTITY
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.entity_records import LinkedMention
from spacy_el.pipeline.extensions import mentions_of
from spacy_el.pipeline.thinc_model import shim_of


def find_mentions(nlp: Language, texts: Sequence[str | Doc]) -> list[list[LinkedMention]]:
    """Find and link the names of each text. Outside `nlp.memory_zone()`, the vocabulary keeps every word."""
    return [mentions_of(doc, doc.ents) for doc in nlp.pipe(texts)]


def link_given_spans(
    nlp: Language,
    linker: EntityLinkerPT,
    texts: Sequence[str | Doc],
    spans: Sequence[Sequence[tuple[int, int]]],
) -> list[list[LinkedMention]]:
    """One mention for each span, with all its candidates."""
    docs = [nlp.make_doc(text) if isinstance(text, str) else text for text in texts]
    linked = linker.link_spans(docs, spans)
    # Not `get_entity`, which reads the whole alias table.
    catalog = shim_of(linker.model).loaded().catalog
    mentions: list[list[LinkedMention]] = [[] for _ in texts]
    for text, links, own in zip([doc.text for doc in docs], linked, mentions, strict=True):
        for link in links:
            row = NO_ENTITY if link.entity == NIL else catalog.row(link.entity)
            url, qid = catalog.url(row), catalog.qid(row)
            place = (link.start, link.end, text[link.start : link.end])
            own.append(
                LinkedMention(
                    *place,
                    link.label,
                    link.entity,
                    link.score,
                    url,
                    qid,
                    [*link.candidates],
                    catalog.edits.custom_ids(row),
                    link.kind,
                    None if row == NO_ENTITY else catalog.name(row),
                )
            )
    return mentions
