"""Writes the splits of a data set as DocBin files."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_el.convert.docbins import read_docs, write_docs
from spacy_el.convert.given_candidates import (
    Coverage,
    attach_candidates,
    measure_coverage,
    resolve_candidates,
)
from spacy_el.convert.gold_docs import make_doc
from spacy_el.convert.tokenizing import language_class
from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.readers.annotated import LINKS_KEY, AnnotatedText
from spacy_el.readers.redirects import Reconciler, read_redirects
from spacy_el.storage.store import replacing


@dataclass(frozen=True)
class Written:
    path: Path
    n_docs: int
    n_mentions: int
    n_linked: int
    n_nested: int
    coverage: Coverage | None

    def __str__(self) -> str:
        counts = f"{self.n_docs:,} documents, {self.n_mentions:,} mentions, {self.n_linked:,} with an entity"
        if self.n_nested:
            counts += f' ({self.n_nested:,} under a longer mention, kept in doc.spans["{LINKS_KEY}"])'
        return f"{self.path}: {counts}" + (f"; {self.coverage}" if self.coverage else "")


def write_splits(
    splits: Mapping[str, Iterable[AnnotatedText]],
    output: Path,
    *,
    language: str = "en",
    redirects: Path | None = None,
    candidates: Path | None = None,
    force: bool = False,
) -> list[Written]:
    """Write `output/<split>.spacy`. All input is read first, so a fault in it overwrites nothing."""
    if any(folder.is_file() for folder in (output, *output.parents)):
        raise UserError(f"{output} is a file, or lies in one. Give -o the name of a folder.")
    nlp = language_class(language)()
    current = Reconciler(read_redirects(redirects))
    docs = {name: [make_doc(t.with_entities(current), nlp) for t in texts] for name, texts in splits.items()}
    for name, split in docs.items():
        if not split:
            raise UserError(f"The source of {name}.spacy holds no documents. Check the path and the format.")
        if not force:
            _refuse_emptier(output / f"{name}.spacy", split)
    if candidates is not None:
        every = [doc for split in docs.values() for doc in split]
        attach_candidates(every, candidates)
        for doc in every if redirects else ():
            resolve_candidates(doc, current)
    # The files move in together, so that a full disk leaves no new split beside an old one.
    with ExitStack() as stack:
        for name, split in docs.items():
            write_docs(stack.enter_context(replacing(output / f"{name}.spacy")), split)
    return [_counted(output / f"{name}.spacy", split, candidates is not None) for name, split in docs.items()]


def _refuse_emptier(path: Path, docs: Sequence[Doc]) -> None:
    """A source that was cut off, or another of the same name, must not replace a whole split."""
    try:
        old = _counted(path, list(read_docs(path, Vocab())), False)
    except UserError:
        return
    new = _counted(path, docs, False)
    if 2 * new.n_docs < old.n_docs or 2 * new.n_linked < old.n_linked:
        raise UserError(
            f"{path} has {old.n_docs:,} documents and {old.n_linked:,} links, and would be replaced by "
            f"{new.n_docs:,} and {new.n_linked:,}. Check the source, give another folder, or pass --force."
        )


def _counted(path: Path, docs: Sequence[Doc], has_candidates: bool) -> Written:
    nested = [span for doc in docs for span in doc.spans.get(LINKS_KEY, ())]
    keys = [span.kb_id_ for span in (*nested, *(ent for doc in docs for ent in doc.ents))]
    n_linked = sum(key not in (NIL, "") for key in keys)
    coverage = measure_coverage(docs) if has_candidates else None
    return Written(path, len(docs), len(keys), n_linked, len(nested), coverage)
