import numpy as np
import pytest
import torch

from spacy_el.catalog import nearest as search


def test_blocks_give_the_same_as_one_product(monkeypatch):
    monkeypatch.setattr(search, "_BLOCK_ROWS", 7)
    generator = torch.Generator().manual_seed(0)
    queries, vectors = torch.randn(5, 8, generator=generator), torch.randn(100, 8, generator=generator).half()
    _, rows = search.search_exactly(queries, vectors, lambda rows: rows % 3 != 0, 10)
    scores = queries @ vectors.float().T
    scores[:, ::3] = -torch.inf
    assert torch.equal(rows, scores.topk(10).indices)


def test_the_index_agrees_with_exact_search_among_usable_rows():
    pytest.importorskip("faiss")
    generator = torch.Generator().manual_seed(0)
    queries, vectors = (
        torch.randn(40, 16, generator=generator),
        torch.randn(6000, 16, generator=generator) + 3,
    )
    index = search.QuantisedIndex(vectors, np.arange(0, 6000, 2))
    _, rows = index.search(queries, lambda rows: rows % 3 != 0, 3)
    _, expected = search.search_exactly(queries, vectors, lambda rows: (rows % 2 == 0) & (rows % 3 != 0), 3)
    assert torch.equal(rows, expected)
