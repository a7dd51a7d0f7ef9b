from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from spacy_el.errors import UserError
from spacy_el.kb.records import AliasSource, EntityFlag
from spacy_el.readers.annotated import COUNTED_KEY
from spacy_el.wikipedia.conversion.stages import convert_wikipedia
from spacy_el.wikipedia.dump.xml_pages import MAX_PAGE_LENGTH
from tests.dumps import page, page_of, redirect, revision, write_dump, write_sql
from tests.wikipedia.conversion.corpora import Corpus, converted, mentions, read_corpus

PAGES = [
    page(
        "Guide",
        "{{Infobox|in=[[Oslo|Tiger City]]}}See [[Kristiania]], "
        "[[Oslo]], [[Atlantis]], [[Mercury]] and [[Loop]].",
    ),
    page("Oslo", "A city near [[Mercury (planet)|Mercury]]."),
    page("Mercury (planet)", "No links."),
    page("Hermes", ""),
    page("Mercury", "* [[Mercury (planet)]], seen from [[Oslo]]\n* [[Hermes]]\n{{Disambiguation}}"),
    page("Kristiania", "#redirect[[Christiania]]"),
    redirect("Christiania", "Oslo"),
    redirect("Loop", "Pool"),
    redirect("Pool", "Loop"),
    page("Talk:Oslo", "About [[Oslo]].", namespace=1),
]
MAIN_PAGE = page("Main Page", "Welcome.")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory: pytest.TempPathFactory) -> Corpus:
    return converted(tmp_path_factory.mktemp("partial"), PAGES)


def test_entities_and_mentions(corpus: Corpus) -> None:
    assert corpus.entities() == ["Oslo", "Atlantis", "Mercury_(planet)", "Guide", "Hermes"]
    assert corpus.kb.link_counts.tolist() == [3, 1, 1, 0, 0]
    assert [bool(flags & EntityFlag.LISTED) for flags in corpus.kb.flags] == [True, False, True, True, True]
    assert mentions(corpus.doc("Guide")) == [
        *(("Kristiania", "Oslo"), ("Oslo", "Oslo"), ("Atlantis", "Atlantis"), ("Mercury", ""), ("Loop", "")),
    ]
    assert corpus.kb.url(corpus.kb.row("Kristiania")) == "https://en.wikipedia.org/wiki/Oslo"


def test_aliases(corpus: Corpus) -> None:
    assert corpus.senses("Tiger City") == {"Oslo": 1}
    assert corpus.senses("Christiania") == {"Oslo": 0}
    assert corpus.senses("Mercury") == {"Mercury_(planet)": 1, "Hermes": 0}
    assert corpus.kb.senses("Mercury").sources.tolist() == [
        AliasSource.LINK | AliasSource.TITLE | AliasSource.DISAMBIGUATION,
        AliasSource.DISAMBIGUATION,
    ]


def test_articles_record_exactly_what_they_added_to_the_counts(corpus: Corpus) -> None:
    counted: Counter[str] = Counter()
    for text, entity, n_uses in (entry for doc in corpus.docs for entry in doc.user_data[COUNTED_KEY]):
        assert corpus.senses(text)[entity] == n_uses
        counted[entity] += n_uses
    assert [counted[key] for key in corpus.entities()] == corpus.kb.link_counts.tolist()


def test_the_manifest_accounts_for_every_page_and_link(corpus: Corpus) -> None:
    manifest = corpus.manifest
    assert (manifest["kb"], manifest["language"]) == (corpus.kb.identity, "en")
    assert manifest["pages"] == {
        "article": 3,
        "disambiguation": 1,
        "empty": 1,
        "other_namespace": 1,
        "redirect": 4,
    }
    assert manifest["dropped_redirects"] == {"loop": 2}
    assert manifest["links"] == {
        "counted": 5,
        "to_a_cut_entity": 0,
        "to_a_disambiguation_page": 1,
        "to_a_dropped_redirect": 1,
    }


@pytest.mark.parametrize(
    ("extra", "whole", "expected"),
    [
        ([MAIN_PAGE], None, "NIL"),
        ([MAIN_PAGE, redirect("Roma", "Rome")], None, "Atlantis"),
        ([MAIN_PAGE], False, "Atlantis"),
        ([], True, "NIL"),
    ],
)
def test_links_to_missing_pages(tmp_path: Path, extra: list[str], whole: bool | None, expected: str) -> None:
    corpus = converted(tmp_path, PAGES + extra, whole=whole)
    assert ("Atlantis", expected) in mentions(corpus.doc("Guide"))
    assert ("Atlantis" in corpus.entities()) == (expected != "NIL") != corpus.manifest["coverage"]["is_whole"]


