"""Reads gold documents from a file in any of the formats that users annotate in."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from spacy.language import Language
from spacy.tokens import Doc

from spacy_el.convert.docbins import read_docs
from spacy_el.convert.gold_docs import make_doc
from spacy_el.errors import UserError
from spacy_el.readers.annotated import AnnotatedText
from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.brat import brat_files, read_brat
from spacy_el.readers.csv_tables import find_header
from spacy_el.readers.json_records import looks_like_json
from spacy_el.readers.matched_tables import MATCH_ID, match_columns, read_matches
from spacy_el.readers.problems import Problems
from spacy_el.readers.pubtator import looks_like_pubtator, read_pubtator
from spacy_el.readers.tables import is_binary_table, read_table
from spacy_el.readers.text_files import (
    first_line,
    numbered_lines,
    open_bytes,
    refuse_pipe,
    suffix_of,
    with_opening,
)

# zlib's header.
_DOCBIN_START = b"\x78\x9c"


def read_gold(path: Path, nlp: Language, problems: Problems, column: str | None = None) -> list[Doc]:
    """From .spacy files, JSON in the layout of any annotation tool, brat's files, PubTator, or matches.

    `column` is that of the names in a table of matches.
    """

    def is_known(key: str) -> bool:
        return any(pipe.has_entity(key) for _, pipe in nlp.pipeline if hasattr(pipe, "has_entity"))

    def listed(key: str) -> str:
        """brat and PubTator put the database before an id, as in "MESH:D1", and a list may not."""
        entry = key.partition(":")[2]
        return entry if entry and not is_known(key) and is_known(entry) else key

    texts: Iterable[AnnotatedText]
    match "matches" if column else _format_of(path):
        case "docbin":
            return list(read_docs(path, nlp.vocab))
        case "matches":
            texts = read_matches(read_table(path, MATCH_ID), column, is_known)
        case "json":
            texts = read_jsonl(path, problems)
        case "brat":
            texts = (text.with_entities(listed) for text in read_brat(path, problems))
        case "pubtator":
            texts = (text.with_entities(listed) for text in read_pubtator(path, problems))
    return [doc for text in texts if len(doc := make_doc(text, nlp))]


def _format_of(path: Path) -> Literal["docbin", "matches", "json", "brat", "pubtator"]:
    if path.suffix.lower() == ".spacy" or (path.is_dir() and any(path.rglob("[!.]*.spacy"))):
        return "docbin"
    if is_binary_table(path):
        return "matches"
    if brat_files(path):
        return "brat"
    if path.is_dir():
        return "json"
    refuse_pipe(path)
    with open_bytes(path) as file:
        if file.read(len(_DOCBIN_START)) == _DOCBIN_START:
            return "docbin"
    opening, _ = with_opening(numbered_lines(path))
    if looks_like_json(line := first_line(opening)):
        return "matches" if f'"{MATCH_ID}"' in line and '"match_score"' in line else "json"
    if find_header(opening, MATCH_ID, match_columns()):
        return "matches"
    if line.lstrip().startswith(("{", "[")):
        return "json"
    if not line or looks_like_pubtator(line):
        return "pubtator"
    kind = f"is a table without {MATCH_ID}, and holds" if suffix_of(path) in (".csv", ".tsv") else "holds"
    raise UserError(
        f"{path} {kind} no annotated texts that can be read. Give JSONL, such as the corrected output of "
        "`spacy-el link --format jsonl`; the JSON of Label Studio, Prodigy or doccano; brat's folder; "
        "PubTator; a .spacy file; or the corrected output of `spacy-el match`. "
        "A list of entities goes to `spacy-el kb build`, and other data sets to "
        "`spacy-el convert`."
    )
