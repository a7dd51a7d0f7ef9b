"""Finds the mentions of some passages: the given spans, the mention head's names and a user's own names."""

from collections.abc import Sequence

import numpy as np

from spacy_el.gazetteer.gazetteer import Spot
from spacy_el.linking.firm_names import with_firm_names
from spacy_el.linking.linker import Linker
from spacy_el.linking.spotting import scored_spots
from spacy_el.model.batch import EncoderOutput
from spacy_el.text.decoding import decode_mentions
from spacy_el.text.elision import mend_elisions
from spacy_el.text.mentions import Mention
from spacy_el.text.passages import Passage
from spacy_el.text.tags import OUTSIDE

# A spot with a lower logit is not worth ranking. The others may still be NIL.
MIN_SPOT_SCORE = -1.0


def detect_mentions(
    linker: Linker, passages: Sequence[Passage], output: EncoderOutput
) -> list[list[Mention]]:
    """In the order of the text. Names are detected beside given spans too, since they are their context."""
    ends = np.cumsum([len(passage.pieces.ids) for passage in passages])
    by_piece = np.split(output.tag_logits.float().cpu().numpy(), ends[:-1])
    logits = [values[passage.word_offsets[:-1]] for passage, values in zip(passages, by_piece, strict=True)]
    probabilities = [_name_probabilities(values) for values in logits]
    tagged = [
        with_firm_names(linker.catalog, passage, _tagged(linker, passage, values), of_words)
        for passage, values, of_words in zip(passages, logits, probabilities, strict=True)
    ]
    found = []
    for passage, of_words, names, spots in zip(
        passages, probabilities, tagged, scored_spots(linker, passages, tagged, output), strict=True
    ):
        detected = _resolve_overlaps(passage, names, spots) if spots else names
        open_spans = passage.document.open_spans
        mentions = [mention for mention in detected if (mention.start, mention.end) not in open_spans]
        given = passage.given_mentions()
        if open_spans:
            _mark_disputed(passage, given, mentions)
        mentions += given
        _set_name_probabilities(passage, mentions, of_words)
        found.append(sorted(mentions, key=lambda mention: (mention.start, mention.end)))
    return found


def _mark_disputed(passage: Passage, given: Sequence[Mention], detected: Sequence[Mention]) -> None:
    is_detected = np.zeros(len(passage.pieces.ids), bool)
    for mention in detected:
        is_detected[mention.first_piece : mention.last_piece + 1] = True
    for mention in given:
        mention.is_disputed = bool(is_detected[mention.first_piece : mention.last_piece + 1].any())


def _resolve_overlaps(
    passage: Passage, tagged: Sequence[Mention], spots: Sequence[tuple[Spot, float]]
) -> list[Mention]:
    """The higher logit wins, and the mention head's names have 0. Nothing may touch a fixed span."""
    mentions = {passage.words_of(mention): mention for mention in tagged}
    scores = dict.fromkeys(mentions, 0.0)
    for spot, score in spots:
        span = spot.first, spot.last
        if span not in mentions and score >= MIN_SPOT_SCORE:
            mentions[span], scores[span] = passage.mention(*span), score
            mentions[span].spotted_rows = spot.matches.rows.tolist()
        if span in mentions:
            if mentions[span].is_tentative or (spot.is_conjunct and score > 0):
                mentions[span].look_up_as(spot.text)
            mentions[span].spot_score, scores[span] = score, max(score, scores[span])
    is_taken, kept = passage.document.is_taken[passage.words].tolist(), []
    for first, last in sorted(mentions, key=scores.__getitem__, reverse=True):
        if not any(is_taken[first : last + 1]):
            is_taken[first : last + 1] = [True] * (last + 1 - first)
            kept.append(mentions[first, last])
    return kept


def _tagged(linker: Linker, passage: Passage, logits: np.ndarray) -> list[Mention]:
    """logits: (n_words, n_tags)"""
    taken, words = passage.document.is_taken, passage.words
    spans = decode_mentions(logits, taken[words], passage.follows_break)
    mentions = [
        passage.mention(first, last)
        for first, last in mend_elisions(passage, spans, linker.catalog.uses)
        # A given span may lie between two words, on one that has no pieces.
        if not passage.document.spans or not taken[words[first] : words[last]].any()
    ]
    return [mention for mention in mentions if any(map(str.isalnum, mention.text))]


def _name_probabilities(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return 1 - odds[:, OUTSIDE] / odds.sum(axis=1)


def _set_name_probabilities(passage: Passage, mentions: Sequence[Mention], of_words: np.ndarray) -> None:
    by_piece = np.repeat(of_words, np.diff(passage.word_offsets))
    totals = [0.0, *np.cumsum(by_piece, dtype=np.float64).tolist()]
    for mention in mentions:
        first, stop = mention.first_piece, mention.last_piece + 1
        mention.name_probability = (totals[stop] - totals[first]) / (stop - first)
