import numpy as np
import pytest
import torch

from spacy_el.model.architecture import Architecture
from spacy_el.model.files import new_network
from spacy_el.text.layout import lay_out
from spacy_el.text.pieces import (
    CAPITALISED,
    CONTINUES_WORD,
    LOWER,
    MAX_PIECES_PER_WORD,
    STARTS_LINE,
    STARTS_SENTENCE,
    UPPER,
    PieceTokenizer,
)
from spacy_el.text.windows import WindowedText, cut_points, cut_windows, lead_of

NEW_LINE = STARTS_SENTENCE | STARTS_LINE


@pytest.fixture(scope="module")
def network(encoder):
    architecture = Architecture(
        encoder=encoder, warm_start=True, n_layers=2, max_pieces=32, lead_pieces=8, pack_lines=True
    )
    return new_network(architecture, 3).eval()


def test_shapes_and_offsets(network):
    pieces = network.tokenizer.encode_words(["Oslo", "\u200b", "xy", "\n", "ROME", "!", "at", "!", "Paris"])
    assert pieces.word_offsets.tolist() == [0, 1, 1, 3, 3, 4, 5, 6, 7, 8]
    assert pieces.shapes[:4].tolist() == [CAPITALISED | NEW_LINE, LOWER, CONTINUES_WORD, UPPER | NEW_LINE]
    assert pieces.shapes[[5, 7]].tolist() == [LOWER, CAPITALISED | STARTS_SENTENCE]


def test_odd_words_are_text_of_bounded_length(network):
    encoder = network.tokenizer
    assert encoder.mask_id not in encoder.encode_words(["[MASK]", "\ud800"]).ids
    assert len(encoder.encode_words(["a/" * 900]).ids) == MAX_PIECES_PER_WORD


def test_cuts_cover_any_text_within_the_size():
    rng = np.random.default_rng(0)
    for _ in range(200):
        shapes = rng.choice([LOWER, CAPITALISED, CONTINUES_WORD, NEW_LINE], rng.integers(1, 300)).astype(
            np.uint8
        )
        points = cut_points(shapes, 30, 15)
        sizes = np.diff(points)
        assert (points[0], points[-1]) == (0, len(shapes))
        assert sizes.min() > 0 and sizes[0] <= 30 and sizes[1:].max(initial=0) <= 15


def test_cuts_prefer_sentence_starts_and_avoid_given_spans():
    shapes = np.full(50, CAPITALISED, np.uint8)
    shapes[[22, 26]] |= STARTS_SENTENCE
    assert cut_points(shapes, 30, 30) == [0, 26, 50]
    assert cut_points(shapes, 30, 30, np.arange(50) == 26) == [0, 22, 50]


@pytest.mark.parametrize(("context", "n_pieces"), [("none", 0), ("title", 1), ("lead", 6)])
def test_context_modes(network, context, n_pieces):
    pieces = network.tokenizer.encode_words(["Oslo", "\n", "Rome", "won", ".", "Paris", ".", "Texas", "."])
    assert lead_of(pieces.ids, pieces.shapes, context, 8).tolist() == pieces.ids[:n_pieces].tolist()


def test_the_paper_s_model_reads_each_line_with_the_lead(network):
    pieces = network.tokenizer.encode_words(["Oslo", "\n", "Rome", "won", "\n", "Paris"])
    windows = cut_windows(pieces.shapes, pieces.ids[:1], Architecture(), at_start=True)
    assert [(w.start, w.end, len(w.lead)) for w in windows] == [(0, 1, 1), (1, 3, 1), (3, 4, 1)]


def test_batched_windows_equal_bert_on_each_window_alone(network):
    encoder, texts, expected = network.tokenizer, [], []
    for words in (["Oslo", "won", "."] * 25, ["Rome"] * 28, ["Paris"]):
        pieces = encoder.encode_words(words)
        windows = cut_windows(pieces.shapes, pieces.ids[:3], network.architecture, at_start=True)
        texts.append(WindowedText(pieces.ids, pieces.shapes, windows))
        for window in windows:
            before = [encoder.cls_id, *window.lead, *[encoder.sep_id] * bool(len(window.lead))]
            ids = torch.tensor([[*before, *pieces.ids[window.start : window.end], encoder.sep_id]])
            assert ids.shape[1] <= 32
            expected.append(network.encoder.bert(ids)[-1][0, len(before) : -1])
    batch = lay_out(texts, encoder)
    assert any(group.mask is not None for group in batch.groups)
    torch.testing.assert_close(network.encode(batch)[0], torch.cat(expected), atol=1e-5, rtol=1e-4)


def test_long_words_are_not_kept(network):
    tokenizer = PieceTokenizer(network.tokenizer.backend)
    tokenizer.encode_words(["Oslo", "a" * 100_000])
    assert list(tokenizer._cache) == ["Oslo"]
