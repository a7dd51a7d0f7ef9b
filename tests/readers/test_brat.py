import pytest
import spacy

from spacy_el.convert.gold_docs import gold_mentions
from spacy_el.convert.gold_files import read_gold
from spacy_el.errors import UserError
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from spacy_el.readers.brat import read_brat
from spacy_el.readers.problems import Problems
from tests.cli.in_process import spacy_el
from tests.readers.saved_files import saved

TEXT = "Café Zed\nopened in New\nYork, Oslo and Bø."
ANN = """T1\tORG 0 8\tCafé Zed
N1\tReference T1 Shop:C17\tZed
T2\tOpening 9 15\topened
E1\tOpening:T2 Agent:T1
N2\tReference T3 Wikipedia:645042\tNew York City
T3\tLOC 19 22;23 27\tNew York
T4\tLOC 29 33\tOslo
N3\tReference Annotation:T4 Referent:Wikidata:Q585
T5\tLOC 38 40\tBø
R1\tIn Arg1:T1 Arg2:T3\t
A1\tSure T1
*\tEquiv T4 T5
#1\tAnnotatorNotes T5\ta town
"""
MENTIONS = [
    (0, 8, "Shop:C17", "ORG"),
    (19, 27, "New_York_City", "LOC"),
    (29, 33, "Q585", "LOC"),
    (38, 40, "", "LOC"),
]


def folder(tmp_path, ann=ANN, text=TEXT, form="clean"):
    saved(tmp_path / "in/a.txt", text)
    return saved(tmp_path / "in/a.ann", ann, form).parent


@pytest.mark.parametrize("form", ["clean", "crlf", "bom", "windows-1252"])
@pytest.mark.parametrize("name", ["", "a.ann", "a.txt"])
def test_spans_take_their_normalisations(tmp_path, form, name):
    texts = read_brat(folder(tmp_path, form=form) / name, problems := Problems())
    assert list(texts) == [AnnotatedText("a", TEXT, tuple(AnnotatedSpan(*mention) for mention in MENTIONS))]
    assert not problems.by_outcome


def test_a_text_that_git_gave_other_line_ends(tmp_path):
    (text,) = read_brat(folder(tmp_path, text=TEXT.replace("\n", "\r\n")), Problems())
    assert [text.text[start:end] for start, end, *_ in text.mentions] == [
        "Café Zed",
        "New\r\nYork",
        "Oslo",
        "Bø",
    ]


def test_no_unread_name_is_taught_as_none(tmp_path):
    path = folder(tmp_path, ANN + "T6\tLOC 19 22;29 33\tNew Oslo\n")
    saved(path / "b.txt", TEXT)
    saved(path / "b.ann", "")
    (text,) = read_brat(path, problems := Problems())
    assert len(text.mentions) == 4 and not text.exhaustive and len(problems.by_outcome) == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("T6 LOC 0 4 Café", "line 14 is not a line of brat"),
        ("N4\tReference T5 585\tBø", "line 14 is not a line of brat"),
        ("N4\tReference T9 Shop:1\tBø", "line 14 normalises T9"),
        ("T1\tLOC 0 4\tCafé", "two spans one id"),
    ],
)
def test_a_malformed_line_is_refused(tmp_path, line, message):
    with pytest.raises(UserError, match=message):
        list(read_brat(folder(tmp_path, ANN + line), Problems()))


def test_a_missing_text_is_refused(tmp_path):
    with pytest.raises(UserError, match="has no a.txt"):
        list(read_brat(saved(tmp_path / "a.ann", ANN), Problems()))


@pytest.mark.parametrize("key", ["C17", "Shop:C17"])
def test_ids_are_spelt_as_in_the_list(tmp_path, key):
    path, nlp = folder(tmp_path), spacy.blank("xx")
    entities = saved(tmp_path / "list.csv", f"id,name\n{key},Zed\n")
    assert not spacy_el("convert", "brat", path, "--entities", entities, "-o", tmp_path / "out").failed
    (doc,) = read_gold(tmp_path / "out", nlp, Problems())
    assert gold_mentions(doc) == [(0, 8, key, "ORG"), *MENTIONS[1:]]


def test_an_id_loses_a_prefix_that_the_pipeline_lacks(trained_path, tmp_path):
    ann = "T1\tLOC 0 5\tParis\nN1\tReference T1 Towns:Paris,_Texas\tP\n"
    path = folder(tmp_path, ann + "T2\tLOC 6 8\tBø\nN2\tReference T2 Towns:9\tB", "Paris Bø")
    (doc,) = read_gold(path, spacy.load(trained_path), Problems())
    assert [span.kb_id_ for span in doc.ents] == ["Paris,_Texas", "Towns:9"]
