"""The one thread that uses the pipeline. Requests that wait for it are linked together."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from fastapi import HTTPException, Request
from spacy.language import Language

from spacy_el.commands.linked_mentions import LinkedMention, find_mentions, link_given_spans
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.server import limits

Answer = TypeVar("Answer")
MentionsOfTexts = list[list[LinkedMention]]

_BATCH_CHARACTERS = 50_000


@dataclass(frozen=True)
class TextToLink:
    """Without `spans`, the pipeline finds the names."""

    text: str
    spans: Sequence[tuple[int, int]] | None = None


@dataclass
class _Job:
    texts: Sequence[TextToLink]
    n_characters: int
    was_taken: bool = False
    mentions: MentionsOfTexts | None = None


class ModelQueue:
    def __init__(self, nlp: Language, linker: EntityLinkerPT) -> None:
        self.nlp, self.linker = nlp, linker
        self.n_requests = self._n_characters = 0
        self._thread = ThreadPoolExecutor(1, "linker")
        # The jobs that no batch has taken yet, in the thread's order.
        self._unbatched: deque[_Job] = deque()

    async def link(
        self, texts: Sequence[TextToLink], field: str, answer: Callable[[MentionsOfTexts], Answer]
    ) -> Answer:
        """`field` names the texts in a refusal. `answer` runs in the thread too, so it may use the linker."""
        _check(texts, field)
        job = _Job(texts, sum(len(one.text) for one in texts))
        return await self._submit(lambda: answer(self._mentions(job)), job)

    async def run(self, look_up: Callable[[], Answer]) -> Answer:
        return await self._submit(look_up, None)

    async def _submit(self, work: Callable[[], Answer], job: _Job | None) -> Answer:
        n_characters = job.n_characters if job else 0
        if (
            self.n_requests >= limits.MAX_WAITING_REQUESTS
            or self._n_characters + n_characters > limits.MAX_WAITING_CHARACTERS
        ):
            raise HTTPException(503, "Too much is waiting to be linked. Try again.", {"Retry-After": "1"})
        self.n_requests += 1
        self._n_characters += n_characters
        if job:
            self._unbatched.append(job)
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        finally:
            self.n_requests -= 1
            self._n_characters -= n_characters

    def _mentions(self, job: _Job) -> MentionsOfTexts:
        if not job.was_taken and len(batch := self._take_batch()) > 1:
            # If a batch fails, its jobs are linked one by one, and only the one at fault gets the error.
            with suppress(Exception):
                linked = iter(self._link([one for member in batch for one in member.texts]))
                for member in batch:
                    member.mentions = [next(linked) for _ in member.texts]
        return self._link(job.texts) if job.mentions is None else job.mentions

    def _take_batch(self) -> list[_Job]:
        batch: list[_Job] = []
        room = _BATCH_CHARACTERS
        while self._unbatched and (not batch or self._unbatched[0].n_characters <= room):
            job = self._unbatched.popleft()
            job.was_taken = True
            batch.append(job)
            room -= job.n_characters
        return batch

    def _link(self, texts: Sequence[TextToLink]) -> MentionsOfTexts:
        found = iter(find_mentions(self.nlp, [one.text for one in texts if one.spans is None]))
        marked = [(one.text, one.spans) for one in texts if one.spans is not None]
        given = iter(link_given_spans(self.nlp, self.linker, *zip(*marked, strict=True)) if marked else ())
        return [next(found if one.spans is None else given) for one in texts]


def queue_of(request: Request) -> ModelQueue:
    return request.app.state.queue


def _check(texts: Sequence[TextToLink], field: str) -> None:
    limits.require_at_most(limits.MAX_TEXTS, len(texts), "texts", field)
    limits.require_at_most(limits.MAX_CHARACTERS, sum(len(one.text) for one in texts), "characters", field)
    lengths = [end - start for one in texts for start, end in one.spans or ()]
    limits.require_at_most(limits.MAX_SPANS, len(lengths), "spans", field)
    limits.require_at_most(limits.MAX_NAME_CHARACTERS, max(lengths, default=0), "characters in a span", field)
