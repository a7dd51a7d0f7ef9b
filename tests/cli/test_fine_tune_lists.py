"""Teaching a list with a few labels. The lists and sentences are made up."""

import json

import numpy as np
import pytest
import spacy
import torch

from spacy_el.training.finetune.match_examples import match_examples
from tests.cli.in_process import spacy_el
from tests.linking.lists import NAME, links_in

SKILLS = "id,name\npython,Python\njava,Java\nkotlin,Kotlin\nteams,teamwork\nzorvath,Zorvath\nk8s,Kubernetes\n"
FRAMES = [
    "We use {} every day.",
    "You have five years of {}.",
    "Our code needs {} and care.",
    "{} is a plus.",
]


def labelled(frame, name, entity, **fields):
    start = frame.index("{}")
    mentions = [{"start": start, "end": start + len(name), "entity": entity}] if entity != "" else []
    return {"text": frame.format(name), "mentions": mentions, **fields}


def tuned(folder, records, *options):
    (folder / "train.jsonl").write_text("\n".join(map(json.dumps, records)))
    finished = spacy_el("fine-tune", folder / "train.jsonl", "-o", folder / "tuned", "--force", *options)
    assert not finished.failed, finished.err
    return spacy.load(folder / "tuned")


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skills")
    (folder / "skills.csv").write_text(SKILLS)
    assert not spacy_el("kb", "build", folder / "skills.csv", "-o", folder / "kb").failed
    return folder / "kb"


@pytest.fixture(scope="module")
def taught(kb):
    pairs = [("Python", "python"), ("Java", "java"), ("container wrangling", "k8s"), ("Zorvath", "")]
    return tuned(kb.parent, [labelled(frame, *pair) for frame in FRAMES for pair in pairs], "--kb", kb)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Backend development using Python.", {"Python": "python"}),
        ("Backend development using Kotlin.", {"Kotlin": "kotlin"}),
        ("Some container wrangling would help.", {"container wrangling": "k8s"}),
        ("We took up wrangling. Container ships are next.", {}),
        ("Mind the container. Wrangling is next.", {}),
        ("Backend development using Zorvath.", {}),
        ("Backend development using [Zorvath].", {"Zorvath": "zorvath"}),
    ],
)
def test_labels_teach_a_phrase_and_an_unmarked_name_and_keep_the_rest(taught, text, expected):
    assert links_in(taught, text) == expected


def test_few_labels_of_a_list_leave_the_network_as_it_was(taught):
    fresh = spacy.blank("en").add_pipe(NAME)._linker.network
    torch.testing.assert_close(
        taught.get_pipe(NAME)._linker.network.tagger.state_dict(), fresh.tagger.state_dict()
    )


def test_partial_labels_count_nothing_against_a_name(kb, tmp_path):
    records = [labelled(f"{frame} Zorvath too.", "Java", "java", exhaustive=False) for frame in FRAMES]
    assert links_in(tuned(tmp_path, records, "--kb", kb), "We use Zorvath.") == {"Zorvath": "zorvath"}


def test_a_rejected_name_stays_unlinked_until_the_list_has_it(kb, tmp_path):
    records = [labelled("{}", "Kotlins", None), labelled("{}", "Java SE", "java")]
    nlp = tuned(tmp_path, records, "--kb", kb)
    assert links_in(nlp, "[Kotlins]") == {} and links_in(nlp, "[Kotlin 2]") == {"Kotlin 2": "kotlin"}
    nlp.get_pipe(NAME).add_entity("band", name="Kotlins")
    assert links_in(nlp, "[Kotlins]") == {"Kotlins": "band"}


def test_a_rejected_name_links_once_it_is_an_alias(kb, tmp_path):
    nlp = tuned(tmp_path, [labelled("{}", "Kotlin 2", None), labelled("{}", "Java SE", "java")], "--kb", kb)
    assert links_in(nlp, "[Kotlin 2]") == {}
    nlp.get_pipe(NAME).add_alias("kotlin", "Kotlin 2")
    assert links_in(nlp, "[Kotlin 2]") == {"Kotlin 2": "kotlin"}


def test_rejections_outweigh_one_later_link(kb, tmp_path):
    tuned(
        tmp_path,
        [labelled(frame, "Kotlin Pro", None) for frame in FRAMES] + [labelled("{}", "Java", "java")],
        "--kb",
        kb,
    )
    (tmp_path / "second").mkdir()
    nlp = tuned(tmp_path / "second", [labelled("{}", "Kotlin Pro", "kotlin")], "--model", tmp_path / "tuned")
    assert links_in(nlp, "[Kotlin Pro]") == {}


def test_a_second_run_keeps_the_lessons_of_the_first_and_an_update_keeps_both(taught, kb, tmp_path):
    records = [labelled(frame, "snake charming", "python") for frame in FRAMES]
    tuned(tmp_path, records, "--model", kb.parent / "tuned")
    (tmp_path / "skills.csv").write_text(SKILLS + "rust,Rust\n")
    assert not spacy_el(
        "entities", "update", tmp_path / "tuned", tmp_path / "skills.csv", "-o", tmp_path / "new"
    ).failed
    text = "We need snake charming, container wrangling and Zorvath."
    assert links_in(spacy.load(tmp_path / "new"), text) == {
        "snake charming": "python",
        "container wrangling": "k8s",
    }


