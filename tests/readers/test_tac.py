from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_el.errors import UserError
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from spacy_el.readers.problems import Problems
from spacy_el.readers.tac import read_tac
from spacy_el.readers.tac_documents import context_around, find_name, plain_text
from tests.readers.saved_files import DATA, needs_data, saved
from tests.readers.small_sets import write_tac


def test_the_parts_are_found_in_the_ldc_layout(tmp_path: Path) -> None:
    data = read_tac([write_tac(tmp_path)], problems := Problems())
    assert not problems.by_outcome
    assert {name: [text.mentions[0].entity for text in texts] for name, texts in data.splits.items()} == {
        "train": ["Paris", "Paris,_Texas", "Mercury_(planet)", "AT&T", "NIL"],
        "test": ["Mercury_(planet)", "Paris", "NIL"],
    }
    mention = AnnotatedSpan(10, 14, "AT&T", "ORG")
    expected = AnnotatedText("EL4", "People at AT&T won & <BROKEN played.", (mention,), exhaustive=False)
    assert data.splits["train"][3] == expected
    planet = data.entities["E0000003"]
    assert (planet.name, planet.description) == ("Mercury (planet)", "The planet in orbit near the sun.")


def test_a_query_whose_name_is_not_found_is_kept_and_reported(tmp_path: Path) -> None:
    saved(write_tac(tmp_path) / "evaluation/source_documents/NEWS_evaluation.0003.xml", "<DOC>Nobody.</DOC>")
    text = read_tac([tmp_path], problems := Problems()).splits["test"][2]
    assert (text.text, text.mentions[0][:2]) == ("Zed Nobody.", (0, 3))
    assert "queries.xml, line 6: NEWS_evaluation.0003 does not hold the name" in list(problems.lines())[1]


@pytest.mark.parametrize(
    ("name", "message"), [("KB_links.tab", "both have a query EL1"), ("queries.xml", "queries.xml is empty")]
)
def test_an_empty_file_does_not_borrow_another_splits_answers(tmp_path: Path, name, message) -> None:
    (write_tac(tmp_path) / f"training/tac_training_{name}").write_text("")
    with pytest.raises(UserError, match=message):
        read_tac([tmp_path], Problems())


def test_an_offset_chooses_among_occurrences(tmp_path: Path) -> None:
    sgml = "<DOC><DOCID>d</DOCID><TEXT>Rome beat Rome today.</TEXT></DOC>"
    saved(tmp_path / "d.sgm", sgml)
    saved(tmp_path / "links.tab", "q\tE1\tGPE\n")
    query = f'<query id="q"><name>Rome</name><docid>d</docid><beg>{sgml.rindex("Rome")}</beg></query>'
    saved(tmp_path / "queries.xml", f"<kbpentlink>{query}</kbpentlink>")
    assert read_tac([tmp_path], Problems()).splits["queries"][0].mentions == (
        AnnotatedSpan(10, 14, "E1", "GPE"),
    )


def test_missing_parts_are_named(tmp_path: Path) -> None:
    with pytest.raises(UserError, match="LDC2018T16"):
        read_tac([tmp_path], Problems())
    with pytest.raises(UserError, match="No file of links"):
        read_tac([write_tac(tmp_path) / "training" / "tac_training_queries.xml"], Problems())


def test_markup_and_wrapped_lines_leave_plain_text() -> None:
    sgml = '<DOC id="1"><DATETIME>2007</DATETIME><H>\nA &amp; B\n</H><P>New\nYork <a href="x">won</a>.'
    assert plain_text(sgml) == "A & B\nNew York won."


@pytest.mark.parametrize(
    ("text", "span"),
    [("Romeo, ROME, Rome, Rome", (13, 17)), ("Romeo in ROME", (9, 13)), ("Romeo", (0, 4)), ("Oslo", None)],
)
def test_the_first_whole_occurrence_is_taken(text: str, span: tuple[int, int] | None) -> None:
    assert find_name(text, "Rome") == span


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.text("aé東🚀", min_size=1, max_size=20))
def test_context_is_as_much_as_fits_in_256_bytes(piece: str) -> None:
    side = piece * 300
    before, after = context_around(f"{side}X{side}", len(side), len(side) + 1)
    assert side.endswith(before) and side.startswith(after)
    assert len(before.encode()) <= 256 < len(side[-len(before) - 1 :].encode())
    assert len(after.encode()) <= 256 < len(side[: len(after) + 1].encode())


@needs_data
def test_the_later_format_reads_without_documents() -> None:
    (texts,) = read_tac([DATA / "benchmarks" / "tac-toy"], Problems()).splits.values()
    assert (len(texts), sum(text.mentions[0].entity == "NIL" for text in texts)) == (10, 4)
