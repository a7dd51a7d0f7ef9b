import numpy as np
import pytest
import torch
import torch.nn.functional as F

from spacy_el.errors import UserError
from spacy_el.text.tags import IGNORE
from tests.training.tiny_runs import ARCHITECTURE, LEARNING, new_run

NO_NOISE = {LEARNING + "noise": 0.0}


def tensors(batch):
    found = []
    batch._map(lambda tensor: found.append(tensor) or tensor)
    return found


def piece_ids(batch):
    """What the encoder reads at each piece of the batch."""
    ids = torch.full_like(batch.tags, -1)
    for group in batch.pieces.groups:
        ids[group.targets] = group.ids.flatten()[group.sources]
    return ids


def links(run, batch):
    """(mention text, entity key)"""
    ids, decode = piece_ids(batch).tolist(), run.trainer.network.tokenizer.backend.decode
    firsts, lasts = batch.first_pieces[batch.shared.mentions], batch.last_pieces[batch.shared.mentions]
    columns = firsts.tolist(), lasts.tolist(), batch.shared.gold.tolist()
    return [
        (decode(ids[first : last + 1]), run.catalog.kb.key(int(batch.shared.entities.rows[gold])))
        for first, last, gold in zip(*columns, strict=True)
    ]


def test_each_epoch_has_every_training_chunk_once_in_a_new_order(arguments, tmp_path):
    run = new_run(arguments({"pretrain.texts_per_batch": 2}), tmp_path)
    source, corpus = run.batch_source(), run.corpus
    n = source.batches_per_epoch
    epochs = [np.concatenate([source.contexts(i) for i in range(e * n, (e + 1) * n)]) for e in range(2)]
    n_chunks = sum(len(corpus.article(index).recognised) for index in corpus.training)
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(n_chunks))
    assert epochs[0].tolist() != epochs[1].tolist()
    assert set(source.articles) == set(corpus.training) == set(range(len(corpus))) - set(corpus.held_out)
    lengths = (source.ends - source.starts)[epochs[0]].reshape(-1, 2)
    assert np.ptp(lengths, axis=1).mean() < lengths.std() / 2


def test_a_batch_depends_on_its_seed_and_index_alone(arguments, tmp_path):
    first, second, other = (
        new_run(arguments({"system.seed": s}), tmp_path).batch_source() for s in (0, 0, 1)
    )
    second.batch(900)
    torch.testing.assert_close(tensors(first.batch(5)), tensors(second.batch(5)))
    assert first.contexts(5).tolist() != other.contexts(5).tolist()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {ARCHITECTURE + "max_pieces": 32, ARCHITECTURE + "lead_pieces": 8},
        {"pretrain.pieces_around_links": 4},
    ],
)
def test_mentions_keep_their_words_and_entities(arguments, tmp_path, changes):
    run = new_run(arguments(NO_NOISE | changes), tmp_path)
    source = run.batch_source()
    batches = [source.batch(index) for index in range(source.batches_per_epoch)]
    found = [link for batch in batches for link in links(run, batch)]
    assert len(found) >= sum((run.corpus.article(index).rows >= 0).sum() for index in run.corpus.training)
    assert {key for text, key in found if text == "paris"} == {"Paris", "Paris,_Texas"}
    assert {text for text, key in found if key == "Panic!_at_the_Disco"} == {"panic ! at the disco"}
    longest = max(group.ids.shape[1] for batch in batches for group in batch.pieces.groups)
    assert longest <= run.trainer.network.architecture.max_pieces
    assert all((piece_ids(batch) >= 0).all() for batch in batches)


def test_entities_without_a_row_add_no_linking_loss(arguments, tmp_path):
    source = new_run(arguments({ARCHITECTURE + "learned_rows": 3}), tmp_path).batch_source()
    batches = [source.batch(index) for index in range(5)]
    shared = [batch.shared for batch in batches]
    assert all(part.entities.rows.tolist() == [0, 1, 2] for part in shared)
    assert set(torch.cat([part.gold for part in shared]).tolist()) == {0, 1, 2}
    assert sum(len(part.mentions) for part in shared) < sum(len(batch.first_pieces) for batch in batches)


def test_masked_pieces_record_what_the_noise_hid(arguments, tmp_path):
    clean = new_run(arguments(NO_NOISE), tmp_path).batch_source().batch(0)
    noisy = new_run(arguments({ARCHITECTURE + "masked_lm": True}), tmp_path).batch_source().batch(0)
    ids = piece_ids(noisy)
    assert not torch.equal(ids, piece_ids(clean))
    ids[noisy.masked.positions] = noisy.masked.ids
    assert torch.equal(ids, piece_ids(clean))


