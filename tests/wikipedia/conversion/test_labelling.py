from pathlib import Path

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from spacy_el.readers.annotated import ARTICLE_KEY, COUNTED_KEY
from spacy_el.wikipedia.conversion.conversion_settings import ConversionSettings
from spacy_el.wikipedia.conversion.shards import write_shard
from spacy_el.wikipedia.conversion.targets import LinkTargets
from spacy_el.wikipedia.conversion.tokens import ArticleTokeniser
from spacy_el.wikipedia.dump.articles import Article
from spacy_el.wikipedia.markup.wiki import Wiki
from spacy_el.wikipedia.markup.wikitext import extract
from tests.dumps import page
from tests.wikipedia.conversion.corpora import converted, links, mentions, unknown
from tests.wikipedia.reading.wikitext_strategy import WIKITEXT


def labelled(folder: Path, text: str, title: str = "Topic", language: str = "en") -> Doc:
    return converted(folder, [page(title, text)], language).docs[0]


def test_names_are_mentions_and_other_links_only_train_linking(tmp_path: Path) -> None:
    doc = labelled(
        tmp_path,
        "On [[May 5]] a [[tram]] left [[Bank of England|the Bank of England's]] door for [[Paris, Texas]], "
        "past [[Apollo 8]], the [[History of France]] and the [[2004 United States election]].",
    )
    assert mentions(doc) == [("Bank of England", "Bank_of_England"), ("Apollo 8", "Apollo_8")]
    assert [text for text, _ in links(doc)] == [
        *("May 5", "tram", "Paris, Texas", "History of France", "2004 United States election"),
    ]
    assert unknown(doc) == "Paris Texas History of France United States"


def test_unlinked_names_are_unknown_and_ordinary_words_are_outside(tmp_path: Path) -> None:
    doc = labelled(
        tmp_path, "The Bank of Spain shut in June. Farmers met 20 farmers. New York is new to Ada."
    )
    assert unknown(doc) == "Bank of Spain New York Ada"
    assert {token.ent_iob_ for token in doc} == {"", "O"}


def test_later_mentions_get_the_entity_but_are_not_counted(tmp_path: Path) -> None:
    text = (
        "'''Augusta Ada King''' (born 1815) left Oslo for [[Oslo]]. Lovelace liked Oslo, but not "
        "the University of Oslo, Oslo Airport or Oslo 2. So wrote Ada Lovelace."
    )
    corpus = converted(tmp_path, [page("Ada Lovelace", text)])
    assert [(ent.text, ent.start_char, ent.kb_id_) for ent in corpus.docs[0].ents] == [
        ("Augusta Ada King", 0, "Ada_Lovelace"),
        ("Oslo", 43, "Oslo"),
        ("Lovelace", 49, "Ada_Lovelace"),
        ("Oslo", 64, "Oslo"),
        ("Ada Lovelace", 135, "Ada_Lovelace"),
    ]
    assert corpus.docs[0].user_data[COUNTED_KEY] == (("Oslo", "Oslo", 1),)


def test_the_other_links_tell_a_common_noun_from_a_name(tmp_path: Path) -> None:
    doc = labelled(
        tmp_path, "[[Tram]]s run in [[Oslo]]: a [[tram]], [[tram]]s, the [[Oslo|city]], its [[Oslo|hub]]."
    )
    assert (mentions(doc), unknown(doc)) == ([("Oslo", "Oslo")], "")


@pytest.mark.parametrize(
    ("title", "text", "n_mentions"),
    [
        ("Topic", "A [[France|French]] book in [[French language|French]], by a French poet.", 2),
        ("Albedo", "'''Albedo''' varies. Snow has a high albedo, and the albedo of coal is low.", 0),
        ("Politics of Peru", "In '''Peru''' there are parties.", 0),
        ("Hudson River", "A stream. It is called the River.", 0),
    ],
)
def test_doubtful_names_are_not_propagated(tmp_path: Path, title: str, text: str, n_mentions: int) -> None:
    assert len(labelled(tmp_path, text, title).ents) == n_mentions


