"""Makes the texts that are kept from the gradient as hard as new text, to calibrate on."""

from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.linking.candidate_batch import NIL_SLOT
from spacy_el.text.tags import IGNORE
from spacy_el.training.calibration import MIN_MENTIONS, MISSED
from spacy_el.training.collator import LabelledPassage
from spacy_el.training.finetune.gold import GoldDocument
from spacy_el.training.masking import LeaveOneOut, MaskedCatalog


def as_linked(
    catalog: Catalog, gold: GoldDocument, passages: Sequence[LabelledPassage]
) -> list[LabelledPassage]:
    """The passages of `gold` with the linker's own candidates alone, since a given table is far easier.

    Training rewards NIL where the candidates lack the entity. To a user it is wrong, if the linker has that.
    """
    own_links = LeaveOneOut((text, catalog.kb.row(key), 1) for text, key in gold.links())
    without_text, marked = MaskedCatalog(catalog, own_links), []
    for passage in (passage for passage in passages if passage.rankings):
        slots = passage.rankings[0].gold_slots.copy()
        lacking = np.flatnonzero((slots == NIL_SLOT) & (passage.rows >= 0))
        slots[lacking[without_text.usable(passage.rows[lacking])]] = MISSED
        marked.append(_with_slots(passage, slots))
    return marked


def of_new_names(passages: Sequence[LabelledPassage], trained: Set[str]) -> Sequence[LabelledPassage]:
    """Without the answers of the `trained` names, which are in lower case, if enough others remain.

    Texts of one collection tell the same stories, so such names are right more often than in later text.
    """
    slots = [
        np.where([text.lower() in trained for text in passage.texts], IGNORE, passage.rankings[0].gold_slots)
        for passage in passages
    ]
    is_enough = sum(np.count_nonzero(gold != IGNORE) for gold in slots) >= MIN_MENTIONS
    return list(map(_with_slots, passages, slots)) if is_enough else passages


def _with_slots(passage: LabelledPassage, gold_slots: np.ndarray) -> LabelledPassage:
    return replace(passage, rankings=[replace(passage.rankings[0], gold_slots=gold_slots)])
