"""Reads a world's paragraphs as linking does, and records what the judges are asked, with the answers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import spacy
import torch

from scripts.matcher.labels import Labeller
from scripts.matcher.lists import PREFIX
from scripts.matcher.texts import Paragraph
from scripts.matcher.worlds import World
from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.counting import build_profiles
from spacy_el.catalog.profiles import Profiles
from spacy_el.entities.editing import add_entity, remove_entity
from spacy_el.gazetteer.name_index import build_name_index
from spacy_el.kb.build import build_kb
from spacy_el.kb.records import NO_ENTITY, Site
from spacy_el.linking.detection import spot_evidence
from spacy_el.linking.inference import Weighed, encoded_batches, find_mentions, weigh_mentions
from spacy_el.linking.linker import Linker
from spacy_el.linking.listed.choosing import CHOICE_FEATURES, RIVAL_FEATURES, rival_strengths
from spacy_el.linking.listed.spot_features import SpotEvidence
from spacy_el.linking.listed.spots import Spot
from spacy_el.linking.results import LinkSettings
from spacy_el.pipeline.documents import plain_document
from spacy_el.training.finetune.verdicts import REACH

N_OPTIONS = 36
_SHARE_OF_NEAR_MISSES = 0.05


@dataclass(frozen=True)
class Examples:
    """features: (n, n_features), or with an axis of options in between. The others lack the last axis

    answers: the probabilities of being right
    logits, strengths: what the judge's own logit is joined with
    """

    features: np.ndarray
    answers: np.ndarray
    logits: np.ndarray | None = None
    strengths: np.ndarray | None = None


def linker_of(world: World, weights: Linker, folder: Path) -> Linker:
    """`folder` keeps the slowest part of a list's knowledge base."""
    stored, network = weights.catalog, weights.network
    if world.removed is None:
        kb = build_kb(world.records, site=Site(world.language))
        profiles = Profiles.kept(
            folder / kb.identity, lambda: build_profiles(kb, weights.topic_space, network.tokenizer, [])
        )
        catalog = Catalog(
            kb, profiles, network.tokenizer, table_rows=np.zeros(0, int), names=build_name_index(kb)
        )
    else:
        catalog = Catalog(stored.kb, stored.profiles, network.tokenizer, table_rows=stored.table_rows)
    linker = Linker(network, catalog, temperature=weights.temperature)
    linker.word_space, linker.topic_space = weights.word_space, weights.topic_space
    if world.removed is not None:
        for row in sorted(set(map(stored.kb.row, world.removed)) - {NO_ENTITY}):
            remove_entity(linker, stored.kb.key(row))
        for record in world.records:
            add_entity(
                linker, record._replace(key=PREFIX + record.key.removeprefix(PREFIX), same_as=(), url="")
            )
    return linker


