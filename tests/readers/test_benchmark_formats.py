from collections.abc import Callable, Iterable
from pathlib import Path

import pytest

from spacy_el.errors import UserError
from spacy_el.readers.aida import read_dataset
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.nif import read_nif
from spacy_el.readers.offsets import LEFT_OUT, REPAIRED, SEVERAL
from spacy_el.readers.problems import Problems
from spacy_el.readers.pubtator import REPEATED, read_pubtator
from spacy_el.readers.wned import read_wned
from spacy_el.readers.xml_files import xml_records
from tests.readers.saved_files import DATA, every_form, needs_data, saved

_WNED = """<?xml version="1.0" encoding="UTF-8"?>
<set><document docName="one">
<annotation><mention>Café</mention><wikiName>Café Oslo</wikiName><offset>0</offset><length>4</length>
</annotation>
<annotation><mention>A&amp;B</mention><wikiName/><offset>9</offset><length>7</length></annotation>
</document></set>
"""
_NIF = """@prefix nif: <http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#> .
@prefix its: <http://www.w3.org/2005/11/its/rdf#> .
<urn:d#char=0,12> nif:isString "Café met Zed" .
<urn:d#char=0,4> nif:beginIndex 0; nif:endIndex 4; nif:referenceContext <urn:d#char=0,12>;
  its:taIdentRef <http://de.dbpedia.org/resource/Kaffee>, <http://dbpedia.org/resource/Caf%C3%A9> .
<urn:d#char=9,12> nif:beginIndex "9"; nif:endIndex "12"; nif:referenceContext <urn:d#char=0,12>;
  its:taIdentRef <http://aksw.org/notInWiki> .
<urn:d#char=5,8> nif:beginIndex 5; nif:endIndex 8; nif:referenceContext <urn:d#char=0,12>;
  nif:anchorOf "Rome"; its:taIdentRef <http://dbpedia.org/resource/Rome> .
"""


@every_form
def test_wned(tmp_path: Path, form: str) -> None:
    saved(tmp_path / "RawText" / "one", "Café\nmet A&B today.", "crlf")
    (text,) = read_wned(saved(tmp_path / "set.xml", _WNED, form), problems := Problems())
    mentions = (AnnotatedSpan(0, 4, "Café_Oslo"), AnnotatedSpan(9, 12, "NIL"))
    assert text == AnnotatedText("one", "Café\nmet A&B today.", mentions, exhaustive=False)
    assert f"set.xml, line {6 if form == 'blank-lines' else 5}:" in problems.by_outcome[REPAIRED][0]


def test_wned_reads_nothing_outside_rawtext(tmp_path: Path) -> None:
    saved(tmp_path / "RawText" / "one", "Café")
    path = saved(tmp_path / "set.xml", _WNED.replace('"one"', '"../set.xml"'))
    with pytest.raises(UserError, match="line 2 names the document '../set.xml'"):
        list(read_wned(path, Problems()))


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<!DOCTYPE a [\n<!ENTITY b "c">]><a>&b;</a>', "line 2 declares an XML entity"),
        ("<a>" * 101, "deeper than the limit of 100"),
        ("\n<a>\n<b></a>", "line 3 is not well-formed"),
        ("<a><b/>", "line 1 is not well-formed"),
    ],
)
def test_bad_xml_is_refused(tmp_path: Path, xml: str, message: str) -> None:
    with pytest.raises(UserError, match=message):
        list(xml_records(saved(tmp_path / "a.xml", xml), "b"))


@every_form
def test_nif(tmp_path: Path, form: str) -> None:
    (text,) = read_nif(saved(tmp_path / "set.ttl", _NIF, form), problems := Problems())
    mentions = (AnnotatedSpan(0, 4, "Café"), AnnotatedSpan(9, 12, "NIL"))
    assert text == AnnotatedText("urn:d", "Café met Zed", mentions, exhaustive=False)
    assert f"set.ttl, line {9 if form == 'blank-lines' else 8}:" in problems.by_outcome[LEFT_OUT][0]


