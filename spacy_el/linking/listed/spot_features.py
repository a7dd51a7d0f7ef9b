"""What the spotter is told of a span. After any change here, train it again."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby
from math import log1p

import numpy as np
import torch
import torch.nn.functional as F

from spacy_el.gazetteer.matching import MATCH_FEATURES
from spacy_el.gazetteer.usage import WordUsage
from spacy_el.gazetteer.word_table import numbered
from spacy_el.linking.linker import Linker
from spacy_el.linking.listed.spot_cues import SpotCues, spot_cues
from spacy_el.linking.listed.spot_patterns import SpotPatterns
from spacy_el.linking.listed.spots import Spot
from spacy_el.model.batch import EncoderOutput
from spacy_el.model.kinds import KINDS, LABEL_OF_KIND, TERM_KINDS
from spacy_el.model.matcher import FeatureSet
from spacy_el.storage.ragged import Ragged
from spacy_el.text.mentions import Mention
from spacy_el.text.passages import Passage
from spacy_el.text.pieces import CAPITALISED, CASE_BITS, DIGITS, PUNCTUATION, STARTS_SENTENCE, UPPER
from spacy_el.text.tags import OUTSIDE

_NEAR_PIECES = 12
# Among the sampled descriptions, from the best.
_RANK_OF_USUAL_FIT, _N_TELLING_ROWS = 4, 40
_MAX_CAPITALS_IN_PROSE = 0.5
_CAPITALISING_NOUNS = ("de", "lb")
_TYPES = {"PER": ("PER", "PERSON"), "LOC": ("LOC", "GPE"), "ORG": ("ORG",)}
_BEFORE, _FIRST, _LAST, _AFTER = range(4)


class SpotEvidence:
    """Holds what several features share. Arrays start with (n_spots,)."""

    def __init__(
        self,
        linker: Linker,
        passages: Sequence[Passage],
        tagged: Sequence[Sequence[Mention]],
        spots: Sequence[Spot],
        output: EncoderOutput,
    ) -> None:
        assert linker.gazetteer is not None
        self.linker, self.spots, self.output, self.gazetteer = linker, spots, output, linker.gazetteer
        numbers = {id(passage): number for number, passage in enumerate(passages)}
        self.texts = np.array([numbers[id(spot.passage)] for spot in spots])
        ids = [passage.pieces.ids for passage in passages]
        self.pieces = Ragged.from_lengths(np.concatenate(ids), list(map(len, ids)))
        names = [
            (name, at) for of_text, at in zip(tagged, self.pieces.offsets, strict=False) for name in of_text
        ]
        edges = np.array([(at + name.first_piece, at + name.last_piece) for name, at in names], np.int64)
        types = self._types_of(*edges.reshape(-1, 2).T)
        is_person_or_place = dict(
            zip((id(name) for name, _ in names), types["PER"] + types["LOC"], strict=True)
        )
        cues: list[SpotCues] = []
        for number, group in groupby(spots, lambda spot: numbers[id(spot.passage)]):
            cues += spot_cues(linker, passages[number], list(group), tagged[number], is_person_or_place)
        self.cues = SpotCues(*np.array(cues, np.float32).T)
        self.matched = dict(
            zip(MATCH_FEATURES, np.array([spot.matches.features for spot in spots]).T, strict=True)
        )
        self.rows = np.array([spot.matches.rows[0] for spot in spots])

        starts = zip(passages, self.pieces.offsets, strict=False)
        # The first piece of each word of all passages, and one more.
        self.word_pieces = np.concatenate(
            [*(p.word_offsets[:-1] + at for p, at in starts), self.pieces.offsets[-1:]]
        )
        self.word_texts = [word for passage in passages for word in passage.word_texts]
        bounds = np.cumsum([0, *(len(passage.words) for passage in passages)])
        around = (
            np.array([(s.first - 1, s.first, s.last, s.last + 1) for s in spots]) + bounds[self.texts, None]
        )
        # (n_spots, 4): the word before each, its first and its last, and the one after.
        self.exists = (around >= bounds[self.texts, None]) & (around < bounds[self.texts + 1, None])
        self.words = around.clip(0, bounds[-1] - 1)
        self.firsts, self.stops = self.word_pieces[around[:, _FIRST]], self.word_pieces[around[:, _AFTER]]
        shapes = np.concatenate([passage.pieces.shapes for passage in passages])
        self.shapes = shapes[self.word_pieces[self.words]]

    @cached_property
    def features(self) -> np.ndarray:
        return SPOT_FEATURES.compute(self)

    def of_spots(self, value_of: Callable[[Spot], float]) -> np.ndarray:
        return np.array(list(map(value_of, self.spots)), np.float32)

    def has_case(self, place: int, *cases: int) -> np.ndarray:
        return np.isin(self.shapes[:, place] & CASE_BITS, cases) * self.exists[:, place]

    @cached_property
    def name_probabilities(self) -> np.ndarray:
        """(n_spots, 4) by the mention head"""
        logits = self.output.tag_logits[self._tensor(self.word_pieces[self.words])].float()
        return (1 - logits.softmax(dim=2)[..., OUTSIDE]).cpu().numpy() * self.exists

    @cached_property
    def types(self) -> dict[str, np.ndarray]:
        """By type, the probability that each is a name of it."""
        types = self._types_of(self.firsts, self.stops - 1)
        return {name: shares * self.name_probabilities[:, _LAST] for name, shares in types.items()}

    @cached_property
    def neighbours(self) -> WordUsage[np.ndarray]:
        """Each (n_spots, 4)"""
        places = zip(self.words.ravel().tolist(), self.exists.ravel().tolist(), strict=True)
        words = [self.word_texts[word].lower() if exists else "" for word, exists in places]
        return self.gazetteer.knowledge.usage.of_words(words, self.words.shape)

    @cached_property
    def patterns(self) -> SpotPatterns:
        is_inside = self.shapes[:, _FIRST] & STARTS_SENTENCE == 0
        capital_tells = is_inside & (self.cases[:, 0] / 2 < _MAX_CAPITALS_IN_PROSE)
        return SpotPatterns(
            self.matched,
            self.cues,
            self.kinds,
            is_term=self.is_term,
            is_person=self.types["PER"],
            capital_tells=capital_tells,
            type_agreement=self.type_agreement,
            is_described=self.is_described,
            chance_of_name=self.gazetteer.knowledge.chance_of_name,
            capitalises_nouns=self.gazetteer.language in _CAPITALISING_NOUNS,
        )

    @property
    def is_described(self) -> np.ndarray:
        catalog = self.linker.catalog
        # The paper's model keeps no word pieces of its entities.
        if catalog.profiles is None:
            entities = map(catalog.entity, self.rows.tolist())
            return np.array([bool(entity.label or entity.description) for entity in entities])
        descriptions, places = self.descriptions
        return descriptions.lengths[places] > 0

    @cached_property
    def descriptions(self) -> tuple[Ragged, np.ndarray]:
        """Those of the best entities, and each spot's place among them."""
        rows, places = np.unique(self.rows, return_inverse=True)
        return self.linker.catalog.descriptions(rows), places

    @cached_property
    def kinds(self) -> np.ndarray:
        """(n_spots, n_kinds) of each one's best entity."""
        return self.linker.catalog.listed.kind_probabilities(self.rows)

    @cached_property
    def is_term(self) -> np.ndarray:
        """From 0 to 1: whether the entity is of a kind that has no proper name."""
        return self.kinds[:, TERM_KINDS].sum(axis=1)

    @property
    def chance(self) -> np.ndarray:
        """About 1 for a gazetteer of the world."""
        return np.array(5 * self.patterns.chance_of_name)

    @cached_property
    def cases(self) -> np.ndarray:
        """(n_spots, 2) twice the share of capitals in each one's sentence, and whether its text has none."""
        return self.output.cases.float().cpu().numpy()[self.firsts]

    @cached_property
    def loses_capital_in_cased_text(self) -> np.ndarray:
        return self.patterns.loses_proper_capital * (1 - self.cases[:, 1])

    @cached_property
    def loses_telling_capital(self) -> np.ndarray:
        is_telling = (1 - self.gazetteer.share_in_sentence_case) ** 2 * (1 - self.is_term)
        return self.matched["loses_first_capital"] * is_telling

    @cached_property
    def type_agreement(self) -> np.ndarray:
        kinds = self.kinds
        of_entity = {
            name: kinds @ np.array([LABEL_OF_KIND[kind] == name for kind in KINDS]) for name in _TYPES
        }
        agreement = sum(of_entity[name] * self.types[name] for name in _TYPES)
        agreement = 2 * agreement - kinds.sum(axis=1) * sum(self.types.values())
        # The type head takes any symbol for an organisation, so that speaks against no gene or skill.
        return agreement - agreement.clip(max=0) * self.is_term * self.matched["mention_has_inner_capitals"]

    @property
    def kind_agreement(self) -> np.ndarray:
        return self.type_agreement * ~self.patterns.is_distinctive

    @cached_property
    def relative_popularity(self) -> np.ndarray:
        listed = self.linker.catalog.listed
        values, is_stated = listed.popularity(self.rows)
        ratios = np.log((values + 1) / (listed.usual_popularity + 1)).clip(-6, 6)
        return ratios / 4 * is_stated * (listed.usual_popularity > 0) * ~self.patterns.is_distinctive

    @cached_property
    def near_pieces(self) -> Ragged:
        """The places of the pieces on either side."""
        steps, offsets = np.arange(_NEAR_PIECES), self.pieces.offsets
        around = np.concatenate([self.firsts[:, None] - 1 - steps, self.stops[:, None] + steps], axis=1)
        inside = (around >= offsets[self.texts, None]) & (around < offsets[self.texts + 1, None])
        return Ragged.from_lengths(around[inside], inside.sum(axis=1))

    @cached_property
    def description_fits(self) -> np.ndarray:
        """(2, n_spots) how the description suits the passage and the near words.

        All terms of a field suit its texts, so a term's description counts only as far as it stands out.
        """
        if (space := self.linker.topic_space) is None:
            return np.zeros((2, len(self.spots)))
        pieces, places = self.descriptions
        near = space.vectors(Ragged(self.pieces.values[self.near_pieces.values], self.near_pieces.offsets))
        topics = np.array([space.vectors(self.pieces)[self.texts], near])
        fits = np.einsum("sw,ksw->ks", space.vectors(pieces)[places], topics)
        if len(rows := self.gazetteer.sampled_rows) >= _RANK_OF_USUAL_FIT:
            others = topics @ space.vectors(self.linker.catalog.descriptions(rows)).T
            is_in_lowercase = self.matched["mention_is_lowercase"] > self.matched["loses_first_capital"]
            # A few rows say little of what is usual.
            usual = (
                np.sort(others)[..., -_RANK_OF_USUAL_FIT].clip(0) * min(len(rows) / _N_TELLING_ROWS, 1) ** 2
            )
            fits -= usual * np.maximum(self.is_term, is_in_lowercase)
        return 3 * fits.clip(0)

    @cached_property
    def states(self) -> np.ndarray:
        """(n_spots, 3 * width) the encoder's, of the span and of each neighbour. Only lessons read them."""
        encoded, lengths = self.output.encoded.float(), self.stops - self.firsts
        shifts = (self.firsts - lengths.cumsum() + lengths).repeat(lengths)
        pieces = Ragged.from_lengths(np.arange(len(shifts)) + shifts, lengths)
        spans = F.embedding_bag(self._tensor(pieces.values), encoded, self._tensor(pieces.offsets[:-1]))
        sides = encoded[self._tensor(self.word_pieces[self.words[:, [_BEFORE, _AFTER]]])]
        states = F.normalize(torch.cat([spans[:, None], sides], dim=1), dim=2).cpu().numpy()
        return (states * self.exists[:, [_FIRST, _BEFORE, _AFTER], None]).reshape(len(states), -1)

    def in_passage(self, values: np.ndarray) -> np.ndarray:
        """The mean over the spots that a passage has with the same text."""
        return (np.bincount(self._wordings, values) / np.bincount(self._wordings))[self._wordings]

    @cached_property
    def _wordings(self) -> np.ndarray:
        return numbered((id(spot.passage), spot.text) for spot in self.spots)[0]

    def _types_of(self, firsts: np.ndarray, lasts: np.ndarray) -> dict[str, np.ndarray]:
        network = self.linker.network
        logits = network.type_logits(self.output, self._tensor(firsts), self._tensor(lasts))
        shares = logits.float().softmax(dim=1).cpu().numpy()
        return {name: shares @ np.isin(network.labels, labels) for name, labels in _TYPES.items()}

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.linker.network.device)


