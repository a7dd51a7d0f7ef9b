"""Fine-tunes a pipeline's linker without a config, in a run that is sized to the data."""

import copy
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

from spacy_el.catalog.catalog import Catalog
from spacy_el.commands.label_checks import Finding, check_labels
from spacy_el.errors import UserError
from spacy_el.kb.records import NO_ENTITY
from spacy_el.linking.linker import Linker
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.documents import gold_document
from spacy_el.pipeline.labels import grown, with_keys
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.storage.store import digest
from spacy_el.training.finetune.gold import GoldDocument
from spacy_el.training.finetune.history import History
from spacy_el.training.settings import Plan
from spacy_el.training.small_recipe import SMALL_FINE_TUNING

_N_PASSES, _DROPOUT = 7, 0.2
# A full-sized run is that of configs/fine_tune.cfg.
_FULL_BATCH_WORDS, _FULL_RATE, _MOST_STEPS = 2000, 2e-3, 900
_LEAST_BATCH_WORDS, _LEAST_BATCHES = 100, 8
# With fewer, a handful of corrections does not outweigh a common sense of their name.
_MIN_STEPS = 30
_LEAST_TELLING_LINKS = 100
# In a small set every text counts, and a second run costs little.
_MAX_TEXTS_TO_TRAIN_TWICE = 500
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
        n_steps = max(min(_N_PASSES * n_batches, _MOST_STEPS), n_batches, _MIN_STEPS)
        return cls(batch_words, n_steps, _FULL_RATE * math.sqrt(batch_words / _FULL_BATCH_WORDS))


def fine_tune(
    nlp: Language,
    component: EntityLinkerPT,
    train: Sequence[Doc],
    dev: Sequence[Doc] | None,
    say: Callable[[str], object],
) -> bool:
    """Train on the references `train`, and return whether that made the linker worse.

    It is scored on `dev`, or else on texts held out of `train`.
    """
    shim = shim_of(component.model)
    start = shim.loaded()
    if component.model.maybe_get_ref("tok2vec") is not None:
        raise UserError("This linker shares its encoder. Fine-tune it with configs/shared_encoder.cfg.")
    if start.network.ranker is None:
        raise UserError("This linker is the paper's model. Fine-tune it with `spacy train configs/aida.cfg`.")
    nlp.max_length = max(nlp.max_length, *(len(doc.text) for doc in (*train, *(dev or ()))))
    _announce_new_ids(_documents(nlp, train, start.catalog), start.catalog, say)
    findings = check_labels(nlp, start.catalog, train)
    for finding in findings:
        if finding.is_suspicious:
            say(f"Warning: {finding}")

    learned, scored = _split(nlp, train, dev, start.catalog, say)
    n_links = sum(len(document.links()) for document in _documents(nlp, scored, start.catalog))
    before = nlp.evaluate(_examples(nlp, scored)) if scored else {}
    is_trial = len(learned) < len(train) <= _MAX_TEXTS_TO_TRAIN_TWICE
    _learn(nlp, component, _with_own_weights(start) if is_trial else start, learned, say)
    after = nlp.evaluate(_examples(nlp, scored)) if scored else {}
    if is_trial:
        _learn(nlp, component, start, train, say)
    nlp.meta["performance"] = {name: after[name] for name in _SCORES if after.get(name) is not None}
    for line in _report(before, after, len(scored), n_links):
        say(line)
    if is_worse := bool(n_links) and _overall(after) < _overall(before):
        cause = _likely_cause(findings, n_links, dev is not None)
        say(f"Warning: the result is WORSE than its start. The likely cause is {cause}")
    return is_worse


