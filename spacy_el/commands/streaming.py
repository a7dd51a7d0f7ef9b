"""Links a stream of texts in order, a batch at a time, in this process or in several."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import parent_process

from spacy.language import Language

from spacy_el.commands.linked_mentions import LinkedMention, find_mentions
from spacy_el.convert.tokenizing import make_docs
from spacy_el.errors import UserError
from spacy_el.readers.plain_texts import PlainText
from spacy_el.workers import start_worker

LinkedBatch = list[tuple[PlainText, list[LinkedMention]]]

_BATCH_TEXTS, _BATCH_CHARACTERS = 256, 100_000
# Smaller, so that processes finish together.
_SHARED_BATCH_CHARACTERS = 20_000

_nlp_of_process: Language


def link_in_batches(nlp: Language, texts: Iterable[PlainText], n_process: int = 1) -> Iterator[LinkedBatch]:
    """If reading `texts` raises a UserError, what came before is linked first."""
    if n_process == 1:
        for batch in _batches(texts, _BATCH_CHARACTERS):
            yield _link(nlp, batch)
        return
    try:
        yield from _link_in_processes(nlp, texts, n_process)
    except BrokenProcessPool:
        raise UserError(
            "A worker process was killed, probably for lack of memory, so the output is incomplete. "
            "Run the command again with a lower --n-process."
        ) from None


def _link_in_processes(nlp: Language, texts: Iterable[PlainText], n_process: int) -> Iterator[LinkedBatch]:
    # Not `nlp.pipe(n_process=...)`: it counts texts, not characters, and an error drops those in hand.
    with ProcessPoolExecutor(n_process, initializer=_hold, initargs=(nlp,)) as pool:
        pending: deque[Future[LinkedBatch]] = deque()
        try:
            for batch in _batches(texts, _SHARED_BATCH_CHARACTERS):
                pending.append(pool.submit(_link_with_held, batch))
                if len(pending) > 2 * n_process:
                    yield pending.popleft().result()
        except UserError:
            yield from (future.result() for future in pending)
            raise
        yield from (future.result() for future in pending)


def _link(nlp: Language, batch: list[PlainText]) -> LinkedBatch:
    with nlp.memory_zone():
        return list(zip(batch, find_mentions(nlp, make_docs(nlp, [one.text for one in batch])), strict=True))


def _hold(nlp: Language) -> None:
    global _nlp_of_process
    _nlp_of_process = nlp
    parent = parent_process()
    assert parent is not None
    start_worker(parent.sentinel)


def _link_with_held(batch: list[PlainText]) -> LinkedBatch:
    return _link(_nlp_of_process, batch)


def _batches(texts: Iterable[PlainText], max_characters: int) -> Iterator[list[PlainText]]:
    batch: list[PlainText] = []
    n_characters = 0
    try:
        for text in texts:
            batch.append(text)
            n_characters += len(text.text)
            if len(batch) == _BATCH_TEXTS or n_characters >= max_characters:
                yield batch
                batch, n_characters = [], 0
    except UserError:
        yield batch
        raise
    yield batch
