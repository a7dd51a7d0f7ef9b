"""The component on a GPU or its stand-in, against the same component on the CPU."""

import io

import pytest
import spacy
import srsly
import torch
from spacy.tokens import DocBin
from spacy.training.initialize import init_nlp
from spacy.training.loop import train

from spacy_el.commands.loading import load_pipeline
from spacy_el.pipeline.thinc_model import shim_of
from tests import world
from tests.cli.in_process import spacy_el
from tests.samples import tiny_transformer
from tests.training.tiny_runs import CONFIGS
from tests.world import links

pytestmark = pytest.mark.usefixtures("gpu")
NAME = "entity_linker_pt"
TEXTS = [
    "The fjord of Oslo in norway.",
    "Cattle ranch near Paris in texas county. The louvre museum in Paris.",
    "",
    "the people of the city",
    "The probe near Mercury has orbit. Zorblat Works visited Rome.",
]


def network_of(nlp):
    return shim_of(nlp.get_pipe(NAME).model).loaded().network


def assert_same_links(first, second):
    """On the same texts, up to the rounding of the scores."""
    docs = [list(nlp.pipe(TEXTS)) for nlp in (first, second)]
    assert [links(doc) for doc in docs[0]] == [links(doc) for doc in docs[1]]
    scores = [[ent._.el_score for doc in some for ent in doc.ents] for some in docs]
    assert scores[0] and scores[0] == pytest.approx(scores[1], abs=5e-3)


def scores_of_paris(nlp):
    ((link,),) = nlp.get_pipe(NAME).link_spans([nlp("Paris has a louvre museum.")], [[(0, 5)]])
    assert len(link.candidates) > 1
    return dict(link.candidates)


def on_both(path, **options):
    cpu, gpu = (load_pipeline(str(path), gpu_id=gpu_id, **options)[0] for gpu_id in (-1, 0))
    assert network_of(gpu).device.type != "cpu"
    return cpu, gpu


def test_a_bert_encoder_links_as_on_the_cpu(trained_path):
    assert_same_links(*on_both(trained_path))


def test_the_starter_s_student_links_as_on_the_cpu():
    cpu, gpu = on_both("starter")
    assert network_of(gpu).architecture.student_width
    assert_same_links(cpu, gpu)


@pytest.mark.parametrize("examples", [[], ["Zorblat Works won the harbour."]])
def test_an_added_entity_links_as_on_the_cpu(trained_path, examples):
    pipelines = on_both(trained_path)
    for nlp in pipelines:
        nlp.get_pipe(NAME).add_entity("zw", name="Zorblat Works", description="a firm", examples=examples)
    assert ("Zorblat Works", "zw") in links(pipelines[1](TEXTS[-1]))
    assert_same_links(*pipelines)


def test_namesakes_beside_wikipedia_link_as_on_the_cpu():
    pipelines = on_both("starter")
    for nlp in pipelines:
        for key, description in (("payroll", "Our payroll system"), ("probe", "A probe in orbit")):
            nlp.get_pipe(NAME).add_entity(f"my:{key}", name="Mercury", description=description)
    assert_same_links(*pipelines)


def test_the_paper_s_model_takes_new_entities_there(encoder, tmp_path):
    world.train(world.paper_model(encoder), world.marked_texts(1), n_epochs=2).to_disk(tmp_path)
    marked = ["[Bergen|my:bergen|LOC] has a fjord harbour."] * 4
    nlp = world.train(world.paper_model(encoder), marked, n_epochs=1, weights=str(tmp_path), gpu_id=0)
    linker = nlp.get_pipe(NAME)
    linker.add_entity("zw", name="Zorblat Works", examples=["Zorblat Works won the harbour."])
    assert linker.has_entity("my:bergen") and ("Zorblat Works", "zw") in links(nlp(TEXTS[-1]))


def test_a_built_list_links_and_is_searched_as_on_the_cpu(tmp_path):
    (tmp_path / "list.csv").write_text("id,name\nzw,Zorblat Works\nosl,Oslo\n", encoding="utf-8")
    assert not spacy_el("kb", "build", tmp_path / "list.csv", "-o", tmp_path / "kb").failed
    cpu, gpu = on_both("starter", kb=tmp_path / "kb")
    assert_same_links(cpu, gpu)
    assert gpu.get_pipe(NAME).search("Zorblat Work")[0][0] == "zw"


def test_a_search_among_all_entities_is_as_on_the_cpu(trained_path):
    cpu, gpu = (spacy.load(trained_path, config={f"components.{NAME}.candidates": "all"}) for _ in range(2))
    gpu.get_pipe(NAME).use_gpu()
    assert_same_links(cpu, gpu)
    for nlp in (cpu, gpu):
        nlp.get_pipe(NAME).remove_entity("Rome")
    assert_same_links(cpu, gpu)


