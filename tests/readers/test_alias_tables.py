from pathlib import Path

import pytest

from spacy_el.errors import UserError
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.readers.alias_tables import open_alias_table, read_aliases
from tests.readers.saved_files import DATA, every_form, needs_data, saved
from tests.readers.small_sets import write_pprforned

_MEANS = '"Café"\tCaf\\u00e9_\\u0026amp;_Bar\n"Café"\tNaN\n"Ike"\tDwight_&quot;Ike&quot;\n'
_PRIORS = "Café\t1000\t2,0.25,Paris,_Texas\t1,0.75,1984\nRare\t1\t3,0.3,A\t4,0.7,B\nEmpty\t0\n"


def senses(kb: KnowledgeBase, name: str) -> list[tuple[str, int]]:
    found = kb.senses(name)
    return [(kb.key(row), int(count)) for row, count in zip(found.rows, found.counts, strict=True)]


@every_form
def test_yago_means(tmp_path: Path, form: str) -> None:
    kb = open_alias_table(saved(tmp_path / "table", _MEANS, form))
    assert senses(kb, "CAFE") == [("Café_&_Bar", 0), ("NaN", 0)]
    assert senses(kb, "Ike") == [('Dwight_"Ike"', 0)]


@every_form
def test_p_e_m(tmp_path: Path, form: str) -> None:
    kb = open_alias_table(saved(tmp_path / "table", _PRIORS, form))
    assert senses(kb, "Café") == [("1984", 750), ("Paris,_Texas", 250)]
    assert senses(kb, "Rare") == [("B", 70), ("A", 30)]


def test_a_row_holds_counts_or_probabilities_throughout(tmp_path: Path) -> None:
    kb = open_alias_table(
        saved(tmp_path / "t", "Paris\t10\t1,9,Paris\t2,1,Hilton\nA\t2\t3,1,A\t4,1,B\nC\t500\t5,1,C\n")
    )
    assert senses(kb, "Paris") == [("Paris", 9), ("Hilton", 1)]
    assert (sorted(senses(kb, "A")), senses(kb, "C")) == ([("A", 1), ("B", 1)], [("C", 500)])


def test_names_keep_only_their_rows(tmp_path: Path) -> None:
    kb = open_alias_table(saved(tmp_path / "table", _PRIORS), names=["RARE"])
    assert (len(kb), senses(kb, "Rare")) == (2, [("B", 70), ("A", 30)])


def test_a_folder_is_a_knowledge_base(tmp_path: Path) -> None:
    kb = open_alias_table(saved(tmp_path / "table", _MEANS))
    kb.save(tmp_path / "kb")
    assert open_alias_table(tmp_path / "kb").identity == kb.identity
    with pytest.raises(UserError, match="not a complete spacy-el knowledge base"):
        open_alias_table(write_pprforned(tmp_path / "ppr"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (_MEANS + "Oslo\n", "line 4 has 1 tab-separated"),
        (_PRIORS + "Oslo\t5\t1,nan,Oslo\n", "line 4: cannot read '1,nan,Oslo'"),
        (_PRIORS + "Oslo\tmany\t1,1,Oslo\n", "line 4: cannot read 'many'"),
        ("", "is empty"),
    ],
)
def test_a_malformed_row_names_its_line(tmp_path: Path, text: str, message: str) -> None:
    with pytest.raises(UserError, match=message):
        open_alias_table(saved(tmp_path / "table", text))


def test_a_pipe_is_refused_rather_than_read_in_part() -> None:
    with pytest.raises(UserError, match="standard input is a pipe"):
        open_alias_table("-")


@needs_data
def test_the_real_p_e_m_sample() -> None:
    assert senses(open_alias_table(DATA / "benchmarks" / "p_e_m-sample.txt"), "USA")[0][0] == "United_States"


def test_a_table_that_a_spreadsheet_has_saved(tmp_path: Path) -> None:
    path = saved(tmp_path / "pem.tsv", 'Al\t200.0\t"1,0.9,Al,_Ohio"\t"2,0.1,""Weird_Al"""\n')
    assert [alias[:3] for alias in read_aliases(path)] == [("Al", "Al,_Ohio", 180), ("Al", '"Weird_Al"', 20)]
