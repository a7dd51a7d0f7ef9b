"""Reads gold documents from a file in any of the formats that users annotate in."""

from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from spacy_el.convert.docbins import read_docs
from spacy_el.convert.gold_docs import make_doc
from spacy_el.errors import UserError
from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.problems import Problems
from spacy_el.readers.pubtator import looks_like_pubtator, read_pubtator
from spacy_el.readers.text_files import first_line, numbered_lines, open_bytes, refuse_pipe, suffix_of

# zlib's header.
_DOCBIN_START = b"\x78\x9c"


def read_gold(path: Path, nlp: Language, problems: Problems) -> list[Doc]:
    """From a .spacy file or a folder of them, from JSONL or Label Studio's export, or from PubTator."""
    if path.is_dir() or path.suffix.lower() == ".spacy":
        return list(read_docs(path, nlp.vocab))
    refuse_pipe(path)
    with open_bytes(path) as file:
        if file.read(len(_DOCBIN_START)) == _DOCBIN_START:
            return list(read_docs(path, nlp.vocab))
    line = first_line(numbered_lines(path))
    is_json = line.lstrip().startswith(("{", "["))
    if line.strip() and not is_json and not looks_like_pubtator(line):
        kind = "is a table, which holds" if suffix_of(path) in (".csv", ".tsv") else "holds"
        raise UserError(
            f"{path} {kind} no annotated texts that can be read. Give JSONL, such as the corrected output of "
            "`spacy-el link --format jsonl`; Label Studio's JSON export; PubTator; or a .spacy file. "
            "A list of entities goes to `spacy-el kb build`, and other data sets to `spacy-el convert`."
        )
    texts = (read_jsonl if is_json else read_pubtator)(path, problems)
    return [doc for text in texts if len(doc := make_doc(text, nlp))]
