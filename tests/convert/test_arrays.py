import os
from pathlib import Path

import numpy as np
import pytest
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from spacy_el.convert.arrays import compile_corpus, open_own_kb
from spacy_el.convert.docbins import write_docs
from spacy_el.convert.shard_pieces import GUESSED_KEY
from spacy_el.errors import UserError
from spacy_el.kb.build import build_kb
from spacy_el.kb.records import NO_ENTITY, Entity
from spacy_el.model.encoders.bert import read_tokenizer
from spacy_el.readers.annotated import ARTICLE_KEY, COUNTED_KEY, LINKS_KEY, RECOGNISED_KEY
from spacy_el.storage.store import write_meta
from spacy_el.storage.texts import Texts
from spacy_el.text.pieces import PieceTokenizer
from spacy_el.text.tags import BEGIN, IGNORE, INSIDE, OUTSIDE
from spacy_el.training.pretrain.array_corpus import KNOWN_NIL

KB = build_kb(Entity(key, 9 - row) for row, key in enumerate(["Paris_Hilton", "Oslo", "City", "Zürich"]))


@pytest.fixture(scope="module")
def pieces(encoder):
    return PieceTokenizer(read_tokenizer(Path(encoder) / "tokenizer.json"))


def chunk(key, words, ents=(), links=(), missing=(), **user_data):
    doc = Doc(Vocab(), words=words, user_data={ARTICLE_KEY: key, **user_data})
    doc.set_ents(
        [Span(doc, start, end, label, kb_id=entity) for start, end, label, entity in ents],
        missing=[doc[index : index + 1] for index in missing],
    )
    if links:
        doc.spans[LINKS_KEY] = [Span(doc, start, end, "ENT", kb_id=entity) for start, end, entity in links]
        doc.spans["other"] = [doc[:1]]
    return doc


def write_corpus(path, *shards):
    for number, docs in enumerate(shards):
        write_docs(path / f"{number}.spacy", docs)
    names = [f"{number}.spacy" for number in range(len(shards))]
    write_meta(path / "manifest.json", "corpus", 1, {"kb": KB.identity, "language": "en", "shards": names})


def test_an_article_keeps_all_its_annotation(tmp_path, pieces):
    counted = [["Paris Hilton", "Paris_Hilton", 2], ["gone", "Cut_entity", 1], ["Zürich", "Zürich", 1]]
    first = ["Paris", "Hilton", "Rome", "city", "Bo", "\n"]
    ents = [(0, 2, "PERSON", "Paris_Hilton"), (2, 3, "ENT", "NIL"), (5, 6, "ENT", "Oslo")]
    write_corpus(
        tmp_path,
        [chunk("Elsewhere", ["the", "the"])],
        [
            chunk("Oslo", first, ents, [(3, 4, "City")], [4], **{COUNTED_KEY: counted}),
            chunk("Oslo", ["the", "Zü"], [(1, 2, "GPE", "")], **{RECOGNISED_KEY: True}),
        ],
    )
    corpus = compile_corpus(tmp_path, KB, pieces, tmp_path)
    assert (len(corpus), corpus.n_chunks) == (2, 3)
    assert (corpus.article(0).row, corpus.article(0).texts, corpus.article(0).counted) == (NO_ENTITY, [], [])
    article = corpus.article(1)
    assert (Texts.stored(corpus.parts, "key")[1], article.row) == ("Oslo", 1)
    assert [pieces.backend.id_to_token(i) for i in article.ids] == [
        "paris",
        "hilton",
        "rome",
        "city",
        "b",
        "##o",
        "the",
        "z",
        "##u",
    ]
    assert article.shapes[:6].tolist() == pieces.encode_words(first).shapes.tolist()
    assert article.tags.tolist() == [BEGIN, INSIDE, BEGIN, OUTSIDE, IGNORE, IGNORE, OUTSIDE, BEGIN, INSIDE]
    assert (article.chunk_offsets.tolist(), article.recognised.tolist()) == ([0, 6, 9], [False, True])
    assert article.texts == ["Paris Hilton", "Rome", "city", "Zü"]
    assert (article.first_pieces.tolist(), article.last_pieces.tolist()) == ([0, 2, 3, 7], [1, 2, 3, 8])
    assert article.rows.tolist() == [0, KNOWN_NIL, 2, NO_ENTITY]
    assert (corpus.labels, article.types.tolist()) == (("GPE", "PERSON"), [1, IGNORE, IGNORE, 0])
    assert article.is_name.tolist() == [True, True, False, True]
    assert article.counted == [("Paris Hilton", 0, 2), ("Zürich", 3, 1)]
    assert corpus.page_rows(1).tolist() == [0, 2, 3]
    assert corpus.piece_counts[pieces.backend.token_to_id("the")] == 2


def test_the_held_out_articles_do_not_depend_on_the_order(tmp_path, pieces):
    docs = [chunk(f"Article_{number}", ["the"]) for number in range(300)]
    keys = []
    for name, ordered in (("forward", docs), ("backward", docs[::-1])):
        write_corpus(tmp_path / name, ordered)
        corpus = compile_corpus(tmp_path / name, KB, pieces, tmp_path)
        assert np.sort([*corpus.held_out, *corpus.training]).tolist() == list(range(300))
        keys.append([Texts.stored(corpus.parts, "key")[index] for index in corpus.held_out])
    assert keys[0] == keys[1] and len(keys[0]) == 6


