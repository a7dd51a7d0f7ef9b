"""Fine-tunes a pipeline's linker without a config, in a run that is sized to the data."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import torch
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.training.batchers import minibatch_by_words
from spacy.util import fix_random_seed
from thinc.api import Adam
from tqdm import tqdm

from spacy_el.errors import UserError
from spacy_el.kb.records import NO_ENTITY
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.documents import gold_document
from spacy_el.pipeline.labels import grown
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.storage.store import digest
from spacy_el.training.finetune.history import History
from spacy_el.training.settings import Plan
from spacy_el.training.small_recipe import SMALL_FINE_TUNING

_N_PASSES, _DROPOUT = 7, 0.2
# A full-sized run is that of configs/fine_tune.cfg.
_FULL_BATCH_WORDS, _FULL_RATE, _MOST_STEPS = 2000, 2e-3, 900
_LEAST_BATCH_WORDS, _LEAST_BATCHES = 100, 8
_LEAST_TELLING_LINKS = 100
_SCORES = {"el_accuracy": "accuracy on given spans", "el_f": "end-to-end F1", "el_mention_f": "mention F1"}


@dataclass(frozen=True)
class RunSize:
    batch_words: int
    n_steps: int
    learn_rate: float

    @classmethod
    def for_texts(cls, lengths: Sequence[int]) -> Self:
        """Little data gets small batches, and so a lower rate. Much data gets fewer passes, down to one."""
        batch_words = min(max(sum(lengths) // _LEAST_BATCHES, _LEAST_BATCH_WORDS), _FULL_BATCH_WORDS)
        n_batches = min(math.ceil(sum(lengths) / batch_words), len(lengths))
        n_steps = max(min(_N_PASSES * n_batches, _MOST_STEPS), n_batches)
        return cls(batch_words, n_steps, _FULL_RATE * math.sqrt(batch_words / _FULL_BATCH_WORDS))


def fine_tune(
    nlp: Language,
    component: EntityLinkerPT,
    train: Sequence[Doc],
    dev: Sequence[Doc] | None,
    say: Callable[[str], object],
) -> None:
    """Train on the references `train`, and report scores on `dev`, or on texts held out of `train`."""
    shim = shim_of(component.model)
    if component.model.maybe_get_ref("tok2vec") is not None:
        raise UserError("This linker shares its encoder. Fine-tune it with configs/shared_encoder.cfg.")
    if shim.loaded().network.ranker is None:
        raise UserError("This linker is the paper's model. Fine-tune it with `spacy train configs/aida.cfg`.")
    nlp.max_length = max(nlp.max_length, *(len(doc.text) for doc in (*train, *(dev or ()))))
    train, dev = _split(nlp, train, dev, History.of(component.kb), say)
    examples = _examples(nlp, train)
    documents = [gold_document(example) for example in examples]
    catalog = shim.loaded().catalog
    keys = {catalog.canonical(key) for document in documents for _, key in document.links()}
    if not keys:
        raise UserError("The training texts have no mention with an entity's id. Check the file's fields.")
    if new := sorted(key for key in keys if shim.loaded().catalog.row(key) == NO_ENTITY):
        say(f'Adding {len(new):,} of the {len(keys):,} ids, such as "{new[0]}", as new entities.')
    before = nlp.evaluate(_examples(nlp, dev)) if dev else {}

    fix_random_seed(0)
    size = RunSize.for_texts([len(doc) for doc in train])
    say(f"Training on {len(train):,} texts: {size.n_steps} steps of about {size.batch_words:,} words.")
    shim.learning = SMALL_FINE_TUNING
    shim.hold(*grown(shim.loaded(), documents, nlp.vocab.lang))
    _train(component, examples, size)
    after = nlp.evaluate(_examples(nlp, dev)) if dev else {}
    nlp.meta["performance"] = {name: after[name] for name in _SCORES if after.get(name) is not None}
    n_links = sum(len(gold_document(example).links()) for example in _examples(nlp, dev))
    for line in _report(before, after, len(dev), n_links):
        say(line)


def _examples(nlp: Language, references: Sequence[Doc]) -> list[Example]:
    return [Example(nlp.make_doc(reference.text), reference) for reference in references]


def _split(
    nlp: Language,
    train: Sequence[Doc],
    dev: Sequence[Doc] | None,
    history: History,
    say: Callable[[str], object],
) -> tuple[Sequence[Doc], Sequence[Doc]]:
    """No text of the second part is in the first, or was counted by an earlier run."""
    pool = train if dev is None else dev
    unseen = [
        eg.reference for eg in _examples(nlp, pool) if gold_document(eg).identity not in history.articles
    ]
    if dev is not None:
        trained = {doc.text for doc in train}
        kept = [doc for doc in unseen if doc.text not in trained]
        if len(kept) < len(dev):
            say(f"{len(dev) - len(kept):,} of the texts of --dev are training texts too, and are not scored.")
        return train, kept
    n_texts = len({doc.text for doc in train})
    n_held_out = min(n_texts // 5, max(n_texts // 10, 20), 200)
    held_out = set(sorted({doc.text for doc in unseen}, key=lambda text: digest(ascii(text)))[:n_held_out])
    if held_out:
        say(f"Holding out {len(held_out):,} texts to score on. With --dev, all are trained on.")
    return [doc for doc in train if doc.text not in held_out], [doc for doc in unseen if doc.text in held_out]


def _train(component: EntityLinkerPT, examples: Sequence[Example], size: RunSize) -> None:
    plan = Plan(max_steps=size.n_steps, learn_rate=size.learn_rate, warmup_share=0.05)
    optimizer = Adam(grad_clip=plan.grad_clip)
    batches = islice(_batches(list(examples), size.batch_words), size.n_steps)
    # Arithmetic on the tiny numbers that Adam and softmax leave behind is very slow on a CPU.
    torch.set_flush_denormal(True)
    try:
        for step, batch in enumerate(
            tqdm(batches, total=size.n_steps, unit="step", leave=False, disable=None)
        ):
            optimizer.learn_rate = plan.learn_rate_at(step)
            component.update(batch, drop=_DROPOUT, sgd=optimizer)
    finally:
        torch.set_flush_denormal(False)


def _batches(examples: list[Example], n_words: int) -> Iterator[list[Example]]:
    rng = random.Random(0)
    while True:
        rng.shuffle(examples)
        yield from minibatch_by_words(examples, n_words)


def _report(before: dict[str, Any], after: dict[str, Any], n_texts: int, n_links: int) -> Iterator[str]:
    if not n_links:
        yield "Warning: no linked mention is left to score on, so the result is unchecked. Give --dev."
        return
    yield f"\n{f'On {n_links:,} links in {n_texts:,} unseen texts':40}before   after"
    for name, title in _SCORES.items():
        if before.get(name) is not None and after.get(name) is not None:
            yield f"{title:40}{before[name]:6.1%}{after[name]:8.1%}"
    if n_links < _LEAST_TELLING_LINKS:
        # The widest that a 95% interval of a share can be.
        margin = 100 / math.sqrt(n_links)
        yield (
            f"Warning: {n_links} links are too few to judge by: these scores may be off by "
            f"{margin:.0f} points or more. Annotate at least {_LEAST_TELLING_LINKS} for --dev."
        )
