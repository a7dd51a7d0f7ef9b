import json
import shutil

import pytest
import spacy
import torch
from spacy.tokens import DocBin

from spacy_el.commands import fine_tuning
from spacy_el.commands.fine_tuning import RunSize, refuse_mistyped_ids
from spacy_el.commands.label_checks import Difference, check_labels, mistyped_ids
from spacy_el.commands.loading import load_pipeline
from spacy_el.convert.gold_docs import make_doc
from spacy_el.convert.gold_files import read_gold
from spacy_el.convert.tokenizing import MAX_RUN
from spacy_el.kb.records import EntityFlag
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from spacy_el.readers.problems import Problems
from tests import world
from tests.cli.in_process import spacy_el

NAME = "entity_linker_pt"
WORDS = ["fjord", "harbour", "city", "museum", "ranch"]
TEXTS = [f"Bergen has a {one} near the {other}." for one in WORDS for other in WORDS[:3]]


def write_jsonl(path, texts, key="my:bergen"):
    records = ({"text": text, "mentions": [{"start": 0, "end": 6, "entity": key}]} for text in texts)
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def fine_tune(*arguments):
    finished = spacy_el("fine-tune", *arguments)
    assert not finished.failed, finished.err
    return finished.out


@pytest.fixture
def short_runs(monkeypatch):
    """For tests of what is counted and refused, which does not depend on what the network learns."""
    monkeypatch.setattr(fine_tuning, "_MIN_STEPS", 2)
    monkeypatch.setattr(fine_tuning, "_N_PASSES", 2)


def n_links(pipeline, key):
    kb = spacy.load(pipeline).get_pipe(NAME).kb
    return kb.link_counts[kb.row(key)]


def test_a_few_sentences_teach_an_entity_and_all_of_them_are_learned(trained_path, tmp_path):
    data = write_jsonl(tmp_path / "train.jsonl", TEXTS)
    out = fine_tune(data, "--model", trained_path, "-o", tmp_path / "tuned")
    assert "On 3 links in 3 unseen texts" in out and "too few to judge by" in out
    assert "accuracy on given spans 0.0% 100.0%" in " ".join(out.split())
    assert world.links(spacy.load(tmp_path / "tuned")("Bergen has a forum.")) == [("Bergen", "my:bergen")]
    assert "worse" not in out and n_links(tmp_path / "tuned", "my:bergen") == 15
    assert "unchecked" in fine_tune(data, "--model", tmp_path / "tuned", "-o", tmp_path / "tuned")
    assert n_links(tmp_path / "tuned", "my:bergen") == 15


@pytest.mark.usefixtures("short_runs")
def test_the_trial_run_leaves_no_trace_in_the_result(trained_path, tmp_path):
    data = write_jsonl(tmp_path / "train.jsonl", TEXTS[:5])
    assert "Holding out 1 " in fine_tune(data, "--model", trained_path, "-o", tmp_path / "a")
    fine_tune(data, "--dev", data, "--model", trained_path, "-o", tmp_path / "b")
    a, b = (spacy.load(tmp_path / name).get_pipe(NAME).model.shims[0].linker.network for name in "ab")
    torch.testing.assert_close(a.state_dict(), b.state_dict(), rtol=0, atol=0)


@pytest.fixture
def harmful(tmp_path):
    """Arguments whose training texts give Oslo another id than --dev does."""
    texts = [f"Oslo   has a {one} in norway {n}." for one in WORDS for n in range(8)]
    dev = [f"Oslo   has a fjord near the {one}." for one in WORDS]
    train = write_jsonl(tmp_path / "t.jsonl", texts, "Q585")
    return train, "--dev", write_jsonl(tmp_path / "d.jsonl", dev, "Oslo")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_worse_result_in_a_new_folder_is_saved_and_fails_with_its_cause(trained_path, tmp_path, harmful):
    finished = spacy_el("fine-tune", *harmful, "--model", trained_path, "-o", tmp_path / "tuned")
    assert finished.failed and "Try it" not in finished.out
    assert "worse than its start: accuracy on given spans fell from 100.0% to 0.0%" in finished.err
    assert "labelled with an id that it lacks, such as 'Oslo' ('Q585', not 'Oslo')" in finished.err
    assert n_links(tmp_path / "tuned", "Q585") == 40


