"""What a labelled text says of the names and the spots in it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from spacy_el.catalog.catalog import Catalog
from spacy_el.kb.records import NIL
from spacy_el.linking.listed.spots import Spot
from spacy_el.text.passages import Document
from spacy_el.training.finetune.gold import GoldDocument

# A spot is right if its entity is within so many logits of the best.
REACH = 2.5

Span = tuple[int, int]


@dataclass(frozen=True)
class LabelledText:
    """plain: the text as linking would get it; answers: by span, the entity's rows, which NIL lacks"""

    gold: GoldDocument
    plain: Document
    answers: dict[Span, frozenset[int]]

    @classmethod
    def of(cls, gold: GoldDocument, catalog: Catalog) -> Self:
        answers = {}
        for start, end, key, _ in (mention for mention in gold.mentions if mention.entity):
            row = catalog.row(key)
            answers[start, end] = frozenset(() if key == NIL else [row, *catalog.edits.twins(row)])
        return cls(gold, replace(gold.document, spans=(), given=None, detect=True), answers)

    @property
    def is_name_alone(self) -> bool:
        """As a row of a table is. It says nothing of what is a mention."""
        text = self.plain.text
        return any(text[start:end].strip() == text.strip() for start, end in self.answers)

    def names(self) -> Iterator[tuple[str, frozenset[int]]]:
        """Each labelled name with its rows. An abbreviation is written out."""
        for span, rows in self.answers.items():
            defined = self.plain.definitions.get(written := self.plain.name_at(*span))
            yield defined.long_form if defined else written, rows

    def is_open_at(self, spot: Spot) -> bool:
        """Whether a name there may have been left without a label."""
        return not self.gold.is_annotated[self.plain.words.tokens[spot.passage.words[spot.first]]]


def verdicts(spots: Sequence[Spot], texts: Sequence[LabelledText]) -> Iterator[bool | None]:
    """Whether each is a mention of one of its likely entities. None if that is open, or does not matter."""
    right_spans: dict[int, set[Span]] = defaultdict(set)
    for spot, text in zip(spots, texts, strict=True):
        rows, logits = spot.matches.rows, spot.matches.logits
        if text.answers.get(span := (spot.start, spot.end), set()) & {*rows[logits > logits[0] - REACH]}:
            right_spans[id(text)].add(span)
    for spot, text in zip(spots, texts, strict=True):
        span, right = (spot.start, spot.end), right_spans[id(text)]
        # The longer of two spots wins in any case.
        if any(start <= spot.start and spot.end <= end for start, end in right - {span}):
            yield None
        elif span in text.answers:
            yield span in right
        else:
            yield None if span in text.gold.document.spans or text.is_open_at(spot) else False
