"""Turns beliefs into links: the one choice of NIL, and the one cut to `top_k`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice

from spacy_el.catalog.catalog import Catalog
from spacy_el.kb.records import NIL, NO_ENTITY
from spacy_el.linking.beliefs import Beliefs
from spacy_el.linking.linker import Linker
from spacy_el.linking.results import Link, LinkSettings
from spacy_el.model.kinds import LABEL_OF_KIND
from spacy_el.text.mentions import Mention

# Below this, the context rules a kind's type out. Chosen on AIDA's testa.
_MIN_TYPE_PROBABILITY = 0.1


def decide(
    linker: Linker,
    mentions: Sequence[Mention],
    types: Sequence[Mapping[str, float]],
    beliefs: Sequence[Beliefs],
    settings: LinkSettings,
) -> Iterator[Link]:
    """types: the type head's probabilities"""
    catalog, network = linker.catalog, linker.network
    bests = (next(iter(belief.candidates), "") for belief in beliefs)
    winners = [NO_ENTITY if isinstance(best, str) else best for best in bests]
    # Weights that were not taught kinds, or were taught other types, keep their own labels.
    has_kinds = bool(network.architecture.kind_columns)
    follows_kinds = has_kinds and set(network.labels) == set(LABEL_OF_KIND.values())

    @cache
    def key_of(entity: int | str) -> str:
        return entity if isinstance(entity, str) else catalog.key(entity)

    for mention, type_scores, belief, winner, kind in zip(
        mentions, types, beliefs, winners, catalog.kinds(winners), strict=True
    ):
        kept = islice(belief.candidates.items(), None if settings.top_k is None else settings.top_k or 1)
        ranked = tuple((key_of(entity), probability) for entity, probability in kept)
        entity, score, label = NIL, belief.nil, likeliest_type(type_scores)
        if ranked and ranked[0][1] >= (belief.nil if settings.threshold is None else settings.threshold):
            entity, score = ranked[0]
            if kind and follows_kinds:
                label, kind = _with_kind(type_scores, kind, winner, catalog)
            label = (
                catalog.label(winner) or linker.lessons.label_of(entity, catalog.is_entry(winner)) or label
            )
        yield Link(
            mention.start,
            mention.end,
            label,
            entity,
            score,
            ranked[: settings.top_k],
            belief.nil,
            NIL if belief.commonest is None else key_of(belief.commonest),
            None if entity == NIL else kind,
        )


def likeliest_type(types: Mapping[str, float]) -> str:
    return max(types, key=types.__getitem__)


def _with_kind(types: Mapping[str, float], kind: str, row: int, catalog: Catalog) -> tuple[str, str | None]:
    """A link's label and kind. The kind settles the label only where the context allows its type."""
    if types[LABEL_OF_KIND[kind]] >= _MIN_TYPE_PROBABILITY:
        return LABEL_OF_KIND[kind], kind
    # "German" is MISC, and Germany is still a country. A guess from a list's row is much weaker.
    is_doubtful = catalog.label(row).lower() != kind and catalog.is_entry(row)
    return likeliest_type(types), None if is_doubtful else kind
