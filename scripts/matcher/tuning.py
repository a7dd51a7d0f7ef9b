"""Fine-tunes a world's linker, so that the judges learn how far to defer to a model that has seen labels."""

import copy
import zlib
from dataclasses import replace

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import filter_spans

from matcher.labels import Labeller
from matcher.lists import PREFIX
from matcher.texts import ADJECTIVES, Link, Paragraph
from matcher.worlds import World
from spacy_el.commands.fine_tuning import fine_tune
from spacy_el.pipeline import FACTORY
from spacy_el.pipeline.documents import plain_document
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.text.passages import split_passages

# By kind of list, the number of texts to train on.
RUNS = {"diseases": 300, "concepts of a topic": 120, "places": 50, "companies": 10}


def tuned(world: World, n_texts: int, labeller: Labeller) -> World:
    """The world of the paragraphs after the first `n_texts`, with a linker that was trained on those."""
    nlp = spacy.blank("en")
    component, linker = nlp.add_pipe(FACTORY), copy.copy(world.linker)
    linker.network = copy.deepcopy(linker.network)
    shim_of(component.model).hold(linker)
    docs = [_labelled(nlp, paragraph, world, labeller) for paragraph in world.paragraphs]
    fine_tune(nlp, component, docs[:n_texts], [], print)
    links = (
        [(e.start_char, e.end_char, e.kb_id_.removeprefix(PREFIX)) for e in doc.ents]
        for doc in docs[n_texts:]
    )
    paragraphs = [Paragraph(doc.text, some, None) for doc, some in zip(docs[n_texts:], links, strict=True)]
    return replace(world, linker=component._linker, paragraphs=paragraphs)


def _labelled(nlp: Language, paragraph: Paragraph, world: World, labeller: Labeller) -> Doc:
    """Every project has conventions that no list shows. Here some names are skipped, and spans are wider."""
    doc, spans = nlp.make_doc(paragraph.text), []
    for start, end, key in _mentions(doc, paragraph, world, labeller):
        if zlib.crc32(key.encode()) % 5:
            if paragraph.text[start].islower() and (found := ADJECTIVES.search(paragraph.text[:start][-60:])):
                start -= len(found[0])
            spans.append(doc.char_span(start, end, "TERM", PREFIX + key))
    doc.set_ents(filter_spans(filter(None, spans)), default="outside")
    return doc


def _mentions(doc: Doc, paragraph: Paragraph, world: World, labeller: Labeller) -> list[Link]:
    linker, found = world.linker, [link for link in paragraph.links if link[2] in world.listed]
    network = linker.network
    for passage in split_passages(plain_document(doc), network.tokenizer, network.architecture, "none"):
        for spot in linker.gazetteer.spot(passage):
            span = int(passage.word_starts[spot.first]), int(passage.word_ends[spot.last])
            keys = [linker.catalog.key(row).removeprefix(PREFIX) for row in spot.matches.rows[:50].tolist()]
            probability, key = max(
                zip(labeller.label(paragraph, *span, spot.text, keys) or [0], keys, strict=False)
            )
            if probability > 0.4:
                found.append((*span, key))
    return found
