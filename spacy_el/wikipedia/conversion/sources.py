"""What a conversion reads, checked before any work is done."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from spacy_el import __version__
from spacy_el.errors import UserError
from spacy_el.kb.language_tags import language_code
from spacy_el.storage.store import digest, fingerprint
from spacy_el.wikipedia.conversion.conversion_settings import ConversionSettings
from spacy_el.wikipedia.dump.dump_files import DumpFiles, find_files
from spacy_el.wikipedia.dump.wanted_titles import ListEntry, read_entity_list
from spacy_el.wikipedia.dump.xml_pages import read_wiki
from spacy_el.wikipedia.markup.wiki import Wiki


@dataclass(frozen=True)
class Sources:
    files: DumpFiles
    wiki: Wiki
    # The entries of --entities.
    listed: list[ListEntry] | None

    @classmethod
    def find(cls, paths: Iterable[str | Path], settings: ConversionSettings) -> "Sources":
        files = find_files(paths)
        wiki = _common_wiki(files.xml) if files.xml else Wiki(language_code(settings.language or "en"))
        if settings.language and language_code(settings.language) != language_code(wiki.language):
            raise UserError(
                f"--language is {settings.language}, but {files.xml[0]} is in {wiki.language}. "
                "Leave the option out: JSONL beside a dump is read in the dump's language."
            )
        return cls(files, wiki, read_entity_list(settings.entities, wiki) if settings.entities else None)

    @property
    def texts(self) -> tuple[Path, ...]:
        return *self.files.xml, *self.files.jsonl

    def pages_identity(self, path: Path) -> str:
        """Changes with anything that the pages read from one of `texts` depend on."""
        fingerprints = map(fingerprint, [*self.files.sql.values(), path])
        return digest(__version__, repr(self.wiki), str(path.resolve()), *fingerprints)

    def corpus_identity(self, settings: ConversionSettings) -> str:
        listed = fingerprint(settings.entities) if settings.entities else ""
        return digest(*map(self.pages_identity, self.texts), repr(settings), listed)


def _common_wiki(paths: Sequence[Path]) -> Wiki:
    wikis = {path: read_wiki(path) for path in paths}
    first = max(paths, key=lambda path: bool(wikis[path].namespaces))
    for path, wiki in wikis.items():
        if wiki.language != wikis[first].language or wiki.name not in ("", wikis[first].name):
            raise UserError(
                f"{first} is from {wikis[first].name or wikis[first].language}, and {path} is from "
                f"{wiki.name or wiki.language}. Convert one wiki at a time."
            )
    return wikis[first]