def test_edits_hold_there_and_are_saved(trained_path, tmp_path):
    pipelines = on_both(trained_path)
    for nlp in pipelines:
        linker = nlp.get_pipe(NAME)
        linker.add_alias("Oslo", "Zorblat")
        linker.merge_entities("Paris,_Texas", into="Paris")
        linker.remove_entity("Mercury_(planet)")
    assert_same_links(*pipelines)
    assert ("Paris", "Paris") in links(pipelines[1]("Cattle ranch near Paris in texas county."))
    pipelines[1].to_disk(tmp_path)
    assert_same_links(spacy.load(tmp_path), pipelines[1])


@pytest.mark.parametrize("recipe", ["small", "student", "paper", "full softmax"])
def test_it_learns_as_on_the_cpu_and_is_stored_for_it(encoder, tmp_path, recipe):
    model = {
        "small": lambda: world.small_model(encoder),
        "student": lambda: world.small_model(encoder, student_width=64) | {"learning": {"noise": 0.0}},
        "paper": lambda: world.paper_model(encoder),
        "full softmax": lambda: world.paper_model(encoder, full_softmax=True),
    }[recipe]()
    cpu, gpu = (world.train(model, world.marked_texts(1), n_epochs=4, gpu_id=gpu_id) for gpu_id in (-1, 0))
    assert network_of(gpu).table.weight.device.type != "cpu"
    gpu.to_disk(tmp_path)
    assert scores_of_paris(spacy.load(tmp_path)) == pytest.approx(scores_of_paris(gpu), abs=5e-3)
    # bfloat16 has about three digits.
    assert scores_of_paris(gpu) == pytest.approx(scores_of_paris(cpu), abs=0.05)


def test_fine_tune_teaches_an_entity_there(trained_path, tmp_path):
    mentions = [{"start": 0, "end": 6, "entity": "my:bergen"}]
    records = ({"text": f"Bergen has a {word}.", "mentions": mentions} for word in ("fjord", "harbour"))
    srsly.write_jsonl(data := tmp_path / "train.jsonl", records)
    finished = spacy_el("fine-tune", data, "--model", trained_path, "-o", tmp_path / "tuned", "--gpu-id", 0)
    assert not finished.failed, finished.err
    assert links(spacy.load(tmp_path / "tuned")("Bergen has a fjord.")) == [("Bergen", "my:bergen")]


def test_fine_tune_teaches_a_list_as_on_the_cpu(trained_path, tmp_path):
    (tmp_path / "list.csv").write_text("id,name\nzw,Zorblat Works\nosl,Oslo\n", encoding="utf-8")
    mentions = [{"start": 0, "end": 6, "entity": "zw"}]
    records = (
        {"text": f"Bergen has a {word} near Oslo.", "mentions": mentions} for word in ("fjord", "harbour")
    )
    srsly.write_jsonl(data := tmp_path / "train.jsonl", records)
    for gpu_id in (-1, 0):
        options = "--kb", tmp_path / "list.csv", "-o", tmp_path / f"tuned{gpu_id}", "--gpu-id", gpu_id
        finished = spacy_el("fine-tune", data, "--model", trained_path, *options, "--force")
        assert "how your list is meant" in finished.out, finished.err
    cpu, gpu = (spacy.load(tmp_path / name) for name in ("tuned-1", "tuned0"))
    assert ("Bergen", "zw") in links(gpu("Bergen has a fjord."))
    assert_same_links(cpu, gpu)


@pytest.mark.parametrize("config", ["fine_tune.cfg", "shared_encoder.cfg"])
def test_spacy_train_moves_the_heads_there(trained_path, encoder, tmp_path, config):
    blank, data = spacy.blank("en"), tmp_path / "data.spacy"
    DocBin(docs=[world.example(blank, text).reference for text in world.marked_texts(1)]).to_disk(data)
    settings = {"paths.train": str(data), "paths.dev": str(data), "paths.weights": str(trained_path)}
    settings |= {"system.gpu_id": 0, "training.max_steps": 2}
    if config == "shared_encoder.cfg":
        settings["components.transformer.model.name"] = tiny_transformer(encoder, tmp_path / "transformer")
        settings["components.transformer.model.transformer_config"] = {"num_hidden_layers": 1}
    nlp = init_nlp(spacy.util.load_config(CONFIGS / config, overrides=settings))
    train(nlp, tmp_path, stdout=io.StringIO(), stderr=io.StringIO())
    assert network_of(nlp).device.type != "cpu"
    tuned = spacy.load(tmp_path / "model-last")
    before, after = (
        next(network_of(nlp).span_head.parameters()) for nlp in (spacy.load(trained_path), tuned)
    )
    assert not torch.equal(before, after)
    assert scores_of_paris(tuned) == pytest.approx(scores_of_paris(nlp), abs=5e-3)


def test_moving_back_to_the_cpu_leaves_nothing_behind(trained_path):
    _, nlp = on_both(trained_path)
    nlp.update([world.example(nlp, "[Oslo|Oslo|LOC] has a fjord.")])
    nlp.get_pipe(NAME).use_gpu(-1)
    assert network_of(nlp).device.type == network_of(nlp).table.weight.device.type == "cpu"
    assert links(nlp(TEXTS[0])) == [("Oslo", "Oslo")]
