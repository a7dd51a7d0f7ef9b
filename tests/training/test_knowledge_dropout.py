import numpy as np
import pytest

from spacy_el.catalog.popularity import PopularityScale
from spacy_el.kb.build import build_kb
from spacy_el.kb.records import Entity
from spacy_el.training.knowledge_dropout import KnowledgeDropout

ROWS = np.arange(20_000)


def test_a_view_hides_each_thing_from_its_own_share_of_entities():
    view = KnowledgeDropout(without_counts=0.3, without_description=0.5, salt=7)
    counts, descriptions = view.lacks_counts(ROWS), view.lacks_description(ROWS)
    assert [counts.mean(), (counts & descriptions).mean()] == pytest.approx([0.3, 0.15], abs=0.015)
    assert (view.lacks_counts(ROWS[::-1]) == counts[::-1]).all()
    assert (counts & KnowledgeDropout(0.3, salt=8).lacks_counts(ROWS)).mean() == pytest.approx(
        0.09, abs=0.015
    )


@pytest.mark.parametrize("unit", [1, 1e6])
def test_ranks_do_not_depend_on_the_unit_of_popularity(unit):
    kb = build_kb(Entity(f"e{number}", popularity=number * unit) for number in range(10))
    assert PopularityScale(kb).ranks(np.array([9, 4], np.float32) * np.float32(unit)).tolist() == [0, 5]
