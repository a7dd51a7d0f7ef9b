"""AIDA CoNLL-YAGO, from the dataset file or from the annotations file with CoNLL-2003."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.kb.titles import key_of_title
from spacy_el.readers.annotated import DEFAULT_LABEL, AnnotatedSpan, AnnotatedText
from spacy_el.readers.text_files import (
    first_line,
    is_comment,
    numbered_lines,
    place,
    refuse_pipe,
    stem_of,
    tab_cells,
    tab_rows,
)

SPLITS = ("train", "testa", "testb")

_DOCSTART = "-DOCSTART-"
_HEADER = re.compile(r"-DOCSTART-\s*\((.*)\)\s*")
_ID = re.compile(r"(\d+)(testa|testb)?\b")
_OTHER_SEPARATOR = re.compile(r"([,; ])[BI]\1")
_TAG = re.compile(r"O|[BI]-\S+")
_WHERE_TO_GET = (
    "Give AIDA-YAGO2-dataset.tsv, or AIDA-YAGO2-annotations.tsv (from the Max Planck Institute for "
    "Informatics) with CoNLL-2003's eng.train, eng.testa and eng.testb (built from NIST's Reuters corpus)."
)


@dataclass
class _Document:
    """Mentions and sentence starts count words here."""

    id: str
    words: list[str] = field(default_factory=list)
    sentence_starts: set[int] = field(default_factory=lambda: {0})
    mentions: list[AnnotatedSpan] = field(default_factory=list)

    def begin_mention(self, entity: str, label: str) -> None:
        self.mentions.append(AnnotatedSpan(len(self.words), len(self.words) + 1, entity, label))

    def open_mention(self) -> AnnotatedSpan | None:
        """The mention that ends at the last word, even across a sentence break."""
        return self.mentions[-1] if self.mentions and self.mentions[-1].end == len(self.words) else None

    def extend_mention(self) -> None:
        self.mentions[-1] = self.mentions[-1]._replace(end=len(self.words) + 1)

    def annotated(self) -> AnnotatedText:
        # The dataset file has no sentence break inside a name, and both routes must give one text.
        inside = {index for mention in self.mentions for index in range(mention.start + 1, mention.end)}
        sentence_starts = self.sentence_starts - inside
        pieces, tokens, start = [], [], 0
        for index, word in enumerate(self.words):
            pieces += ["\n" if index in sentence_starts else " ", word]
            tokens.append((start, start + len(word)))
            start += len(word) + 1
        return AnnotatedText(
            self.id,
            "".join(pieces[1:]),
            tuple(
                span._replace(start=tokens[span.start][0], end=tokens[span.end - 1][1])
                for span in self.mentions
            ),
            tokens=tuple(tokens),
            sentence_starts=tuple(tokens[i][0] for i in sorted(sentence_starts) if i < len(tokens)),
        )


def read_aida(sources: Sequence[Path]) -> dict[str, list[AnnotatedText]]:
    """Documents by split. Given both routes, as files or in a folder, it takes the one with entity types.

    Another data set in AIDA's layout, like KORE50, is one split under the name of its file.
    """
    files = [file for source in sources for file in _files_of(source)]
    kinds = {file: _kind_of(file) for file in files}
    datasets, annotations, conll = (
        [f for f in kinds if kinds[f] == k] for k in ("dataset", "annotations", "conll")
    )
    if annotations and (len(conll) == len(SPLITS) or (conll and not datasets)):
        return _join(annotations[0], conll)
    if not datasets:
        raise UserError(f"The AIDA data is not all in {', '.join(map(str, sources))}. {_WHERE_TO_GET}")
    splits: dict[str, list[AnnotatedText]] = {}
    for file in datasets:
        texts = list(read_dataset(file))
        is_conll = file.name.lower().startswith("aida") or any(split_of(t.id) != "train" for t in texts)
        for text in texts:
            splits.setdefault(split_of(text.id) if is_conll else stem_of(file), []).append(text)
    return splits


def split_of(document_id: str) -> str:
    found = _ID.match(document_id)
    return found[2] if found and found[2] else "train"


def number_of(document_id: str) -> int | None:
    """ "947testa CRICKET" gives 947."""
    found = _ID.match(document_id)
    return int(found[1]) if found else None


def read_dataset(path: Path) -> Iterator[AnnotatedText]:
    for header, *lines in _documents(path):
        document = _Document(_document_id(path, *header))
        for number, line in lines:
            row = [cell.strip() for cell in line.rstrip().split("\t")]
            if row == [""]:
                document.sentence_starts.add(len(document.words))
                continue
            if len(row) > 1 or _OTHER_SEPARATOR.search(row[0]):
                _read_mention_row(document, row, path, number)
            document.words.append(row[0])
        yield document.annotated()


def _documents(path: Path) -> list[list[tuple[int, str]]]:
    """The lines from each "-DOCSTART-" to the next."""
    documents: list[list[tuple[int, str]]] = []
    for number, line in numbered_lines(path):
        if line.startswith(_DOCSTART):
            documents.append([])
        if documents:
            documents[-1].append((number, line))
        elif line.strip() and not is_comment(line):
            raise _malformed(path, number, 'it comes before the first "-DOCSTART- (id)"')
    return documents


def _read_mention_row(document: _Document, row: list[str], path: Path, number: int) -> None:
    if len(row) < 4 or not row[0] or row[1] not in ("B", "I") or not (entity := key_of_title(row[3])):
        raise _malformed(
            path, number, "a row is a word alone, or word, B or I, mention and entity, with tabs"
        )
    if row[1] == "B":
        document.begin_mention(entity, DEFAULT_LABEL)
    elif (mention := document.open_mention()) and mention.entity == entity:
        document.extend_mention()
    else:
        raise _malformed(path, number, f'"I" continues no mention of {entity}')


def _read_conll(path: Path) -> Iterator[_Document]:
    for header, *lines in _documents(path):
        document = _Document(place(path, header[0]))
        for number, line in lines:
            if not (row := line.split()):
                document.sentence_starts.add(len(document.words))
                continue
            if len(row) < 2 or not _TAG.fullmatch(tag := row[-1]):
                raise _malformed(path, number, "a CoNLL-2003 row is a word, and ends with a tag like I-PER")
            mention = document.open_mention()
            if tag[0] == "I" and mention and mention.label == tag[2:]:
                document.extend_mention()
            elif tag != "O":
                document.begin_mention("", tag[2:])
            document.words.append(row[0])
        yield document


def _read_annotations(path: Path) -> Iterator[tuple[str, dict[int, tuple[int, str]]]]:
    """Per document: its id, and the line and entity for each word at which a mention starts."""
    for header, *lines in _documents(path):
        entities = {}
        for number, row in tab_cells(lines):
            if len(row) < 2 or not re.fullmatch(r"\d{1,9}", row[0]) or not row[1]:
                raise _malformed(path, number, "a row of annotations is a word's number, a tab and an entity")
            entities[int(row[0])] = (number, key_of_title(row[1]))
        yield _document_id(path, *header), entities


def _join(annotations: Path, conll: Sequence[Path]) -> dict[str, list[AnnotatedText]]:
    annotated = list(_read_annotations(annotations))
    splits = {}
    for file in sorted(conll, key=lambda file: SPLITS.index(_split_of_file(file))):
        split = _split_of_file(file)
        wanted = [pair for pair in annotated if split_of(pair[0]) == split]
        documents = list(_read_conll(file))
        if len(documents) != len(wanted):
            raise UserError(
                f"{file} has {len(documents):,} documents, and {annotations} has {len(wanted):,} for it. "
                "Use the original CoNLL-2003 files, with their -DOCSTART- lines."
            )
        for document, (name, entities) in zip(documents, wanted, strict=True):
            _set_entities(document, entities, annotations)
            document.id = name
        splits[split] = [document.annotated() for document in documents]
    return splits


def _set_entities(document: _Document, entities: dict[int, tuple[int, str]], path: Path) -> None:
    # A mention across a sentence break is two in files whose tags were rewritten a sentence at a time.
    joined: list[AnnotatedSpan] = []
    for mention in document.mentions:
        if mention.start in entities:
            joined.append(mention._replace(entity=entities.pop(mention.start)[1]))
        elif joined and joined[-1].end == mention.start and mention.start in document.sentence_starts:
            joined[-1] = joined[-1]._replace(end=mention.end)
        else:
            joined.append(mention)
    for word, (number, _) in entities.items():
        raise UserError(
            f"{place(path, number)} links word {word}, but no name starts there ({document.id}). "
            "Use the original CoNLL-2003 files: corrected editions have other words and names."
        )
    document.mentions = joined


def _files_of(source: Path) -> list[Path]:
    if not source.exists():
        raise UserError(f"{source} does not exist. {_WHERE_TO_GET}")
    if not source.is_dir():
        return [source]
    prefixes = ("aida-yago2-dataset.tsv", "aida-yago2-annotations.tsv", *(f"eng.{split}" for split in SPLITS))
    names = sorted(file for file in source.iterdir() if file.is_file())
    # The first match only: a folder may hold a file beside its compressed copy.
    matches = (next((f for f in names if f.name.lower().startswith(prefix)), None) for prefix in prefixes)
    return [file for file in matches if file is not None]


def _kind_of(path: Path) -> str:
    refuse_pipe(path)
    line = first_line(numbered_lines(path)).strip()
    if not line.startswith(_DOCSTART):
        raise UserError(f"{path} does not start with {_DOCSTART}, so it is no AIDA file. {_WHERE_TO_GET}")
    if not _HEADER.fullmatch(line):
        return "conll"
    for _, row in tab_rows(path):
        if not row[0].startswith(_DOCSTART):
            return "annotations" if row[0].isdigit() and row[1:2] not in ([], ["B"], ["I"]) else "dataset"
    return "dataset"


def _split_of_file(path: Path) -> str:
    for word, split in (
        ("testa", "testa"),
        ("valid", "testa"),
        ("dev", "testa"),
        ("test", "testb"),
        ("train", "train"),
    ):
        if word in path.name.lower():
            return split
    raise UserError(f"The name of {path} does not tell its split. Call it eng.train, eng.testa or eng.testb.")


def _document_id(path: Path, number: int, line: str) -> str:
    if not (header := _HEADER.fullmatch(line)):
        raise _malformed(path, number, 'a document starts with "-DOCSTART- (id)"')
    return header[1]


def _malformed(path: Path, number: int, cause: str) -> UserError:
    return UserError(f"{place(path, number)} is malformed: {cause}. Correct the line, or get the file again.")
