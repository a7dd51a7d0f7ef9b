import random

import pytest
import spacy
from spacy.tokens import Doc

from spacy_el.convert import tokenizing
from spacy_el.convert.tokenizing import MAX_RUN, language_class, make_docs
from spacy_el.errors import UserError
from spacy_el.wikipedia.conversion.tokens import ArticleTokeniser

NLP = spacy.blank("en")
WORDS = ["Oslo", "can't", "U.S.", "(ok)", ":)", "a-b", "🚀", "x" * MAX_RUN]
SPACES = [" ", "  ", "\n", " \n ", "\t", "\xa0"]


def test_ordinary_text_gets_the_tokens_of_make_doc():
    rng = random.Random(0)
    text = "".join(rng.choice(SPACES) + rng.choice(WORDS) for _ in range(1500))
    for doc in make_docs(NLP, [text, "", text.strip(), "\n"]):
        expected = NLP.make_doc(doc.text)
        assert [(t.text_with_ws, t.norm_, t.is_sent_start) for t in doc] == [
            (t.text_with_ws, t.norm_, t.is_sent_start) for t in expected
        ]
    assert [doc.text for doc in make_docs(NLP, [text, "", "\n"])] == [text, "", "\n"]


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ("=" * 4000, ["=" * 4000]),
        ("Rome" + "-" * 200 + "Köln", ["Rome", "-" * 200, "Köln"]),
        ("(a's" * 100, ["(", "a", "'", "s"] * 100),
        ("(https://example.org/" + "a/" * 99, ["(", "https://example.org/" + "a/" * 99]),
    ],
    ids=["marks", "names", "affixes", "address"],
)
def test_a_long_run_never_reaches_the_rules(run, words, monkeypatch):
    seen, make_doc = [], NLP.make_doc
    monkeypatch.setattr(NLP, "make_doc", lambda text: seen.append(text) or make_doc(text))
    (doc,) = make_docs(NLP, [f"Oslo {run} won."])
    assert [token.text for token in doc] == ["Oslo", *words, "won", "."]
    assert doc.text == f"Oslo {run} won." and seen == ["Oslo ", "won."]


def test_each_turn_is_short():
    turns = []
    make_docs(NLP, ["Oslo won. " * 1000, *["a"] * 3000], lambda work: turns.append(work()) or turns[-1])
    assert max(sum(len(doc.text) for doc in turn) for turn in turns) < 2.2 * tokenizing._TURN_CHARACTERS


def test_an_article_s_long_run_is_cut_in_the_same_way():
    text = f"Oslo Rome{'=' * 200}Köln won."
    tokens = ArticleTokeniser("en")(text, [(0, len(text))], [])
    words = [text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)]
    assert words == ["Oslo", "Rome", "=" * 200, "Köln", "won", "."]


@pytest.mark.parametrize("sentence", ["彼は東京都に住んでいる。", "東京都", "㍿ 東京都\n\n"])
def test_a_long_japanese_text_is_tokenised_whole(sentence):
    pytest.importorskip("sudachipy")
    (doc,) = make_docs(language_class("ja")(), [text := sentence * 7000])
    assert doc.text == text and doc[0].pos_
    assert sum(token.text == "東京" for token in doc) >= 6980


def test_a_tokenizer_that_collapses_white_space_shifts_no_offset():
    nlp = spacy.blank("xx")
    nlp.tokenizer = lambda text: Doc(nlp.vocab, text.split())
    (doc,) = make_docs(nlp, [text := "\n 서울에서  부산까지\r\n\t간다"])
    assert doc.text == text
    assert [token.idx for token in doc if not token.is_space] == list(map(text.index, text.split()))


@pytest.mark.parametrize(("tag", "code"), [("no", "nb"), ("pt-br", "pt"), ("ko", "xx"), ("ltg", "xx")])
def test_a_tag_chooses_the_tokenizer(tag, code):
    assert language_class(tag)().lang == code


@pytest.mark.parametrize("code", ["ja", "th"])
def test_a_missing_extra_is_named(code, monkeypatch):
    monkeypatch.setattr(tokenizing, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=rf"spacy-el\[{code}\]"):
        language_class(code)
