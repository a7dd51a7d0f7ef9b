"""TAC-KBP entity linking: queries, their links, source documents and the reference knowledge base."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.kb.records import NIL, Entity, EntityFlag
from spacy_el.kb.titles import key_of_title, resolve_references
from spacy_el.readers.annotated import DEFAULT_LABEL, AnnotatedSpan, AnnotatedText
from spacy_el.readers.problems import Problems
from spacy_el.readers.tac_documents import context_around, find_name, plain_text
from spacy_el.readers.text_files import numbered_lines, place, read_text, refuse_pipe, stem_of, tab_rows
from spacy_el.readers.xml_files import xml_records

DESCRIPTION_CHARACTERS = 300

_WHERE_TO_GET = (
    "The LDC licenses TAC-KBP: the queries, links and documents as LDC2018T16, and the knowledge base as "
    "LDC2014T16. Unpack both, and give their folders."
)
_DATA_FILE = re.compile(r"[^.].*\.(xml|tab|tsv|txt)(\.(gz|bz2|xz))?", re.IGNORECASE)


@dataclass(frozen=True)
class TacData:
    splits: dict[str, list[AnnotatedText]]
    # By TAC's id, such as "E0000001". Empty where the knowledge base was not given.
    entities: dict[str, Entity]


@dataclass(frozen=True)
class _Query:
    id: str
    name: str
    document: str
    # Later years say where the name is, in characters of the SGML.
    offset: int | None
    where: str


def read_tac(sources: Sequence[Path], problems: Problems) -> TacData:
    """Find the parts among files and folders. Each file of queries is one split."""
    # The full collection has nearly two million documents, so those in their usual folder stay unopened.
    openings = {
        file: _opening(file)
        for file in _files(sources)
        if file in sources
        or (_DATA_FILE.fullmatch(file.name) and not file.parent.name.startswith("source_doc"))
    }
    queries = {file: list(_read_queries(file)) for file in openings if "<kbpentlink" in openings[file]}
    if not queries:
        raise UserError(f"No <kbpentlink> queries are in {', '.join(map(str, sources))}. {_WHERE_TO_GET}")
    entities = _read_entities([file for file in openings if "<knowledge_base" in openings[file]])
    documents = _find_documents(sources, {query.document for group in queries.values() for query in group})
    if empty := [file for file in openings if "queries" in file.name and not openings[file]]:
        raise UserError(f"{empty[0]} is empty. Get the file again, or leave it out.")
    splits, answered = {}, dict[tuple[Path, str], Path]()
    for file, name in zip(queries, _split_names(list(queries)), strict=True):
        links = _read_links(links_file := _links_file(file, queries[file], openings))
        for query in queries[file]:
            if (other := answered.setdefault((links_file, query.id), file)) != file:
                raise UserError(
                    f"{file} and {other} both have a query {query.id}, and only {links_file} answers it. "
                    "Give each its own file of links."
                )
        splits[name] = [_annotate(query, links, entities, documents, problems) for query in queries[file]]
    return TacData(splits, entities)


def _files(sources: Sequence[Path]) -> Iterator[Path]:
    for source in sources:
        if not source.exists():
            raise UserError(f"{source} does not exist. {_WHERE_TO_GET}")
        if not source.is_dir():
            yield source
        for folder, subfolders, names in os.walk(source):
            subfolders.sort()
            yield from (Path(folder, name) for name in sorted(names))


def _opening(path: Path) -> str:
    refuse_pipe(path)
    return "\n".join(islice((line[:1000] for _, line in numbered_lines(path) if line.strip()), 5))


def _read_queries(path: Path) -> Iterator[_Query]:
    for query in xml_records(path, "query"):
        where = place(path, query.line)
        name = " ".join(resolve_references(query.text_of("name") or "").split())
        document, offset = ((query.text_of(tag) or "").strip() for tag in ("docid", "beg"))
        if not (name and document and query.attributes.get("id")) or not re.fullmatch(r"\d{0,12}", offset):
            raise UserError(
                f"{where}: a query needs an id, <name> and <docid>; <beg> is a number. Correct it."
            )
        yield _Query(query.attributes["id"], name, document, int(offset) if offset else None, where)


def _links_file(path: Path, queries: Sequence[_Query], openings: Mapping[Path, str]) -> Path:
    ids = {query.id for query in queries}
    fitting = [
        file
        for file, opening in openings.items()
        if any(line.split()[0].strip('"') in ids for line in opening.splitlines() if line.strip())
    ]
    if not fitting:
        raise UserError(
            f"No file of links (query TAB entity TAB type) goes with {path}. Give it as a source."
        )
    # Years repeat ids, so the nearest file is the right one.
    return max(fitting, key=lambda file: len(os.path.commonprefix([str(file), str(path)])))


def _read_links(path: Path) -> dict[str, tuple[str, str]]:
    links = {}
    for number, row in tab_rows(path):
        cells = row if len(row) > 1 else row[0].split()
        if len(cells) < 2 or not cells[1]:
            raise UserError(f"{place(path, number)} is not query TAB entity TAB type. Correct the line.")
        links[cells[0]] = (cells[1], cells[2] if len(cells) > 2 and cells[2].isalpha() else DEFAULT_LABEL)
    return links


def _read_entities(files: Sequence[Path]) -> dict[str, Entity]:
    entities = {}
    for file in files:
        for record in xml_records(file, "entity"):
            name = resolve_references(record.attributes.get("name", ""))
            key = key_of_title(record.attributes.get("wiki_title") or name)
            if not key or not (tac_id := record.attributes.get("id")):
                raise UserError(
                    f"{place(file, record.line)}: an entity needs an id and a wiki_title. Add them."
                )
            # The article's text starts with its title on a line.
            article = (record.text_of("wiki_text") or "").strip().removeprefix(f"{name}\n")
            description = " ".join(article[:DESCRIPTION_CHARACTERS].split())
            key = tac_id if key == NIL else key
            entities[tac_id] = Entity(key, flags=EntityFlag.LISTED, name=name, description=description)
    return entities


def _find_documents(sources: Sequence[Path], names: Collection[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in _files(sources):
        # Ids hold dots themselves, as in AFP_ENG_20070101.0001.LDC2009T13.sgm.
        name = file.name
        while name and name not in names:
            name = name.rpartition(".")[0]
        if name:
            found.setdefault(name, file)
    return found


def _split_names(files: Sequence[Path]) -> list[str]:
    stems = [stem_of(file) for file in files]
    short = [
        "train" if "train" in s.lower() else "test" if re.search("(?i)eval|test", s) else s for s in stems
    ]
    for names in (short, stems, [f"{file.parent.name}-{stem_of(file)}" for file in files]):
        if len(set(names)) == len(names):
            return names
    raise UserError(
        f"Files of queries have the same name: {', '.join(map(str, files))}. Give one year at a time."
    )


def _annotate(
    query: _Query,
    links: Mapping[str, tuple[str, str]],
    entities: Mapping[str, Entity],
    documents: Mapping[str, Path],
    problems: Problems,
) -> AnnotatedText:
    entity, label = links.get(query.id, ("", DEFAULT_LABEL))
    if not entity:
        problems.add("Queries kept without an answer", query.where, f"the links lack {query.id}")
    elif entity.startswith(NIL):
        entity = NIL
    elif entity in entities:
        entity = entities[entity].key
    elif entities:
        problems.add("Entities kept under their TAC id", query.where, f"the knowledge base lacks {entity}")
    sgml = read_text(documents[query.document]) if query.document in documents else ""
    text = plain_text(sgml)
    span = find_name(text, query.name, len(plain_text(sgml[: query.offset or 0])))
    if span is None:
        # The query stays, so that accuracy keeps its denominator.
        cause = "does not hold the name" if query.document in documents else "is not among the sources"
        problems.add("Queries kept with the name put first", query.where, f"{query.document} {cause}")
        text, span = f"{query.name}\n{text}", (0, len(query.name))
    before, after = context_around(text, *span)
    name = text[span[0] : span[1]]
    mention = AnnotatedSpan(len(before), len(before) + len(name), entity, label)
    # The paper's model reads each line apart, and these lines are only wrapped.
    context = (before + name + after).replace("\n", " ")
    return AnnotatedText(query.id, context, (mention,), exhaustive=False)
