import gzip

import pytest

from spacy_el.errors import UserError
from spacy_el.kb.records import NO_ENTITY, Site
from spacy_el.wikipedia.dump import sql, streams
from spacy_el.wikipedia.tables import drafting
from spacy_el.wikipedia.tables.table_files import TableFiles, find_tables, is_table
from tests.dumps import REAL_DUMPS, needs_real_dumps
from tests.wiki_tables import ARTICLES, write_tables


@pytest.fixture
def read(tmp_path_factory):
    def run(folder, n_workers=1):
        files = find_tables(filter(is_table, folder.iterdir()))
        draft, clicks = drafting.read_tables(files, tmp_path_factory.mktemp("work"), n_workers)
        return draft.finish(), clicks

    return run


def test_articles_become_entities_and_redirects_their_names(read, tmp_path):
    kb, clicks = read(write_tables(tmp_path))
    oslo = kb.row("Oslo")
    assert (len(kb), kb.qid(oslo), kb.description(oslo)) == (7, "Q585", "Capital of Norway")
    assert (kb.aliases(oslo), kb.row("Christiania")) == (["Christiania", "Kristiania"], oslo)
    assert kb.url(kb.row("Lloyd's_of_London")) == "https://en.wikipedia.org/wiki/Lloyd%27s"
    assert [kb.key(row) for row in kb.senses("paris").rows] == ["Paris", "Paris,_Texas"]
    assert {kb.row(key) for key in ("Mercury", "Hg", "Nowhere", "NIL")} == {NO_ENTITY}
    assert set(kb.parts["disambiguations"]) == {"Mercury", "Hg"}
    assert clicks.parts["views"][[kb.row("Paris"), kb.row("NIL_")]].tolist() == [9060, 20]
    links = zip(*(map(kb.key, clicks.parts[name]) for name in ("sources", "targets")), strict=True)
    assert list(links) == [("Emmanuel_Macron", "Paris"), ("Emmanuel_Macron", "Emmanuel_Macron")]


def test_without_a_clickstream_popularity_comes_from_length_and_redirects(read, tmp_path):
    kb, _ = read(write_tables(tmp_path, clickstream=False))
    assert kb.popularity[[kb.row("Oslo"), kb.row("Paris")]].tolist() == [6, 2]


@pytest.mark.parametrize(
    ("wiki", "site"),
    [
        ("simplewiki", Site("en", "https://simple.wikipedia.org/wiki/")),
        ("zh_yuewiki", Site("zh-yue", "https://zh-yue.wikipedia.org/wiki/")),
        ("dewikivoyage", Site("de", "https://de.wikivoyage.org/wiki/")),
        ("frwikiversity", Site("fr", "https://fr.wikiversity.org/wiki/")),
        ("intranet", Site()),
    ],
)
def test_sites(wiki, site):
    assert TableFiles(wiki, {}, ()).site == site


@pytest.mark.parametrize("name", ["page.sql", "page_props.sql", "redirect.sql", "11.tsv"])
@pytest.mark.parametrize("is_unpacked", [False, True])
def test_truncated_tables_are_refused(read, tmp_path, name, is_unpacked):
    (path,) = write_tables(tmp_path).glob(f"*-{name}.gz")
    if is_unpacked:
        # Between two statements, or within the last number.
        text = gzip.decompress(path.read_bytes())
        path.with_suffix("").write_bytes(text.partition(b"-- Dump completed")[0].removesuffix(b"0\n"))
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match=f"{name}(.gz)? is truncated"):
        read(tmp_path)


def test_wrong_sets_of_tables_are_refused(read, tmp_path):
    english, german = write_tables(tmp_path / "en"), write_tables(tmp_path / "de", "dewiki")
    redirects = english / "enwiki-20231101-redirect.sql.gz"
    redirects.rename(unfinished := english / f"{redirects.name}.partial")
    with pytest.raises(UserError, match="unfinished download"):
        read(english)
    unfinished.unlink()
    with pytest.raises(UserError, match="no redirect table"):
        read(english)
    (german / "dewiki-20231101-redirect.sql.gz").rename(redirects)
    with pytest.raises(UserError, match="is of enwiki, but .*redirect.sql.gz is of dewiki"):
        read(english)


@needs_real_dumps
def test_real_tables(read):
    kb, _ = read(REAL_DUMPS / "enwiki-20210701-with-sql")
    row = kb.row("Gandalf")
    assert (len(kb), kb.qid(row), kb.popularity[row] >= 56) == (10, "Q177499", True)
    assert kb.description(row) == "Fictional character created by J. R. R. Tolkien"


