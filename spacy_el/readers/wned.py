"""The WNED layout (MSNBC, AQUAINT, ACE 2004): one XML file of annotations beside a folder RawText."""

from collections.abc import Iterator
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.kb.titles import key_of_title
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from spacy_el.readers.offsets import checked_mention
from spacy_el.readers.problems import Problems
from spacy_el.readers.text_files import place, read_text
from spacy_el.readers.xml_files import Element, xml_records


def annotations_file(source: Path) -> Path:
    """The file itself, or the one XML file in a data set's folder."""
    if not source.is_dir():
        return source
    found = sorted(source.glob("[!.]*.xml*"))
    if len(found) != 1:
        raise UserError(f"{source} holds {len(found)} XML files. Name the one that lies beside RawText.")
    return found[0]


def read_wned(path: Path, problems: Problems) -> Iterator[AnnotatedText]:
    folder = path.parent / "RawText"
    # Looked up among the folder's own files, so that no docName reaches outside it.
    files = {file.name: file for file in folder.iterdir()} if folder.is_dir() else {}
    for document in xml_records(path, "document"):
        name = document.attributes.get("docName", "")
        spellings = (
            name,
            name.replace("&", "&amp;"),
            *(f"{name}.{end}" for end in ("txt", "gz", "bz2", "xz")),
        )
        if (file := next((files[form] for form in spellings if form in files), None)) is None:
            raise UserError(
                f"{place(path, document.line)} names the document {name!r}, which is not in {folder}. "
                "Put the data set's RawText folder beside the XML file."
            )
        text = read_text(file).replace("\r\n", "\n")
        mentions = (
            _mention(child, text, path, problems) for child in document.children if child.tag == "annotation"
        )
        yield AnnotatedText(name, text, tuple(filter(None, mentions)), exhaustive=False)


def _mention(annotation: Element, text: str, path: Path, problems: Problems) -> AnnotatedSpan | None:
    where = place(path, annotation.line)
    try:
        start, length = (int(annotation.text_of(tag) or "") for tag in ("offset", "length"))
    except ValueError:
        raise UserError(f"{where}: <offset> and <length> must be whole numbers. Correct them.") from None
    mention = AnnotatedSpan(start, start + length, key_of_title(annotation.text_of("wikiName") or "") or NIL)
    return checked_mention(text, mention, annotation.text_of("mention"), where, problems)
