"""Fine-tunes a pipeline's linker without a config, in a run that is sized to the data."""

import copy
import math
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import torch
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.training.batchers import minibatch_by_words
from spacy.util import fix_random_seed
from thinc.api import Adam
from tqdm import tqdm

from spacy_el.catalog.catalog import Catalog
from spacy_el.commands.label_checks import Finding, check_labels, mistyped_ids
from spacy_el.commands.score_changes import SCORES, Answers, describe_fall
from spacy_el.convert.tokenizing import make_docs
from spacy_el.errors import UserError
from spacy_el.kb.records import NO_ENTITY
from spacy_el.linking.linker import Linker
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.documents import gold_document
from spacy_el.pipeline.gold_ids import grown, with_keys
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.storage.store import digest
from spacy_el.training.finetune.gold import GoldDocument
from spacy_el.training.finetune.history import History
from spacy_el.training.settings import Plan
from spacy_el.training.small_recipe import SMALL_FINE_TUNING

_N_PASSES, _DROPOUT = 7, 0.2
# A full-sized run is that of configs/fine_tune.cfg.
_FULL_BATCH_WORDS, _FULL_RATE, _MAX_STEPS = 2000, 2e-3, 900
_MIN_BATCH_WORDS, _MIN_BATCHES = 100, 8
# With fewer, a handful of corrections does not outweigh a common sense of their name.
_MIN_STEPS = 30
_MIN_TELLING_LINKS = 100
# In a small set every text counts, and a second run costs little.
_MAX_TEXTS_TO_TRAIN_TWICE = 500
_MIN_LINKS_FOR_NETWORK = 1000
_SLIPS_SHOWN = 5
# Among many titles from Wikipedia's own links, a few new ones are always variants of known ones.
_MAX_SHARE_OF_VARIANTS = 0.1


