"""The threads that use the pipeline, one for each size of request. Those that wait are linked together."""

import asyncio
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from fastapi import HTTPException, Request
from spacy.language import Language
from spacy.tokens import Doc
from starlette.requests import ClientDisconnect

from spacy_el.commands.linked_mentions import LinkedMention, find_mentions, link_given_spans
from spacy_el.convert.tokenizing import make_docs
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.server import limits
from spacy_el.server.shared_zone import SharedZone

Answer = TypeVar("Answer")
MentionsOfTexts = list[list[LinkedMention]]

# Work is measured in characters of text. These are the largest jobs of all lanes but the last.
_LANE_COSTS = (2_000, 15_000)
_BATCH_COST = 20_000
_COST_OF_TEXT = _COST_OF_SPAN = 20


@dataclass(frozen=True)
class TextToLink:
    """Without `spans`, the pipeline finds the names."""

    text: str
    spans: Sequence[tuple[int, int]] | None = None

    @property
    def cost(self) -> int:
        of_spans = sum(_COST_OF_SPAN + end - start for start, end in self.spans or ())
        return _COST_OF_TEXT + len(self.text) + of_spans


@dataclass
class _Job:
    texts: Sequence[TextToLink]
    cost: int
    was_taken: bool = False
    is_wanted: bool = True
    mentions: MentionsOfTexts | None = None


@dataclass(frozen=True)
class _Lane:
    thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "linker"))
    # The jobs that no batch has taken yet, in the thread's order.
    unbatched: deque[_Job] = field(default_factory=deque)

    def take_batch(self) -> list[_Job]:
        batch: list[_Job] = []
        room = _BATCH_COST
        while self.unbatched and (not batch or self.unbatched[0].cost <= room):
            job = self.unbatched.popleft()
            job.was_taken = True
            if job.is_wanted:
                batch.append(job)
                room -= job.cost
        return batch


class ModelQueue:
    """No text is cut to make room for another, so a link never depends on what else was waiting."""

    def __init__(self, nlp: Language, linker: EntityLinkerPT) -> None:
        self.nlp, self.linker = nlp, linker
        self.n_requests = self._n_characters = 0
        self._lanes = [_Lane() for _ in range(len(_LANE_COSTS) + 1)]
        self._zone = SharedZone(nlp)

    async def link(
        self,
        request: Request,
        texts: Sequence[TextToLink],
        field: str,
        answer: Callable[[MentionsOfTexts], Answer],
        cost_of_answer: int = 0,
    ) -> Answer:
        """`field` names the texts in a refusal. `answer` runs in the thread too, so it may use the linker."""
        _check(texts, field)
        job = _Job(texts, sum(item.cost for item in texts) + cost_of_answer)
        lane = self._lane(job.cost)
        return await self._submit(request, lane, lambda: answer(self._mentions(lane, job)), job)

    async def run(self, request: Request, work: Callable[[], Answer], cost: int = 0) -> Answer:
        """Do work that makes no doc, such as a look-up."""
        return await self._submit(request, self._lane(cost), work, None)

    def _lane(self, cost: int) -> _Lane:
        return self._lanes[bisect_left(_LANE_COSTS, cost)]

    async def _submit(
        self, request: Request, lane: _Lane, work: Callable[[], Answer], job: _Job | None
    ) -> Answer:
        n_characters = sum(len(item.text) for item in job.texts) if job else 0
        # Long texts that fill the queue leave room for short ones.
        is_full = lane is not self._lanes[0] and (
            self._n_characters + n_characters > limits.MAX_WAITING_CHARACTERS
        )
        if is_full or self.n_requests >= limits.MAX_WAITING_REQUESTS:
            raise HTTPException(503, "Too much is waiting to be linked. Try again.", {"Retry-After": "1"})
        self.n_requests += 1
        self._n_characters += n_characters
        if job:
            lane.unbatched.append(job)
        answer = asyncio.get_running_loop().run_in_executor(lane.thread, work)
        watch = asyncio.create_task(_cancel_when_gone(request, answer))
        try:
            await asyncio.wait([answer])
            if answer.cancelled():
                raise ClientDisconnect
            return answer.result()
        finally:
            watch.cancel()
            if job:
                job.is_wanted = False
            self.n_requests -= 1
            self._n_characters -= n_characters

    def _mentions(self, lane: _Lane, job: _Job) -> MentionsOfTexts:
        if not job.was_taken and (batch := lane.take_batch()) and (len(batch) > 1 or batch[0] is not job):
            # If a batch fails, its jobs are linked one by one, and only the one at fault gets the error.
            with suppress(Exception):
                linked = iter(self._link(lane, batch))
                for member in batch:
                    member.mentions = [next(linked) for _ in member.texts]
        return self._link(lane, [job]) if job.mentions is None else job.mentions

    def _link(self, lane: _Lane, jobs: Sequence[_Job]) -> MentionsOfTexts:
        shortest, texts = self._lanes[0], [item for job in jobs for item in job.texts]

        def take_turn(tokenize: Callable[[], list[Doc]]) -> list[Doc]:
            if not any(job.is_wanted for job in jobs):
                raise ClientDisconnect
            # The tokenizer never lets another thread run, so it must queue up with the short texts.
            return tokenize() if lane is shortest else shortest.thread.submit(tokenize).result()

        with self._zone.entered(sum(len(item.text) for item in texts), may_wait=lane is not shortest):
            docs = list(
                zip(make_docs(self.nlp, [item.text for item in texts], take_turn), texts, strict=True)
            )
            found = iter(find_mentions(self.nlp, [doc for doc, item in docs if item.spans is None]))
            marked = [(doc, item.spans) for doc, item in docs if item.spans is not None]
            given = iter(
                link_given_spans(self.nlp, self.linker, *zip(*marked, strict=True)) if marked else ()
            )
        return [next(found if item.spans is None else given) for item in texts]


def queue_of(request: Request) -> ModelQueue:
    return request.app.state.queue


async def _cancel_when_gone(request: Request, answer: asyncio.Future) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    answer.cancel()


def _check(texts: Sequence[TextToLink], field: str) -> None:
    limits.require_at_most(limits.MAX_TEXTS, len(texts), "texts", field)
    limits.require_at_most(limits.MAX_CHARACTERS, sum(len(item.text) for item in texts), "characters", field)
    lengths = [end - start for item in texts for start, end in item.spans or ()]
    limits.require_at_most(limits.MAX_SPANS, len(lengths), "spans", field)
    limits.require_at_most(limits.MAX_NAME_CHARACTERS, max(lengths, default=0), "characters in a span", field)
