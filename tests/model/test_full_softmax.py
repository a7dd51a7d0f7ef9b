import pytest
import torch
import torch.nn.functional as F

from spacy_el.model.losses import full_softmax_loss
from spacy_el.model.table import EntityTable
from spacy_el.text.tags import IGNORE


@pytest.fixture
def table(monkeypatch):
    """Its 700 rows make three blocks."""
    monkeypatch.setattr("spacy_el.model.table._BLOCK_SCORES", {False: 1})
    torch.manual_seed(0)
    table = EntityTable(torch.randn(700, 8))
    table.trainable = True
    return table


def dense_gradient(table):
    rows, gradients = table.take_gradients()
    assert len(rows.unique()) == len(rows)
    return torch.zeros_like(table.weight).index_copy_(0, rows, gradients)


def test_blocks_give_the_loss_and_gradients_of_one_softmax(table):
    spans = (3 * torch.randn(6, 8)).requires_grad_()
    loss = full_softmax_loss(table, spans, torch.tensor([5, IGNORE, 699, 5, 700, 256]))
    (loss / 4).backward()
    weight, plain_spans = table.weight.clone().requires_grad_(), spans.detach().requires_grad_()
    expected = F.cross_entropy(plain_spans[[0, 2, 3, 5]] @ weight.T, torch.tensor([5, 699, 5, 256]))
    (expected / 4).backward()
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(spans.grad, plain_spans.grad)
    torch.testing.assert_close(dense_gradient(table), weight.grad)


def test_mentions_without_an_entity_add_nothing(table):
    spans = torch.randn(2, 8, requires_grad=True)
    loss = full_softmax_loss(table, spans, torch.tensor([IGNORE, IGNORE]))
    loss.backward()
    assert loss == 0 and not spans.grad.any() and not dense_gradient(table).any()


def test_gradients_sum_over_micro_batches_and_start_afresh(table):
    for _ in range(2):
        expected = torch.zeros_like(table.weight)
        for size in (3, 40, 0, 900):
            rows, upstream = torch.randint(700, (size,)), torch.randn(size, 8)
            table.lookup(rows).backward(upstream)
            table.collect_gradients()
            expected.index_add_(0, rows, upstream)
        torch.testing.assert_close(dense_gradient(table), expected)
