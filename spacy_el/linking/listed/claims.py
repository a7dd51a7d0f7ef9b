"""Says which mentions may mean a user's entities, and how likely that is before any rival is heard."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from spacy_el.gazetteer.features import WHOLE
from spacy_el.gazetteer.lessons import Lessons, Tally, spot_logit_with_counts, with_counts
from spacy_el.gazetteer.matching import Matches
from spacy_el.linking.beliefs import Beliefs
from spacy_el.linking.features.pairs import Context
from spacy_el.linking.linker import Linker
from spacy_el.linking.listed.choosing import Choices, Claim
from spacy_el.linking.listed.name_patterns import is_distinctive
from spacy_el.linking.listed.spot_features import SpotEvidence
from spacy_el.model.batch import Spans
from spacy_el.text.mentions import Mention, Spotted

# What the word of a mention head that knows the list adds to a spot's logit, or takes from it.
# Chosen on the development parts of NCBI and BioRED.
_WEIGHT_OF_TAGGER = 2.0
# A text tends to repeat its entities. Chosen on the development parts of many fields.
_GAIN_OF_NAMED = 1.5


def spotter_logits(linker: Linker, evidence: SpotEvidence, lessons: Lessons) -> np.ndarray:
    """(n_spots,) with the correction that labels have taught, but without their counts."""
    spotter, features = linker.judges.spotter, evidence.features
    # Only labels can overrule a pattern.
    logits = evidence.patterns.settle(spotter(features))
    logits += spotter.change(lessons.spotter, features, logits)
    return logits + evidence.states @ np.array(lessons.context, np.float32) if lessons.context else logits


def score_spots(linker: Linker, evidence: SpotEvidence) -> list[float]:
    """The logit that each is a mention of one of its entities."""
    logits = spotter_logits(linker, evidence, linker.lessons)
    logits += linker.trust_in_tagger * np.where(
        evidence.cues.is_tagged, _WEIGHT_OF_TAGGER, -_WEIGHT_OF_TAGGER
    )
    return [
        spot_logit_with_counts(logit, spot.matches, _tally(linker, spot.text, spot.matches))
        for spot, logit in zip(evidence.spots, logits.tolist(), strict=True)
    ]


def list_choices(
    linker: Linker, contexts: Sequence[Context], beliefs: Sequence[Beliefs], spans: Spans, vectors: Tensor
) -> tuple[list[int], Choices | None]:
    """The numbers of the mentions that have listed entities, and their choices."""
    mentions = [mention for context in contexts for mention in context.mentions]
    claims = {
        number: claim
        for number, (mention, matches) in enumerate(zip(mentions, _matches(linker, mentions), strict=True))
        if matches and (claim := _claim(linker, mention, matches, beliefs[number]))
    }
    if not claims:
        return [], None
    number_of, kept, numbers = {id(mentions[number]): number for number in claims}, [], []
    for context in contexts:
        of_context = [number_of[id(mention)] for mention in context.mentions if id(mention) in number_of]
        claims |= _with_repeats({number: claims[number] for number in of_context})
        # A word that is probably no name must not sway the choice for those that are.
        likely = [number for number in of_context if claims[number].logit > 0]
        for group in filter(None, (likely, sorted(set(of_context) - set(likely)))):
            kept.append(Context(context.ids, [mentions[number] for number in group]))
            numbers += group
    claimed = Spans(spans.output, spans.firsts[numbers], spans.lasts[numbers])
    return numbers, Choices(linker, kept, [claims[number] for number in numbers], claimed, vectors[numbers])


def _with_repeats(claims: Mapping[int, Claim]) -> dict[int, Claim]:
    """The claims of a passage that shorten a name, leaning to the entities that it names exactly."""
    named = {
        int(claim.matches.rows[0])
        for claim in claims.values()
        if claim.logit > 0 and claim.matches.is_exact[0]
    }
    return {
        number: replace(claim, matches=claim.matches.reweighed(_GAIN_OF_NAMED * is_named))
        for number, claim in claims.items()
        if not claim.matches.is_exact[0]
        and claim.matches.feature("mention_by_variant") > WHOLE
        and (is_named := np.array(list(map(named.__contains__, claim.matches.rows.tolist())))).any()
    }


def _matches(linker: Linker, mentions: Sequence[Mention]) -> list[Matches | None]:
    assert linker.gazetteer is not None
    found = [spot.matches if (spot := _spot_of(mention)) else None for mention in mentions]
    asked = [
        number
        for number, mention in enumerate(mentions)
        if found[number] is None
        and mention.name.given is None
        and (mention.number is not None or mention.is_rewritten)
    ]
    for number, matches in zip(
        asked, linker.gazetteer.match([mentions[at].text for at in asked]), strict=True
    ):
        found[number] = matches
    return found


def _spot_of(mention: Mention) -> Spotted | None:
    """An unlikely spot yields to what the text has shown the mention to stand for, as a ticker's firm."""
    spot = mention.spotted
    return spot if spot and (spot.logit > 0 or spot.text == mention.text or mention.is_tentative) else None


def _claim(linker: Linker, mention: Mention, matches: Matches, beliefs: Beliefs) -> Claim | None:
    spot = _spot_of(mention)
    matches = as_taught(linker, spot.text if spot else mention.text, matches)
    # The paper's model reads a text only through its vectors, which the referee cannot weigh.
    if beliefs.uses and not linker.network.architecture.has_scorer:
        return None
    rival, probability = next(iter(beliefs.candidates.items()), ("", 0.0))
    namesakes = _listed_namesakes(linker, matches) if beliefs.candidates else set()
    is_rival_listed = rival in namesakes
    if beliefs.uses:
        is_counted = np.isin(matches.rows, list(beliefs.uses))
        # The scorer knows best what this name has meant, unless it takes a distinctive listed name for NIL.
        is_overlooked = beliefs.nil > probability and not namesakes.isdisjoint(beliefs.uses)
        is_overlooked = is_overlooked and is_distinctive(mention.text, matches)
        if is_counted[0] and not (is_overlooked or matches.is_exact[~is_counted].any()):
            return None
        if not (is_overlooked or is_rival_listed):
            matches = matches.take(~is_counted)
    claim = Claim(matches, spot.logit if spot else matches.logit, spot is None)
    if (
        isinstance(rival, str)
        or is_rival_listed
        or rival == linker.catalog.edits.survivor(int(matches.rows[0]))
    ):
        return claim
    # Where both readings take it for a name, only whose name it is remains in doubt, as with a given span.
    if (
        claim.logit > 0
        and rival in beliefs.uses
        and matches.feature("same_text")
        and not mention.is_tentative
    ):
        claim = Claim(matches, matches.logit, is_given=True)
    return replace(claim, rival=rival, rival_probability=probability, rival_uses=beliefs.uses.get(rival, 0.0))


def _listed_namesakes(linker: Linker, matches: Matches) -> set[int]:
    """An article that is joined to the list is no rival of its listed namesakes, but one of them."""
    rows = matches.rows[matches.is_open & matches.is_exact]
    return set(map(linker.catalog.edits.survivor, rows[linker.catalog.are_listed(rows)].tolist()))


def as_taught(linker: Linker, text: str, matches: Matches) -> Matches:
    """A name's matches, with what labels have said of it."""
    return with_counts(matches, _tally(linker, text, matches))


def _tally(linker: Linker, text: str, matches: Matches) -> Tally:
    if not linker.lessons.tallies or linker.gazetteer is None:
        return Tally()
    return linker.lessons.tally(
        linker.catalog.edits.key(int(matches.rows[0])), linker.gazetteer.normalize(text), matches
    )
