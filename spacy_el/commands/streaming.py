"""Links a stream of texts in order, a batch at a time, in this process or in several."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from spacy.language import Language

from spacy_el.commands.linked_mentions import find_mentions
from spacy_el.convert.tokenizing import make_docs
from spacy_el.errors import UserError
from spacy_el.pipeline.entity_records import LinkedMention
from spacy_el.readers.plain_texts import PlainText
from spacy_el.workers import batches_by_size, map_in_order

LinkedBatch = list[tuple[PlainText, list[LinkedMention]]]

_BATCH_TEXTS, _BATCH_CHARACTERS = 256, 100_000
# Smaller, so that processes finish together.
_SHARED_BATCH_CHARACTERS = 20_000
_REMEDY = "The output is incomplete. Run the command again with a lower --n-process."


@contextmanager
def until_fault(texts: Iterable[PlainText]) -> Iterator[Iterator[PlainText]]:
    """A fault in the input ends the texts, and is raised once those before it are linked and written."""
    faults = []

    def readable_texts() -> Iterator[PlainText]:
        try:
            yield from texts
        except UserError as fault:
            faults.append(fault)

    yield readable_texts()
    if faults:
        raise faults[0]


def link_in_batches(nlp: Language, texts: Iterable[PlainText], n_process: int = 1) -> Iterator[LinkedBatch]:
    n_characters = _BATCH_CHARACTERS if n_process == 1 else _SHARED_BATCH_CHARACTERS
    batches = batches_by_size(texts, lambda plain: len(plain.text), n_characters, _BATCH_TEXTS)
    # Not `nlp.pipe(n_process=...)`: it counts texts, not characters, and an error drops those in hand.
    return map_in_order(partial(_link, nlp), batches, n_process, _REMEDY)


def _link(nlp: Language, batch: list[PlainText]) -> LinkedBatch:
    with nlp.memory_zone():
        docs = make_docs(nlp, [plain.text for plain in batch])
        return list(zip(batch, find_mentions(nlp, docs), strict=True))
