import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_el.errors import UserError
from spacy_el.wikipedia.conversion.conversion_settings import ConversionSettings
from spacy_el.wikipedia.conversion.stages import convert_wikipedia
from tests.cli.in_process import spacy_el
from tests.dumps import page, redirect, write_dump
from tests.wikipedia.conversion.corpora import links, mentions, read_corpus

WHOLE = [
    page("Main Page", "See [[Oslo]] and [[Atlantis]]."),
    page("Oslo", "A city."),
    redirect("OSL", "Oslo"),
]


def record(text, *linked):
    spans = [(text.index(anchor), len(anchor), entity) for anchor, entity in linked]
    return {"text": text, "mentions": [{"start": at, "end": at + n, "entity": key} for at, n, key in spans]}


def write(folder, *records):
    (path := folder / "texts.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
    return path


def converted(folder, *paths, **options):
    convert_wikipedia(paths, folder / "corpus", ConversionSettings(**options))
    return read_corpus(folder / "corpus")


def test_own_ids_survive_beside_a_whole_dump(tmp_path):
    texts = write(
        tmp_path,
        record("We met Acme in Oslo.", ("Acme", "ACME-1"), ("Oslo", "OSL")),
        record("We read Start.", ("Start", "Main Page")),
        record("We left Christiania.", ("Christiania", "https://en.wikipedia.org/wiki/Oslo")),
    )
    corpus = converted(tmp_path, write_dump(tmp_path / "dump.xml", WHOLE), texts)
    assert mentions(corpus.doc("texts.jsonl#0")) == [("Acme", "ACME-1"), ("Oslo", "Oslo")]
    assert mentions(corpus.doc("Main_Page")) == [("Oslo", "Oslo"), ("Atlantis", "NIL")]
    assert corpus.senses("Christiania") == {"Oslo": 1}
    assert corpus.senses("Start") == {"Main_Page": 1}
    row = corpus.kb.row("ACME-1")
    assert (corpus.kb.title(row), corpus.kb.url(row)) == ("Acme", None)


def test_without_a_dump_only_possible_titles_get_a_url(tmp_path):
    ids = [
        "Köln",
        "1984",
        "Alien:_Romulus",
        "my:1",
        "HP:0000252",
        "Q1234",
        "acme",
        "http://a.example/1",
        "a|b",
    ]
    texts = write(tmp_path, *(record("Das ist z.B. Bo.", ("Bo", key)) for key in ids))
    said = spacy_el("convert", "wikipedia", texts, "-o", tmp_path / "corpus", "--language", "de").out
    corpus = read_corpus(tmp_path / "corpus")
    assert [key for key in ids if corpus.kb.url(corpus.kb.row(key))] == ids[:3]
    assert corpus.kb.url(corpus.kb.row("1984")) == "https://de.wikipedia.org/wiki/1984"
    assert corpus.manifest["tokeniser"] == "de" and set(corpus.entities()) == set(ids)
    assert "no URL: 6" in said and "partial dump" not in said


def test_odd_characters_and_empty_texts(tmp_path):
    odd = "  In\t\tNew\r\nYork,\xa0 \x00\x01\x02 then \r\n\r\n Bo\u200cEk \U0001f600 "
    texts = write(
        tmp_path,
        record(""),
        record(" \n\x00"),
        record(odd, ("New\r\nYork", "NYC"), ("York", "York"), ("Bo\u200cEk", "Bo"), ("\x00", "Nul")),
        record("Long " * 400, ("Long " * 399 + "Long", "Long")),
    )
    corpus = converted(tmp_path, texts)
    assert corpus.docs[0].text == "In New York, then\nBo\u200cEk \U0001f600"
    assert mentions(corpus.docs[0]) == [("New York", "NYC"), ("Bo\u200cEk", "Bo")]
    assert corpus.entities() == ["Bo", "NYC", "York"]
    assert "Mentions left out: 2" in corpus.manifest["problems"]


@settings(max_examples=5, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.text(" \n\r\t\x01\x1c\x85\xa0\u2028\u200b.'sA東")] * 2), min_size=30))
def test_any_text_keeps_its_link(tmp_path_factory, sides):
    folder = tmp_path_factory.mktemp("texts")
    texts = write(folder, *(record(f"{before}Oslo{after}", ("Oslo", "Oslo")) for before, after in sides))
    found = [span for doc in converted(folder, texts).docs for span in mentions(doc) + links(doc)]
    assert found == [("Oslo", "Oslo")] * len(sides)


@pytest.mark.parametrize(
    ("records", "language", "cause"),
    [
        ([], None, "texts.jsonl"),
        ([record("Oslo", ("Oslo", "a\tb"))], None, "control character"),
        ([record("Oslo")], "German", "not a language code"),
        ([record("Oslo")], "de", "dump.xml is in en"),
    ],
)
def test_mistakes(tmp_path, records, language, cause):
    paths = write_dump(tmp_path / "dump.xml", WHOLE), write(tmp_path, *records)
    with pytest.raises(UserError, match=cause):
        converted(tmp_path, *paths, language=language)