def test_a_worse_result_is_set_aside_unless_forced(trained_path, tmp_path, harmful):
    before = contents(good := shutil.copytree(trained_path, tmp_path / "good"))
    (tmp_path / "good-rejected").mkdir()
    finished = spacy_el("fine-tune", *harmful, "--model", good, "-o", good)
    assert finished.failed and "good-rejected-2" in finished.err and contents(good) == before
    assert n_links(tmp_path / "good-rejected-2", "Q585") == 40
    assert "worse than its start" in fine_tune(*harmful, "--model", good, "-o", good, "--force")
    assert n_links(good, "Q585") == 40


def test_a_result_is_compared_with_the_pipeline_that_it_would_replace(trained_path, tmp_path):
    dev, tuned = write_jsonl(tmp_path / "dev.jsonl", TEXTS[10:]), tmp_path / "tuned"
    options = ("--dev", dev, "--model", trained_path, "-o", tuned)
    fine_tune(write_jsonl(tmp_path / "a.jsonl", TEXTS[:5]), *options)
    finished = spacy_el("fine-tune", write_jsonl(tmp_path / "b.jsonl", TEXTS[:5], "my:other"), *options)
    assert finished.failed and "worse than the pipeline that it would replace" in finished.err
    assert n_links(tuned, "my:bergen") == 5


@pytest.mark.usefixtures("short_runs")
def test_a_result_that_lacks_a_pipeline_s_edits_does_not_replace_it(trained_path, tmp_path):
    nlp = spacy.load(trained_path)
    nlp.get_pipe(NAME).add_alias("Oslo", "Tigerstaden")
    nlp.to_disk(edited := tmp_path / "edited")
    data = write_jsonl(tmp_path / "train.jsonl", TEXTS[:2])
    finished = spacy_el("fine-tune", data, "--model", trained_path, "-o", edited)
    assert finished.failed and "would drop edits" in finished.err
    assert n_links(tmp_path / "edited-rejected", "my:bergen") == 2
    assert "Tigerstaden" in spacy.load(edited).get_pipe(NAME).get_entity("Oslo").aliases


@pytest.mark.usefixtures("short_runs")
def test_a_run_on_mended_texts_replaces_its_result_and_one_on_less_does_not(trained_path, tmp_path):
    data, options = tmp_path / "train.jsonl", ("--model", trained_path, "-o", tmp_path / "tuned")
    for last in ("Bergen has a musuem.", "Bergen has a museum."):
        assert "Try it" in fine_tune(write_jsonl(data, [*TEXTS[:2], last]), *options)
    assert "drop texts that" in spacy_el("fine-tune", write_jsonl(data, TEXTS[:2]), *options).err
    later = write_jsonl(data, [f"Bergen has {word}." for word in WORDS[:3]])
    assert "drop texts that" in spacy_el("fine-tune", later, *options).err
    other = write_jsonl(data, TEXTS[:4], "my:other")
    assert "such as 'my:bergen'" in spacy_el("fine-tune", other, *options).err
    assert n_links(tmp_path / "tuned", "my:bergen") == 3


@pytest.mark.parametrize("n_texts", [1, 5])
@pytest.mark.usefixtures("short_runs")
def test_partial_labels_that_held_out_texts_cannot_expose_replace_nothing(trained_path, tmp_path, n_texts):
    good = shutil.copytree(trained_path, tmp_path / "good")
    texts = [f"Bergen is near the fjord {one} of Oslo in norway." for one in WORDS[:n_texts]]
    finished = spacy_el("fine-tune", write_jsonl(good / "train.jsonl", texts), "--model", good, "-o", good)
    assert finished.failed and '"exhaustive": false' in finished.err and "offsets" not in finished.err
    assert not spacy.load(good).get_pipe(NAME).has_entity("my:bergen")


def test_a_dev_that_is_as_partly_labelled_vouches_for_nothing_but_a_rerun_loses_nothing(
    trained_path, tmp_path
):
    good = shutil.copytree(trained_path, tmp_path / "good")
    texts = [f"Bergen is near the fjord {one} of Oslo in norway." for one in WORDS]
    data = (
        write_jsonl(tmp_path / "t.jsonl", texts[:3]),
        "--dev",
        write_jsonl(tmp_path / "d.jsonl", texts[3:]),
    )
    assert '"exhaustive": false' in spacy_el("fine-tune", *data, "--model", good, "-o", good).err
    data[2].write_text(data[2].read_text().replace('{"text"', '{"exhaustive": false, "text"'))
    assert spacy_el("fine-tune", *data, "--model", good, "-o", good).failed
    assert not spacy.load(good).get_pipe(NAME).has_entity("my:bergen")
    assert "Try it" in fine_tune(*data, "--model", good, "-o", tmp_path / "good-rejected")


