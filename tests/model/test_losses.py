import numpy as np
import pytest
import torch
import torch.nn.functional as F

from spacy_el.model.architecture import Architecture
from spacy_el.model.batch import Batch, EntityBatch, SharedCandidates
from spacy_el.model.files import new_network
from spacy_el.model.losses import shared_softmax_loss
from spacy_el.text.layout import lay_out
from spacy_el.text.tags import IGNORE
from spacy_el.text.windows import WindowedText, cut_windows

WORDS = ["Paris", "Hilton", "flew", "to", "Oslo", "in", "Norway"]
TAGS = [1, 2, 0, 0, 1, 0, IGNORE]
SPANS = [(0, 1), (4, 4), (6, 6)]
CANDIDATE_ROWS = [7, 2, 5, 0]
# Places among the candidates. The last mention has no entity.
LINKED, GOLD = [0, 1], [2, 0]


def negative_log_softmax(scores, index):
    return np.log(np.exp(scores).sum()) - scores[index]


@torch.no_grad()
def test_the_paper_s_losses_equal_a_direct_computation(encoder):
    torch.manual_seed(0)
    sizes = {"width": 32, "n_heads": 2, "feed_forward_width": 64, "n_layers": 2, "entity_width": 16}
    network = new_network(Architecture(encoder=encoder, **sizes), n_entities=9).eval()
    network.table.weight.normal_()
    words = network.tokenizer.encode_words(WORDS)
    windows = cut_windows(words.shapes, np.zeros(0, np.int32), network.architecture, at_start=True)
    firsts, lasts = torch.tensor(SPANS).T
    batch = Batch(
        pieces=lay_out([WindowedText(words.ids, words.shapes, windows)], network.tokenizer),
        tags=torch.tensor(TAGS),
        first_pieces=firsts,
        last_pieces=lasts,
        shared=SharedCandidates(EntityBatch(torch.tensor(CANDIDATE_ROWS)), *torch.tensor([LINKED, GOLD])),
    )

    ids = network.tokenizer.backend.token_to_id
    text = torch.tensor([[ids("[CLS]"), *(ids(word.lower()) for word in WORDS), ids("[SEP]")]])
    states = network.encoder.bert(text)[-1][0, 1:-1]
    tag_scores = network.tagger.output(torch.nn.functional.gelu(network.tagger.hidden(states))).numpy()
    mentions = [negative_log_softmax(tag_scores[i], tag) for i, tag in enumerate(TAGS) if tag != IGNORE]
    linking = []
    for (first, last), gold in zip(SPANS[:2], GOLD, strict=True):
        span = network.span_head(torch.cat([states[first], states[last]]))
        scores = np.array([float(span @ network.table.weight[row]) for row in CANDIDATE_ROWS])
        linking.append(negative_log_softmax(scores, gold))

    losses = {name: loss.item() for name, loss in network.losses(batch).items()}
    assert losses == pytest.approx({"mentions": np.mean(mentions), "linking": np.mean(linking)}, rel=1e-4)


@pytest.mark.parametrize("n_candidates", [1, 64, 70])
def test_padding_the_candidates_changes_neither_the_loss_nor_its_gradients(n_candidates):
    torch.manual_seed(0)
    inputs = [torch.randn(n, 8, requires_grad=True) for n in (5, n_candidates)]
    gold = torch.randint(n_candidates, (5,))
    found, expected = shared_softmax_loss(*inputs, gold), F.cross_entropy(inputs[0] @ inputs[1].T, gold)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found, inputs), torch.autograd.grad(expected, inputs))
    assert shared_softmax_loss(inputs[0][:0], inputs[1], gold[:0]) == 0