def test_the_losses_equal_a_direct_computation(arguments, tmp_path):
    run = new_run(arguments({ARCHITECTURE + "masked_lm": True}), tmp_path)
    network, batch = run.trainer.network.eval(), run.batch_source().batch(0)
    bert, special, ids = network.encoder.bert, network.tokenizer, piece_ids(batch)
    # Each context on its own, with no padding.
    texts = [ids[batch.pieces.text_ids == text].tolist() for text in range(3)]
    states = torch.cat(
        [bert(torch.tensor([[special.cls_id, *text, special.sep_id]]))[-1][0, 1:-1] for text in texts]
    )
    spans = network.span_head(torch.cat([states[batch.first_pieces], states[batch.last_pieces]], dim=1))
    scores = spans @ network.table.weight[batch.shared.entities.rows].T
    tag_scores = network.tagger.output(F.gelu(network.tagger.hidden(states)))
    piece_scores = (
        network.piece_head.hidden(states[batch.masked.positions]) @ network.encoder.piece_embeddings.T
    )

    def mean_loss(logits, gold):
        terms = [row.logsumexp(0) - row[i] for row, i in zip(logits, gold, strict=True) if i != IGNORE]
        return torch.stack(terms).mean()

    expected = {
        "mentions": mean_loss(tag_scores, batch.tags),
        "linking": mean_loss(scores[batch.shared.mentions], batch.shared.gold),
        "masked_lm": mean_loss(piece_scores + network.piece_head.bias, batch.masked.ids),
    }
    torch.testing.assert_close(network.losses(batch), expected)


def test_lone_sentences_favour_ambiguous_names(arguments, tmp_path):
    run = new_run(arguments({"pretrain.sentences_per_batch": 20}, "small.cfg"), tmp_path)
    source, decode = run.batch_source(), run.trainer.network.tokenizer.backend.decode
    names = []
    for batch in map(source.batch, range(3)):
        ids, texts = piece_ids(batch), batch.pieces.text_ids
        assert texts.max() == 3 + 20 - 1
        # A few lose their stop, as headlines do.
        sentences = [decode(ids[texts == text].tolist()) for text in range(3, 23)]
        assert sum(one.endswith(".") for one in sentences) > 10
        spans = zip(batch.first_pieces.tolist(), batch.last_pieces.tolist(), strict=True)
        names += [decode(ids[first : last + 1].tolist()) for first, last in spans if texts[first] >= 3]
    # A third of the corpus's links have these names.
    assert sum(name in ("paris", "mercury") for name in names) > 0.6 * len(names) >= 36


def test_an_epoch_draws_a_few_texts_for_each_entity_afresh(arguments, tmp_path):
    changes = {"pretrain.pieces_around_links": 4, "pretrain.texts_per_entity": 3}
    source = new_run(arguments(changes), tmp_path).batch_source()
    n, available = source.batches_per_epoch, np.bincount(source.rows)
    epochs = [np.concatenate([source.contexts(i) for i in range(e * n, (e + 1) * n)]) for e in range(2)]
    assert available.max() > 3
    for epoch in epochs:
        assert len(set(epoch)) == len(epoch)
        assert np.bincount(source.rows[epoch]).tolist() == np.minimum(available, 3).tolist()
    assert set(epochs[0]) != set(epochs[1])


def test_long_texts_fill_the_window_and_every_text_holds_its_link(arguments, tmp_path):
    changes = {ARCHITECTURE + "max_pieces": 32, ARCHITECTURE + "lead_pieces": 8}
    changes |= {"pretrain.pieces_around_links": 6, "pretrain.long_text_share": 0.25}
    run = new_run(arguments(changes), tmp_path)
    source, parts = run.batch_source(), run.corpus.parts
    lengths, places = source.ends - source.starts, set()
    assert lengths.max() == 30 and 0.15 < np.mean(lengths > 6) < 0.35
    for start, end, row in zip(source.starts, source.ends, source.rows, strict=True):
        inside = np.flatnonzero((parts["first_pieces"] >= start) & (parts["last_pieces"] < end))
        linked = inside[run.corpus.gold_rows(inside, guessed=True) == row]
        assert len(linked)
        if end - start == 6:
            places.add(parts["first_pieces"][linked[0]] - start)
    assert places == set(range(6))


@pytest.mark.parametrize("name", ["texts_per_entity", "long_text_share"])
def test_settings_of_texts_around_links_are_refused_for_chunks(arguments, tmp_path, name):
    with pytest.raises(UserError, match=f"{name}.*0 without pieces_around_links"):
        new_run(arguments({f"pretrain.{name}": 1 if name == "texts_per_entity" else 0.5}), tmp_path)