@dataclass(frozen=True)
class RunSize:
    batch_words: int
    n_steps: int
    learn_rate: float

    @classmethod
    def for_texts(cls, lengths: Sequence[int]) -> Self:
        """Little data gets small batches, and so a lower rate. Much data gets fewer passes, down to one."""
        batch_words = min(max(sum(lengths) // _MIN_BATCHES, _MIN_BATCH_WORDS), _FULL_BATCH_WORDS)
        n_batches = min(math.ceil(sum(lengths) / batch_words), len(lengths))
        n_steps = max(min(_N_PASSES * n_batches, _MAX_STEPS), n_batches, _MIN_STEPS)
        return cls(batch_words, n_steps, _FULL_RATE * math.sqrt(batch_words / _FULL_BATCH_WORDS))


def fine_tune(
    nlp: Language,
    component: EntityLinkerPT,
    train: Sequence[Doc],
    dev: Sequence[Doc] | None,
    say: Callable[[str], object],
    replaced: tuple[Language, EntityLinkerPT] | None = None,
) -> str | None:
    """Train on the references `train`, and say how the result is worse, if it is.

    It is scored on `dev`, or else on texts held out of `train`, against its start and against the pipeline
    that it is to replace. That may be `nlp` itself.
    """
    shim = shim_of(component.model)
    start = shim.loaded()
    if component.model.maybe_get_ref("tok2vec") is not None:
        raise UserError("This linker shares its encoder. Fine-tune it with configs/shared_encoder.cfg.")
    if not start.network.architecture.has_scorer:
        raise UserError("This linker is the paper's model. Fine-tune it with `spacy train configs/aida.cfg`.")
    documents = _documents(nlp, train, start.catalog)
    _announce_new_ids(documents, start.catalog, say)
    keys = [key for gold in documents for _, key in gold.links()]
    # Lessons teach a list's entries, and few labels would only make the network forget.
    trains_network = not all(start.catalog.is_entry(start.catalog.row(key)) for key in set(keys))
    findings = check_labels(nlp, start.catalog, train)
    for finding in findings:
        if finding.is_suspicious or finding.is_harmful:
            say(f"Warning: {finding}")

    learned, scored = _split(nlp, train, dev, start.catalog, say)
    before = Answers.of(nlp, component, scored)
    harmful = replaced and _unmeasured_harm(*replaced, train, scored if dev and before.n_links else [])
    to_beat = None
    if replaced is not None and replaced[0] is not nlp:
        unseen = _unseen(nlp, scored, shim_of(replaced[1].model).loaded().catalog)
        to_beat = Answers.of(*replaced, unseen)
    # Without the network, a second run takes seconds.
    runs_twice = len(learned) < len(train) and (len(train) <= _MAX_TEXTS_TO_TRAIN_TWICE or not trains_network)
    _learn(nlp, component, _with_own_weights(start) if runs_twice else start, learned, say, trains_network)
    after = Answers.of(nlp, component, scored)
    if not trains_network and len(keys) >= _MIN_LINKS_FOR_NETWORK and after.scores["el_f"] is not None:
        plain = shim.loaded()
        _learn(nlp, component, _with_own_weights(start), learned, say, trains_network=True)
        trained = Answers.of(nlp, component, scored)
        if trains_network := trained.scores["el_f"] > after.scores["el_f"]:
            after = trained
        else:
            say("Training the network gained nothing, so it stays as it was.")
            shim.hold(plain)
    if runs_twice:
        _learn(nlp, component, start, train, say, trains_network)
    elif len(learned) < len(train):
        say("The held-out texts are not trained on. With --dev, all are.")
    nlp.meta["performance"] = {name: after.scores[name] for name in SCORES if after.scores[name] is not None}
    for line in _report(before, after, len(scored)):
        say(line)
    if fall := describe_fall(before, after):
        cause = _likely_cause(findings, dev is not None)
        return f"The result is worse than its start: {fall}. The likely cause is {cause}"
    if to_beat and (fall := describe_fall(to_beat, after)):
        return f"The result is worse than the pipeline that it would replace: {fall}."
    if harmful:
        return f"The result is probably worse, which only a fully labelled --dev could show: {harmful}"
    return None


def _unmeasured_harm(
    nlp: Language, component: EntityLinkerPT, train: Sequence[Doc], dev: Sequence[Doc]
) -> Finding | None:
    """How `train` would make this pipeline forget names, unless `dev` is labelled well enough to show it."""

    def harm_in(references: Sequence[Doc]) -> Finding | None:
        findings = check_labels(nlp, shim_of(component.model).loaded().catalog, references)
        return next((finding for finding in findings if finding.is_harmful), None)

    # A text whose other words are left open shows no forgotten name.
    dev = [doc for doc in dev if doc.has_annotation("ENT_IOB", require_complete=True)]
    return harm_in(train) if not dev or harm_in(dev) else None


def refuse_mistyped_ids(nlp: Language, component: EntityLinkerPT, train: Sequence[Doc], path: Path) -> None:
    catalog = shim_of(component.model).loaded().catalog
    links = [link for document in _documents(nlp, train, catalog) for link in document.links()]
    if not (slips := mistyped_ids(links, catalog)):
        return
    shown = ", ".join(f"{key!r} for {meant!r}" for key, meant in islice(slips.items(), _SLIPS_SHOWN))
    found = f"{path} has {_counted(len(slips), 'id')} that the linker lacks, perhaps mistyped: {shown}."
    n_new = sum(catalog.row(key) == NO_ENTITY for key in {key for _, key in links})
    if len(slips) > _MAX_SHARE_OF_VARIANTS * n_new or any(map(str.islower, slips)):
        raise UserError(
            f'{found} Correct them, or give your own ids a prefix such as "my:". '
            "To add them as new entities, pass --force."
        )
    warnings.warn(found, stacklevel=1)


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
    trains_network: bool,
) -> None:
    fix_random_seed(0)
    examples, size = _examples(nlp, references), RunSize.for_texts([len(doc) for doc in references])
    texts, shim = _counted(len(references), "text"), shim_of(component.model)
    if trains_network:
        say(f"Training on {texts}: {size.n_steps} steps of about {size.batch_words:,} words.")
    else:
        say(f"Learning from {texts} how your list is meant.")
    shim.learning = SMALL_FINE_TUNING
    shim.hold(*grown(start, [gold_document(example) for example in examples], nlp.vocab.lang))
    if trains_network:
        _train(component, examples, size)


def _documents(nlp: Language, references: Sequence[Doc], catalog: Catalog) -> list[GoldDocument]:
    return [with_keys(gold_document(example), catalog.canonical) for example in _examples(nlp, references)]


def _examples(nlp: Language, references: Sequence[Doc]) -> list[Example]:
    return list(map(Example, make_docs(nlp, [reference.text for reference in references]), references))


def _unseen(nlp: Language, references: Sequence[Doc], catalog: Catalog) -> list[Doc]:
    """Those that no earlier run has counted."""
    counted, documents = History.of(catalog.kb).articles, _documents(nlp, references, catalog)
    return [doc for doc, gold in zip(references, documents, strict=True) if gold.identity not in counted]


def _split(
    nlp: Language,
    train: Sequence[Doc],
    dev: Sequence[Doc] | None,
    catalog: Catalog,
    say: Callable[[str], object],
) -> tuple[Sequence[Doc], Sequence[Doc]]:
    """No text of the second part is in the first, or was counted by an earlier run."""
    unseen = _unseen(nlp, train if dev is None else dev, catalog)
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
        say(f"Holding out {_counted(len(held_out), 'text')} to score on.")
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


def _report(before: Answers, after: Answers, n_texts: int) -> Iterator[str]:
    if not (n_links := after.n_links):
        yield "Warning: no linked mention is left to score on, so the result is unchecked. Give --dev."
        return
    heading = f"On {_counted(n_links, 'link')} in {_counted(n_texts, 'unseen text')}"
    yield f"\n{heading:40}before   after"
    for name, title in SCORES.items():
        if before.scores[name] is not None and after.scores[name] is not None:
            yield f"{title:40}{before.scores[name]:6.1%}{after.scores[name]:8.1%}"
    if n_links < _MIN_TELLING_LINKS:
        # The widest that a 95% interval of a share can be.
        margin = 100 / math.sqrt(n_links)
        yield (
            "Warning: that is too few to judge by, and the scores may be off by "
            f"{margin:.0f} points or more. Annotate at least {_MIN_TELLING_LINKS} for --dev."
        )


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def _likely_cause(findings: Sequence[Finding], has_dev: bool) -> str:
    if suspicious := [finding for finding in findings if finding.is_suspicious]:
        return f"in the training texts: {max(suspicious, key=lambda finding: finding.is_harmful)}"
    if has_dev:
        return "that the texts of --dev are of another kind, or were labelled in another way."
    return "that the labels disagree among themselves. `spacy-el evaluate --report` shows where."
