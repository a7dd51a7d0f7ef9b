"""A list's entries are joined to their articles, reported, corrected and kept."""

import csv
import shutil

import numpy as np
import pytest
import spacy

from spacy_el import match_names
from spacy_el.catalog.counting import carry_profiles
from spacy_el.catalog.join_evidence import Articles
from spacy_el.catalog.join_scores import MIN_SURE, guess_articles
from spacy_el.kb.build import build_kb, subset_kb
from spacy_el.kb.columns import places_among
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import Entity
from spacy_el.pipeline import FACTORY
from spacy_el.pipeline.weights import STARTER, load_weights
from tests.cli.in_process import spacy_el
from tests.linking.lists import links_in
from tests.readers.saved_files import saved

LIST = """id,name,description
MSFT,MICROSOFT CORP,Software
AAPL,Apple Inc.,Consumer electronics
IBM-N,International Business Machines,Computers and consulting
GOOG,Alphabet Inc. (Class C),Internet company
GOOGL,Alphabet Inc. (Class A),Internet company
s1,Mercury,Our payroll system
e1,"Jordan, Michael",Accountant
-q,Quenlor Tools,
0042,Vexmor Labs,
"""
NAMES = (
    "Microsoft",
    "Apple",
    "IBM",
    "Alphabet",
    "Mercury",
    "Michael Jordan",
    "Intel",
    "Boeing",
    "Torrington",
    "Cook",
)
SURNAMES = ("Quellin", "Marrow", "Thrandle", "Wimbrel", "Olthwaite")
JOINED = {"MSFT": "Microsoft", "AAPL": "Apple_Inc."}


def run(*arguments):
    finished = spacy_el(*arguments)
    assert not finished.failed, finished.err
    return finished


