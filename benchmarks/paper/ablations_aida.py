"""An ablation cell on AIDA, before and after fine-tuning, through the spaCy component."""

import random
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import spacy
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_el.catalog.catalog import Catalog
from spacy_el.commands.export import export_pipeline
from spacy_el.convert.docbins import read_docs
from spacy_el.kb.build import subset_kb
from spacy_el.linking.linker import Linker

N_TRAINING_DOCS, N_TEST_DOCS, DOCS_PER_STEP = 90, 108, 3
LEARN_RATE = 3e-4
FINE_TUNING = {"encoder_rate_scale": 0.25, "table_rate_scale": 10.0, "full_softmax": True}


def aida_accuracy(recipe, run, aida, contexts):
    """For each context mode: accuracy among all rows, on testa's mentions of entities that have one."""
    network = run.trainer.network.eval()
    kb = subset_kb(run.catalog.kb, np.arange(len(network.table)))
    results = {}
    with tempfile.TemporaryDirectory() as weights:
        export_pipeline(recipe.nlp, Linker(network, Catalog(kb, None, network.tokenizer)), Path(weights), {})
        for context in contexts:
            spacy.util.fix_random_seed(recipe.plan.seed)
            nlp = spacy.blank("en")
            settings = {"weights": weights, "mentions": "ents", "candidates": "all", "context": context}
            nlp.add_pipe("entity_linker_pt", config={**settings, "model": {"learning": FINE_TUNING}})
            # Spread over each split, whose neighbouring documents share their topic.
            test = list(islice(known_links(aida / "testa.spacy", nlp, kb), 0, 2 * N_TEST_DOCS, 2))
            training = list(islice(known_links(aida / "train.spacy", nlp, kb), 0, 10 * N_TRAINING_DOCS, 10))
            before = accuracy(nlp, test)
            fine_tune(nlp, [Example(bare(doc), doc) for doc in training], recipe.plan.seed)
            n_links = sum(len(doc.ents) for doc in test)
            results[context] = {"before": before, "after": accuracy(nlp, test), "n_links": n_links}
    return results


def known_links(path, nlp, kb):
    """The documents, with only the mentions of entities in `kb`. The other words are left unannotated."""
    for doc in read_docs(path, nlp.vocab):
        rows = ((ent, kb.row(ent.kb_id_)) for ent in doc.ents)
        kept = [Span(doc, ent.start, ent.end, "ENT", kb_id=kb.key(row)) for ent, row in rows if row >= 0]
        doc.set_ents(kept, default="missing")
        doc.user_data.clear()
        yield doc


def bare(doc):
    words, spaces = [token.text for token in doc], [bool(token.whitespace_) for token in doc]
    return Doc(doc.vocab, words, spaces, sent_starts=[bool(token.is_sent_start) for token in doc])


def accuracy(nlp, docs):
    unlinked = [bare(doc) for doc in docs]
    for copy, doc in zip(unlinked, docs, strict=True):
        copy.ents = [Span(copy, ent.start, ent.end, "ENT") for ent in doc.ents]
    pairs = (
        zip(found.ents, doc.ents, strict=True) for found, doc in zip(nlp.pipe(unlinked), docs, strict=True)
    )
    return float(np.mean([found.kb_id == gold.kb_id for ents in pairs for found, gold in ents]))


def fine_tune(nlp, examples, seed):
    optimizer = nlp.initialize(lambda: examples)
    optimizer.learn_rate = LEARN_RATE
    random.Random(seed).shuffle(examples)
    for batch in spacy.util.minibatch(examples, DOCS_PER_STEP):
        nlp.update(batch, sgd=optimizer)
