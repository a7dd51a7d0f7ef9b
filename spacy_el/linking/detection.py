"""Finds the mentions of some passages: the given spans, the mention head's names and a user's own names."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from spacy_el.linking.firm_names import with_firm_names
from spacy_el.linking.linker import Linker
from spacy_el.linking.listed.claims import score_spots
from spacy_el.linking.listed.spot_features import SpotEvidence
from spacy_el.linking.listed.spots import Spot, find_spots
from spacy_el.model.batch import EncoderOutput
from spacy_el.text.decoding import decode_mentions
from spacy_el.text.elision import mend_elisions
from spacy_el.text.mentions import Mention, Spotted
from spacy_el.text.passages import Passage
from spacy_el.text.tags import OUTSIDE

# A spot with a lower logit is dropped. One below 0 links only under a low threshold.
_MIN_SPOT_LOGIT = -2.0


def detect_mentions(
    linker: Linker, passages: Sequence[Passage], output: EncoderOutput
) -> list[list[Mention]]:
    """In the order of the text. Names are detected beside given spans too, since they are their context."""
    logits = _logits_by_word(passages, output)
    tagged = [_tagged(linker, *pair) for pair in zip(passages, logits, strict=True)]
    spots = defaultdict(list)
    if evidence := spot_evidence(linker, passages, output, tagged):
        for spot, logit in zip(evidence.spots, score_spots(linker, evidence), strict=True):
            spots[id(spot.passage)].append((spot, logit))
    found = []
    for passage, values, names in zip(passages, logits, tagged, strict=True):
        detected = _resolve_overlaps(passage, names, spots[id(passage)]) if id(passage) in spots else names
        open_spans = passage.document.open_spans
        mentions = [mention for mention in detected if (mention.start, mention.end) not in open_spans]
        given = passage.given_mentions()
        if open_spans:
            _mark_disputed(passage, given, mentions)
        mentions += given
        _set_name_probabilities(passage, mentions, values)
        found.append(sorted(mentions, key=lambda mention: (mention.start, mention.end)))
    return found


def spot_evidence(
    linker: Linker,
    passages: Sequence[Passage],
    output: EncoderOutput,
    tagged: Sequence[Sequence[Mention]] | None = None,
) -> SpotEvidence | None:
    """What the spotter reads, or None if there is no spot. `tagged` spares finding those names again."""
    tagged = tagged or [*map(partial(_tagged, linker), passages, _logits_by_word(passages, output))]
    spots = find_spots(linker, passages, tagged)
    return SpotEvidence(linker, passages, tagged, spots, output) if spots else None


def _logits_by_word(passages: Sequence[Passage], output: EncoderOutput) -> list[np.ndarray]:
    ends = np.cumsum([len(passage.pieces.ids) for passage in passages])
    by_piece = np.split(output.tag_logits.float().cpu().numpy(), ends[:-1])
    return [values[passage.word_offsets[:-1]] for passage, values in zip(passages, by_piece, strict=True)]


def _mark_disputed(passage: Passage, given: Sequence[Mention], detected: Sequence[Mention]) -> None:
    is_detected = passage.is_covered_by(detected)
    for mention in given:
        first, last = passage.words_of(mention)
        mention.is_disputed = bool(is_detected[first : last + 1].any())


def _resolve_overlaps(
    passage: Passage, tagged: Sequence[Mention], spots: Sequence[tuple[Spot, float]]
) -> list[Mention]:
    """Likely spots win, the longest first, and then the mention head's names. None may touch a fixed span."""
    mentions = {(mention.start, mention.end): mention for mention in tagged}
    ranks = dict.fromkeys(mentions, (0, 0.0))
    for spot, logit in spots:
        span = spot.start, spot.end
        if span not in mentions and logit >= _MIN_SPOT_LOGIT:
            mentions[span], ranks[span] = passage.mention(spot.first, spot.last), (0, logit)
            mentions[span].start, mentions[span].end, mentions[span].is_tentative = *span, True
            mentions[span].look_up_as(spot.text)
        if span in mentions:
            mentions[span].spotted = Spotted(spot.text, spot.matches, logit)
            if logit > 0:
                ranks[span] = spot.end - spot.start, logit
    is_taken, kept = passage.is_taken.tolist(), []
    for span in sorted(mentions, key=ranks.__getitem__, reverse=True):
        first, last = passage.words_of(mentions[span])
        if not any(is_taken[first : last + 1]):
            is_taken[first : last + 1] = [True] * (last + 1 - first)
            kept.append(mentions[span])
    return kept


def _tagged(linker: Linker, passage: Passage, logits: np.ndarray) -> list[Mention]:
    """logits: (n_words, n_tags)"""
    spans = decode_mentions(logits, passage.is_taken, passage.follows_break)
    spans = [span for span in mend_elisions(passage, spans, linker.catalog.uses) if passage.is_free(*span)]
    mentions = (passage.mention(*span) for span in spans)
    names = [mention for mention in mentions if any(map(str.isalnum, mention.text))]
    return with_firm_names(linker.catalog, passage, names, _name_probabilities(logits))


def _name_probabilities(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return 1 - odds[:, OUTSIDE] / odds.sum(axis=1)


def _set_name_probabilities(passage: Passage, mentions: Sequence[Mention], logits: np.ndarray) -> None:
    by_piece = np.repeat(_name_probabilities(logits), np.diff(passage.word_offsets))
    totals = [0.0, *np.cumsum(by_piece, dtype=np.float64).tolist()]
    for mention in mentions:
        first, stop = mention.first_piece, mention.last_piece + 1
        mention.name_probability = (totals[stop] - totals[first]) / (stop - first)
