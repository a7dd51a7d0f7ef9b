"""Writes linked names as news and posts do. Wikipedia's editors mostly link a name in full."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.kind_codes import NO_KIND, kind_numbers
from spacy_el.kb.names import fold, without_qualifier
from spacy_el.kb.records import NO_ENTITY
from spacy_el.kb.title_index import acronym_of, has_surname
from spacy_el.linking.linker import Linker
from spacy_el.model.kinds import KINDS
from spacy_el.text.pieces import CAPITALISED, CASE_BITS, CONTINUES_WORD, LOWER, STARTS_SENTENCE
from spacy_el.text.tags import BEGIN, IGNORE, OUTSIDE
from spacy_el.training.collator import LabelledPassage
from spacy_el.training.pretrain.array_corpus import KNOWN_NIL
from spacy_el.training.pretrain.splicing import lone_names, spliced, with_mention, with_name
from spacy_el.training.pretrain.variation import SHORT_TEXT_PIECES

# How often each form stands for a name of each kind in a short text. In a long one it is a third as often.
_RATES = {
    "person": {"last word": 0.55, "first word": 0.04, "namesake": 0.03},
    "company": {"first word": 0.35, "acronym": 0.08, "ordinary word": 0.08},
    "team": {"first word": 0.3, "last word": 0.15},
    "organization": {"acronym": 0.15, "common word": 0.02, "ordinary word": 0.06},
}
_ROW_OF_FORM = {"namesake": KNOWN_NIL, "ordinary word": KNOWN_NIL, "common word": NO_ENTITY}
_HYPHENATION_RATE, _MIN_HYPHENATED_LETTERS = 0.01, 6
# A word with less inverse document frequency than this, such as "General", stands for no name.
_MIN_WEIGHT = 4.0
# With less than this, it is a word such as "with" or "was".
_MIN_CONTENT_WEIGHT = 2.5
# Writers shorten names that their readers know, so an unknown entity keeps its full name more often.
_SHARE_IF_UNKNOWN = 0.25
# A word that was linked with a capital this often, as "Shell" was, is a name too.
_MIN_USES_OF_NAME = 4
_SPLIT_PLACE_RATE, _LESSER_TOWN_RATE, _N_LESSER_TOWNS = 0.7, 0.06, 4
_MAX_LATER_SURNAMES = 2
_N_PROMINENT, _N_DRAWS, _N_COMMON_PIECES = 30_000, 32, 200


@dataclass(frozen=True)
class NameWriter:
    linker: Linker
    rng: np.random.Generator

    def shortened(self, passage: LabelledPassage, catalog: Catalog) -> LabelledPassage:
        """Cut some names to a word or to their initials, and give a few a name that is not theirs."""
        scales = np.where(catalog.exists(passage.rows), 1, _SHARE_IF_UNKNOWN)
        scales /= 1 if len(passage.tags) <= SHORT_TEXT_PIECES else 3
        kinds, tokenizer = self._kinds(passage.rows, passage.types), self.linker.network.tokenizer
        # From the end, so that the earlier mentions keep their numbers.
        for index in lone_names(passage)[::-1].tolist():
            text, row, form = passage.texts[index], int(passage.rows[index]), ""
            if kinds[index] in _RATES and row >= 0 and has_surname(text.split()) | (kinds[index] != "person"):
                rates = _RATES[kinds[index]]
                place = np.cumsum([*rates.values()]).searchsorted(self.rng.random() / scales[index])
                form = [*rates, ""][place] if " " in text else ""
            new_text = self._ordinary_word(passage) if form == "ordinary word" else self._written(text, form)
            if new_text:
                text, words = new_text, new_text.split()
                row = _ROW_OF_FORM.get(form, row)
            elif not (self.rng.random() < _HYPHENATION_RATE and (words := self._hyphenated(text))):
                continue
            first, type_number = int(passage.first_pieces[index]), passage.types[index]
            changed, last = with_name(passage, first, passage.last_pieces[index], words, tokenizer)
            if changed is not passage:
                passage = with_mention(changed, first, last, text, row, type_number)
        return passage

    def with_lesser_towns(self, passage: LabelledPassage) -> LabelledPassage:
        """Write "Paris, Texas" for a few links to Paris. Real text seldom shows a region outweigh fame."""
        catalog, kinds = self.linker.catalog, self._kinds(passage.rows)
        assert catalog.profiles is not None
        for index in lone_names(passage)[::-1].tolist():
            text, first = passage.texts[index], int(passage.first_pieces[index])
            if kinds[index] not in ("settlement", "country") or self.rng.random() >= _LESSER_TOWN_RATE:
                continue
            rows = catalog.profiles.title_index.with_short_title(fold(text))[:_N_DRAWS]
            towns = [
                row
                for row, kind in zip(rows.tolist(), self._kinds(rows), strict=True)
                if kind == "settlement" and catalog.kb.title(row).startswith(f"{text}, ")
            ]
            if towns:
                title = catalog.kb.title(row := int(self.rng.choice(towns[:_N_LESSER_TOWNS])))
                words, tokenizer = title.replace(",", " ,").split(), self.linker.network.tokenizer
                changed, last = with_name(passage, first, passage.last_pieces[index], words, tokenizer)
                passage = with_mention(changed, first, last, title, row, passage.types[index])
        return passage

    def with_split_places(self, passage: LabelledPassage) -> LabelledPassage:
        """Make two names of a link such as "Paris, Texas". The first of them keeps the entity."""
        tokenizer, kinds = self.linker.network.tokenizer, self._kinds(passage.rows)
        columns = passage.first_pieces.tolist(), passage.last_pieces.tolist(), passage.rows.tolist()
        links = zip(passage.texts, kinds, *columns, strict=True)
        for text, kind, first, last, row in reversed(list(links)):
            town, _, region = text.partition(", ")
            is_place = kind in ("settlement", "region") and region.istitle() and "," not in region
            words = [*town.split(), ",", *region.split()]
            pieces = tokenizer.encode_words(words) if is_place else None
            if pieces and len(pieces.ids) == last + 1 - first and self.rng.random() < _SPLIT_PLACE_RATE:
                comma = first + int(pieces.word_offsets[len(town.split())])
                passage = with_name(passage, first, last, words, tokenizer)[0]
                passage.tags[comma : comma + 2] = OUTSIDE, BEGIN
                passage = with_mention(passage, first, comma - 1, town, row, IGNORE)
                passage = with_mention(passage, comma + 1, last, region, NO_ENTITY, IGNORE)
        return passage

    def with_later_surnames(
        self,
        passage: LabelledPassage,
        earlier_texts: Sequence[str],
        earlier_rows: np.ndarray,
        earlier_types: np.ndarray,
    ) -> LabelledPassage:
        """Link a few surnames to the one person whom the article has named so. Editors link nobody twice."""
        texts, rows = [*earlier_texts, *passage.texts], np.append(earlier_rows, passage.rows)
        ends = [-1] * len(earlier_texts) + passage.last_pieces.tolist()
        kinds = self._kinds(rows, np.append(earlier_types, passage.types))
        people: dict[str, tuple[int, int]] = {}
        for text, row, kind, end in zip(texts, rows.tolist(), kinds, ends, strict=True):
            is_person = kind == "person" and has_surname(words := text.split())
            if is_person and people.setdefault(words[-1], (row, end))[0] != row:
                people[words[-1]] = (-1, end)
        found = [
            (first, last, surname, row)
            for surname, (row, end) in people.items()
            for first, last in (self._places_of(surname, passage) if row >= 0 else ())
            if first > end
        ]
        tokenizer = self.linker.network.tokenizer
        for place in self.rng.permutation(len(found))[:_MAX_LATER_SURNAMES].tolist():
            first, last, surname, row = found[place]
            passage = with_name(passage, first, last, [surname], tokenizer)[0]
            passage = with_mention(passage, first, last, surname, row, self._person_type)
        return passage

    def with_byline(self, passage: LabelledPassage) -> LabelledPassage:
        """Open the text with an author's line and a dateline. Their names are only to be detected."""
        tokenizer, place = self.linker.network.tokenizer, self.name_of_kind("settlement")
        if not (place and (author := self.name_of_kind("person"))):
            return passage
        place = place.upper() if self.rng.random() < 0.7 else place
        pieces = tokenizer.encode_words(["By", "X", "\n", "X", self.rng.choice(["-", "—", ":"])])
        passage = spliced(passage, 0, 0, (pieces.ids, pieces.shapes, np.zeros_like(pieces.ids)))
        passage.pieces.shapes[len(pieces.ids)] &= CASE_BITS
        for word, name in ((3, place), (1, author)):
            at = int(pieces.word_offsets[word])
            passage = with_name(passage, at, at, name.split(), tokenizer)[0]
        return passage

    def name_of_kind(self, kind: str) -> str:
        """That of a prominent entity, drawn at random. It is empty if none is found."""
        kb = self.linker.catalog.kb
        rows = self.rng.integers(min(len(kb), _N_PROMINENT), size=_N_DRAWS)
        found = (row for row, drawn in zip(rows.tolist(), self._kinds(rows), strict=True) if drawn == kind)
        return next((without_qualifier(kb.title(row)) for row in found), "")

    def namesake_of(self, surname: str, row: int) -> str:
        """The name of a prominent other entity that ends so, or nothing."""
        catalog = self.linker.catalog
        assert catalog.profiles is not None
        rows = catalog.profiles.title_index.with_last_word(fold(surname))[:4]
        return (
            without_qualifier(catalog.kb.title(self.rng.choice(rows)))
            if len(rows := rows[rows != row])
            else ""
        )

    @property
    def _person_type(self) -> int:
        labels = self.linker.network.labels
        return labels.index("PER") if "PER" in labels else IGNORE

    def _kinds(self, rows: np.ndarray, types: np.ndarray | None = None) -> list[str]:
        """Where the entities have no kinds, a recogniser may have marked the people."""
        numbers = kind_numbers(self.linker.catalog.stored_kinds(rows))
        if types is not None and self._person_type != IGNORE:
            numbers[(numbers == NO_KIND) & (types == self._person_type)] = KINDS.index("person")
        return [(*KINDS, "")[number] for number in numbers.tolist()]

    def _written(self, text: str, form: str) -> str:
        if form in ("first word", "last word"):
            word, space = (
                text.split()[0 if form == "first word" else -1].rstrip(",:"),
                self.linker.topic_space,
            )
            assert space is not None
            rarity = space.piece_weights[self.linker.network.tokenizer.encode_text(word)].sum()
            # A surname may be any word, as "May" is.
            is_telling = rarity >= _MIN_WEIGHT or (form == "last word" and word.istitle())
            # "FC", "III" and "Los" are parts of many names, and stand for none.
            is_word = (
                word[:1].isupper()
                and len(word) > (2 if form == "last word" else 3)
                and not word.endswith(".")
            )
            return word if is_telling and is_word and (len(word) > 3 or word.istitle()) else ""
        if form == "acronym":
            return initials.upper() if len(initials := acronym_of(text)) > 2 else ""
        if form == "common word":
            # The encoder reads "WHO" as "who", so only the word's shape shows the name.
            assert self.linker.topic_space is not None
            commonest = np.argsort(self.linker.topic_space.piece_weights)[:_N_COMMON_PIECES]
            word = self.linker.network.tokenizer.backend.id_to_token(self.rng.choice(commonest)) or ""
            return word.upper() if word.isalpha() and 2 < len(word) < 5 else ""
        return self.name_of_kind("person") if form == "namesake" else ""

    def _ordinary_word(self, passage: LabelledPassage) -> str:
        """One of the passage's words with a capital, as a rating or a button has, or nothing."""
        ids, shapes, space = passage.pieces.ids, passage.pieces.shapes, self.linker.topic_space
        assert space is not None
        is_whole = (shapes == LOWER) & (np.append(shapes[1:], 0) & CONTINUES_WORD == 0)
        for piece in self.rng.permutation(ids[is_whole])[:_N_DRAWS].tolist():
            word = self.linker.network.tokenizer.backend.id_to_token(piece) or ""
            senses = self.linker.catalog.kb.senses(word)
            is_name = (senses.counts - senses.lowercase_counts).sum() >= _MIN_USES_OF_NAME
            if word.isalpha() and not is_name and space.piece_weights[piece] >= _MIN_CONTENT_WEIGHT:
                return word.title()
        return ""

    def _hyphenated(self, text: str) -> list[str]:
        """Its words, with the last one broken at the end of a line."""
        *words, last = text.split()
        if len(last) < _MIN_HYPHENATED_LETTERS or not last.isalpha():
            return []
        cut = self.rng.integers(2, len(last) - 2)
        return [*words, f"{last[:cut]}-", "\n", last[cut:]]

    def _places_of(self, word: str, passage: LabelledPassage) -> list[tuple[int, int]]:
        """The first and last piece wherever it stands apart from other capitalised words, with no link."""
        ids, wanted = passage.pieces.ids, self.linker.network.tokenizer.encode_text(word)
        shapes = np.append(passage.pieces.shapes, np.uint8(STARTS_SENTENCE))
        places = []
        for first in np.flatnonzero(ids == wanted[0]).tolist() if len(wanted) else ():
            stop = first + len(wanted)
            if (
                np.array_equal(ids[first:stop], wanted)
                and shapes[first] & (CASE_BITS | CONTINUES_WORD) == CAPITALISED
            ):
                is_inside = (
                    shapes[stop] & CONTINUES_WORD or CAPITALISED in shapes[[first - 1, stop]] & CASE_BITS
                )
                touched = (passage.first_pieces < stop) & (passage.last_pieces >= first)
                is_same = (passage.first_pieces == first) & (passage.last_pieces == stop - 1)
                is_free = is_same & (passage.rows == NO_ENTITY) & (passage.types == self._person_type)
                if not is_inside and is_free[touched].all():
                    places.append((first, stop - 1))
        return places
