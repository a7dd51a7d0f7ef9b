"""Knowledge bases for data sets that list their entities: a user's own, and TAC's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from spacy_el.convert.entity_sources import read_source
from spacy_el.kb.build import build_kb
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import title_of, without_qualifier
from spacy_el.kb.records import NIL, NO_ENTITY, Alias, AliasSource, Entity, Site
from spacy_el.readers.annotated import AnnotatedText
from spacy_el.readers.problems import Problems
from spacy_el.storage.store import replacing

_ENGLISH_WIKIPEDIA = Site("en", "https://en.wikipedia.org/wiki/")


def listed_kb(source: Path, language: str) -> KnowledgeBase:
    return build_kb(*read_source(source, language), site=Site(language))


def with_listed_ids(
    splits: Mapping[str, Sequence[AnnotatedText]], kb: KnowledgeBase
) -> dict[str, list[AnnotatedText]]:
    """Spell ids as the list does. "MESH:D1" and "D1" are one entity, if only one of the list fits."""
    ids = {kb.key(row): row for row in range(len(kb))} | dict(kb.redirects())
    by_ending: dict[str, set[int]] = {}
    for key, row in ids.items():
        by_ending.setdefault(key.partition(":")[2], set()).add(row)

    def listed(key: str) -> str:
        if key in (NIL, ""):
            return key
        row = ids.get(key, ids.get(key.partition(":")[2]))
        rows = by_ending.get(key, set()) if row is None else {row}
        return kb.key(min(rows)) if len(rows) == 1 else key

    return {name: [text.with_entities(listed) for text in texts] for name, texts in splits.items()}


def tac_kb(entities: Mapping[str, Entity]) -> KnowledgeBase:
    """Ids with the same title are one entity."""
    by_key = {entity.key: entity for entity in entities.values()}
    short_names = (
        Alias(without_qualifier(entity.name or title_of(key)), key, 0, AliasSource.LIST)
        for key, entity in by_key.items()
    )
    return build_kb(by_key.values(), short_names, site=_ENGLISH_WIKIPEDIA)


def write_tac_tables(entities: Mapping[str, Entity], output: Path) -> None:
    """Write entities.txt and tac-ids.tsv."""
    keys = {entity.key for entity in entities.values()}
    with replacing(output / "entities.txt") as scratch:
        scratch.write_text("".join(f"{key}\n" for key in sorted(keys)), encoding="utf-8")
    with replacing(output / "tac-ids.tsv") as scratch:
        rows = (f"{tac_id}\t{entity.key}\n" for tac_id, entity in sorted(entities.items()))
        scratch.write_text("".join(rows), encoding="utf-8")


def report_unlisted(
    texts: Sequence[AnnotatedText], kb: KnowledgeBase, source: Path, problems: Problems
) -> None:
    """Such an entity is Wikipedia's, or a typing error."""
    first_uses = {span.entity: text.id for text in reversed(texts) for span in text.mentions}
    for key, name in sorted(first_uses.items()):
        if key not in (NIL, "") and kb.resolve(key) == NO_ENTITY:
            problems.add("Entities kept that are not in the list", f"{source}, document {name!r}", repr(key))
