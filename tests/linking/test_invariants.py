"""What a link must not depend on. The starter links made-up lists in seeded random texts."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy

from spacy_el.commands.kb_building import BuildOptions, build_kb_folder
from spacy_el.kb.records import NIL
from tests.linking.test_own_entities import NAME

# id: (name, aliases, description)
LIST = {
    "my:gate": ("golden gate", [], "A test that every build must pass"),
    "my:hunter": ("Dana Quenlor", ["Hunter"], "A spokesman"),
    "my:munich": ("München", ["Munich"], "City in Bavaria"),
    "my:mill": ("Vexmor", [], "A steel mill"),
    "my:bakery": ("Vexmor", [], "A bakery"),
    "my:seizure": ("Seizure", ["Epileptic fit"], ""),
    "my:shell": ("Shell", [], "An oil company"),
}
NAMES = [
    "golden gate",
    "Hunter",
    "hunter",
    "Munich",
    "Vexmor",
    "seizures",
    "Shell",
    "Oslo",
    "Dana Quenlor",
    "We",
]
FRAMES = [
    "{} reported a loss on Monday.",
    "Run the {} test on the build.",
    "On Monday, {} said that bread was dear.",
    "The boy had {} in the night.",
    "They drove to {} and bought steel.",
]


def random_texts(seed, n_texts=12):
    rng = random.Random(seed)
    sentence = lambda: rng.choice(FRAMES).format(rng.choice(NAMES))  # noqa: E731
    return [" ".join(sentence() for _ in range(rng.randint(1, 3))) for _ in range(n_texts)]


def with_added(entities=LIST, **config):
    nlp = spacy.blank("en")
    linker = nlp.add_pipe(NAME, config=config)
    for key, (name, aliases, description) in entities.items():
        linker.add_entity(key, name=name, aliases=aliases, description=description)
    return nlp


def built(folder, entities):
    rows = (f"{key},{name},{'|'.join(aliases)},{text}\n" for key, (name, aliases, text) in entities.items())
    folder.mkdir(exist_ok=True)
    (folder / "list.csv").write_text("id,name,aliases,description\n" + "".join(rows), encoding="utf-8")
    build_kb_folder([folder / "list.csv"], folder / "kb", BuildOptions(meaning=False), print)
    return str(folder / "kb")


def links(doc):
    return [(ent.text, ent.kb_id_, ent._.el_score) for ent in doc.ents]


# A word weighs by its rarity in the list, which other entries change.
_SHIFT_OF_RARITY = 0.1


def assert_alike(found, wanted, tolerance=1e-3):
    assert sum(key.startswith("my:") for doc in wanted for _, key, _ in doc) >= 3
    for ours, theirs in zip(found, wanted, strict=True):
        # A shift within the tolerance may take a link below the threshold.
        shared = {link[:2] for link in ours} & {link[:2] for link in theirs}
        ours, theirs = (
            [a for a in doc if a[:2] in shared or abs(a[2] - 0.5) > tolerance] for doc in (ours, theirs)
        )
        assert ours == [(text, key, pytest.approx(score, abs=tolerance)) for text, key, score in theirs]


@pytest.fixture(scope="module")
def nlp():
    return with_added()


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    return with_added({}, kb=built(tmp_path_factory.mktemp("list"), LIST))


@pytest.mark.parametrize("top_k", [0, 1, 50])
def test_links_do_not_depend_on_top_k(nlp, top_k):
    texts = random_texts(top_k)
    assert_alike([*map(links, with_added(top_k=top_k).pipe(texts))], [*map(links, nlp.pipe(texts))])


def test_links_do_not_depend_on_earlier_texts_or_on_the_batch(nlp):
    texts, fresh = random_texts(1, 30), with_added()
    wanted = [*map(links, nlp.pipe(texts))]
    assert_alike([links(fresh(text)) for text in reversed(texts)][::-1], wanted)
    assert_alike([*map(links, fresh.pipe(texts, batch_size=7))], wanted)


def test_links_do_not_depend_on_threads(nlp):
    texts, fresh = random_texts(2, 30), with_added()
    with ThreadPoolExecutor(4) as pool:
        assert_alike([*map(links, pool.map(fresh, texts))], [*map(links, nlp.pipe(texts))])


@pytest.mark.parametrize(
    "markup", ["<b>{}</b>", "<strong>{}</strong>", "**{}**", "[{}](https://example.org/a)"]
)
def test_links_do_not_depend_on_the_markup_around_a_name(nlp, markup):
    rng = random.Random(markup)
    drawn = [(rng.choice(FRAMES), name) for name in NAMES * 2]

    def found(form):
        docs = nlp.pipe(frame.format(form.format(name)) for frame, name in drawn)
        return [
            [
                (doc.text[e._.el_start_char : e._.el_end_char], *link[1:])
                for e, link in zip(doc.ents, links(doc), strict=True)
            ]
            for doc in docs
        ]

    assert_alike(found(markup), found("{}"))


def test_links_do_not_depend_on_whether_an_entity_was_added_or_built(listed, tmp_path):
    texts, (first, *others) = random_texts(3, 30), LIST.items()
    half = with_added(dict(others), kb=built(tmp_path, dict([first])))
    assert_alike([*map(links, half.pipe(texts))], [*map(links, listed.pipe(texts))], 0.02)


def test_unrelated_entities_move_a_score_only_a_little(listed, tmp_path):
    rng, texts = random.Random(4), random_texts(4, 30)
    words = ["".join(rng.choices("bcdfjklpqtwxz", k=7)).title() for _ in range(1500)]
    larger = with_added({}, kb=built(tmp_path, LIST | {f"x:{word}": (word, [], "A part") for word in words}))
    assert_alike([*map(links, larger.pipe(texts))], [*map(links, listed.pipe(texts))], _SHIFT_OF_RARITY)


def test_removed_entities_change_no_link(listed, tmp_path):
    related = {f"x:{number}": (f"Type {number} seizure", ["Munich"], "") for number in range(30)}
    larger, texts = with_added({}, kb=built(tmp_path, LIST | related)), random_texts(5, 30)
    for key in related:
        larger.get_pipe(NAME).remove_entity(key)
    assert_alike([*map(links, larger.pipe(texts))], [*map(links, listed.pipe(texts))], _SHIFT_OF_RARITY)


def test_one_example_does_not_make_names_of_ordinary_words():
    from tests.world import example

    nlp = spacy.blank("en")
    nlp.add_pipe(NAME, config={"weights": "starter"})
    texts = ["We won.", "We reported a loss.", "It was dear."]
    nlp.initialize(lambda: [example(nlp, "[Oslo|Oslo|LOC] is cold.")])
    assert all(key == NIL for doc in nlp.pipe(texts) for _, key, _ in links(doc))
    assert [key for _, key, _ in links(nlp("Oslo won."))] == ["Oslo"]


def test_a_taught_name_outweighs_a_listed_name_that_is_closer(tmp_path):
    from tests.world import example

    kb = built(tmp_path, {"d:1": ("Familial breast cancer", [], ""), "d:2": ("Cancer syndrome", [], "")})
    nlp = with_added({}, weights="starter", kb=kb)
    examples = [
        example(nlp, f"{who} has [hereditary breast cancer|d:2|DISEASE].") for who in ("She", "Ann", "He")
    ]
    nlp.initialize(lambda: examples)
    ((link,),) = nlp.get_pipe(NAME).link_spans(
        [nlp.make_doc("Eve has hereditary breast cancer.")], [[(8, 32)]]
    )
    assert link.entity == "d:2"