@pytest.mark.parametrize(
    ("key", "meant"), [("oslo", "Oslo"), ("OSLO", "Oslo"), ("Olso", "Oslo"), ("paris_hilton", "Paris_Hilton")]
)
def test_a_mistyped_id_is_refused_before_any_training(trained_path, tmp_path, key, meant):
    data = write_jsonl(tmp_path / "train.jsonl", ["Oslo   has a fjord."], key)
    finished = spacy_el("fine-tune", data, "--model", trained_path, "-o", tmp_path / "tuned")
    assert finished.failed and f"{key!r} for {meant!r}" in finished.err and "Training" not in finished.out


def test_a_rare_variant_among_many_new_titles_only_gets_a_warning(trained_nlp):
    keys = ["Olso", *(f"Village_{number}" for number in range(10))]
    train = [world.example(trained_nlp, f"[Oslo|{key}|LOC] won.").reference for key in keys]
    with pytest.warns(UserWarning, match="'Olso' for 'Oslo'"):
        refuse_mistyped_ids(trained_nlp, trained_nlp.get_pipe(NAME), train, "train.jsonl")


def test_new_ids_are_slips_only_for_each_other_s_capitals(trained_nlp):
    catalog = trained_nlp.get_pipe(NAME).model.shims[0].linker.catalog
    keys = ["my:oslo", "my:Oslo", "my:Oslo", "Oslo2", "Home"]
    assert mistyped_ids([("Oslo", key) for key in keys], catalog) == {"my:oslo": "my:Oslo"}


def test_a_numbered_id_is_a_slip_for_a_user_s_id_but_not_for_a_title():
    linker = spacy.blank("en").add_pipe(NAME)
    linker.add_entity("ZX17", name="Anvil")
    links = [("Ledger", "u2"), ("Ledger", "zx17"), ("Big Blue", "ibm")]
    assert linker.has_entity("U2")
    assert mistyped_ids(links, linker.model.shims[0].linker.catalog) == {"zx17": "ZX17", "ibm": "IBM"}


@pytest.mark.usefixtures("short_runs")
def test_nil_in_any_spelling_is_no_entity(trained_path, tmp_path):
    data = write_jsonl(tmp_path / "train.jsonl", TEXTS[:1])
    for key in ("nil", "Nil", "None", "--NME--"):
        data.write_text(
            data.read_text() + "\n" + write_jsonl(tmp_path / "more", [f"Tromso {key}"], key).read_text()
        )
    out = fine_tune(data, "--dev", data, "--model", trained_path, "-o", tmp_path / "tuned")
    assert "Adding 1 of the 1 ids" in out
    assert not spacy.load(tmp_path / "tuned").get_pipe(NAME).has_entity("nil")


@pytest.mark.parametrize("command", ["fine-tune {data} --model {model} -o {out}", "evaluate {model} {data}"])
@pytest.mark.usefixtures("short_runs")
def test_a_long_run_of_marks_never_reaches_spacy_s_quadratic_rules(
    trained_path, tmp_path, monkeypatch, command
):
    class Prefixes:
        pattern = "none"

        def search(self, text):
            assert len(text) <= MAX_RUN

    def load_watched(*arguments, **options):
        nlp, linker = load_pipeline(*arguments, **options)
        nlp.tokenizer.prefix_search = Prefixes().search
        return nlp, linker

    monkeypatch.setattr("spacy_el.commands.loading.load_pipeline", load_watched)
    data = write_jsonl(tmp_path / "train.jsonl", [f"{text} {'=' * 200}" for text in TEXTS[:5]])
    finished = spacy_el(*command.format(data=data, model=trained_path, out=tmp_path / "tuned").split())
    assert not finished.failed, finished.err


