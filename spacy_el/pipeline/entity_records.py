"""What a text is about: one record for each of its entities."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spacy_el.kb.records import NIL
from spacy_el.pipeline.label_schemes import type_of
from spacy_el.pipeline.name_groups import TypedName, fullest_names

# The fields of a record, with their types.
ENTITY_COLUMNS: dict[str, Any] = {
    "entity": str,
    "name": str,
    "label": str,
    "kind": str,
    "count": int,
    "score": float,
    "url": str,
    "qid": str,
    "custom_ids": list[str],
    "names": list[str],
    "spans": list[list[int]],
}


@dataclass(frozen=True)
class LinkedMention:
    """Offsets count code points. `entity` is a key, "NIL", or "" where the linker left the name alone."""

    start: int
    end: int
    text: str
    label: str
    entity: str
    score: float | None
    url: str | None
    qid: str | None
    candidates: list[tuple[str, float]]
    custom_ids: Sequence[str] = ()
    kind: str | None = None
    name: str | None = None


def entity_records(mentions: Sequence[LinkedMention], language: str) -> list[dict[str, Any]]:
    """The most mentioned come first. `mentions` are in the order of the text."""
    linked = [mention for mention in mentions if mention.entity and mention.score is not None]
    # Linked names take part, so that "Smith" stays alone between a known and an unknown Smith.
    leaders = fullest_names([TypedName(mention.text, type_of(mention.label)) for mention in linked], language)
    groups: dict[str | int, list[LinkedMention]] = {}
    for mention, leader in zip(linked, leaders, strict=True):
        groups.setdefault(leader if mention.entity == NIL else mention.entity, []).append(mention)
    return sorted(map(_record, groups.values()), key=lambda record: -record["count"])


def _record(mentions: Sequence[LinkedMention]) -> dict[str, Any]:
    names = [" ".join(mention.text.split()) for mention in mentions]
    fullest = max(names, key=lambda name: (name.count(" "), len(name)))
    surest = max(mentions, key=lambda mention: mention.score or 0)
    # A full name shows its type better than a short one, and so settles a tie.
    labels = Counter([mentions[names.index(fullest)].label, *(mention.label for mention in mentions)])
    return {
        "entity": surest.entity,
        "name": surest.name or fullest,
        "label": labels.most_common(1)[0][0],
        "kind": next((mention.kind for mention in (surest, *mentions) if mention.kind), None),
        "count": len(mentions),
        "score": surest.score,
        "url": surest.url,
        "qid": surest.qid,
        "custom_ids": list(surest.custom_ids),
        "names": list(dict.fromkeys(names)),
        "spans": [[mention.start, mention.end] for mention in mentions],
    }
