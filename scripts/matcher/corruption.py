"""Rewrites the links of a paragraph as people write names, and makes near misses of some."""

import random
import re

from scripts.matcher.lists import LEGAL_FORMS, ListDrawer
from scripts.matcher.texts import Link, Paragraph
from spacy_el.gazetteer.features import NEGATIONS
from spacy_el.gazetteer.normalize import normalize

# The entity of a name that is like a listed one, and means something else.
OTHER = "(other)"
_SENTENCE_END = re.compile(r"(?<=[a-z)]{2}[.!?])\s+(?=[A-Z])|\n+")
# Without this, an article follows a term as the letter of a kind does.
_BEFORE_ARTICLE = re.compile(r"(?:,|,? (?:is|was|as|and|or|in|with|by|of))(?= a )")
_MODIFIED_KINDS = ("products", "works", "topic")
_NUMBER = re.compile(r"\b(?:\d+|[IVX]+|[A-E])\b")


def corrupted(
    paragraph: Paragraph, listed: set[str], kind: str, lists: ListDrawer, rng: random.Random
) -> Paragraph:
    text, links, done = "", [], 0
    for start, end, key in paragraph.links:
        anchor, known = paragraph.text[start:end], lists.entities[key]
        if key in lists.regions and paragraph.text[done:start] == ", " and links and rng.random() < 0.5:
            done = end
            continue
        town, _, region = anchor.partition(", ")
        if region.istitle() and (regions := lists.corpus.anchors.get(region)):
            # An editor links "Dublin, Ohio" as one. A reader sees two names, and local news leaves one out.
            text += paragraph.text[done:start]
            links.append((len(text), len(text) + len(town), key))
            text, done = text + town, end
            if rng.random() < 0.5:
                text += f", {region}"
                links.append((len(text) - len(region), len(text), regions.most_common(1)[0][0]))
            continue
        if key in listed and known.is_concept and known.redirects and rng.random() < 0.3:
            anchor = rng.choice(known.redirects)
        elif key in listed and rng.random() < (0.35 if kind == "companies" else 0.15):
            anchor, key = rewritten(anchor, key, kind == "companies", rng)
        gap, is_listed_name = paragraph.text[done:start], key in listed and anchor[0].isupper()
        if is_listed_name and links and gap in (", ", " and ", ", and ") and rng.random() < 0.5:
            # As in a list of keywords.
            gap = " "
        elif is_listed_name and kind in _MODIFIED_KINDS and gap.endswith(" ") and rng.random() < 0.2:
            gap += f"{rng.choice(lists.modifiers).title()} "
        text += gap
        links.append((len(text), len(text) + len(anchor), key))
        text, done = text + anchor, end
        if (joint := _BEFORE_ARTICLE.match(paragraph.text, end)) and anchor.islower() and rng.random() < 0.5:
            done = joint.end()
    text += paragraph.text[done:]
    if rng.random() < 0.02 and len(text.lower()) == len(text):
        text = text.lower()
    return Paragraph(text, links, paragraph.in_article)


def without_regions(paragraph: Paragraph, lists: ListDrawer, rng: random.Random) -> Paragraph:
    """Local readers know their region and country, so most of these names become "the area"."""
    text, links = paragraph.text, paragraph.links
    areas = {key for _, _, key in links if key in lists.regions or key in lists.countries}
    areas |= {key.rpartition(",_")[2] for _, _, key in links if ",_" in key}
    names = [re.escape(key.replace("_", " ")) for key in sorted(areas) if rng.random() < 0.6]
    for found in reversed(list(re.finditer(rf"(?:, )?\b(?:{'|'.join(names)})\b", text)) if names else []):
        (start, end), new = found.span(), "" if found[0].startswith(",") else "the area"
        shift, text = len(new) - (end - start), text[:start] + new + text[end:]
        links = [
            (first, last, key) if last <= start else (first + shift, last + shift, key)
            for first, last, key in links
            if last <= start or first >= end
        ]
    return Paragraph(text, links, paragraph.in_article)


def one_sentence(paragraph: Paragraph, link: Link) -> Paragraph:
    """The sentence around a link, as a text of its own."""
    cuts = [found.span() for found in _SENTENCE_END.finditer(paragraph.text)]
    first = max((end for _, end in cuts if end <= link[0]), default=0)
    stop = min((start for start, _ in cuts if start >= link[1]), default=len(paragraph.text))
    links = [
        (start - first, end - first, key)
        for start, end, key in paragraph.links
        if first <= start and end <= stop
    ]
    return Paragraph(paragraph.text[first:stop], links, paragraph.in_article)


def rewritten(anchor: str, key: str, is_company: bool, rng: random.Random) -> tuple[str, str]:
    words = anchor.split(" ")
    place = rng.randrange(len(words))
    word, cut = words[place], rng.randrange(2, max(len(words[place]) - 2, 3))

    def with_word(new: str) -> str:
        return " ".join([*words[:place], new, *words[place + 1 :]])

    options = [(anchor.upper(), key, 0.3), (anchor.replace(" ", "-", 1), key, 0.3)]
    if len(word) > 6 and word.isalpha():
        typo = word[:cut] + rng.choice(
            [word[cut + 1 :], word[cut] + word[cut:], rng.choice("aeiou") + word[cut + 1 :]]
        )
        options += [(with_word(typo), key, 1), (with_word(f"{word[:cut]}-\n{word[cut:]}"), key, 0.7)]
    if len(words) > 1 and word.istitle() and word.isalpha() and len(word) > 3 and place + 1 < len(words):
        options.append(
            (with_word(rng.choice([word[0] + word[-1], word[: min(len(word) - 2, 4)]]) + "."), key, 0.7)
        )
    if anchor.islower():
        options.append((f"{rng.choice(['non', 'non', *sorted(NEGATIONS)])}-{anchor}", OTHER, 1))
    if is_company:
        bare = anchor.rpartition(" ")[0].rstrip(",") if normalize(anchor).legal_form else anchor
        if len(words) > 1 and len(words[0]) > 3 and words[0][0].isupper():
            options.append((words[0].rstrip(","), key, 6))
        options += [(f"{bare} {rng.choice(LEGAL_FORMS)}", key, 8), (anchor.replace("&", "and"), key, 1)]
    if _NUMBER.search(anchor):
        other = _NUMBER.sub(
            lambda found: str(rng.randint(13, 99)) if found[0].isdigit() else rng.choice("FGHK"), anchor
        )
        options += [(other, OTHER, 4), (re.sub(r"[ -](?=\d)", "", anchor), key, 3)]
    return rng.choices([option[:2] for option in options], [option[2] for option in options])[0]