@pytest.mark.parametrize(
    ("marked", "difference"),
    [
        ("The fjord harbour of [Oslo|Oslo|LOC] in norway.", None),
        ("The fjord harbour of Oslo in [norway|NIL|LOC].", Difference.UNLABELLED),
        ("The fjord harbour [of Oslo|Oslo|LOC] in norway.", Difference.OTHER_SPAN),
        ("The fjord harbour of [Oslo|Rome|LOC] in norway.", Difference.OTHER_ENTITY),
    ],
)
def test_labels_that_would_do_harm_are_told_apart(trained_nlp, marked, difference):
    catalog = trained_nlp.get_pipe(NAME).model.shims[0].linker.catalog
    findings = check_labels(trained_nlp, catalog, [world.example(trained_nlp, marked).reference] * 3)
    assert [one.difference for one in findings if one.is_suspicious] == [difference] * bool(difference)


def test_offsets_are_blamed_only_where_a_label_cuts_a_word(trained_nlp):
    catalog = trained_nlp.get_pipe(NAME).model.shims[0].linker.catalog
    text = AnnotatedText("1", "The fjord harbour of Oslo in norway.", (AnnotatedSpan(22, 25, "Oslo"),))
    (finding,) = check_labels(trained_nlp, catalog, [make_doc(text, trained_nlp)] * 3)
    assert finding.is_harmful and "Check the offsets" in str(finding)
    assert "offsets" not in "".join(Difference.OTHER_SPAN.value)


@pytest.mark.usefixtures("short_runs")
def test_training_texts_among_the_development_texts_are_not_scored(trained_path, tmp_path):
    data = write_jsonl(tmp_path / "train.jsonl", TEXTS[:2])
    out = fine_tune(data, "--dev", data, "--model", trained_path, "-o", tmp_path / "tuned")
    assert "2 of the texts of --dev are training texts" in out and "unchecked" in out and "%" not in out


def test_a_list_s_entities_gain_the_training_names(trained_path, tmp_path):
    (tmp_path / "list.csv").write_text("id,name\nc1,Bjorgvin\nc2,Oslo\n")
    built = spacy_el("kb", "build", tmp_path / "list.csv", "-o", tmp_path / "kb", "--model", trained_path)
    assert not built.failed, built.err
    data = write_jsonl(tmp_path / "train.jsonl", TEXTS[:3], "c1")
    fine_tune(data, "--model", trained_path, "--kb", tmp_path / "kb", "-o", tmp_path / "tuned")
    nlp = spacy.load(tmp_path / "tuned")
    linker = nlp.get_pipe(NAME)
    assert len(linker.kb) == 2 and linker.kb.flags[linker.kb.row("c1")] & EntityFlag.OWN
    named = linker.model.shims[0].linker.gazetteer.rows_named
    assert named("Bergen") == named("Bjorgvin") == [linker.kb.row("c1")]


def test_each_format_gives_the_same_documents(tmp_path):
    nlp = spacy.blank("en")
    (tmp_path / "a.txt").write_text(f"1|t|{TEXTS[0]}\n1\t0\t6\tBergen\tLOC\tmy:bergen\n")
    DocBin(docs=[world.example(nlp, "[Bergen|my:bergen|LOC]" + TEXTS[0][6:]).reference]).to_disk(
        tmp_path / "a.spacy"
    )
    for path in (write_jsonl(tmp_path / "a.data", TEXTS[:1]), tmp_path / "a.txt", tmp_path / "a.spacy"):
        (doc,) = read_gold(path, nlp, Problems())
        assert (doc.text, world.links(doc)) == (TEXTS[0], [("Bergen", "my:bergen")])


@pytest.mark.parametrize(
    "content, output, message",
    [
        ("", "tuned", "has no annotated mentions"),
        (
            '{"text": "Oslo", "mentions": [{"start": 0, "end": 4, "entity": "NIL"}]}',
            "tuned",
            "no mention with an",
        ),
        ('{"text": "Oslo", "mentions": [{"start": 0, "end": 4, "entity": "Oslo"}]}', "", "is not a pipeline"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(trained_path, tmp_path, content, output, message):
    (data := tmp_path / "train.jsonl").write_text(content)
    finished = spacy_el("fine-tune", data, "--model", trained_path, "-o", tmp_path / output)
    assert finished.failed and message in finished.err
    assert list(tmp_path.iterdir()) == [data]


def test_the_run_is_sized_to_the_data():
    sizes = [RunSize.for_texts([20] * n) for n in (1, 40, 7000, 1_000_000)]
    assert [(size.n_steps, size.batch_words) for size in sizes] == [
        (30, 100),
        (56, 100),
        (490, 2000),
        (10_000, 2000),
    ]