class Recorder:
    def __init__(self, world: World, linker: Linker, labeller: Labeller) -> None:
        self.world, self.linker, self.labeller = world, linker, labeller
        self._paragraphs = {paragraph.text: paragraph for paragraph in world.paragraphs}
        self._docs = list(map(spacy.blank(world.language).make_doc, self._paragraphs))

    @torch.no_grad()
    def record(self) -> Iterator[tuple[str, Examples]]:
        """Each judge's examples: the spotter's from the plain texts, and the others' from their links."""
        linker, documents = self.linker, []
        for doc, paragraph in zip(self._docs, self._paragraphs.values(), strict=True):
            spans = sorted({(start, end) for start, end, _ in paragraph.links})
            documents.append(replace(plain_document(doc, spans), detect=True))
        for passages, output in encoded_batches(linker, documents, LinkSettings()):
            plain = [replace(p, document=replace(p.document, spans=()), spans=()) for p in passages]
            if evidence := spot_evidence(linker, plain, output):
                yield "spotter", self._of_spots(evidence)
            given = [replace(p, document=replace(p.document, detect=False)) for p in passages]
            mentions = find_mentions(linker, given, output)
            texts = {id(m): p.document.text for p, found in zip(given, mentions, strict=True) for m in found}
            for weighed in weigh_mentions(linker, given, mentions, output, LinkSettings()):
                if weighed.choices is not None:
                    paragraphs = [self._paragraphs[texts[id(mention)]] for mention in weighed.mentions]
                    yield from zip(("chooser", "referee"), self._of_choices(weighed, paragraphs), strict=True)

    def _of_spots(self, evidence: SpotEvidence) -> Examples:
        labels = _longest_first(evidence.spots, list(map(self._label_of_spot, evidence.spots)))
        answers = np.array(labels, np.float32)
        if self.world.paragraphs[0].in_article is not None:
            # An article may well mean a namesake that the list lacks, which a user's own text seldom does.
            patterns = evidence.patterns
            answers[patterns.is_sure & (patterns.floors > 0) & (answers < 0.5)] = np.nan
        is_known = ~np.isnan(answers)
        return Examples(evidence.features[is_known], answers[is_known])

    def _of_choices(self, weighed: Weighed, paragraphs: Sequence[Paragraph]) -> tuple[Examples, Examples]:
        choices, n_claims = weighed.choices, len(weighed.claimed)
        places = choices.claim, np.arange(len(choices.rows)) - choices.firsts[choices.claim]
        features = np.zeros((n_claims, N_OPTIONS + 1, len(CHOICE_FEATURES.names)), np.float32)
        logits, answers = (
            np.full(features.shape[:2], -1e4, np.float32),
            np.zeros(features.shape[:2], np.float32),
        )
        features[places], logits[places] = CHOICE_FEATURES.compute(choices), choices.name_logits
        for claim, number in enumerate(weighed.claimed):
            mention, rows = weighed.mentions[number], choices.rows[choices.claim == claim]
            label = self._label(paragraphs[number], mention.start, mention.end, mention.text, rows)
            answers[claim, : len(rows)] = np.nan if label is None else label
        is_right = answers.sum(axis=1)
        is_choice = (is_right > 0.5) & (choices.options.lengths > np.count_nonzero(answers, axis=1))
        strengths = rival_strengths(choices)
        is_disputed = (strengths > 0) & ~np.isnan(is_right)
        disputed = (
            RIVAL_FEATURES.compute(choices),
            is_right.clip(max=1),
            choices.of_claims(lambda c: c.logit),
            strengths,
        )
        return (
            Examples(features[is_choice], answers[is_choice], logits[is_choice]),
            Examples(*(array[is_disputed] for array in disputed)),
        )

    def _label_of_spot(self, spot: Spot) -> float:
        """NaN where nothing tells."""
        paragraph, matches = self._paragraphs[spot.passage.document.text], spot.matches
        rows = matches.rows[matches.logits > matches.logits[0] - REACH][:300]
        key = self.linker.catalog.key(int(rows[0])).removeprefix(PREFIX)
        # As in "the band Mercury", a part of the span is linked to the same entity.
        inner = [linked for start, end, linked in paragraph.links if spot.start <= start and end <= spot.end]
        if key in inner and (spot.start, spot.end) not in {link[:2] for link in paragraph.links}:
            return (
                np.nan
                if matches.is_exact[0] and paragraph.in_article is not None and spot.text.islower()
                else 0.0
            )
        label = None if spot.is_conjunct else self._label(paragraph, spot.start, spot.end, spot.text, rows)
        if label is None:
            # Leaving out the near misses that nothing tells of would leave only those that are right.
            return np.nan if spot.is_conjunct or matches.feature("same_words") else _SHARE_OF_NEAR_MISSES
        return min(sum(label), 1)

    def _label(
        self, paragraph: Paragraph, start: int, end: int, text: str, rows: np.ndarray
    ) -> list[float] | None:
        keys = [self.linker.catalog.key(row).removeprefix(PREFIX) for row in rows.tolist()]
        return self.labeller.label(paragraph, start, end, text, keys)


def _longest_first(spots: Sequence[Spot], labels: Sequence[float]) -> list[float]:
    """A spot inside a longer one that is right will lose to that, and so its label does not matter."""
    covering = defaultdict(list)
    for spot, label in zip(spots, labels, strict=True):
        if label > 0.5:
            for word in range(spot.first, spot.last + 1):
                covering[id(spot.passage), word].append((spot.start, spot.end))
    return [
        np.nan
        if any(
            start <= spot.start and spot.end <= end and end - start > spot.end - spot.start
            for start, end in covering[id(spot.passage), spot.first]
        )
        else label
        for spot, label in zip(spots, labels, strict=True)
    ]
