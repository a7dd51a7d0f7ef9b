import pytest
import torch
import torch.nn.functional as F
from torch import nn

from spacy_el.errors import UserError
from spacy_el.model.architecture import Architecture
from spacy_el.model.files import load_network, new_network, save_network
from spacy_el.text.layout import lay_out
from spacy_el.text.windows import WindowedText, cut_windows

TEXTS = ["The fjord of Oslo in norway. " * 60, "The forum of Rome in italy.", "Oslo and the fjord.", "Rome"]


@pytest.fixture
def network(encoder):
    torch.manual_seed(0)
    architecture = Architecture(
        encoder=encoder, warm_start=True, n_layers=1, student_width=128, pack_lines=True
    )
    return new_network(architecture, 3).eval()


def encoded(network, texts, device=None):
    windowed = []
    for text in texts:
        pieces = network.tokenizer.encode_words(text.split())
        windows = cut_windows(pieces.shapes, pieces.ids[:3], network.architecture, at_start=True)
        windowed.append(WindowedText(pieces.ids, pieces.shapes, windows))
    return network.encode(lay_out(windowed, network.tokenizer, device))[0]


def test_it_computes_what_torchs_own_layers_do(network):
    student, tokenizer = network.encoder.student, network.tokenizer
    (layer,) = student.layers
    reference = nn.TransformerEncoderLayer(128, 2, 384, dropout=0.0, norm_first=True)
    reference.self_attn.in_proj_weight = layer.queries_keys_values.weight
    reference.self_attn.in_proj_bias = layer.queries_keys_values.bias
    reference.self_attn.out_proj = layer.attention_output
    reference.linear1, reference.linear2 = layer.widen, layer.narrow
    ids = [tokenizer.cls_id, *tokenizer.encode_text(TEXTS[1]), tokenizer.sep_id]
    embeddings = F.layer_norm(network.encoder.piece_embeddings[torch.tensor(ids)], [network.encoder.width])
    inputs = student.input(embeddings)
    kernel = student.neighbours.weight.view(128, 5, 128).transpose(1, 2)
    around = F.conv1d(inputs.T, kernel, student.neighbours.bias, padding=2).T
    states = reference(inputs + around + student.positions[: len(ids)])
    expected = student.output(student.output_norm(states)) + student.skip(embeddings)
    torch.testing.assert_close(encoded(network, TEXTS[1:2]), expected[1:-1], rtol=0, atol=1e-5)


@pytest.mark.parametrize("laid_out_for", ["cpu", "cuda"])
def test_padding_and_other_texts_change_nothing(network, laid_out_for):
    alone = torch.cat([encoded(network, [text]) for text in TEXTS])
    together = encoded(network, TEXTS, torch.device(laid_out_for))
    torch.testing.assert_close(together, alone, rtol=0, atol=1e-5)


def test_training_reaches_all_of_it_and_nothing_of_the_bert(network):
    network.set_trainable(encoder=True, table=False)
    encoded(network.train(), TEXTS).square().sum().backward()
    assert all(value.grad.any() for value in network.encoder.student.parameters())
    assert not any(value.requires_grad for value in network.encoder.bert.parameters())
    assert not network.encoder.bert.layers


@pytest.mark.parametrize(("borrows", "tolerance"), [(False, 0), (True, 0.01)])
def test_it_is_stored_even_where_the_bert_is_left_out(network, tmp_path, borrows, tolerance):
    save_network(network, tmp_path, "kb", borrow_encoder=borrows)
    found = encoded(load_network(tmp_path, "kb"), TEXTS)
    torch.testing.assert_close(found, encoded(network, TEXTS), rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "changes", [{"student_width": 100}, {"warm_start": False}, {"n_layers": 0}, {"linking_layer": 1}]
)
def test_settings_that_it_cannot_follow_are_refused(changes):
    with pytest.raises(UserError, match="student_width"):
        Architecture(**{"warm_start": True, "student_width": 64, **changes})
