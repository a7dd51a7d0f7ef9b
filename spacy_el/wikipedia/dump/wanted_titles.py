"""Reads the list of entities that a knowledge base is cut down to."""

from pathlib import Path
from typing import NamedTuple

from spacy_el.errors import UserError
from spacy_el.kb.names import qid_of
from spacy_el.kb.titles import key_of_title
from spacy_el.readers.text_files import csv_unquoted, is_comment, numbered_lines, place
from spacy_el.wikipedia.markup.wiki import Wiki


class ListEntry(NamedTuple):
    """What one line may mean: "Q10" is both a title and a Wikidata id."""

    text: str
    keys: tuple[str, ...]
    qid: int | None


def read_entity_list(path: Path, wiki: Wiki) -> list[ListEntry]:
    """One title, key, URL or Wikidata id a line. Anything after a tab is ignored."""
    entries = []
    for number, line in numbered_lines(path):
        if not (entry := line.strip().partition("\t")[0].strip()) or is_comment(entry):
            continue
        # A spreadsheet quotes titles with a comma, but some titles have quotes of their own.
        spellings = [entry, csv_unquoted(entry)]
        keys = tuple(filter(None, (wiki.article_key(key_of_title(title)) for title in spellings)))
        qid = qid_of(spellings[-1])
        if not keys and not qid:
            raise UserError(
                f"{place(path, number)}: {entry!r:.80} cannot be an article's title. "
                "Give one title, URL or Wikidata id a line."
            )
        entries.append(ListEntry(entry, keys, qid or None))
    if not entries:
        raise UserError(f"{place(path)} lists no entities. Give one title, URL or Wikidata id a line.")
    return entries