def test_workers_small_blocks_and_several_tries_change_nothing(read, tmp_path, monkeypatch):
    def contents(kb, clicks):
        entities = [(kb.entity(row), kb.aliases(row)) for row in range(len(kb))]
        senses = {name: sorted(kb.senses(name).rows) for name, _ in kb.alias_lexicon.items()}
        return entities, senses, sorted(kb.redirects()), clicks.identity

    expected = contents(*read(write_tables(tmp_path)))
    for path in tmp_path.glob("*.sql.gz"):
        path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()).replace(b"),(", b"),\r\n(")))
    monkeypatch.setattr(streams, "_BLOCK_SIZE", 30)
    monkeypatch.setattr(sql, "BLOCK_SIZE", 30)
    monkeypatch.setattr(drafting, "MAX_TITLES_OF_TRIE", 3)
    monkeypatch.setattr(drafting, "MIN_BYTES_FOR_WORKERS", 0)
    assert contents(*read(tmp_path)) == contents(*read(tmp_path, n_workers=2)) == expected


@pytest.mark.parametrize(
    ("title", "written"),
    [
        ('"Weird_Al"_Yankovic', r'"\"Weird_Al\"_Yankovic"'),
        ('"Weird_Al"_Yankovic', '"Weird_Al"_Yankovic'),
        ('"Heroes"', r'"\"Heroes\""'),
        ('"Heroes"', '"Heroes"'),
        (r"AC\DC", r"AC\DC"),
        (r'A\B_"C"', r'"A\\B_\"C\""'),
    ],
)
def test_titles_in_the_clickstream_may_be_quoted_or_not(read, tmp_path, title, written):
    write_tables(tmp_path, clickstream=False, articles=ARTICLES | {title: (0, 0, ""), "Heroes": (0, 0, "")})
    (tmp_path / "clickstream.tsv").write_text(f"Oslo\t{written}\tlink\t30\n{written}\tParis\tlink\t10\n")
    kb, clicks = read(tmp_path)
    assert kb.popularity[kb.row(title)] == 30 and kb.row(title) in clicks.parts["sources"]


def test_a_redirect_to_a_section_is_a_name_of_the_article_or_an_entity_but_never_its_id(read, tmp_path):
    redirects = {
        "Montmartre": "Paris#Hills",
        "La_Butte": "Montmartre",
        "Marais": "Paris#It's_old",
        "Old": "Marais",
    }
    write_tables(tmp_path, articles=ARTICLES | {"Montmartre": (0, 187840, "Hill")}, redirects=redirects)
    kb, _ = read(tmp_path)
    hill = kb.row("Montmartre")
    assert (kb.key(hill), kb.qid(hill), kb.row("La_Butte")) == ("Montmartre", "Q187840", hill)
    for name in ("Marais", "Old"):
        assert kb.row(name) == NO_ENTITY and kb.senses(name).rows.tolist() == [kb.row("Paris")]


@pytest.mark.parametrize(("title", "qid"), [("Main_Page", 0), ("Portada", 5296)])
def test_the_main_page_is_no_entity(read, tmp_path, title, qid):
    kb, _ = read(write_tables(tmp_path, articles=ARTICLES | {title: (9, qid, "")}, redirects={"Home": title}))
    assert kb.row(title) == kb.row("Home") == NO_ENTITY


def test_chains_of_redirects_are_followed_and_loops_lead_nowhere(read, tmp_path):
    chain = {f"Hop{number}": f"Hop{number + 1}" for number in range(50)} | {"Hop50": "Oslo"}
    kb, _ = read(write_tables(tmp_path, redirects=chain | {"Hen": "Egg", "Egg": "Hen", "Self": "Self"}))
    assert {kb.row(key) for key in chain} == {kb.row("Oslo")}
    assert {kb.row(key) for key in ("Hen", "Egg", "Self")} == {NO_ENTITY}


def test_clicks_go_to_the_page_of_that_title_or_its_target(read, tmp_path):
    write_tables(tmp_path, clickstream=False)
    # Q585 is no page here, but is Oslo's Wikidata id.
    rows = ["other-search\tQ585\texternal\t500", "Gone\tOslo\tlink\t20", "Paris\tChristiania\tlink\t10"]
    (tmp_path / "clickstream.tsv").write_text("\n".join(rows) + "\n")
    kb, clicks = read(tmp_path)
    assert kb.popularity[kb.row("Oslo")] == 30 and set(clicks.parts["sources"]) == {kb.row("Paris")}


@pytest.mark.parametrize("redirect", [{"Twin": "Oslo"}, {}])
def test_a_title_that_stands_twice_is_that_of_its_first_article(read, tmp_path, redirect):
    write_tables(tmp_path, articles=ARTICLES | {"Twin": (0, 0, "")}, redirects=redirect | {"Paname": "Paris"})
    (path,) = tmp_path.glob("*-page.sql.gz")
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()).replace(b"'Twin'", b"'Paris'")))
    kb, _ = read(tmp_path)
    assert [key for key, _ in kb.redirects()] == ["Paname"] and kb.key(kb.row("Paname")) == "Paris"
    assert kb.popularity[kb.row("Paris")] == 9060
