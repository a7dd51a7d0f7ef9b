"""A tiny world of namesakes, as gold documents and as a pipeline trained on them."""

import random
import re

import spacy
from spacy.training import Example

# key: (names, label, words that its sentences use)
ENTITIES = {
    "Paris": (["Paris"], "LOC", "france seine louvre museum french capital"),
    "Paris,_Texas": (["Paris"], "LOC", "texas county ranch cattle cowboy town"),
    "Paris_Hilton": (["Paris Hilton"], "PER", "heiress actress hotel fame"),
    "Mercury_(planet)": (["Mercury"], "LOC", "planet orbit sun crater probe solar"),
    "Mercury_(element)": (["Mercury"], "MISC", "element metal liquid toxic thermometer chemical"),
    "Oslo": (["Oslo"], "LOC", "norway fjord harbour city"),
    "Rome": (["Rome", "Urbs"], "LOC", "italy empire forum city"),
    "Istanbul": (["Istanbul", "Byzantium"], "LOC", "harbour empire city"),
    "Brussels": (["Brussels", "BRUSSELS"], "LOC", "capital museum city"),
    "Lloyd's_of_London": (["Lloyd"], "ORG", "harbour fame people"),
    "United_States": (["U.S."], "LOC", "people texas capital"),
    "Panic!_at_the_Disco": (["Panic! at the Disco"], "ORG", "band played fame"),
    "NIL": (["Oslo", "Rome", "Zorblat"], "PER", "my cat sleeps"),
}
_FILLER = ["the", "a", "of", "in", "and", "has", "near", "is", "with", "won", "beat", "visited"]


def marked_texts(n_rounds, seed=0):
    """Texts with links written as [name|key|label]."""
    rng = random.Random(seed)
    for _ in range(n_rounds):
        for key, (names, label, topic) in ENTITIES.items():
            sentences = []
            for _ in range(rng.randint(1, 2)):
                words = [*rng.choices(topic.split(), k=4), *rng.choices(_FILLER, k=rng.randint(0, 3))]
                words += [f"[{rng.choice(names)}|{key}|{label}]"] * rng.choice([1, 1, 1, 2])
                rng.shuffle(words)
                sentence = " ".join(words)
                sentences.append(sentence[0].upper() + sentence[1:] + rng.choice([".", " ."]))
            yield " ".join(sentences)


def example(nlp, marked):
    text, spans = "", []
    for plain, name, key, label in re.findall(r"([^\[]*)(?:\[([^|]+)\|([^|]*)\|(\w+)\])?", marked):
        text += plain + name
        if name:
            spans.append((len(text) - len(name), len(text), label, key))
    reference = nlp.make_doc(text)
    reference.ents = [
        reference.char_span(start, end, label, kb_id=key, alignment_mode="expand")
        for start, end, label, key in spans
    ]
    return Example(nlp.make_doc(text), reference)


def small_model(encoder, **changes):
    """The small recipe's model block, on a tiny encoder."""
    from spacy_el.training.small_recipe import SMALL_ARCHITECTURE

    sizes = {
        "encoder": encoder,
        "n_layers": 1,
        "entity_width": 32,
        "context_width": 24,
        "dropout": 0.0,
    }
    return {"architecture": {**SMALL_ARCHITECTURE.to_dict(), **sizes, **changes}}


def paper_model(encoder, **learning):
    """The paper's model block, scaled down."""
    sizes = {"width": 32, "n_heads": 2, "feed_forward_width": 64, "n_layers": 2, "entity_width": 16}
    return {"architecture": {"encoder": encoder, "dropout": 0.0, **sizes}, "learning": learning}


def train(model, texts, *, n_epochs, learn_rate=5e-3, batch_size=16, gpu_id=-1, **settings):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_linker_pt", config={"model": model, **settings}).use_gpu(gpu_id)
    examples = [example(nlp, text) for text in texts]
    optimizer = nlp.initialize(lambda: examples)
    rng = random.Random(0)
    for epoch in range(n_epochs):
        optimizer.learn_rate = learn_rate * min(1, 2 * (1 - epoch / n_epochs))
        rng.shuffle(examples)
        for batch in spacy.util.minibatch(examples, batch_size):
            nlp.update(batch, sgd=optimizer)
    return nlp


def links(doc):
    return [(ent.text, ent.kb_id_) for ent in doc.ents]
