import copy
import json
import pickle

import pytest
import torch
from transformers import BertModel

from spacy_el.errors import UserError
from spacy_el.model.architecture import Architecture
from spacy_el.model.files import load_network, new_network, save_network
from spacy_el.text.layout import lay_out
from spacy_el.text.windows import WindowedText, cut_windows
from tests.samples import tiny_encoder

TEXTS = ["The fjord of Oslo in norway. " * 60, "The forum of Rome in italy.", "Oslo and the fjord.", "Rome"]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The folder of a three-layer encoder, and Hugging Face's reading of it."""
    path = tiny_encoder(tmp_path_factory.mktemp("published"), n_layers=3)
    # A copy, since the weights may be mapped from the file that is written below.
    reference = copy.deepcopy(BertModel.from_pretrained(path)).requires_grad_(False)
    torch.manual_seed(0)
    # Fresh layers do next to nothing, and would hide a mistake.
    for parameter in reference.encoder.parameters():
        parameter += 0.15 * torch.randn_like(parameter)
    reference.save_pretrained(path)
    return path, reference


def network_of(path, **changes):
    settings = {"encoder": path, "warm_start": True, "n_layers": 2} | changes
    return new_network(Architecture(**settings), 3).eval()


def laid_out(network, texts=TEXTS):
    windowed = [
        WindowedText(p.ids, p.shapes, cut_windows(p.shapes, p.ids[:3], network.architecture, at_start=True))
        for p in (network.tokenizer.encode_words(text.split()) for text in texts)
    ]
    return lay_out(windowed, network.tokenizer)


@pytest.mark.parametrize("with_gradients", [False, True])
@pytest.mark.parametrize("linking_layer", [0, 1])
def test_it_equals_hugging_face_s_first_layers(published, with_gradients, linking_layer):
    path, reference = published
    network = network_of(path, linking_layer=linking_layer)
    batch = laid_out(network)
    assert {group.mask is None for group in batch.groups} == {True, False}
    with torch.set_grad_enabled(with_gradients):
        linking, last = network.encoder(batch)
    for group in batch.groups:
        layers = reference(group.ids, attention_mask=group.mask, output_hidden_states=True).hidden_states
        for found, expected in ((linking, layers[linking_layer or 2]), (last, layers[2])):
            expected = expected.flatten(0, 1)[group.sources]
            torch.testing.assert_close(found[group.targets], expected, atol=1e-4, rtol=0)


def test_parameters_have_hugging_face_s_names_and_order(published):
    path, reference = published
    names = [name for name, _ in reference.named_parameters() if not name.startswith("pooler.")]
    assert list(network_of(path, n_layers=3).encoder.bert.state_dict()) == names


def test_loading_leaves_the_random_state_alone(published, tmp_path):
    save_network(network_of(published[0]), tmp_path, "kb")
    state = torch.random.get_rng_state()
    load_network(tmp_path, "kb")
    assert torch.equal(torch.random.get_rng_state(), state)


@pytest.mark.parametrize("borrows", [False, True])
def test_a_network_of_version_1_opens_without_its_name_layers(published, tmp_path, borrows):
    save_network(network_of(published[0], n_layers=3), tmp_path, "kb", borrow_encoder=borrows)
    meta = json.loads((tmp_path / "meta.json").read_text()) | {"version": 1}
    del meta["n_bert_layers"]
    meta["architecture"] |= {"n_layers": 2, "name_layers": 1}
    (tmp_path / "meta.json").write_text(json.dumps(meta))
    found, expected = load_network(tmp_path, "kb").encoder, network_of(published[0]).encoder
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), rtol=0, atol=0)


def test_more_layers_than_were_published_are_refused(published):
    with pytest.raises(UserError, match="n_layers is 4, but .* has 3 layers"):
        network_of(published[0], n_layers=4)


def test_int8_is_close_and_the_same_in_any_batch(published):
    network = network_of(published[0])
    exact = network.encode(laid_out(network))[0]
    network.encoder.set_precision("int8")
    rounded = network.encode(laid_out(network))[0]
    assert 1e-4 < (rounded - exact).norm() / exact.norm() < 0.05
    alone = torch.cat([network.encode(laid_out(network, [text]))[0] for text in TEXTS])
    assert torch.equal(rounded, alone)
    with pytest.raises(UserError, match="precision is 'int4'"):
        network.encoder.set_precision("int4")


def test_int8_pickles_and_saves_the_float32_weights(published, tmp_path):
    network = network_of(published[0])
    batch = laid_out(network)
    exact = network.encode(batch)[0]
    network.encoder.set_precision("int8")
    rounded = network.encode(batch)[0]
    assert torch.equal(pickle.loads(pickle.dumps(network)).encode(batch)[0], rounded)
    save_network(network, tmp_path, "kb")
    torch.testing.assert_close(load_network(tmp_path, "kb").encode(batch)[0], exact, atol=1e-5, rtol=0)


def test_int8_follows_an_update_even_after_linking_between_its_two_halves(published):
    network = network_of(published[0])
    batch = laid_out(network)
    network.encoder.set_precision("int8")
    before = network.encode(batch)[0]
    network.set_trainable(encoder=True, table=False)
    network.train().encode(batch)[0][:, 0].mean().backward()
    network.eval().encode(batch)
    for parameter in network.encoder.bert.layers[0].parameters():
        parameter.data -= parameter.grad
    network.zero_grad()
    after = network.encode(batch)[0]
    assert not torch.allclose(after, before, atol=0.1)
    assert torch.equal(after, pickle.loads(pickle.dumps(network)).encode(batch)[0])


def test_warm_embeddings_are_the_published_ones_principal_components(published):
    path, reference = published
    sizes = {"warm_start": False, "warm_embeddings": True, "n_heads": 2, "feed_forward_width": 8}
    ours = network_of(path, width=8, **sizes).encoder.piece_embeddings.detach()
    theirs = reference.embeddings.word_embeddings.weight[: len(ours)]
    left, values, _ = torch.linalg.svd(theirs - theirs.mean(dim=0), full_matrices=False)
    expected = left[:, :8] * values[:8]
    torch.testing.assert_close(ours @ ours.T, expected @ expected.T)
    with pytest.raises(UserError, match="width is 1024, but the embeddings"):
        network_of(path, width=1024, **sizes)
