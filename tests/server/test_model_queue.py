import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from spacy_el.server import limits, model_queue, shared_zone
from tests.server.texts import FRANCE, TEXAS

LONG_HOLDER = "hold" + " harbour" * 2500


@pytest.fixture
def batches(monkeypatch):
    """The texts of each call of the pipeline. "hold" waits for `release`, and "fail" raises."""

    class Batches(list):
        release = threading.Event()

    seen, find_mentions = Batches(), model_queue.find_mentions

    def watched(nlp, docs):
        seen.append(texts := [doc.text for doc in docs])
        if any(text.startswith("hold") for text in texts):
            assert seen.release.wait(60)
        if "fail" in texts:
            raise RuntimeError
        return find_mentions(nlp, docs)

    monkeypatch.setattr(model_queue, "find_mentions", watched)
    return seen


@contextmanager
def waiting(server, batches, texts, holder="hold"):
    """Queues a request for each text behind one that holds the linker until the block ends."""
    with ThreadPoolExecutor(len(texts) + 1) as pool:
        replies = []
        try:
            for text in [holder, *texts]:
                replies.append(pool.submit(server.post, "/link", json={"text": text}))
                while not batches or server.get("/health").json()["waiting"] < len(replies):
                    assert not replies[-1].done()
                    time.sleep(0.005)
            yield replies[1:]
        finally:
            batches.release.set()


def entity_of(reply):
    return reply.result().json()["mentions"][0]["entity"]


def test_waiting_requests_are_linked_in_one_batch(server, batches):
    with waiting(server, batches, [TEXAS, FRANCE] * 3) as replies:
        pass
    assert batches == [["hold"], [TEXAS, FRANCE] * 3]
    assert [entity_of(reply) for reply in replies] == ["Paris,_Texas", "Paris"] * 3


def test_a_batch_has_a_bounded_size(server, batches, monkeypatch):
    monkeypatch.setattr(model_queue, "_BATCH_COST", 2 * model_queue.TextToLink(TEXAS).cost)
    with waiting(server, batches, [TEXAS, TEXAS, TEXAS * 3, TEXAS]):
        pass
    assert batches[1:] == [[TEXAS, TEXAS], [TEXAS * 3], [TEXAS]]


def test_a_request_that_fails_spares_its_batch(server, batches):
    with waiting(server, batches, [TEXAS, "fail", FRANCE]) as (first, failed, last):
        pass
    assert (entity_of(first), failed.result().status_code, entity_of(last)) == ("Paris,_Texas", 500, "Paris")


def test_a_full_queue_refuses_at_once_and_then_recovers(server, batches, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WAITING_REQUESTS", 2)
    with waiting(server, batches, [TEXAS]) as (accepted,):
        refused = server.post("/link", json={"text": TEXAS})
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert entity_of(accepted) == "Paris,_Texas"
    assert server.post("/link", json={"text": TEXAS}).ok


def test_short_requests_pass_a_long_one_even_if_it_fills_the_queue(server, batches, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WAITING_CHARACTERS", len(LONG_HOLDER))
    monkeypatch.setattr(shared_zone, "MAX_ZONE_CHARACTERS", 1)
    with waiting(server, batches, [], LONG_HOLDER):
        assert server.post("/link", json={"text": TEXAS * 100}).status_code == 503
        assert server.post("/link", json={"text": "Zorble " + TEXAS}).json()["mentions"]
        assert server.get("/search", q="Oslo").json()["results"]
    assert "Zorble" not in set(server.queue.nlp.vocab.strings)


def test_a_text_has_the_same_links_beside_others(server):
    texts = [f"{TEXAS} Quux{size} {FRANCE} " * size for size in (250, 40, *range(1, 9))]

    def links(text):
        mentions = server.post("/link", json={"text": text}).json()["mentions"]
        return [(mention["start"], mention["text"], mention["entity"]) for mention in mentions]

    with ThreadPoolExecutor(len(texts)) as pool:
        assert list(pool.map(links, texts)) == list(map(links, texts))


def test_the_text_of_a_client_that_has_gone_is_not_linked(server, batches):
    body = json.dumps({"text": TEXAS}).encode()
    with waiting(server, batches, []):
        with server.begin_post("/link", len(body), body):
            server.wait_for_requests(2)
        server.wait_for_requests(1)
    server.post("/link", json={"text": FRANCE}).raise_for_status()
    assert batches == [["hold"], [FRANCE]]
