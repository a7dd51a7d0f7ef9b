"""Tells whether one knowledge base is a much emptier thing than another, as after a cut-off or wrong list."""

from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np

from spacy_el.errors import UserError
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import fold
from spacy_el.kb.records import NO_ENTITY, Entity, EntityFlag

# Whether most entities are lost shows in this many.
_MAX_COMPARED = 20_000
# A tiny list may well rename most of its entries.
_MIN_RENAMED = 3
_FIELDS = {"name": "names", "aliases": "aliases", "description": "descriptions", "label": "labels"}


def spread_rows(n_rows: int, limit: int) -> list[int]:
    """All rows, or `limit` of them at even steps."""
    return np.linspace(0, n_rows, min(n_rows, limit), endpoint=False).astype(int).tolist()


def refuse_losses(subject: str, found: Iterable[str], remedy: str) -> None:
    """`found` are phrases such as "drop 3 aliases"."""
    if phrases := list(found):
        raise UserError(f"{subject} would {', and '.join(phrases)}. {remedy} If you mean it, add --force.")


def losses(old: KnowledgeBase, new: KnowledgeBase, ignored: Container[str] = ()) -> list[str]:
    """The ways in which `new` lacks most of what `old` has. The `ignored` ids count for neither."""
    own_rows = old.own_rows[spread_rows(len(old.own_rows), _MAX_COMPARED)].tolist()
    groups = {
        "the listed entities": [key for row in own_rows for key in old.custom_ids(row)],
        **{f"the entries of {name}": record["ids"] for name, record in old.lists.items()},
        "the entities": list(map(old.key, spread_rows(len(old), _MAX_COMPARED))),
    }
    for group, keys in groups.items():
        keys = [key for key in keys if key not in ignored and old.row(key) != NO_ENTITY]
        if found := list(_losses_among(keys, group, old, new)):
            return found
    return []


def _losses_among(keys: Sequence[str], group: str, old: KnowledgeBase, new: KnowledgeBase) -> Iterator[str]:
    if _is_most(gone := [key for key in keys if new.row(key) == NO_ENTITY], keys):
        yield f"drop {len(gone) / len(keys):.0%} of {group}, such as {gone[0]!r}"
        return
    entries = (
        key for key in keys if old.flags[old.row(key)] & (EntityFlag.PRIVATE | EntityFlag.JOINED).value
    )
    pairs = [
        (old.entity(old.row(key)), new.entity(new.row(key)))
        for key in entries
        if key in new.key_lexicon or new.joined_article(key)
    ]
    for field, plural in _FIELDS.items():
        emptied = [
            before.key for before, after in pairs if getattr(before, field) and not getattr(after, field)
        ]
        if _is_most(emptied, pairs):
            share = len(emptied) / len(pairs)
            yield f"drop the {plural} of {share:.0%} of {group}, such as {emptied[0]!r}"
    # Another list with the same ids, such as 1, 2 and 3.
    renamed = [pair for pair in pairs if pair[0].name and pair[1].name and not share_a_name(*pair)]
    if len(renamed) >= _MIN_RENAMED and _is_most(renamed, pairs):
        share, (before, after) = len(renamed) / len(pairs), renamed[0]
        yield f"rename {share:.0%} of {group}, such as {before.name!r} to {after.name!r}"


def share_a_name(first: Entity, second: Entity) -> bool:
    names = [{fold(name) for name in (entity.name, *entity.aliases)} for entity in (first, second)]
    return bool(names[0] & names[1] - {""})


def _is_most(part: Sequence[object], whole: Sequence[object]) -> bool:
    return 2 * len(part) > len(whole)
