"""What each part of the small recipe is worth: trains without it on AIDA-train, and scores testa.

    OMP_NUM_THREADS=1 python benchmarks/additions.py PIPELINE AIDA_CORPUS PPRFORNED REDIRECTS [ROW...]

PIPELINE supplies the knowledge base and the counted vectors. The heads start afresh in every row.
"""

import random
import sys
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import spacy
import torch
from spacy.training.batchers import minibatch_by_words
from thinc.api import Adam

from spacy_el.linking import proposing as candidates
from spacy_el.linking.linker import Linker
from spacy_el.model.network import Network
from spacy_el.pipeline.corpus import GoldCorpus
from spacy_el.pipeline.documents import gold_document
from spacy_el.pipeline.scorer import LinkScorer
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.pipeline.weights import load_weights
from spacy_el.text.tags import SINGLE
from spacy_el.training.finetune.gold import Counted
from spacy_el.training.finetune.growth import grow_linker
from spacy_el.training.small_recipe import SMALL_ARCHITECTURE

N_EPOCHS, WORDS_PER_STEP, LEARN_RATE, DROPOUT = 2, 2000, 2e-3, 0.1
FEATURES = SMALL_ARCHITECTURE.features
NO_SEARCH = dict.fromkeys(
    ["_N_SHORT_TITLES", "_N_ACRONYMS", "_N_SEARCHED", "_N_OF_PART", "_N_SURNAMES", "_N_FOR_COMMON_NAME"], 0
)
# For each row: changes to the architecture, and features that are held at 0.
ROWS = {
    "everything": ({}, ()),
    "second seed": ({}, ()),
    "no context vectors": (
        {},
        ("topic_similarity", "similarity_to_names", "similarity_to_near_words", "gloss_to_names"),
    ),
    "no title vectors": ({"title_vectors": False, "description_vectors": False}, ()),
    "no counts": ({}, ("prior", "name_count", "link_count", "alias_count", "given_weight")),
    "no name features": (
        {},
        ("name_in_title", "title_in_name", "is_listed_alias", "is_title", "is_redirect", "rest_not_in_text"),
    ),
    "no glosses": ({}, tuple(name for name in FEATURES if name.startswith("gloss_"))),
    "no co-occurrence": ({}, ("named_elsewhere", "cooccurrence", "best_cooccurrence")),
    "no second round": ({"joint_ranking": False}, ()),
    "no span context": ({"span_context": False}, ()),
    "no coreference": ({"features": tuple(sorted(set(FEATURES) - {"ends_longer_name", "inherited"}))}, ()),
    "no title search": ({}, ()),
    "the paper's mention head": ({"mention_head": "mlp", "word_shape": False, "case_context": False}, ()),
}
ROWS_WITH_DETECTION = ("everything", "the paper's mention head")


def new_network(name, n_entities):
    changes, zeroed = ROWS[name]
    network = Network.create(replace(SMALL_ARCHITECTURE, **changes), n_entities)
    kept = torch.tensor([feature not in zeroed for feature in network.architecture.features] * 2)
    network.ranker.features.register_forward_pre_hook(lambda _, inputs: inputs[0] * kept)
    if "prior" in zeroed:
        network.ranker.prior = None
    if "topic_similarity" in zeroed:
        network.context_projection = None
    if name not in ROWS_WITH_DETECTION:
        network.tagger.forward = lambda states, _: (states.new_zeros(len(states), SINGLE + 1), states)
    return network


def train(nlp, examples):
    optimizer, batches = Adam(grad_clip=1.0), []
    for _ in range(N_EPOCHS):
        batches += minibatch_by_words(random.sample(examples, len(examples)), WORDS_PER_STEP)
    for step, batch in enumerate(batches):
        optimizer.learn_rate = LEARN_RATE * min((step + 1) / 20, 1 - step / len(batches))
        nlp.update(batch, drop=DROPOUT, sgd=optimizer)


def main(pipeline, aida, table, redirects, *rows):
    torch.set_flush_denormal(True)
    nlp = spacy.blank("en")
    component = nlp.add_pipe("entity_linker_pt")
    component.scorer, shim = LinkScorer(redirects), shim_of(component.model)
    training = list(GoldCorpus(f"{aida}/train.spacy", table, redirects, 0)(nlp))
    tests = [GoldCorpus(f"{aida}/testa.spacy", aliases, redirects, 0) for aliases in (table, None)]
    documents = [gold_document(example) for example in training]
    grown, counted = grow_linker(load_weights(pipeline, component.name), documents, language="en")
    encodings, candidate_lists = {}, {}
    print("| | PPRforNED | own aliases | mention F1 |\n|---|--:|--:|--:|")
    for name in rows or ROWS:
        spacy.util.fix_random_seed(int(name == "second seed"))
        network = new_network(name, len(grown.catalog.kb))
        shim.hold(Linker(network, grown.catalog), Counted(counted.identities))
        grown.catalog.proposals.clear()
        searches = name != "no title search"
        # Rows share what they would compute alike.
        fine_tuning = shim.start_fine_tuning()
        fine_tuning._encoded = encodings
        fine_tuning._prepared = candidate_lists.setdefault((network.architecture.features, searches), {})
        with nullcontext() if searches else patch.multiple(candidates, **NO_SEARCH):
            train(nlp, training)
            figures = [component.score(test(nlp))["el_accuracy"] for test in tests]
            if name in ROWS_WITH_DETECTION:
                figures.append(nlp.evaluate(tests[1](nlp))["el_mention_f"])
        print(f"| {name} |", " | ".join(f"{100 * figure:.1f}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 5 or set(sys.argv[5:]) - set(ROWS):
        sys.exit(f"{__doc__}\nRows: {', '.join(ROWS)}")
    main(*sys.argv[1:])
