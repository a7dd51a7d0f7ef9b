import pytest

from spacy_el.kb.names import fold, in_normal_form, qid_of, without_qualifier


@pytest.mark.parametrize(
    ("name", "folded"),
    [
        ("Lloyd’s", "lloyd"),
        ("BRUSSELS", "brussels"),
        ("U.S.", "us"),
        ("Café", "cafe"),
        ("Cafe\u0301", "cafe"),
        ("İstanbul", "istanbul"),
        ("Tromsø", "tromso"),
        (" Rolls–Royce\u200b ", "rolls royce"),
        ("C++", "c++"),
        ("!!!", "!!!"),
        ("दिल्ली", "दिल्ली"),
        (" ", ""),
    ],
)
def test_fold(name: str, folded: str) -> None:
    assert fold(name) == folded


@pytest.mark.parametrize(
    ("title", "name"),
    [("Mercury (planet)", "Mercury"), ("Paris, Texas", "Paris"), ("(Untitled)", "(Untitled)")],
)
def test_without_qualifier(title: str, name: str) -> None:
    assert without_qualifier(title) == name


def test_ascii_names_fold_as_others_do() -> None:
    # A soft hyphen is dropped, but takes a name off the quick way.
    for code in range(128):
        for name in (f"A{chr(code)}s b", f"{chr(code)}Z {chr(code)}"):
            assert fold(name) == fold(name + "\u00ad")


def test_a_wikidata_id_is_read_in_each_of_its_forms():
    forms = ["Q42", "q42", "wd:Q42", "wikidata:Q42", "http://wikidata.org/entity/Q42", "Q042", "Q42x", "42"]
    assert [qid_of(form) for form in forms] == [42] * 5 + [0] * 3


def test_only_an_endless_run_of_marks_is_cut_before_it_is_sorted():
    assert in_normal_form("NFD", "é" * 200) == "e\u0301" * 200
    assert (
        in_normal_form("NFD", "o" + "\u0301\u0316" * 20_000 + "k")
        == "o" + "\u0316" * 50 + "\u0301" * 50 + "k"
    )
