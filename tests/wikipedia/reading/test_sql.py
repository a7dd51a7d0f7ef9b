from pathlib import Path

import pytest

from spacy_el.errors import UserError
from spacy_el.wikipedia.dump.sql import table_rows
from tests.dumps import write_sql

PROPERTIES = [
    r"(1,'displaytitle','x\'),(9,\'wikibase_item\',\'Q9\\',NULL)",
    "(1,'wikibase_item','Q64',NULL)",
    "(2,'disambiguation','',NULL)",
]


@pytest.mark.parametrize("rows", [",".join(PROPERTIES), "\n" + ",\n".join(PROPERTIES)])
def test_properties_on_one_line_or_many(tmp_path: Path, rows: str) -> None:
    path = write_sql(tmp_path / "t", "page_props", rows)
    assert list(table_rows(path, "page_props")) == [(1, "", 0, 64), (2, "", 2, 0)]


def test_pages_with_and_without_the_restrictions_column(tmp_path: Path) -> None:
    path = write_sql(
        tmp_path / "t", "page", r"(1,0,'Lloyd\'s_(é)','',0,1,NULL),(2,0,'B',1,0,'x'),(3,1,'C',0,0)"
    )
    assert [row[:3] for row in table_rows(path, "page")] == [(1, "Lloyd's_(é)", False), (2, "B", True)]


def test_redirects_elsewhere_are_left_out(tmp_path: Path) -> None:
    path = write_sql(
        tmp_path / "t", "redirect", "(1,0,'A','',''),(2,0,'B','fr',''),(3,4,'C','',''),(4,0,'D',NULL,NULL)"
    )
    assert [row[:3] for row in table_rows(path, "redirect")] == [(1, "A", False), (4, "D", False)]


def test_a_title_that_looks_like_a_row_is_only_a_title(tmp_path: Path) -> None:
    rest = "0,0,0.5,'20231029135708',NULL,7,2000,'wikitext',NULL"
    path = write_sql(tmp_path / "t", "page", f"(1,1,'A(7,0,',{rest}),(2,0,'B(8,0,',{rest}),(3,0,'C;',{rest})")
    assert [row[:3] for row in table_rows(path, "page")] == [(2, "B(8,0,", False), (3, "C;", False)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "not an SQL dump"), ("INSERT INTO `page_props` VALUES (1,'a','b',NULL),(2,'wiki", "is truncated")],
)
def test_bad_files(tmp_path: Path, text: str, cause: str) -> None:
    (tmp_path / "t").write_text(text)
    with pytest.raises(UserError, match=cause):
        list(table_rows(tmp_path / "t", "page_props"))