def _announce_new_ids(
    documents: Sequence[GoldDocument], catalog: Catalog, say: Callable[[str], object]
) -> None:
    if not (keys := {key for document in documents for _, key in document.links()}):
        raise UserError("The training texts have no mention with an entity's id. Check the file's fields.")
    if new := sorted(key for key in keys if catalog.row(key) == NO_ENTITY):
        say(f'Adding {len(new):,} of the {len(keys):,} ids, such as "{new[0]}", as new entities.')
    if removed := sorted(key for key in keys if catalog.row(key) in catalog.edits.removed):
        say(f'Warning: {len(removed):,} of the ids, such as "{removed[0]}", were removed, and stay unlinked.')


def _with_own_weights(linker: Linker) -> Linker:
    """A copy that can be trained. Training makes a new catalog, but changes the network in place."""
    twin = copy.copy(linker)
    twin.network = copy.deepcopy(linker.network)
    return twin


def _learn(
    nlp: Language,
    component: EntityLinkerPT,
    start: Linker,
    references: Sequence[Doc],
    say: Callable[[str], object],
) -> None:
    fix_random_seed(0)
    examples, size = _examples(nlp, references), RunSize.for_texts([len(doc) for doc in references])
    texts = _counted(len(references), "text")
    say(f"Training on {texts}: {size.n_steps} steps of about {size.batch_words:,} words.")
    shim = shim_of(component.model)
    shim.learning = SMALL_FINE_TUNING
    shim.hold(*grown(start, [gold_document(example) for example in examples], nlp.vocab.lang))
    _train(component, examples, size)


def _documents(nlp: Language, references: Sequence[Doc], catalog: Catalog) -> list[GoldDocument]:
    return [with_keys(gold_document(example), catalog.canonical) for example in _examples(nlp, references)]


def _examples(nlp: Language, references: Sequence[Doc]) -> list[Example]:
    return [Example(nlp.make_doc(reference.text), reference) for reference in references]


def _split(
    nlp: Language,
    train: Sequence[Doc],
    dev: Sequence[Doc] | None,
    catalog: Catalog,
    say: Callable[[str], object],
) -> tuple[Sequence[Doc], Sequence[Doc]]:
    """No text of the second part is in the first, or was counted by an earlier run."""
    pool = train if dev is None else dev
    counted, documents = History.of(catalog.kb).articles, _documents(nlp, pool, catalog)
    unseen = [doc for doc, gold in zip(pool, documents, strict=True) if gold.identity not in counted]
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
        then = (
            "A second run learns from all"
            if len(train) <= _MAX_TEXTS_TO_TRAIN_TWICE
            else "With --dev, all are trained on"
        )
        say(f"Holding out {_counted(len(held_out), 'text')} to score on. {then}.")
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
    heading = f"On {_counted(n_links, 'link')} in {_counted(n_texts, 'unseen text')}"
    yield f"\n{heading:40}before   after"
    for name, title in _SCORES.items():
        if before.get(name) is not None and after.get(name) is not None:
            yield f"{title:40}{before[name]:6.1%}{after[name]:8.1%}"
    if n_links < _LEAST_TELLING_LINKS:
        # The widest that a 95% interval of a share can be.
        margin = 100 / math.sqrt(n_links)
        yield (
            "Warning: that is too few to judge by, and the scores may be off by "
            f"{margin:.0f} points or more. Annotate at least {_LEAST_TELLING_LINKS} for --dev."
        )


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def _overall(scores: dict[str, Any]) -> float:
    """Linking on given spans and end to end, with equal weight."""
    return sum(scores.get(name) or 0.0 for name in ("el_accuracy", "el_f"))


def _likely_cause(findings: Sequence[Finding], n_links: int, has_dev: bool) -> str:
    if findings and findings[0].is_suspicious:
        return f"in the training texts: {findings[0]}"
    if n_links < _LEAST_TELLING_LINKS:
        return "chance, as the training labels mostly agree with the linker. Score on more texts."
    if has_dev:
        return "that the texts of --dev are of another kind, or were labelled in another way."
    return "that the labels disagree among themselves. `spacy-el evaluate --report` shows where."
