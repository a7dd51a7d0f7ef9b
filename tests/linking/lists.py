"""Small lists with the shipped weights."""

from functools import cache

import pytest
import spacy

from spacy_el.pipeline.weights import load_starter, without_entities

NAME = "entity_linker_pt"
# The right answers of inputs that the matcher still gets wrong. The manual lists their kinds.
LIMIT = pytest.mark.xfail(reason="a listed limit of the matcher", strict=True)


@cache
def shipped(language):
    return load_starter(language, NAME)


def with_list(entries, language="en"):
    """A pipeline that has only these. Each is a name, which is its id too, or a dict for `add_entity`."""
    nlp, weights = spacy.blank("xx" if language == "ko" else language), shipped(language)
    linker = nlp.add_pipe(NAME)
    linker.model.shims[0].hold(without_entities(weights.network, weights.topic_space, language))
    for entry in entries:
        fields = {"name": entry} if isinstance(entry, str) else dict(entry)
        linker.add_entity(fields.pop("id", fields["name"]), **fields)
    return nlp


def links_in(nlp, text):
    """By the text of each link, its id. Square brackets mark one given span."""
    linker = nlp.get_pipe(NAME)
    if "[" not in text:
        links = linker.predict([nlp.make_doc(text)])[0].detected
    else:
        before, name, after = text.replace("]", "[").split("[")
        text = before + name + after
        (links,) = linker.link_spans([nlp.make_doc(text)], [[(len(before), len(before + name))]])
    return {text[link.start : link.end]: link.entity for link in links if link.entity != "NIL"}