def _matched(*names: str) -> dict[str, Callable[[SpotEvidence], np.ndarray]]:
    """Those of the matcher's features, for the best name."""
    return {name: lambda e, name=name: e.matched[name] for name in names}  # type: ignore[misc]


def _cues(*names: str) -> dict[str, Callable[[SpotEvidence], np.ndarray]]:
    return {name: lambda e, name=name: getattr(e.cues, name) for name in names}  # type: ignore[misc]


SPOT_FEATURES = FeatureSet[SpotEvidence](
    rising={
        "match_logit": lambda e: e.of_spots(lambda spot: min(spot.matches.wary_logit, 6)) / 4,
        **_matched("same_text", "same_letters", "same_stems", "same_words", "usual_title_share"),
        **_matched("same_but_for_spelling", "is_short_form"),
        "is_main_name": lambda e: e.matched["exact_is_main_name"] * (e.matched["mention_words"] == 0),
        **_matched("mention_by_variant", "name_by_variant", "name_essence", "mention_first_word"),
        **_matched("mention_last_word", "mention_rarity", "mention_is_term", "mention_letters"),
        **_matched("name_last_word", "name_first_word", "word_lead", "trigram_lead", "n_names_found"),
        "is_tagged_acronym": lambda e: e.matched["is_acronym"] * e.cues.is_tagged,
        "is_short_for_brand": lambda e: (
            e.matched["is_short_form"] * e.cues.is_tagged * e.patterns.stands_for_brand
        ),
        "is_name_in_passage": lambda e: e.in_passage(e.name_probabilities[:, _LAST]),
        **_cues("is_tagged", "is_tagged_elsewhere", "is_named_in_full", "outer_share_listed"),
        **_cues("n_sure_phrases", "sure_phrases_per_word", "outer_is_omitted"),
        "is_distinctive": lambda e: e.patterns.is_distinctive,
        "is_sure": lambda e: e.patterns.is_sure,
        "is_sole_short_form": lambda e: e.patterns.is_sole_short_form,
        "is_respelled_name": lambda e: e.patterns.is_respelled_name,
        "outer_only_modifies": lambda e: e.patterns.outer_only_modifies,
        "outer_is_a_list": lambda e: e.patterns.outer_is_a_list,
        "first_is_name": lambda e: e.name_probabilities[:, _FIRST],
        "last_is_name": lambda e: e.name_probabilities[:, _LAST],
        "before_opens_link": lambda e: e.neighbours.before_link[:, _BEFORE] ** 0.5,
        "after_closes_link": lambda e: e.neighbours.after_link[:, _AFTER] ** 0.5,
        "description_suits_passage": lambda e: e.description_fits[0],
        "description_suits_near_words": lambda e: e.description_fits[1],
        "kind_agreement": lambda e: e.kind_agreement,
        "kind_agreement_in_passage": lambda e: e.in_passage(e.kind_agreement),
        "relative_popularity": lambda e: e.relative_popularity,
    },
    falling={
        **_matched("is_reordered", "adds_function_word", "drops_function_word", "adds_punctuation"),
        "loses_telling_capital": lambda e: e.loses_telling_capital,
        **_matched(
            "names_another",
            "drops_head_of_term",
            "loses_later_capital",
            "loses_inner_capitals",
            "gains_capital",
        ),
        **_matched("gains_inner_capitals", "loses_capital_letter", "mention_extra_negation"),
        **_matched("mention_extra_weight", "name_extra_weight", "replaces_word"),
        **_cues("is_glued", "follows_negation", "is_in_address", "crosses_line", "outer_is_known"),
        **_cues("n_outer_before", "n_outer_after", "is_part_of_another_name", "is_in_sure_spot"),
        "loses_proper_capital": lambda e: e.loses_capital_in_cased_text,
        "drops_word_of_term": lambda e: (1 - e.matched["name_essence"]) * e.is_term,
        "is_derived_word": lambda e: (
            (e.matched["mention_words"] == 0)
            * (1 - e.matched["same_stems"])
            * e.matched["mention_is_lowercase"]
        ),
        # The more plain words a list has, the less a spelling alone proves.
        "chance_of_untagged": lambda e: e.chance * (1 - e.name_probabilities[:, _LAST]),
        "chance_of_lowercase": lambda e: e.chance * e.loses_capital_in_cased_text,
        "chance_within_name": lambda e: (
            e.chance.clip(max=0.5) * (e.cues.n_outer_before + e.cues.n_outer_after > 0)
        ),
        "is_famous_otherwise": lambda e: e.patterns.is_famous_otherwise,
        **_cues("is_defined_otherwise", "outer_is_person_or_place", "has_loose_end", "is_inverted"),
    },
    free={
        **_matched("mention_words", "mention_is_lowercase", "mention_has_inner_capitals"),
        **_matched("mention_has_letter", "mention_is_common", "is_english"),
        "n_namesakes": lambda e: e.of_spots(lambda spot: log1p(spot.matches.is_exact.sum()) / 2),
        **_cues("follows_hyphen", "precedes_hyphen", "joins_tagged_names", "outer_rarity", "outer_is_common"),
        **_cues("holds_sure_spot"),
        "is_abbreviation": lambda e: e.of_spots(lambda spot: spot.is_abbreviation),
        "before_is_name": lambda e: e.name_probabilities[:, _BEFORE],
        "after_is_name": lambda e: e.name_probabilities[:, _AFTER],
        "before_has_capital": lambda e: e.has_case(_BEFORE, CAPITALISED, UPPER),
        "after_has_capital": lambda e: e.has_case(_AFTER, CAPITALISED, UPPER),
        "after_is_number": lambda e: e.has_case(_AFTER, DIGITS),
        "before_is_stop": lambda e: e.has_case(_BEFORE, PUNCTUATION) + ~e.exists[:, _BEFORE],
        "after_is_stop": lambda e: e.has_case(_AFTER, PUNCTUATION) + ~e.exists[:, _AFTER],
        "starts_sentence": lambda e: e.shapes[:, _FIRST] & STARTS_SENTENCE > 0,
        "capitals_in_sentence": lambda e: e.cases[:, 0],
        "text_has_no_capital": lambda e: e.cases[:, 1],
        "is_person": lambda e: e.types["PER"],
        "is_person_in_passage": lambda e: e.in_passage(e.types["PER"]),
    },
)
