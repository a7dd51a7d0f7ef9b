import torch

from spacy_el.model.heads import ConvolutionalTagger, surroundings
from spacy_el.text.layout import PieceBatch
from spacy_el.text.pieces import CONTINUES_WORD
from spacy_el.text.tags import BEGIN, END, IGNORE, INSIDE, OUTSIDE, SINGLE


def pieces(continues, texts):
    return PieceBatch((), torch.tensor(continues) * CONTINUES_WORD, torch.tensor(texts))


def test_each_word_has_one_target_and_mentions_their_ends():
    batch = pieces([0, 1, 0, 1, 0, 0, 0, 1, 0, 0], [0] * 10)
    tags = [BEGIN, INSIDE, INSIDE, INSIDE, INSIDE, OUTSIDE, BEGIN, INSIDE, IGNORE, BEGIN]
    expected = [BEGIN, IGNORE, INSIDE, IGNORE, END, OUTSIDE, SINGLE, IGNORE, IGNORE, SINGLE]
    assert ConvolutionalTagger(4, 0.0).targets(torch.tensor(tags), batch).tolist() == expected


def test_a_text_is_tagged_alike_alone_and_in_a_batch():
    torch.manual_seed(0)
    tagger, states = ConvolutionalTagger(4, 0.0), torch.randn(7, 4)
    continues, texts = [0, 1, 0, 0, 0, 0, 1], [0, 0, 0, 1, 2, 2, 2]
    together = tagger(states, pieces(continues, texts))[0]
    for own in (slice(0, 3), slice(3, 4), slice(4, 7)):
        torch.testing.assert_close(tagger(states[own], pieces(continues[own], texts[own]))[0], together[own])


def test_surroundings_are_the_means_within_each_text():
    torch.manual_seed(0)
    states, texts = torch.randn(14, 3), torch.tensor([0] * 11 + [1] * 3)
    found = surroundings(states, texts, torch.tensor([5, 0, 11]), torch.tensor([5, 8, 13]))
    ranges = [
        [(5, 6), (1, 5), (6, 10), (0, 11)],
        [(0, 9), (0, 0), (9, 11), (0, 11)],
        [(11, 14), (0, 0), (0, 0), (11, 14)],
    ]
    means = [states[start:stop].mean(dim=0).nan_to_num() for row in ranges for start, stop in row]
    torch.testing.assert_close(found, torch.cat(means).view(3, -1))
