import numpy as np
import pytest

from spacy_el.kb.build import build_kb
from spacy_el.kb.records import Alias, Entity
from spacy_el.training.negatives import NegativeSampler, alias_numbers
from spacy_el.training.settings import Learning

N_ENTITIES = 20_000
GOLD, PAGE = np.array([7, 8, -1, -2, 7]), np.arange(1000, 1500)
SENSES = {"alpha": range(2000, 2400), "beta": range(3000, 3400), "rare": range(4000, 4003)}


@pytest.fixture(scope="module")
def kb():
    """Entity `e<n>` has row n, and earlier rows are the commoner senses."""
    entities = (Entity(f"e{row}", N_ENTITIES - row) for row in range(N_ENTITIES))
    aliases = (Alias(text, f"e{row}", N_ENTITIES - row) for text, rows in SENSES.items() for row in rows)
    return build_kb(entities, aliases)


def sample(kb, names, *, seed=0, n_contexts=1, n_entities=None, **settings):
    sampler = NegativeSampler(kb, Learning(**settings), n_entities)
    contexts = ([item] * n_contexts for item in (GOLD, PAGE, alias_numbers(kb, names)))
    rows = sampler.sample(*contexts, np.random.default_rng(seed)).tolist()
    assert rows == sorted(set(rows))
    return set(rows)


def test_each_kind_fills_its_quota(kb):
    named = sample(kb, ["Alpha", "beta"], random_candidates=False)
    assert named - set(PAGE) == {7, 8, *SENSES["alpha"][:192], *SENSES["beta"][:192]}
    assert len(named & set(PAGE)) == 256
    filled = sample(kb, ["Alpha", "beta"])
    assert len(filled) == 768 and filled > named


def test_random_entities_take_the_places_that_others_leave(kb):
    assert len(sample(kb, ["rare", "no such name"], random_candidates=False)) == 2 + 256 + 3
    assert len(sample(kb, ["rare", "no such name"])) == 768


def test_a_kind_can_be_switched_off(kb):
    off = {"page_candidates": 0, "phrase_candidates": 0, "random_candidates": False}
    assert sample(kb, ["alpha"], **off) == {7, 8}
    assert sample(kb, ["alpha", "beta"], **off | {"phrase_candidates": 3}) == {7, 8, 2000, 2001, 3000}
    assert sample(kb, [], **off | {"n_candidates": 1, "random_candidates": True}) == {7, 8}


def test_every_context_brings_its_own_random_entities(kb):
    assert len(sample(kb, [], n_contexts=4, page_candidates=0)) == 2 + 4 * 766


def test_a_name_in_any_case_has_its_senses(kb):
    assert sample(kb, ["ALPHA", "unheard of", "rare"]) == sample(kb, ["alpha", "no such name", "Rare"])


def test_only_rows_below_the_limit_are_drawn(kb):
    assert sample(kb, ["alpha"], n_entities=50) == set(range(50))


def test_random_entities_are_uniform(kb):
    settings = {"n_entities": 22, "n_candidates": 7, "page_candidates": 0, "phrase_candidates": 0}
    counts = np.bincount([row for seed in range(1000) for row in sample(kb, [], seed=seed, **settings)])
    assert counts[[7, 8]].tolist() == [1000, 1000]
    assert np.delete(counts, [7, 8]) == pytest.approx([250] * 20, abs=55)
