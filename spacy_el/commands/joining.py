"""Joins the entries of lists to their articles where that is sure, and takes a user's corrections."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from spacy_el.catalog.join_evidence import Articles
from spacy_el.catalog.join_scores import MIN_SUGGESTED, MIN_SURE, Guess, guess_articles
from spacy_el.commands.join_reports import JOINS_FILE, Correction, Join, Status, read_corrections
from spacy_el.errors import UserError
from spacy_el.kb.columns import EntityColumns
from spacy_el.kb.draft import Draft
from spacy_el.kb.entity_resolution import match_entities
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import NO_ENTITY, Entity, EntityFlag
from spacy_el.storage.texts import Texts

_MIN_RIVAL = 0.3
_MAX_SUGGESTIONS = 3


@dataclass(frozen=True)
class JoinOptions:
    """`guesses` is None for "as before". `corrections` is a report that a user has changed."""

    guesses: bool | None = None
    corrections: Path | None = None


@dataclass(frozen=True)
class Joiner:
    """`earlier` is what a build or an update replaces. Without `guesses`, only `corrections` join."""

    earlier: KnowledgeBase | None
    corrections: Mapping[str, Correction]
    guesses: bool

    @classmethod
    def open(
        cls, options: JoinOptions, earlier: KnowledgeBase | None, folder: Path, lists: Sequence[KnowledgeBase]
    ) -> Self:
        """The report in `folder`, which is that of `earlier`, may have been corrected where it lies."""
        records = [] if earlier is None else list(earlier.lists.values())
        guesses = all(record.get("guesses_joins", True) for record in records)
        corrections = {
            key: Correction(article, f"An earlier correction in {JOINS_FILE}")
            for record in records
            for key, article in record.get("corrected_joins", {}).items()
        }
        if (folder / JOINS_FILE).is_file():
            corrections |= read_corrections(folder / JOINS_FILE, earlier, lists, is_replaced=True)
        if options.corrections:
            corrections |= read_corrections(options.corrections, earlier, lists, is_replaced=False)
        return cls(earlier, corrections, guesses if options.guesses is None else options.guesses)

    def __call__(
        self, articles: Articles, lists: Sequence[KnowledgeBase]
    ) -> tuple[list[KnowledgeBase], list[Join]]:
        """Return the lists, in which each joined entry names its article under `same_as`, and the report."""
        kb = articles.kb
        if (kb.flags & EntityFlag.PRIVATE.value).all():
            return list(lists), []
        free, owners = _free_entries(kb, lists)
        guesses = {
            entry.key: [guess for guess in found if _may_be(entry, kb, guess)]
            for entries in (free if self.guesses else ())
            for entry, found in zip(entries, guess_articles(articles, entries), strict=True)
        }
        entries = [entry for entries in free for entry in entries]
        settled = self._settled(kb, entries, owners)
        n_claims = Counter(
            guess.row
            for key in guesses.keys() - settled.keys()
            for guess in guesses[key]
            if guess.probability >= _MIN_RIVAL
        )
        joins = []
        for entry in entries:
            found = guesses.get(entry.key, [])
            suggestions = [kb.key(guess.row) for guess in found]
            if entry.key in settled:
                status, row = settled[entry.key]
            elif not found:
                continue
            elif found[0].row in owners or n_claims[found[0].row] > 1:
                status, row = Status.CONTESTED, NO_ENTITY
            elif found[0].probability < MIN_SURE:
                status, row = Status.DOUBTFUL, NO_ENTITY
            else:
                status, row = Status.JOINED, found[0].row
            article = "" if row == NO_ENTITY else kb.key(row)
            score = next((guess.probability for guess in found if row in (guess.row, NO_ENTITY)), None)
            others = [key for key in suggestions if key != article][:_MAX_SUGGESTIONS]
            joins.append(Join(entry.key, entry.name, entry.description, article, status, score, others))
        return [self._with_joins(listed, joins) for listed in lists], joins

    def _settled(
        self, kb: KnowledgeBase, entries: Sequence[Entity], owners: dict[int, str]
    ) -> dict[str, tuple[Status, int]]:
        """The corrections, and then the earlier joins of unchanged entries. Adds their rows to `owners`."""
        settled = {}
        for entry in entries:
            if (correction := self._correction(entry)) is None:
                continue
            row = kb.resolve(correction.article) if correction.article else NO_ENTITY
            if correction.article and (row == NO_ENTITY or kb.flags[row] & EntityFlag.PRIVATE):
                raise UserError(
                    f'{correction.place}: the knowledge base has no article "{correction.article}" for '
                    f'"{entry.key}". Give a title that `spacy-el kb search` finds, or leave the cell empty.'
                )
            if row != NO_ENTITY and owners.setdefault(row, entry.key) != entry.key:
                raise UserError(
                    f'{correction.place}: "{entry.key}" and "{owners[row]}" would both be '
                    f'"{correction.article}". Empty the article of one, or make them one entry of the list.'
                )
            settled[entry.key] = Status.APART if row == NO_ENTITY else Status.CORRECTED, row
        for entry in entries if self.guesses else ():
            row = NO_ENTITY if entry.key in settled else self._earlier_article(kb, entry)
            if row != NO_ENTITY and owners.setdefault(row, entry.key) == entry.key:
                settled[entry.key] = Status.JOINED, row
        return settled

    def _correction(self, entry: Entity) -> Correction | None:
        """`same_as` may hold the entry's old id."""
        return next(filter(None, map(self.corrections.get, (entry.key, *entry.same_as))), None)

    def _earlier_article(self, kb: KnowledgeBase, entry: Entity) -> int:
        earlier = self.earlier
        if earlier is None or not (article := earlier.joined_article(entry.key)):
            return NO_ENTITY
        before = earlier.entity(earlier.row(entry.key))
        is_unchanged = before.name == entry.name and entry.description in ("", before.description)
        return kb.row(article) if is_unchanged else NO_ENTITY

    def _with_joins(self, listed: KnowledgeBase, joins: Sequence[Join]) -> KnowledgeBase:
        joins = [join for join in joins if join.id in listed.key_lexicon]
        joined = [
            Entity(join.id, flags=EntityFlag.JOINED, same_as=(join.article,))
            for join in joins
            if join.article
        ]
        rows = np.array([listed.row(entry.key) for entry in joined], int)
        draft = Draft(listed)
        draft.update_entities(rows, EntityColumns.of(joined))
        # A list's figures are on another scale than those of the articles.
        draft.parts["popularity"][rows] = 0
        corrected = {
            join.id: join.article for join in joins if join.status in (Status.CORRECTED, Status.APART)
        }
        # That of a departed entry waits for its id to return.
        waiting = {key: correction.article for key, correction in self.corrections.items()}
        choices = {"guesses_joins": self.guesses, "corrected_joins": waiting | corrected}
        draft.lists = {name: record | choices for name, record in listed.lists.items()}
        return draft.finish()


def _free_entries(
    kb: KnowledgeBase, lists: Sequence[KnowledgeBase]
) -> tuple[list[list[Entity]], dict[int, str]]:
    """The entries of each list that no id ties to another entity, and an id for each row that is taken."""
    owners = {row: key for row in kb.own_rows.tolist() for key in kb.custom_ids(row)}
    free: list[list[Entity]] = []
    for place, listed in enumerate(lists):
        free.append([])
        entries = [listed.entity(row)._replace(name=listed.title(row)) for row in range(len(listed))]
        rows = match_entities(kb, listed, Texts.of(entry.key for entry in entries), mend_titles=False)
        for entry, row in zip(entries, rows.tolist(), strict=True):
            ids = (entry.key, *entry.same_as)
            if row < len(kb):
                owners[row] = entry.key
            elif all(earlier.row(key) == NO_ENTITY for earlier in lists[:place] for key in ids):
                free[-1].append(entry)
    return free, owners


def _may_be(entry: Entity, kb: KnowledgeBase, guess: Guess) -> bool:
    has_other_qid = entry.qid and kb.parts["qids"][guess.row] not in (0, entry.qid)
    return guess.probability >= MIN_SUGGESTED and not has_other_qid
