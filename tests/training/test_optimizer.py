import pytest
import torch
from safetensors.torch import load, save

from spacy_el.errors import UserError
from spacy_el.model import files
from spacy_el.model.architecture import Architecture
from spacy_el.training.optimizer import Optimizer
from spacy_el.training.settings import Learning
from tests.world import paper_model

ROWS = [[0, 3, 3], [3, 5, -1, 99], [0, 7]]


@pytest.fixture
def new_network(encoder):
    def create(n_entities=10):
        torch.manual_seed(0)
        return files.new_network(Architecture(**paper_model(encoder)["architecture"]), n_entities)

    return create


def backward(network, vectors):
    """Some loss that reaches the encoder, a head and the given vectors."""
    spans = network.span_head(network.encoder.piece_embeddings[5:7].reshape(1, -1) * 50)
    (vectors @ spans.T - 1).square().sum().backward()


def step(network, optimizer, rows):
    backward(network, network.table.lookup(torch.tensor(rows)))
    return optimizer.step(0.01, 0.5)


def test_it_equals_adam_and_sparse_adam_under_one_clip(new_network):
    network, reference = new_network(), new_network()
    optimizer = Optimizer(
        network, Learning(encoder_rate_scale=0.5, table_rate_scale=3.0, head_rate_scale=2.0)
    )
    table = reference.table.weight.requires_grad_()
    dense = torch.optim.Adam(
        [
            {"params": reference.encoder.parameters(), "lr": 0.005},
            {"params": reference.span_head.parameters(), "lr": 0.02},
        ],
        lr=0.01,
    )
    sparse = torch.optim.SparseAdam([table], lr=0.03)
    for rows in ROWS:
        norm = step(network, optimizer, rows)
        backward(reference, table[[row for row in rows if 0 <= row < 10]])
        expected_norm = torch.nn.utils.clip_grad_norm_([*reference.parameters(), table], 0.5)
        assert norm == pytest.approx(expected_norm.item()) and norm > 0.5
        table.grad = table.grad.to_sparse(1)
        for part in (dense, sparse):
            part.step()
            part.zero_grad()
    torch.testing.assert_close(network.state_dict(), reference.state_dict())
    torch.testing.assert_close(network.table.weight, table.detach())


def test_weight_decay_shrinks_the_heads_matrices_alone(new_network):
    plain, decayed, start = new_network(), new_network(), new_network().state_dict()
    step(plain, Optimizer(plain, Learning()), ROWS[0])
    step(decayed, Optimizer(decayed, Learning(weight_decay=2.0)), ROWS[0])
    expected = plain.state_dict()
    for name in ("span_head.0.weight", "span_head.3.weight"):
        expected[name] -= 0.01 * 2.0 * start[name]
    torch.testing.assert_close(decayed.state_dict(), expected)


def test_the_low_memory_optimiser_moves_a_new_row_by_the_rate(new_network):
    network = new_network()
    optimizer = Optimizer(network, Learning(table_optimizer="low_memory"))
    assert sum(state.numel() for state in optimizer.row_state.values()) == 2 * len(network.table)
    for row in (2, 6):
        before = network.table.weight.clone()
        step(network, optimizer, [row])
        distances = (network.table.weight - before).square().mean(dim=1).sqrt()
        assert distances.tolist() == pytest.approx([0.01 * (i == row) for i in range(10)], rel=1e-3)


@pytest.mark.parametrize("kind", ["adam", "low_memory"])
def test_its_state_goes_through_safetensors(new_network, kind):
    first, second = new_network(), new_network()
    optimizer, restored = (Optimizer(network, Learning(table_optimizer=kind)) for network in (first, second))
    step(first, optimizer, ROWS[0])
    second.load_state_dict(first.state_dict())
    second.table.weight.copy_(first.table.weight)
    restored.load_state_dict(load(save(optimizer.state_dict())))
    restored.row_state.update(load(save(optimizer.row_state)))
    step(first, optimizer, ROWS[1])
    step(second, restored, ROWS[1])
    assert torch.equal(first.table.weight, second.table.weight)
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def test_frozen_parts_stay(new_network):
    network, before = new_network(), new_network()
    network.table.weight = network.table.weight.half()
    step(network, Optimizer(network, Learning(train_encoder=False, train_table=False)), ROWS[0])
    assert torch.equal(network.table.weight, before.table.weight.half())
    assert torch.equal(network.encoder.piece_embeddings, before.encoder.piece_embeddings)
    assert not torch.equal(network.span_head[0].weight, before.span_head[0].weight)


def test_a_half_precision_table_keeps_small_updates(new_network):
    network = new_network()
    network.table.weight = torch.ones_like(network.table.weight).half()
    step(network, Optimizer(network, Learning(table_rate_scale=1e-3)), [4])
    assert (network.table.weight != 1).any(dim=1).nonzero().tolist() == [[4]]


def test_an_empty_table_can_grow_between_steps(new_network):
    network = new_network(0)
    optimizer = Optimizer(network, Learning())
    step(network, optimizer, [2])
    network.table.grow(4)
    step(network, optimizer, [2])
    assert network.table.weight.any(dim=1).tolist() == [False, False, True, False]


def test_a_gradient_that_is_not_finite_changes_nothing(new_network):
    network, before = new_network(), new_network()
    optimizer = Optimizer(network, Learning())
    backward(network, network.table.lookup(torch.tensor([1])) * torch.nan)
    with pytest.raises(UserError, match="not finite at step 1"):
        optimizer.step(0.01, 1.0)
    torch.testing.assert_close(network.state_dict(), before.state_dict())
    assert torch.equal(network.table.weight, before.table.weight)
    assert step(network, optimizer, [1]) < torch.inf