def test_arrays_are_compiled_again_only_when_stale_or_damaged(tmp_path, pieces):
    write_corpus(tmp_path, [chunk("Oslo", ["rome"])])
    old = compile_corpus(tmp_path, KB, pieces, tmp_path)
    (old.path / "ids.npy").chmod(0o604)
    os.utime(tmp_path / "0.spacy", (0, 0))
    compile_corpus(tmp_path, KB, pieces, tmp_path)
    assert (old.path / "ids.npy").stat().st_mode & 0o777 == 0o604

    write_corpus(tmp_path, [chunk("Oslo", ["oslo"])])
    new = compile_corpus(tmp_path, KB, pieces, tmp_path)
    assert [pieces.backend.decode(corpus.article(0).ids) for corpus in (old, new)] == ["rome", "oslo"]
    (new.path / "tags.npy").unlink()
    assert compile_corpus(tmp_path, KB, pieces, tmp_path).article(0).tags.tolist() == [OUTSIDE]


def test_another_knowledge_base_gets_its_own_arrays_from_the_stored_pieces(tmp_path, pieces, monkeypatch):
    docs = [chunk(key, ["Oslo"], [(0, 1, "GPE", "Oslo")]) for key in ("Oslo", "news.jsonl#0")]
    write_corpus(tmp_path, docs[:1], docs[1:], [])
    own = compile_corpus(tmp_path, KB, pieces, tmp_path)
    monkeypatch.setattr("spacy_el.convert.arrays.cut_shard", None)
    other = compile_corpus(tmp_path, build_kb([Entity("Oslo")]), pieces, tmp_path)
    assert own.path != other.path
    assert [corpus.parts["rows"].tolist() for corpus in (own, other)] == [[1, 1], [0, 0]]
    assert other.is_linked_text.tolist() == [False, True]


def test_a_guessed_mention_can_go_without_its_entity(tmp_path, pieces):
    ents = [(0, 1, "GPE", "Oslo"), (2, 3, "GPE", "Oslo")]
    docs = [chunk("A", ["Oslo", "and", "Oslo"], ents, **data) for data in ({}, {GUESSED_KEY: [2]})]
    write_corpus(tmp_path, docs)
    corpus = compile_corpus(tmp_path, KB, pieces, tmp_path)
    assert corpus.gold_rows(slice(None), guessed=True).tolist() == [1, 1, 1, 1]
    assert corpus.gold_rows(slice(None), guessed=False).tolist() == [1, 1, 1, NO_ENTITY]


def test_workers_and_a_killed_run_give_the_same_arrays(tmp_path, pieces):
    shards = [[chunk(key, ["the", key], [(1, 2, key.upper(), key)])] for key in ("Oslo", "City", "Rome")]
    for name in ("alone", "killed"):
        write_corpus(tmp_path / name, *shards)
    alone = compile_corpus(tmp_path / "alone", KB, pieces, tmp_path, 0)
    (compile_corpus(tmp_path / "killed", KB, pieces, tmp_path, 2).path / "meta.json").unlink()
    cut_short = next((tmp_path / "killed").glob("pieces-*/*.npz"))
    cut_short.write_bytes(cut_short.read_bytes()[:900])
    resumed = compile_corpus(tmp_path / "killed", KB, pieces, tmp_path, 2)
    assert resumed.labels == alone.labels == ("OSLO", "CITY", "ROME")
    assert resumed.parts["types"].tolist() == [0, 1, 2]
    np.testing.assert_equal(resumed.parts, alone.parts)


def test_a_read_only_corpus_is_compiled_elsewhere(tmp_path, pieces, monkeypatch):
    write_corpus(tmp_path / "corpus", [chunk("Oslo", ["rome"])])
    # Permissions would not bind root.
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert compile_corpus(tmp_path / "corpus", KB, pieces, tmp_path / "run").path.parent == tmp_path / "run"
    assert not list((tmp_path / "corpus").glob("arrays*"))


def test_a_broken_corpus_is_named(tmp_path, pieces):
    write_corpus(tmp_path, [Doc(Vocab(), words=["rome"])])
    with pytest.raises(UserError, match="el_article"):
        compile_corpus(tmp_path, KB, pieces, tmp_path)
    build_kb([Entity("Rome")]).save(tmp_path / "kb")
    with pytest.raises(UserError, match="not the knowledge base"):
        open_own_kb(tmp_path)
    (tmp_path / "0.spacy").write_bytes(b"half")
    with pytest.raises(UserError, match="0.spacy is missing, truncated or damaged"):
        compile_corpus(tmp_path, KB, pieces, tmp_path)
    (tmp_path / "0.spacy").unlink()
    with pytest.raises(UserError, match="the manifest lists it"):
        compile_corpus(tmp_path, KB, pieces, tmp_path)
