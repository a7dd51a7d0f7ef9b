"""A knowledge base while it is put together. No step rebuilds a trie, so small changes are quick."""

from itertools import compress
from typing import Any

import numpy as np

from spacy_el.errors import UserError
from spacy_el.kb.columns import (
    LIST_FIELDS,
    NUMBER_PARTS,
    AliasUses,
    EntityColumns,
    join_values,
    places_among,
    split_values,
    stored_texts,
)
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import NIL, NO_ENTITY, AliasSource, EntityFlag, Site
from spacy_el.storage.lexicon import ABSENT, Lexicon, add_to_lexicon
from spacy_el.storage.ragged import Ragged, narrow_offsets, padded, spliced
from spacy_el.storage.store import digest
from spacy_el.storage.texts import Texts

_SENSE_PARTS = {
    "alias_rows": np.int32,
    "alias_counts": np.uint32,
    "alias_lowercase_counts": np.uint32,
    "alias_sources": np.uint8,
}
_INHERITED = EntityFlag.LISTED.value | EntityFlag.OWN.value | EntityFlag.JOINED.value
_FROM_ENTRY = EntityFlag.PRIVATE.value | EntityFlag.DESCRIBED_BY_ENTRY.value


class Draft:
    """Parts are replaced and never changed in place, since they may be those of a finished store."""

    def __init__(self, start: KnowledgeBase | Site) -> None:
        self.parts: dict[str, Any]
        self.lists = dict(start.lists) if isinstance(start, KnowledgeBase) else {}
        self.taught = dict(start.taught) if isinstance(start, KnowledgeBase) else {}
        if isinstance(start, KnowledgeBase):
            self.site, self.parts = start.site, {**start.parts, "popularity": start.popularity}
            return
        types = {part: dtype for part, (_, dtype) in NUMBER_PARTS.items()} | _SENSE_PARTS
        types |= dict.fromkeys(("key_of_row", "row_of_key", "redirect_rows"), np.int32)
        self.site, self.parts = start, {part: np.zeros(0, dtype) for part, dtype in types.items()}
        self.parts["alias_offsets"] = np.zeros(1, np.uint32)
        for name in ("keys", "aliases", "redirects"):
            add_to_lexicon(self.parts, name, ())

    def __len__(self) -> int:
        return len(self.parts["link_counts"])

    def view(self) -> KnowledgeBase:
        """For looking things up, as they are now. It has no identity, and so cannot be stored."""
        parts = {name: part for name, part in self.parts.items() if name != "redirects_by_row"}
        return KnowledgeBase({"language": self.site.language, "url_prefix": self.site.url_prefix}, parts)

    def add_entities(self, new: EntityColumns) -> None:
        parts, n_old = self.parts, len(self)
        key_of_row = np.concatenate([parts["key_of_row"], add_to_lexicon(parts, "keys", new.keys)])
        keys = Lexicon(parts, "keys")
        if NIL in keys or "" in keys:
            raise UserError(f'An entity id cannot be empty or "{NIL}", which means "no entity". Rename it.')
        if len(keys) != len(key_of_row):
            repeated = keys.text(int(np.bincount(key_of_row).argmax()))
            raise UserError(f'The entity "{repeated}" is listed twice. Give each entity one entry.')
        parts["key_of_row"], parts["row_of_key"] = key_of_row, places_among(key_of_row, len(keys))
        for part, values in new.numbers.items():
            parts[part] = np.concatenate([parts[part], values.astype(parts[part].dtype)])
        old = stored_texts(parts)
        for field in old | new.texts:
            added = new.texts.get(field, Texts.empty(len(new.keys)))
            self._set_texts(field, old.get(field, Texts.empty(n_old)).followed_by(added))

    def update_entities(self, rows: np.ndarray, given: EntityColumns) -> None:
        """Links and lists of values add up. The rest fills gaps, but the words of a user's list overrule."""
        parts, numbers = self.parts, given.numbers
        parts |= {part: parts[part].copy() for part in NUMBER_PARTS}
        np.add.at(parts["link_counts"], rows, numbers["link_counts"])
        np.bitwise_or.at(parts["flags"], rows, numbers["flags"] & _INHERITED)
        for part in ("qids", "popularity"):
            gaps = np.flatnonzero((parts[part][rows] == 0) & (numbers[part] > 0))[::-1]
            parts[part][rows[gaps]] = numbers[part][gaps]
        is_own, stored = numbers["flags"] & EntityFlag.OWN.value, stored_texts(parts)
        for field, texts in given.texts.items():
            old, changes = stored.get(field, Texts.empty(len(self))), dict[int, str]()
            for index in np.flatnonzero(texts.utf8.lengths).tolist():
                row = int(rows[index])
                had = changes.get(row) or old[row]
                if field in LIST_FIELDS:
                    changes[row] = join_values(dict.fromkeys(split_values(had) + split_values(texts[index])))
                elif field != "name" and (not had or is_own[index]):
                    changes[row] = texts[index]
                    if field == "description" and is_own[index] and numbers["flags"][index] & _FROM_ENTRY:
                        parts["flags"][row] |= EntityFlag.DESCRIBED_BY_ENTRY.value
            self._set_texts(field, old.with_changes(changes))

    def rename(self, names: dict[int, str]) -> None:
        old = stored_texts(self.parts).get("name", Texts.empty(len(self)))
        self._set_texts("name", old.with_changes(names))

    def add_aliases(self, uses: AliasUses) -> None:
        parts = self.parts
        names = add_to_lexicon(parts, "aliases", uses.folded)[uses.names]
        n_names = len(Lexicon(parts, "aliases"))
        touched = np.flatnonzero(np.bincount(names, minlength=n_names))
        offsets = padded(Ragged(parts["alias_rows"], parts["alias_offsets"]), n_names).offsets
        old = [Ragged(parts[part], offsets) for part in _SENSE_PARTS]
        before = [lists.take(touched) for lists in old]
        names = np.concatenate([np.repeat(touched, before[0].lengths), names])
        given = (uses.rows, uses.counts, uses.lowercase_counts, uses.sources)
        columns = [np.concatenate([lists.values, new]) for lists, new in zip(before, given, strict=True)]
        n_rows = int(columns[0].max(initial=0)) + 1
        pairs = names * n_rows + columns[0]
        order = np.argsort(pairs)
        firsts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        names, rows = np.divmod(pairs[order[firsts]], n_rows)
        counts, lowercase_counts = (np.add.reduceat(column[order], firsts) for column in columns[1:3])
        sources = np.bitwise_or.reduceat(columns[3][order], firsts)
        # All that is known of such an alias is that it was the title of an entity that has been merged.
        sources[sources == 0] = AliasSource.REDIRECT
        del pairs, firsts, columns, before
        order = np.lexsort((-counts.astype(np.int64), names))
        lengths = np.bincount(names, minlength=n_names)[touched]
        summed = (rows, counts, lowercase_counts, sources)
        for (part, dtype), lists, values in zip(_SENSE_PARTS.items(), old, summed, strict=True):
            senses = spliced(lists, touched, Ragged.from_lengths(values[order].astype(dtype), lengths))
            parts[part], parts["alias_offsets"] = senses.values, narrow_offsets(senses)
            del senses

    def add_redirects(self, keys: Texts, rows: np.ndarray) -> None:
        """Keys that already lead somewhere stay as they are, and of two new ones the first counts."""
        parts = self.parts
        is_wanted = rows != NO_ENTITY
        is_wanted[is_wanted] = Lexicon(parts, "keys").numbers(compress(keys, is_wanted.copy())) == ABSENT
        wanted = np.flatnonzero(is_wanted)[::-1]
        numbers = add_to_lexicon(parts, "redirects", keys.take(wanted))
        targets = np.zeros(len(Lexicon(parts, "redirects")), np.int32)
        targets[numbers] = rows[wanted]
        if len(targets) > len(parts["redirect_rows"]):
            targets[: len(parts["redirect_rows"])] = parts["redirect_rows"]
            parts["redirect_rows"] = targets
            parts.pop("redirects_by_row", None)

    def sort(self) -> np.ndarray:
        """Put the most prominent entities first. Returns the new row of each old one."""
        parts = self.parts
        order = np.argsort(-_prominence(parts["popularity"], parts["link_counts"]), kind="stable")
        new_rows = places_among(order, len(order))
        for part in (*NUMBER_PARTS, "key_of_row"):
            parts[part] = parts[part][order]
        for field, texts in stored_texts(parts).items():
            self._set_texts(field, texts.take(order))
        for part in ("row_of_key", "redirect_rows", "alias_rows"):
            parts[part] = new_rows[parts[part]]
        parts.pop("redirects_by_row", None)
        pairs = Ragged(parts["alias_rows"], parts["alias_offsets"]).owners
        order = np.argsort(pairs * len(self) + parts["alias_rows"], kind="stable")
        by_count = pairs << 32 | ~parts["alias_counts"][order]
        order = order[np.argsort(by_count, kind="stable")]
        parts |= {part: parts[part][order] for part in _SENSE_PARTS}
        return new_rows

    def finish(self) -> KnowledgeBase:
        parts = dict(self.parts)
        if not parts["popularity"].any():
            del parts["popularity"]
        if "redirects_by_row" not in parts:
            parts["redirects_by_row"] = np.argsort(parts["redirect_rows"], kind="stable").astype(np.int32)
        meta = {
            "identity": digest(*(parts[name] for name in sorted(parts)), *sorted(parts), repr(self.site)),
            "language": self.site.language,
            "url_prefix": self.site.url_prefix,
            "n_entities": len(self),
            "n_aliases": len(Lexicon(parts, "aliases")),
        }
        origins = {"lists": self.lists, "taught": self.taught}
        return KnowledgeBase(meta | {name: value for name, value in origins.items() if value}, parts)

    def _set_texts(self, field: str, texts: Texts) -> None:
        if len(texts.utf8.values):
            self.parts[f"{field}_bytes"] = texts.utf8.values
            self.parts[f"{field}_offsets"] = narrow_offsets(texts.utf8)


def _prominence(popularity: np.ndarray, link_counts: np.ndarray) -> np.ndarray:
    """Either may be missing, so links count for the popularity that a link usually goes with."""
    has_both = (popularity > 0) & (link_counts > 0)
    worth = np.median(popularity[has_both] / link_counts[has_both]) if has_both.any() else 1
    return popularity + np.float64(worth) * link_counts
