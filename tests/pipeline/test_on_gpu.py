"""The component on a CUDA GPU, against the same component on the CPU."""

import pytest
import spacy
import torch

from spacy_el.commands.loading import load_pipeline
from spacy_el.pipeline.thinc_model import shim_of
from tests import world
from tests.cli.in_process import spacy_el
from tests.world import links

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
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


def on_both(path, **options):
    cpu, gpu = (load_pipeline(str(path), gpu_id=gpu_id, **options)[0] for gpu_id in (-1, 0))
    assert network_of(gpu).device.type == "cuda"
    return cpu, gpu


def test_it_links_as_on_the_cpu(trained_path):
    assert_same_links(*on_both(trained_path))


def test_the_starter_links_as_on_the_cpu():
    assert_same_links(*on_both("starter"))


@pytest.mark.parametrize("examples", [[], ["Zorblat Works won the harbour."]])
def test_an_added_entity_links_as_on_the_cpu(trained_path, examples):
    pipelines = on_both(trained_path)
    for nlp in pipelines:
        nlp.get_pipe(NAME).add_entity("zw", name="Zorblat Works", description="a firm", examples=examples)
    assert ("Zorblat Works", "zw") in links(pipelines[1](TEXTS[-1]))
    assert_same_links(*pipelines)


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


@pytest.mark.parametrize("recipe", ["small", "paper", "full softmax"])
def test_it_learns_there_and_is_stored_for_the_cpu(encoder, tmp_path, recipe):
    model = {
        "small": lambda: world.small_model(encoder),
        "paper": lambda: world.paper_model(encoder),
        "full softmax": lambda: world.paper_model(encoder, full_softmax=True),
    }[recipe]()
    nlp = world.train(model, world.marked_texts(15), n_epochs=16, gpu_id=0)
    assert network_of(nlp).table.weight.is_cuda
    assert ("Oslo", "Oslo") in links(nlp(TEXTS[0]))
    nlp.to_disk(tmp_path)
    assert_same_links(spacy.load(tmp_path), nlp)


def test_moving_back_to_the_cpu_leaves_nothing_behind(trained_path):
    _, nlp = on_both(trained_path)
    nlp.update([world.example(nlp, "[Oslo|Oslo|LOC] has a fjord.")])
    nlp.get_pipe(NAME).use_gpu(-1)
    assert network_of(nlp).device.type == network_of(nlp).table.weight.device.type == "cpu"
    assert links(nlp(TEXTS[0])) == [("Oslo", "Oslo")]
