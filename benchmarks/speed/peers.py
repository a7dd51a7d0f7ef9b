"""What linking speed is compared with. The two peer linkers are untrained, which changes no timing."""

from collections.abc import Sequence

import numpy as np
import spacy
import torch
from spacy.kb import InMemoryLookupKB
from spacy.tokens import Doc

from benchmarks.speed.timing import Run, piped
from spacy_el.catalog.catalog import Catalog
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.linking.linker import Linker
from spacy_el.model.architecture import Architecture
from spacy_el.model.files import new_network
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.text.tags import OUTSIDE

BERT_BASE = "google-bert/bert-base-uncased"
UNUSED_COMPONENTS = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer"]


def bert_base() -> Run:
    """Windows of 256 pieces without overlap or padding, and nothing after the last layer."""
    from transformers import AutoTokenizer, BertModel

    tokenizer = AutoTokenizer.from_pretrained(BERT_BASE)
    bert = BertModel.from_pretrained(BERT_BASE, add_pooling_layer=False).eval()
    first, last = tokenizer.cls_token_id, tokenizer.sep_token_id

    @torch.inference_mode()
    def run(texts: Sequence[str]) -> None:
        for ids in tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]:
            for start in range(0, len(ids), 254):
                bert(torch.tensor([[first, *ids[start : start + 254], last]]))

    return run


def spacy_ner(pipeline: str) -> Run:
    return piped(spacy.load(pipeline, exclude=UNUSED_COMPONENTS))


@spacy.Language.component("lines_start_sentences")
def lines_start_sentences(doc: Doc) -> Doc:
    """spaCy's linker encodes a sentence again for each name in it, so a table must not be one sentence."""
    for token in doc[:-1]:
        if "\n" in token.text:
            doc[token.i + 1].is_sent_start = True
    return doc


def spacy_linker(pipeline: str, ours: KnowledgeBase, texts: Sequence[str], *, with_context: bool) -> Run:
    """`ner` and `entity_linker` with nothing that they do not need, and only these texts' names in the KB."""
    nlp = spacy.load(pipeline, exclude=UNUSED_COMPONENTS)
    nlp.add_pipe("lines_start_sentences", first=True)
    nlp.add_pipe("sentencizer", after="lines_start_sentences")
    kb, rng = InMemoryLookupKB(nlp.vocab, entity_vector_length=64), np.random.default_rng(0)
    for name in {ent.text for doc in nlp.pipe(texts) for ent in doc.ents}:
        keys = [ours.key(row) for row in ours.senses(name).rows[:20].tolist()]
        for key in keys:
            if not kb.contains_entity(key):
                kb.add_entity(key, 1, rng.normal(size=64).tolist())
        if keys:
            kb.add_alias(name, keys, [0.99 / len(keys)] * len(keys))
    config = {"incl_context": with_context, "labels_discard": ["CARDINAL", "DATE", "MONEY", "ORDINAL"]}
    config["labels_discard"] += ["PERCENT", "QUANTITY", "TIME"]
    linker = nlp.add_pipe("entity_linker", config=config)
    linker.set_kb(lambda vocab: kb)
    example = spacy.training.Example(doc := nlp.make_doc(texts[0]), doc)
    linker.initialize(lambda: [example], nlp=nlp)
    return piped(nlp)


def paper_size(kb: KnowledgeBase, linked: Sequence[Doc]) -> Run:
    """The paper's 4 x 768 model in its layout, each line with the lead. It links the spans of `linked`."""
    network = new_network(Architecture(), len(kb))
    # It tags every piece, but its random tags must not become mentions.
    network.tagger.output.bias.data[OUTSIDE] = 1e3
    nlp = spacy.blank("en")
    shim_of(nlp.add_pipe("entity_linker_pt").model).hold(
        Linker(network, Catalog(kb, None, network.tokenizer))
    )
    found = {doc.text: [(e.start_char, e.end_char) for e in doc.ents if e.kb_id_ != "NIL"] for doc in linked}

    def marked(text: str) -> Doc:
        doc = nlp.make_doc(text)
        doc.ents = [span for ends in found.get(text, ()) if (span := doc.char_span(*ends, "ENT"))]
        return doc

    return lambda texts: list(nlp.pipe(map(marked, texts)))
