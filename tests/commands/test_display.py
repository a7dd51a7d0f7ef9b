import csv
import io
import json
import re
from html import unescape

import pytest

from spacy_el.commands.display import MENTION_COLUMNS, as_html, as_jsonl, as_rows, as_table, per_mention
from spacy_el.commands.linked_mentions import LinkedMention
from spacy_el.commands.table_writing import write_table
from spacy_el.readers.plain_texts import PlainText


def linked(name, links, offset=0):
    """One word for each (word, key, URL). `name` is the document's id and every label."""
    text, mentions = "", []
    for word, key, url in links:
        mentions.append(LinkedMention(len(text), len(text + word), word, name, key, 0.5, url, None, []))
        text += word + " "
    return [(PlainText(name, text, offset), mentions)]


def test_the_page_links_only_to_web_pages_and_escapes_the_rest() -> None:
    markup = '"><img src=x>{text}'
    url = f"https://en.wikipedia.org/wiki/{markup}"
    links = [
        (markup, markup, url),
        ("Zed", "NIL", None),
        ("Acme", f"C{markup}", None),
        ("B", "B", "javascript:x"),
    ]
    page = "".join(as_html(linked(markup, links)))
    assert "<img" not in page
    assert [unescape(target) for target in re.findall(r'href="([^"]*)"', page)] == [url]
    assert ">NIL<" in page and f"C{markup}" in unescape(page)


def test_control_characters_reach_no_terminal() -> None:
    text = "a\x1b[2J\x9b\u202eb"
    documents = linked(text, [(text, text, None)])
    table, record = "".join(as_table(documents)), "".join(as_jsonl(documents))
    assert table.count(r"a\x1b[2J\x9b\u202eb") == 4
    assert record.isascii() and json.loads(record)["mentions"][0]["text"] == text


def test_a_later_part_continues_the_table_of_its_document() -> None:
    assert "".join(as_table(linked("L", [("Oslo", "Oslo", None)], 100))).split()[:3] == ["100", "104", "Oslo"]


def csv_rows(documents):
    rows = as_rows(per_mention(documents), MENTION_COLUMNS)
    write_table({"id": str, **MENTION_COLUMNS}, rows, "csv", stream := io.StringIO())
    return list(csv.DictReader(stream.getvalue().encode().decode("utf-8-sig").splitlines()))


def test_csv_has_a_row_for_each_mention():
    first, second = csv_rows(linked("L", [("Zoë,\n O", '"Zoë"', "https://z"), ("B-52", "NIL", None)], 100))
    assert [*first.values()] == ["L", "100", "107", "Zoë, O", "L", '"Zoë"', "0.5000", "https://z", "", "", ""]
    assert (second["mention"], second["entity"], second["url"]) == ("B-52", "NIL", "")


@pytest.mark.parametrize(
    ("text", "cell"),
    [("=1+1", "'=1+1"), ("+1", "'+1"), ("-A1", "'-A1"), ("@home", "'@home"), (" =A1", "' =A1")]
    + [("\t=A1", r"\t=A1"), ("a;=A1", "a;'=A1"), ("＝A1", "'＝A1")]
    + [("-1,200.50", "-1,200.50"), ("-12,50", "-12,50"), ("-1,2+A1", "'-1,2+A1"), ("-007", "'-007")],
)
def test_no_cell_starts_a_formula(text, cell):
    (row,) = csv_rows(linked(text, [("=A1", text, text)]))
    assert [row[column] for column in ("id", "label", "entity", "url", "mention")] == [cell] * 4 + ["'=A1"]
