"""The training text that is made from Wikipedia's: short names, headlines and wrapped lines."""

from unicodedata import normalize

import numpy as np
import pytest

from spacy_el.pipeline.weights import load_weights
from spacy_el.text.pieces import STARTS_LINE
from spacy_el.text.tags import BEGIN, IGNORE, INSIDE, OUTSIDE
from spacy_el.text.windows import WindowedText
from spacy_el.training.collator import LabelledPassage
from spacy_el.training.pretrain.array_corpus import KNOWN_NIL
from spacy_el.training.pretrain.line_breaks import with_headline, with_other_ends, wrapped
from spacy_el.training.pretrain.short_names import NameWriter

PARTS = [
    ("Angela Merkel", "Angela_Merkel"),
    ("told", None),
    ("Berkshire Hathaway", "Berkshire_Hathaway"),
    ("and the", None),
    ("World Health Organization", "World_Health_Organization"),
    ("in", None),
    ("Paris , Texas", "Paris,_Texas"),
    ("that Merkel agreed .", None),
]


@pytest.fixture(scope="module")
def linker():
    return load_weights("starter", "entity_linker_pt")


@pytest.fixture
def passage(linker):
    return passage_of(linker, PARTS)


def passage_of(linker, parts):
    pieces = linker.network.tokenizer.encode_words([word for text, _ in parts for word in text.split()])
    bounds = pieces.word_offsets[np.cumsum([0, *(len(text.split()) for text, _ in parts)])]
    firsts, lasts, tags = bounds[:-1:2], bounds[1::2] - 1, np.full(len(pieces.ids), OUTSIDE)
    for first, last in zip(firsts[:-1], lasts, strict=False):
        tags[first : last + 1] = [BEGIN] + [INSIDE] * (last - first)
    texts, keys = zip(*parts[::2], strict=True)
    rows, text = np.array([*map(linker.catalog.row, keys)]), WindowedText(pieces.ids, pieces.shapes, [])
    texts = [one.replace(" ,", ",") for one in texts]
    return LabelledPassage(text, tags, firsts, lasts, np.full(4, IGNORE), rows, texts, rows, (), ())


def names(linker, passage):
    """(text, key) of each mention, whose pieces must spell its text."""
    for text, first, last in zip(passage.texts, passage.first_pieces, passage.last_pieces, strict=True):
        spelt = linker.network.tokenizer.backend.decode(passage.pieces.ids[first : last + 1].tolist())
        assert [*filter(str.isalpha, spelt)] == [*filter(str.isalpha, normalize("NFD", text.lower()))]
    keys = [linker.catalog.key(row) if row >= 0 else row for row in passage.rows.tolist()]
    return [*zip(passage.texts, keys, strict=True)]


def test_a_short_name_keeps_its_entity_and_a_namesake_has_none(linker, passage):
    writer = NameWriter(linker, np.random.default_rng(0))
    found = {name for _ in range(300) for name in names(linker, writer.shortened(passage, linker.catalog))}
    assert {("Merkel", "Angela_Merkel"), ("Berkshire", "Berkshire_Hathaway")} < found
    assert ("WHO", "World_Health_Organization") in found
    assert {text for text, key in found if key == KNOWN_NIL} > {"Agreed"}
    assert not {text for text, _ in found} & {"World", "Organization", "Hathaway"}


def test_a_town_is_parted_from_its_state_and_a_later_surname_is_linked(linker, passage):
    writer = NameWriter(linker, np.random.default_rng(0))
    changed = writer.with_later_surnames(writer.with_split_places(passage), [], *np.zeros((2, 0), np.int64))
    assert names(linker, changed)[3:] == [
        ("Paris", "Paris,_Texas"),
        ("Texas", -1),
        ("Merkel", "Angela_Merkel"),
    ]
    assert (changed.tags[changed.first_pieces] == BEGIN).all()


def test_a_famous_place_sometimes_gives_way_to_a_lesser_town(linker):
    passage = passage_of(linker, [("Berlin", "Berlin"), *PARTS[1:]])
    writer = NameWriter(linker, np.random.default_rng(0))
    found = {names(linker, writer.with_lesser_towns(passage))[0] for _ in range(300)}
    assert {("Berlin", "Berlin"), ("Berlin, Maryland", "Berlin,_Maryland")} <= found
    assert all(text.replace(" ", "_") == key for text, key in found)


def test_other_layouts_keep_the_mentions_in_place_and_leave_the_corpus_alone(linker, passage):
    writer, shapes, adjacent = NameWriter(linker, np.random.default_rng(0)), passage.pieces.shapes.copy(), 0
    for _ in range(200):
        changed = with_other_ends(with_headline(passage, writer.rng), writer.rng)
        changed = wrapped(writer.with_byline(changed), writer.rng)
        assert set(names(linker, changed)) <= set(names(linker, passage))
        for start in set(changed.first_pieces) & set(changed.last_pieces + 1):
            adjacent += 1
            assert changed.pieces.shapes[start] & STARTS_LINE
    assert adjacent and (passage.pieces.shapes == shapes).all()
