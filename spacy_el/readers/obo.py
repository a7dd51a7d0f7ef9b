"""Ontologies in the OBO flat file format, versions 1.2 and 1.4."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.kb.records import Entity
from spacy_el.readers.entity_lists import OWN_ENTITY
from spacy_el.readers.text_files import Lines, is_comment, place
from spacy_el.readers.vocabularies import OBSOLETE, UNNAMED, Tally, warn_of_terms, with_other_ids

_SYNONYM_TAGS = ("synonym", "exact_synonym", "narrow_synonym", "broad_synonym", "related_synonym")
_QUOTED_TAGS = frozenset({"def", *_SYNONYM_TAGS})
_PLAIN_TAGS = frozenset({"id", "name", "alt_id", "is_obsolete", "replaced_by", "idspace"})
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"')
# Trailing modifiers, or a comment. Chemical names hold braces too, but no "=" after a word.
_TRAILING = re.compile(r"\s+(\{[\w:/#.-]+\s*=.*\}\s*)?(!.*)?$")
_ESCAPES = {"n": " ", "t": " ", "W": " "}


@dataclass
class _Stanza:
    kind: str
    line: int
    values: dict[str, list[str]] = field(default_factory=dict)

    def first(self, tag: str) -> str:
        return self.values.get(tag, [""])[0]


def looks_like_obo(line: str) -> bool:
    return line.lstrip().startswith(("format-version:", "data-version:", "ontology:", "[Term]", "! "))


def read_obo(path: Path, lines: Lines) -> list[Entity]:
    """The terms in use. An obsolete term with one replacement becomes another id of that."""
    terms: dict[str, _Stanza] = {}
    prefixes: dict[str, str] = {}
    for stanza in _stanzas(path, lines):
        prefixes.update(re.findall(r"^(\S+)[ \t]+(\S+)", "\n".join(stanza.values.get("idspace", ())), re.M))
        if stanza.kind in ("[term]", "[instance]"):
            if len(stanza.values.get("id", ())) != 1:
                raise UserError(f'{place(path, stanza.line)}: a term needs one "id:" line. Correct it.')
            # The format lets several stanzas describe one term.
            if (known := terms.setdefault(stanza.first("id"), stanza)) is not stanza:
                for tag, values in stanza.values.items():
                    known.values.setdefault(tag, []).extend(values)
    entities, replaced, tally = [], {}, Tally(list)
    for key, term in terms.items():
        if term.first("is_obsolete").lower() == "true":
            if len(set(term.values.get("replaced_by", ()))) == 1:
                replaced[key] = term.first("replaced_by")
            else:
                tally[OBSOLETE].append(key)
        elif names := [text for tag in ("name", *_SYNONYM_TAGS) for text in term.values.get(tag, ())]:
            entities.append(_entity(key, term, names, prefixes))
        else:
            tally[UNNAMED].append(key)
    if not entities:
        raise UserError(f'{place(path)} has no [Term] with a "name:" that is in use. Check the path.')
    warn_of_terms(path, tally)
    return with_other_ids(entities, replaced)


def _entity(key: str, term: _Stanza, names: list[str], prefixes: dict[str, str]) -> Entity:
    name, *aliases = dict.fromkeys(names)
    return Entity(
        key,
        flags=OWN_ENTITY,
        name=name,
        description=term.first("def"),
        url=_url(key, prefixes),
        aliases=tuple(aliases),
        same_as=tuple(term.values.get("alt_id", ())),
    )


def _url(key: str, prefixes: dict[str, str]) -> str:
    prefix, _, local = key.partition(":")
    if prefix in ("http", "https"):
        return key
    return prefixes.get(prefix, f"http://purl.obolibrary.org/obo/{prefix}_") + local if local else ""


def _continued(lines: Lines) -> Iterator[tuple[int, str]]:
    """A backslash before a line break joins two lines."""
    first, parts = 0, list[str]()
    for number, line in lines:
        line = line.rstrip("\r\n")
        first = first if parts else number
        if (len(line) - len(line.rstrip("\\"))) % 2 and (parts or not line.startswith("!")):
            parts.append(line[:-1])
        else:
            yield first, "".join([*parts, line])
            parts = []
    yield first, "".join(parts)


def _stanzas(path: Path, lines: Lines) -> Iterator[_Stanza]:
    stanza = _Stanza("header", 1)
    for number, line in _continued(lines):
        if not (line := line.strip()) or line[0] == "!" or is_comment(line):
            continue
        if line[0] == "[":
            yield stanza
            stanza = _Stanza(_TRAILING.sub("", line).lower(), number)
            continue
        tag, colon, value = line.partition(":")
        tag, value = tag.strip().lower(), value.strip()
        if not colon:
            raise UserError(f'{place(path, number)} is not an OBO line such as "name: Fever". Correct it.')
        if tag in _QUOTED_TAGS:
            if not (found := _QUOTED.match(value)):
                raise UserError(f'{place(path, number)}: the text of "{tag}:" needs double quotes. Add them.')
            value = found[1]
        elif tag not in _PLAIN_TAGS:
            continue
        elif "!" in value or "{" in value:
            value = _TRAILING.sub("", value)
        if "\\" in value:
            value = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value)
        if value := value.strip():
            stanza.values.setdefault(tag, []).append(value)
    yield stanza
