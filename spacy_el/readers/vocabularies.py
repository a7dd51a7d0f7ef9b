"""What ontologies and thesauri share: ids that were given up for others, and terms that are left out."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from spacy_el.kb.records import Entity
from spacy_el.readers.redirects import followed
from spacy_el.readers.text_files import place

OBSOLETE = "left out, as obsolete with no single replacement"
UNNAMED = "left out, with no name"
# The terms that were not simply read, by what became of them.
Tally = defaultdict[str, list[str]]

_logger = logging.getLogger(__name__)


def warn_of_terms(path: Path, tally: Tally) -> None:
    for outcome, terms in tally.items():
        _logger.warning("%s: terms %s: %s, such as %s", place(path), outcome, f"{len(terms):,}", terms[0])


def with_other_ids(entities: Sequence[Entity], replaced: Mapping[str, str]) -> list[Entity]:
    """Add each replaced id to `same_as` of its last successor. An id in use stays its own entity's alone."""
    keys = {entity.key for entity in entities}
    owners = {other: entity.key for entity in entities for other in entity.same_as}
    former: dict[str, list[str]] = {}
    for old, new in followed(replaced).items():
        if old not in owners:
            former.setdefault(new if new in keys else owners.get(new, ""), []).append(old)
    return [
        entity._replace(same_as=tuple(sorted({*entity.same_as, *former.get(entity.key, ())} - keys)))
        for entity in entities
    ]