def report(folder):
    with open(folder / "joins.csv", encoding="utf-8-sig", newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def joined(folder):
    return {key: row["article"] for key, row in report(folder).items() if row["article"]}


def pipeline(kb):
    nlp = spacy.blank("en")
    nlp.add_pipe(FACTORY, config={"kb": str(kb)})
    return nlp


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A few of the starter's articles, the list, and what is built from the two."""
    folder, starter = tmp_path_factory.mktemp("joining"), load_weights(STARTER, FACTORY, "en")
    whole = starter.catalog.kb
    rows = np.unique(np.concatenate([whole.senses(name).rows for name in NAMES]))
    kb, counted = subset_kb(whole, rows), [(starter.catalog.profiles, places_among(rows, len(whole)))]
    kb.save(folder / "wiki")
    carry_profiles(kb, starter.topic_space, starter.network.tokenizer, counted).save(folder / "wiki/profiles")
    paths = folder / "wiki", saved(folder / "list.csv", LIST)
    run("kb", "build", *paths, "-o", folder / "kb")
    return paths


@pytest.fixture
def built(sources, tmp_path):
    return shutil.copytree(sources[0].parent / "kb", tmp_path / "kb")


def test_only_sure_entries_are_joined(built):
    assert joined(built) == JOINED
    assert (report(built)["IBM-N"]["status"], report(built)["IBM-N"]["suggestions"]) == ("doubtful", "IBM")
    for key in ("GOOG", "GOOGL"):
        assert (report(built)[key]["status"], report(built)[key]["suggestions"]) == (
            "contested",
            "Alphabet_Inc.",
        )


def test_neither_a_famous_list_nor_a_chance_word_joins_an_entry_that_is_unlike_the_others():
    starter = load_weights(STARTER, FACTORY, "en")
    names = [f"{first} {last}" for first in ("Dana", "Ivo", "Mira", "Olen", "Tessa") for last in SURNAMES]
    pages = [Entity(name.replace(" ", "_"), description="English footballer") for name in names]
    entries = [Entity(f"e{n}", name=name, description="footballer") for n, name in enumerate(names)]
    minister = "American lawyer and politician, United States Secretary of Housing and Urban Development"
    pages[0], entries[0] = (
        pages[0]._replace(description=minister),
        entries[0]._replace(description="urban planner"),
    )
    articles = Articles(build_kb(pages), [], starter.topic_space, starter.network.tokenizer)
    planner, *players = (guesses[0].probability for guesses in guess_articles(articles, entries))
    assert planner <= 0.5 and min(players) >= MIN_SURE


def test_every_name_of_a_joined_entity_gives_the_users_id(built):
    doc = pipeline(built)("Microsoft (MSFT) sold software to Apple Computer.")
    assert [ent.kb_id_ for ent in doc.ents] == ["MSFT", "MSFT", "AAPL"]
    first = doc.ents[0]._
    assert (first.el_custom_ids, first.el_name) == (["MSFT"], "MICROSOFT CORP")
    assert first.el_url == "https://en.wikipedia.org/wiki/Microsoft"


def test_joined_articles_lend_the_other_entries_no_popularity(built):
    catalog = pipeline(built).get_pipe(FACTORY)._linker.catalog
    _, is_known = catalog.listed.popularity(np.array([catalog.row("AAPL"), catalog.row("0042")]))
    assert is_known.tolist() == [True, False]


def test_corrections_in_the_report_outlast_it(sources, built):
    text = (built / "joins.csv").read_text(encoding="utf-8")
    text = text.replace(",Microsoft,joined", ",,joined").replace(",,contested", ",Alphabet Inc.,contested", 1)
    (built / "joins.csv").write_text(text + "'-q,,,Boeing,,,\n", encoding="utf-8")
    for _ in range(2):
        run("kb", "build", *sources, "-o", built)
        kb = KnowledgeBase.open(built)
        assert [kb.canonical(title) for title in ("Microsoft", "Boeing", "Apple_Inc.")] == [
            "Microsoft",
            "-q",
            "AAPL",
        ]
        assert kb.canonical("Alphabet_Inc.") in ("GOOG", "GOOGL")
        assert report(built)["MSFT"]["status"] == "apart"
        (built / "joins.csv").unlink()


def test_a_spreadsheet_loses_no_correction(sources, built):
    for row, message in (
        ("4.2E+01,Intel,", 'no entry has the id "4.2E+01"'),
        ("s1,,doubtful?", "the status"),
    ):
        saved(built / "joins.csv", f"id,article,status\n{row}\n")
        refused = spacy_el("kb", "build", *sources, "-o", built)
        assert refused.failed and f"line 2: {message}" in refused.err
    saved(built / "joins.csv", "id,article\n42,Intel\n")
    run("kb", "build", *sources, "-o", built)
    assert joined(built) == JOINED | {"0042": "Intel"}


def test_a_match_has_the_users_id_and_name(built, tmp_path):
    nlp = pipeline(built)
    nlp.get_pipe(FACTORY).add_entity("-q", name="Quenlor Machines")
    nlp.to_disk(tmp_path / "shop")
    matches = match_names(["Microsoft", "Quenlor Machines"], tmp_path / "shop")
    assert [(match["match_id"], match["match_name"]) for match in matches] == [
        ("MSFT", "MICROSOFT CORP"),
        ("-q", "Quenlor Machines"),
    ]


def test_joining_stays_off(sources, built):
    for options in (["--no-join"], []):
        run("kb", "build", *sources, "-o", built, *options)
        assert KnowledgeBase.open(built).canonical("Microsoft") == "Microsoft"
        assert not (built / "joins.csv").exists()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("s1,No such page", 'line 2: the knowledge base has no article "No such page"'),
        ("GOOG,Alphabet_Inc.\nGOOGL,Alphabet_Inc.", "would both be"),
        ("s1,Intel\ns1,Boeing", "another article in an earlier row"),
    ],
)
def test_a_wrong_correction_is_refused(sources, built, tmp_path, rows, message):
    corrections = saved(tmp_path / "mine.csv", f"id,article\n{rows}\n")
    finished = spacy_el("kb", "build", *sources, "-o", built, "--joins", corrections)
    assert finished.failed and message in finished.err
    assert joined(built) == JOINED


