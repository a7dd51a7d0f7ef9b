"""The inputs that the starter gets wrong, or only just right, as one scored set.

Each training flips some of them, so only their number is held. Raise a floor when it is beaten.
"""

import spacy

from tests.test_starter import links

# Counted apart, since a linker that links nothing gets all of the second kind.
MIN_LINKED, MIN_LEFT_UNLINKED = 9, 3
# A text, a name in it, and its entity. None is for a word that must get no link.
CASES = [
    # Short names that are hard to detect.
    ("The WHO declared an emergency.", "WHO", "World_Health_Organization"),
    ("Shares of 3M rose.", "3M", "3M"),
    ("Steve Jobs founded NeXT.", "NeXT", "NeXT"),
    ("The Fed raised rates.", "Fed", "Federal_Reserve"),
    ("Bath and Body Works stock rose.", "Bath and Body Works", "Bath_&_Body_Works"),
    # Ordinary words.
    ("Tin and zinc rose , and the yen fell .", "Tin", None),
    ("i had turkey for lunch", "turkey", None),
    ("It was upgraded from Neutral to Buy.", "Buy", None),
    # A famous namesake.
    ("Berkshire sold its bank shares.", "Berkshire", "Berkshire_Hathaway"),
    ("Neil Armstrong, a plumber from Leeds", "Neil Armstrong", None),
    ("Dana Obama repairs bicycles. Obama opened the shop in May.", "Obama", None),
    ("He lives in Paris, Texas.", "Paris", "Paris,_Texas"),
    ("He lives in Paris, TX.", "Paris", "Paris,_Texas"),
    ("Barcelona signed a new striker.", "Barcelona", "FC_Barcelona"),
    ("Shares rose in New York.", "New York", "New_York_City"),
    ("She studied in Moscow, Idaho.", "Moscow", "Moscow,_Idaho"),
    # One thing under two titles.
    ("The NHS treats patients in England.", "NHS", "National_Health_Service"),
]


def test_enough_of_them_are_right():
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_linker_pt")
    right = [
        entity for text, name, entity in CASES if dict(links(nlp(text))).get(name, "NIL") == (entity or "NIL")
    ]
    assert len(right) - right.count(None) >= MIN_LINKED
    assert right.count(None) >= MIN_LEFT_UNLINKED