@pytest.mark.parametrize(
    "annotation",
    [
        "its:taIdentRef <urn:local:1> . <urn:local:1> owl:sameAs <urn:local:2>, db:Oslo",
        "its:taIdentRef <urn:local:1> . db:Oslo owl:sameAs <urn:local:1>",
        "nif:annotationUnit [ its:taIdentRef db:Bergen; its:taConfidence 0.2 ], "
        "[ its:taIdentRef db:Oslo; its:taConfidence 0.8 ]",
        "nif:annotationUnit <urn:unit> . <urn:unit> its:taIdentRef db:Oslo",
        "its:taIdentRef db:Oslo; nif:annotationUnit [ its:taIdentRef db:Bergen ]",
    ],
)
def test_nif_annotations_may_be_indirect(tmp_path: Path, annotation: str) -> None:
    turtle = _NIF[: _NIF.index("  its:taIdentRef")] + annotation + " .\n"
    prefixes = "PREFIX db: <http://dbpedia.org/resource/>\nPREFIX owl: <http://www.w3.org/2002/07/owl#>\n"
    (text,) = read_nif(saved(tmp_path / "set.ttl", prefixes + turtle), problems := Problems())
    assert (text.mentions, problems) == ((AnnotatedSpan(0, 4, "Oslo"),), Problems())


def test_pubtator(tmp_path: Path) -> None:
    document = (
        '7|t|A "flu" | cold\n7|a|Gout.\n7\t0\t7\tA  flu \tDisease\t D1|-1|D2 \n7\t10\t14\tcold\tDisease\t-1\n'
        "7\t15\t19\tGout\tDisease\tOMIM:3\tGout\n7\tCID\tD1\tD2\n\n"
    )
    path = saved(tmp_path / "set", document * 2 + "8|t|Flu\n8\t0\t3\tFlu\tDisease\n", "crlf")
    first, second = read_pubtator(path, problems := Problems())
    assert first.text == 'A "flu" | cold\nGout.'
    assert [one[:3] for one in first.mentions] == [(0, 7, "D1"), (10, 14, "NIL"), (15, 19, "OMIM:3")]
    assert second == AnnotatedText("8", "Flu", (AnnotatedSpan(0, 3, "", "Disease"),))
    assert list(problems.by_outcome) == [SEVERAL, REPEATED]
    with pytest.raises(UserError, match="line 2 is not ID"):
        list(read_pubtator(saved(path, "8|t|Flu\n9\t0\t3\tFlu\tDisease\n"), Problems()))


@pytest.mark.parametrize(
    "turtle", [_NIF[:200], _NIF[:170], '<a> <b> "\\U00ffffff" .', "<a> <b> " + "[ <c> " * 5000]
)
def test_bad_turtle_is_refused(tmp_path: Path, turtle: str) -> None:
    with pytest.raises(UserError, match=r"set\.ttl"):
        list(read_nif(saved(tmp_path / "set.ttl", turtle), Problems()))


@needs_data
@pytest.mark.parametrize(
    ("read", "name", "n_linked"),
    [
        (read_wned, "msnbc/msnbc.xml", 656),
        (read_wned, "aquaint/aquaint.xml", 727),
        (read_wned, "ace/ace.xml", 257),
        (read_nif, "Reuters-128.ttl", 650),
        (read_jsonl, "zelda-reddit-posts.jsonl", 704),
        (lambda path, _: read_dataset(path), "KORE50.tsv", 144),
    ],
)
def test_real_benchmarks_have_the_published_counts(
    read: Callable[[Path, Problems], Iterable[AnnotatedText]], name: str, n_linked: int
) -> None:
    texts = read(DATA / "benchmarks" / name, Problems())
    assert sum(one.entity != "NIL" for text in texts for one in text.mentions) == n_linked