def test_a_built_folder_keeps_its_joins_as_a_source(built, tmp_path):
    more = saved(tmp_path / "more.csv", "id,name,description\nv1,Microsoft,Software company\nMSFT,MS,\n")
    run("kb", "build", built, more, "-o", built)
    kb = KnowledgeBase.open(built)
    assert (kb.canonical("Microsoft"), kb.title(kb.row("MSFT")), kb.canonical("v1")) == ("MSFT", "MS", "v1")
    assert report(built)["v1"]["status"] == "contested"


def test_an_update_keeps_joins_corrections_and_edits(built, tmp_path):
    nlp, shop = pipeline(built), tmp_path / "shop"
    nlp.get_pipe(FACTORY).add_alias("MSFT", "Redmond Giant")
    nlp.to_disk(shop)
    newer = LIST.replace("AAPL,Apple Inc.,Consumer electronics", "INTC,Intel Corp.,Semiconductors")
    update = "entities", "update", shop, saved(tmp_path / "list.csv", newer), "-o", shop
    finished = run(*update, "--joins", saved(tmp_path / "mine.csv", "id,article\nIBM-N,IBM\nINTC,\n"))
    assert "departed: 1, such as 'AAPL'" in finished.out and "renamed" not in finished.out
    run(*update)
    assert joined(shop) == {"MSFT": "Microsoft", "IBM-N": "IBM"}
    linker = spacy.load(shop).get_pipe(FACTORY)
    entities = [linker.get_entity(title) for title in ("Microsoft", "Intel", "IBM", "Apple_Inc.")]
    assert [entity.key for entity in entities] == ["MSFT", "Intel", "IBM-N", "Apple_Inc."]
    assert "Redmond Giant" in entities[0].aliases and entities[3].name == "Apple Inc."


def test_a_joined_entry_competes_with_its_listed_namesakes_on_equal_terms(sources, tmp_path):
    states = "Connecticut", "Wyoming", "Nevada"
    rows = [f'{state},Torrington,"Town in {state}, United States"\n' for state in states]
    towns = saved(tmp_path / "towns.csv", "".join(["id,name,description\n", *rows]))
    run("kb", "build", sources[0], towns, "-o", tmp_path / "kb")
    assert joined(tmp_path / "kb") == {"Connecticut": "Torrington,_Connecticut"}
    docs = pipeline(tmp_path / "kb").pipe(
        f"He left Torrington for another part of {state}." for state in states
    )
    assert tuple(doc.ents[0].kb_id_ for doc in docs) == states


def test_the_text_decides_whether_a_joined_article_is_meant(sources, tmp_path):
    sailors = saved(tmp_path / "sailors.csv", "id,name,aliases\nJames_Cook,James Cook,Cook\n")
    run("kb", "build", sources[0], sailors, "-o", tmp_path / "kb")
    nlp = pipeline(tmp_path / "kb")
    assert links_in(nlp, "Our plumber, Mr. [Cook], fixed the sink.") == {}
    assert links_in(nlp, "Captain [Cook] sailed the Endeavour to Australia.") == {"Cook": "James_Cook"}


@pytest.fixture(scope="module")
def with_firms(tmp_path_factory):
    """On the whole starter, because among a few articles the scorer never doubts a name."""
    folder = tmp_path_factory.mktemp("firms")
    rows = "id,name,aliases,same_as\nm1,Maersk,,Maersk\nm2,R.S.C. Anderlecht,Anderlecht,R.S.C._Anderlecht\n"
    run(
        "kb",
        "build",
        saved(folder / "firms.csv", rows),
        "--base",
        "starter",
        "--no-join",
        "-o",
        folder / "kb",
    )
    return pipeline(folder / "kb")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Invoice from Maersk is overdue.", "Maersk"),
        ("[Maersk] ships containers.", "Maersk"),
        ("Maersk said he would come.", "Maersk"),
        ("He was born in Anderlecht, Belgium.", "Anderlecht"),
    ],
)
def test_a_joined_distinctive_name_is_never_nil_and_takes_no_other_articles_link(with_firms, text, name):
    assert links_in(with_firms, text).get(name) == name