@pytest.mark.parametrize(
    ("settings", "keys"),
    [
        ({"min_links": 1}, ["Oslo", "Atlantis", "Mercury_(planet)"]),
        ({"max_entities": 2}, ["Oslo", "Atlantis"]),
    ],
)
def test_cutting_by_link_count(tmp_path: Path, settings: dict[str, Any], keys: list[str]) -> None:
    assert converted(tmp_path, PAGES, **settings).entities() == keys


def test_cutting_to_a_list(tmp_path: Path) -> None:
    listed = tmp_path / "list.txt"
    listed.write_text('christiania\r\n\r\n"Nowhere, Ohio"\r\nhttps://en.wikipedia.org/wiki/Hermes', "utf-16")
    corpus = converted(tmp_path, PAGES, entities=listed)
    assert corpus.entities() == ["Oslo", "Hermes"]
    assert corpus.manifest["entities"]["first_not_found"] == ['"Nowhere, Ohio"']
    assert mentions(corpus.doc("Oslo")) == [("Mercury", "NIL")]
    assert corpus.doc("Oslo").user_data[COUNTED_KEY] == ()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("\n", "lists no entities"), ("A\n{B}", "line 2"), ("Nowhere", "None of the dump's 5")],
)
def test_a_useless_list_is_refused(tmp_path: Path, text: str, cause: str) -> None:
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(UserError, match=cause):
        converted(tmp_path, PAGES, entities=tmp_path / "list.txt")


def test_sql_tables_give_ids_disambiguation_pages_and_missing_redirects(tmp_path: Path) -> None:
    write_dump(
        tmp_path / "w.xml", [page("Oslo", "Near [[Roma]].", page_id=1), page("O", "* [[Oslo]]", page_id=2)]
    )
    properties = (
        "(1,'wikibase_item','Q585',NULL),(2,'disambiguation','',NULL),(4,'wikibase_item','Q220',NULL)"
    )
    write_sql(tmp_path / "w-page_props.sql", "page_props", properties)
    write_sql(tmp_path / "w-page.sql", "page", "(3,0,'Roma',1,0),(4,0,'Rome',0,0)")
    write_sql(tmp_path / "w-redirect.sql", "redirect", "(3,0,'Rome','','')")
    convert_wikipedia([tmp_path], tmp_path / "corpus")
    corpus = read_corpus(tmp_path / "corpus")
    assert {key: corpus.kb.qid(row) for row, key in enumerate(corpus.entities())} == {
        "Rome": "Q220",
        "Oslo": "Q585",
    }
    assert corpus.senses("O") == {"Oslo": 0}


def test_a_redirect_to_a_section_is_a_name_but_no_id(tmp_path: Path) -> None:
    to_section = page_of("Frogner", '<redirect title="Oslo" />' + revision("#REDIRECT [[Oslo#West]]"))
    pages = [page("Oslo", "A city."), to_section, redirect("Frogn", "Frogner"), redirect("Aslo", "Oslo")]
    convert_wikipedia([write_dump(tmp_path / "w.xml", pages)], tmp_path / "corpus")
    corpus = read_corpus(tmp_path / "corpus")
    assert [key for key, _ in corpus.kb.redirects()] == ["Aslo"] and corpus.senses("Frogner") == {"Oslo": 0}


def test_a_page_in_two_files_counts_once_at_its_newest(tmp_path: Path) -> None:
    write_dump(tmp_path / "1.xml", [page_of("A", revision("In [[Rome]].", "2021-01-01T00:00:00Z"))])
    write_dump(tmp_path / "2.xml", [page("A", "In [[Oslo]].")])
    convert_wikipedia([tmp_path], tmp_path / "corpus")
    corpus = read_corpus(tmp_path / "corpus")
    assert ([doc.text for doc in corpus.docs], corpus.entities()) == (["In Rome."], ["Rome", "A"])
    assert corpus.manifest["pages"] == {"article": 1, "superseded": 1}


def test_oversized_and_deeply_nested_pages_are_skipped_and_counted(tmp_path: Path) -> None:
    pages = [
        page("Huge", "x" * (MAX_PAGE_LENGTH + 1)),
        page("Deep", "{{a|" * 50 + "}}" * 50),
        page("NIL", "Fine."),
    ]
    corpus = converted(tmp_path, pages)
    assert corpus.manifest["pages"] == {"article": 1, "oversized": 1, "too_deeply_nested": 1}
    assert corpus.entities() == ["Deep", "Huge", "NIL_"]
