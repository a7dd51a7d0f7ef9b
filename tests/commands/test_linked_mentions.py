import spacy

from spacy_el.commands.linked_mentions import link_given_spans
from spacy_el.kb.knowledge_base import KnowledgeBase


def test_given_spans_get_their_url_and_qid_without_a_scan_of_the_aliases(trained_path, monkeypatch):
    nlp = spacy.load(trained_path)
    linker = nlp.get_pipe("entity_linker_pt")
    linker.add_entity("Oslo", url="https://example.org/oslo", qid="Q585")
    monkeypatch.delattr(KnowledgeBase, "aliases")
    texts = ["Norway fjord harbour of Oslo.", "My cat Zorblat sleeps."]
    found = link_given_spans(nlp, linker, texts, [[(24, 28)], [(7, 14)]])
    assert [(one.entity, one.url, one.qid) for (one,) in found] == [
        ("Oslo", "https://example.org/oslo", "Q585"),
        ("NIL", None, None),
    ]