def test_lessons_follow_an_entry_to_its_new_id(taught, kb, tmp_path):
    (tmp_path / "skills.csv").write_text(
        SKILLS.replace("name\n", "name,same_as\n").replace("zorvath,Zorvath", "s:5,Zorvath,zorvath")
    )
    update = "entities", "update", kb.parent / "tuned", tmp_path / "skills.csv", "-o", tmp_path / "new"
    assert not spacy_el(*update).failed
    nlp = spacy.load(tmp_path / "new")
    assert links_in(nlp, "Backend development using [Zorvath].") == {"Zorvath": "s:5"}
    assert links_in(nlp, "Backend development using Zorvath.") == {}


def test_lessons_outlast_a_merge(taught, kb):
    nlp = spacy.load(kb.parent / "tuned")
    nlp.get_pipe(NAME).merge_entities("zorvath", into="java")
    assert links_in(nlp, "Backend development using [Zorvath].") == {"Zorvath": "java"}
    assert links_in(nlp, "Backend development using Zorvath.") == {}


def test_lessons_outlast_a_build_on_the_pipeline_and_its_texts_count_once(taught, kb, tmp_path):
    (tmp_path / "more.csv").write_text("id,name\nrust,Rust\n")
    built, model = tmp_path / "kb", kb.parent / "tuned"
    assert not spacy_el("kb", "build", tmp_path / "more.csv", "--base", model, "-o", built).failed
    attached = spacy.load(model, config={f"components.{NAME}.kb": str(built)})
    assert attached.get_pipe(NAME).fine_tuned_entities == {"python", "java", "k8s"}

    records = list(map(json.loads, (kb.parent / "train.jsonl").read_text().splitlines()))
    # The starter has no lessons, and learns them though the knowledge base has counted the texts.
    for nlp in (attached, tuned(tmp_path, records, "--kb", built)):
        assert links_in(nlp, "We need container wrangling and Zorvath.") == {"container wrangling": "k8s"}
        linker = nlp.get_pipe(NAME)
        assert linker.kb.link_counts[linker.kb.row("k8s")] == len(FRAMES)
        assert linker._linker.lessons.tallies == taught.get_pipe(NAME)._linker.lessons.tallies


@pytest.mark.filterwarnings("error:.*replaces the linker's entities")
def test_the_starter_loses_no_teaching_to_a_list(kb):
    linker = spacy.blank("en").add_pipe(NAME, config={"kb": str(kb)})
    assert linker.has_entity("k8s") and not linker.fine_tuned_entities


def taught_by_names(folder, listed, labels):
    (folder / "list.csv").write_text("\n".join(["id,name", *(f"{name},{name}" for name in listed)]))
    assert not spacy_el("kb", "build", folder / "list.csv", "-o", folder / "kb").failed
    return tuned(folder, [labelled("{}", *label) for label in labels], "--kb", folder / "kb")


def test_a_name_near_a_taught_one_is_anothers_where_each_entity_has_one(tmp_path):
    models = [f"Quenlor Kettle KT{number}" for number in range(100, 500, 10)]
    in_shop = "{} cordless stainless steel with rapid boil and limescale filter".format
    nlp = taught_by_names(tmp_path, models, [(in_shop(model), model) for model in models[::2]])
    for name, expected in [
        *((in_shop(model), model) for model in models[:6]),
        (in_shop("Quenlor Kettle"), None),
    ]:
        assert links_in(nlp, f"[{name}]").get(name) == expected


JOBS = [f"{trade} grade {grade}" for trade in ("baker", "joiner", "mason") for grade in range(1, 21)]
TITLE, NEAR_TITLE = "pipeline seam technician", "pipeline seam technician offshore"


def with_titles(folder, n_jobs):
    """Sixty titles of so many jobs are taught, and one more of the welder."""
    labels = [(f"shop floor code {1000 + number}", JOBS[number % n_jobs]) for number in range(60)]
    return taught_by_names(folder, ["welder", *JOBS], [*labels, (TITLE, "welder")])


def test_a_name_near_a_taught_one_links_where_each_entity_has_many(tmp_path):
    assert links_in(with_titles(tmp_path, 10), f"[{NEAR_TITLE}]") == {NEAR_TITLE: "welder"}


def test_a_taught_name_may_be_misspelt_and_is_trusted_once_it_is_listed(tmp_path):
    nlp, misspelt = with_titles(tmp_path, 60), "pipeline seam techncian"
    assert links_in(nlp, f"[{misspelt}]") == {misspelt: "welder"}
    assert links_in(nlp, f"[{NEAR_TITLE}]") == {}
    nlp.get_pipe(NAME).add_alias("welder", TITLE)
    assert links_in(nlp, f"[{NEAR_TITLE}]") == {NEAR_TITLE: "welder"}


def test_further_labels_are_weighed_against_what_linking_believes(tmp_path):
    linker = with_titles(tmp_path, 60).get_pipe(NAME)._linker
    matcher = linker.judges.matcher.corrected(linker.lessons.matcher)
    examples = match_examples(linker.gazetteer, [NEAR_TITLE], [set()], matcher)
    loss_of_nil = examples.losses(torch.from_numpy(matcher(examples.features[0].numpy()))[None])
    (matches,) = linker.gazetteer.match([NEAR_TITLE])
    assert loss_of_nil.item() == pytest.approx(np.logaddexp(matches.logit, 0), rel=0.01)