def test_tokens_are_those_of_spacy(tmp_path: Path) -> None:
    doc = labelled(
        tmp_path, "Mr. O'Neil (b. 1950) can't pay $5.50 for U.S.-made e-mail... :)\n\n\"Why?\" 5km/h."
    )
    assert [(token.text, token.idx) for token in doc] == [
        (t.text, t.idx) for t in spacy.blank("en")(doc.text)
    ]


def test_simple_words_and_special_cases_are_split_as_spacy_splits_them() -> None:
    spacy_tokenizer = spacy.blank("en").tokenizer
    stems = {"Oslo", "km", "of", *(case.rstrip(".") for case in spacy_tokenizer.rules if case[0].isalpha())}
    words = [
        before + stem + after
        for stem in sorted(stems)[::3]
        for before in ("", "(")
        for after in ("", *',.:)"')
    ]
    tokens = ArticleTokeniser("en")(text := " ".join(words), [(0, len(text))], [])
    assert tokens.starts.tolist() == [token.idx for token in spacy_tokenizer(text)]


@pytest.mark.parametrize("language", ["en", "zh", "ja", "ltg"])
def test_a_token_is_split_where_a_link_ends_inside_it(tmp_path: Path, language: str) -> None:
    doc = labelled(tmp_path, "古い[[東京]]の駅 [[Oslo]]<nowiki/>s\n\nx", language=language)
    assert doc.text == "古い東京の駅 Oslos\nx"
    assert mentions(doc) == [("東京", "東京"), ("Oslo", "Oslo")]


def test_long_articles_become_adjacent_chunks(tmp_path: Path) -> None:
    sentence = "They sailed from the [[Oslo Fjord]] at dawn."
    docs = converted(tmp_path, [page("A", " ".join([sentence] * 60)), page("B", "Short.")]).docs
    assert [doc.user_data[ARTICLE_KEY] for doc in docs] == ["A", "A", "A", "B"]
    assert [COUNTED_KEY in doc.user_data for doc in docs] == [True, False, False, True]
    assert all(len(doc.text) <= 1000 and doc.text.endswith(".") for doc in docs)
    assert [pair for doc in docs for pair in mentions(doc)] == [("Oslo Fjord", "Oslo_Fjord")] * 60


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(WIKITEXT, min_size=5, max_size=5))
def test_any_wikitext_survives_the_shard(tmp_path_factory: pytest.TempPathFactory, texts: list[str]) -> None:
    path = tmp_path_factory.getbasetemp() / "any.spacy"
    prose = extract("[[Oslo]] " + "".join(texts * 2).replace("{{", "{{x}}", 30), Wiki())
    article = Article("Oslo", prose.text, prose.links, prose.other_links, ["Oslo", *prose.bold_names])
    counts = write_shard([article], path, LinkTargets.build(["Oslo"], [], {}), "en", ConversionSettings())
    docs = list(DocBin().from_disk(path).get_docs(Vocab()))
    assert "".join("".join(doc.text for doc in docs).split()) == "".join(prose.text.split())
    assert all(0 < len(doc.text) <= 1000 and doc.text in prose.text for doc in docs)
    assert sum(len(doc.ents) + len(links(doc)) for doc in docs) == len(prose.links) + counts["later_mentions"]
    assert all(span.text == doc[span.start : span.end].text for doc in docs for span in doc.spans["el_links"])


def test_later_mentions_are_marked_as_guessed_and_links_are_not(tmp_path: Path) -> None:
    (doc,) = converted(tmp_path, [page("Trip", "We saw [[Oslo]] and then left Oslo.")]).docs
    assert [ent.start for ent in doc.ents] == [2, 6] and list(doc.user_data["el_guessed"]) == [6]
