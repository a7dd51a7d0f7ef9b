import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import spacy
import torch
from spacy.pipeline.tok2vec import DEFAULT_TOK2VEC_MODEL
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.training.initialize import init_nlp
from spacy.training.loop import train
from thinc.api import Adam

from spacy_el.errors import UserError
from spacy_el.kb.build import build_kb
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import Alias, Entity, EntityFlag, Site
from spacy_el.linking.candidate_batch import NIL_SLOT
from spacy_el.model.architecture import Architecture
from spacy_el.pipeline.documents import gold_document
from spacy_el.pipeline.weights import load_weights
from spacy_el.text.tags import IGNORE
from spacy_el.training.calibration import MISSED
from spacy_el.training.collator import training_batch
from spacy_el.training.finetune.gold import Counted, label_document
from spacy_el.training.finetune.growth import grow_linker
from spacy_el.training.finetune.held_out import as_linked, of_new_names
from spacy_el.training.finetune.tuning import FineTuning
from spacy_el.training.settings import Learning
from spacy_el.training.small_recipe import SMALL_ARCHITECTURE, SMALL_FINE_TUNING
from tests import world
from tests.samples import tiny_transformer
from tests.world import links

NAME = "entity_linker_pt"
CONFIGS = Path(__file__).parents[2] / "configs"
NEW = ["[Bergen|Bergen|GPE] has a fjord.", "The harbour of [Bergen|Bergen|GPE] is in norway."]


def linker_of(nlp):
    return nlp.get_pipe(NAME).model.shims[0].linker


@pytest.fixture(scope="module")
def paper_path(encoder, tmp_path_factory):
    texts = [text for text in world.marked_texts(3) if "NIL" not in text]
    nlp = world.train(world.paper_model(encoder, noise=0.0), texts, n_epochs=45, candidates="all")
    nlp.to_disk(path := tmp_path_factory.mktemp("paper"))
    return path, nlp, texts


def run_config(name, tmp_path, **overrides):
    blank = spacy.blank("en")
    docs = [world.example(blank, text).reference for text in [*world.marked_texts(2), *NEW]]
    DocBin(docs=docs).to_disk(data := tmp_path / "data.spacy")
    settings = {"paths.train": str(data), "paths.dev": str(data), "training.max_steps": 3, **overrides}
    nlp = init_nlp(spacy.util.load_config(CONFIGS / name, overrides=settings))
    before = {name: value.clone() for name, value in linker_of(nlp).network.state_dict().items()}
    before["table"] = linker_of(nlp).network.table.weight.clone()
    (tmp_path / "out").mkdir()
    train(nlp, tmp_path / "out", stdout=io.StringIO(), stderr=io.StringIO())
    tuned = spacy.load(tmp_path / "out" / "model-last")
    after = {**linker_of(tuned).network.state_dict(), "table": linker_of(tuned).network.table.weight}
    return tuned, {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}


def test_the_paper_s_model_overfits_and_links_the_same_after_reloading(paper_path):
    path, nlp, texts = paper_path
    examples = [world.example(nlp, text) for text in texts]
    scores = nlp.evaluate(examples)
    assert (scores["el_accuracy"], scores["el_f"]) == (1.0, 1.0)
    plain = [example.text for example in examples]
    assert [links(doc) for doc in spacy.load(path).pipe(plain)] == [links(doc) for doc in nlp.pipe(plain)]


def test_the_paper_s_model_takes_a_new_entity_and_searches_for_unknown_names(paper_path):
    nlp = spacy.load(paper_path[0], config={f"components.{NAME}.candidates": "aliases"})
    linker, text = nlp.get_pipe(NAME), "Zorblat my cat sleeps"
    ((unknown,),) = linker.link_spans([nlp.make_doc(text)], [[(0, 7)]])
    assert len(unknown.candidates) == len(linker.kb)
    linker.add_entity("Zorblat_(cat)", aliases=["Zorblat", "Oslo"], examples=[text])
    ((added,),) = linker.link_spans([nlp.make_doc(text)], [[(0, 7)]])
    assert added.entity == "Zorblat_(cat)"
    ((old,),) = linker.link_spans([nlp.make_doc("Oslo norway fjord harbour.")], [[(0, 4)]])
    assert [key for key, _ in old.candidates] == ["Oslo", "Zorblat_(cat)"]


def test_fine_tuning_adds_entities_and_types_and_keeps_the_encoder(trained_path, tmp_path):
    tuned, changed = run_config("fine_tune.cfg", tmp_path, **{"paths.weights": str(trained_path)})
    linker = tuned.get_pipe(NAME)
    assert "GPE" in linker.labels and "Bergen" in linker.fine_tuned_entities
    assert linker.kb.link_counts[linker.kb.row("Bergen")] == 2
    assert {"ranker", "tagger"} <= changed and not {"encoder", "table"} & changed


@pytest.mark.parametrize("name", ["aida.cfg", "aida_end_to_end.cfg", "tac.cfg"])
def test_the_paper_s_configs_train_what_the_paper_does(paper_path, tmp_path, name):
    private = EntityFlag.LISTED | EntityFlag.PRIVATE
    entities = [Entity("Paris"), Entity("Acme", flags=private)]
    build_kb(entities, [Alias("Paris", "Acme", 1)]).save(tmp_path / "kb")
    overrides = {"paths.weights": str(paper_path[0]), "paths.kb": str(tmp_path / "kb")}
    if name == "aida.cfg":
        overrides["paths.aliases"] = str(tmp_path / "kb")
    tuned, changed = run_config(
        name, tmp_path, **overrides, **{"training.optimizer.learn_rate.initial_rate": 0.01}
    )
    assert {"encoder", "span_head"} <= changed
    assert ("table" in changed) == (name != "tac.cfg")
    linker = linker_of(tuned)
    assert len(linker.network.table) == len(linker.catalog.kb) and linker.catalog.kb.row("Acme") >= 0
    assert linker.network.architecture.width == 32
    assert linker.network.table.weight.norm(dim=1).min() > 0


def test_tac_s_candidates_are_all_its_entities_and_no_others(paper_path, tmp_path):
    build_kb([Entity("Paris"), Entity("Rome"), Entity("Acme")]).save(tmp_path / "kb")
    block = spacy.util.load_config(CONFIGS / "tac.cfg")["components"][NAME]["model"]["learning"]
    gold = gold_document(world.example(spacy.blank("en"), "[Paris|Paris|LOC] france."))
    start, kb = load_weights(str(paper_path[0]), NAME), KnowledgeBase.open(tmp_path / "kb")
    linker, _ = grow_linker(start, [gold], language="en", added_kb=kb, restrict=True)
    ((_, passage),) = label_document(linker, gold, "none", None)
    batch = training_batch(linker, [passage], Learning.from_dict(block), np.random.default_rng(0))
    assert set(map(linker.catalog.key, batch.shared.entities.rows.tolist())) == {"Paris", "Rome", "Acme"}


def test_a_lead_gives_no_masked_piece_away(paper_path):
    linker = load_weights(str(paper_path[0]), NAME)
    gold = gold_document(world.example(spacy.blank("en"), "[Oslo|Oslo|LOC] norway fjord harbour city."))
    ((_, passage),) = label_document(linker, gold, "lead", None)
    batch = training_batch(linker, [passage], Learning(noise=0.9), np.random.default_rng(0))
    _, *lead, _ = (ids := batch.pieces.groups[0].ids[0].tolist())[: len(ids) // 2 + 1]
    assert linker.network.tokenizer.mask_id in lead and lead == ids[len(lead) + 2 : -1]


def test_a_second_run_counts_nothing_again_and_leaves_its_documents_out(trained_path, tmp_path):
    build_kb([Entity("Acme", 3)], [Alias("Acme", "Acme", 3)]).save(tmp_path / "kb")
    weights, linkers = trained_path, []
    for name, texts in (("once", NEW[:1]), ("twice", NEW[:1]), ("more", NEW[::-1])):
        nlp = spacy.blank("en")
        examples = [world.example(nlp, text) for text in texts]
        component = nlp.add_pipe(NAME, config={"weights": str(weights)})
        component.initialize(lambda examples=examples: examples, nlp=nlp, kb=str(tmp_path / "kb"))
        nlp.to_disk(weights := tmp_path / name)
        linkers.append(linker_of(nlp))
    once, twice, more = (linker.catalog for linker in linkers)
    assert (twice.kb.identity, twice.profiles.identity) == (once.kb.identity, once.profiles.identity)
    assert [more.kb.link_counts[more.kb.row(key)] for key in ("Bergen", "Acme")] == [2, 3]
    assert more.profiles.n_articles == once.profiles.n_articles + 1

    # Without `initialize`, as after `resume_training`: the one text that names Bergen must not find it.
    resumed = FineTuning(load_weights(str(tmp_path / "once"), NAME), SMALL_FINE_TUNING, Counted())
    ((_, passage),) = resumed._prepare(gold_document(world.example(nlp, NEW[0])), "lead", as_unseen=False)
    assert once.row("Bergen") not in passage.rankings[0].identities


def test_the_paper_s_aida_config_asks_for_its_alias_table(paper_path, tmp_path):
    with pytest.raises(UserError, match="nothing would teach it to link.*--paths.aliases"):
        run_config("aida.cfg", tmp_path, **{"paths.weights": str(paper_path[0])})


def test_one_transformer_serves_ner_and_the_linker(trained_path, encoder, tmp_path):
    folder = tiny_transformer(encoder, tmp_path / "transformer")
    overrides = {"paths.weights": str(trained_path), "components.transformer.model.name": str(folder)}
    overrides["components.transformer.model.transformer_config"] = {"num_hidden_layers": 1}
    tuned, changed = run_config("shared_encoder.cfg", tmp_path, **overrides)
    assert "span_head" in changed and "encoder" not in changed
    transformer = tuned.get_pipe("transformer")
    assert set(transformer.listening_components) == {"ner", NAME}

    with pytest.warns(UserWarning, match="trained on a shared encoder"):
        load_weights(str(tmp_path / "out" / "model-last"), NAME)

    # With `ner` out of the way, only the linker can move the shared weights.
    tuned.remove_pipe("ner")
    weights = transformer.model.transformer.encoder.layer[0].output.dense.weight
    before = weights.clone()
    optimizer = Adam(0.01)
    # spaCy steps the transformer before its listeners have answered, so a gradient counts one update later.
    for _ in range(2):
        tuned.update([world.example(tuned, text) for text in NEW], sgd=optimizer)
    assert not torch.equal(before, weights)


def test_lessons_weigh_no_states_where_another_encoder_will_give_them(trained_path, tmp_path):
    def lessons_of(weights, model):
        nlp = spacy.blank("en")
        linker = nlp.add_pipe(NAME, config={"weights": str(weights), "model": model})
        if not linker.has_entity("my:1"):
            linker.add_entity("my:1", name="Bergen")
        texts = [f"The [Bergen|my:1|LOC] {word} is no Bergen {word}." for word in ("fjord", weights.name)]
        nlp.initialize(lambda: [world.example(nlp, text) for text in texts])
        return nlp, linker_of(nlp).lessons

    nlp, own = lessons_of(trained_path, {})
    assert any(own.context)
    nlp.to_disk(tmp_path / "own")
    tok2vec = {**DEFAULT_TOK2VEC_MODEL, "width": linker_of(nlp).network.architecture.width, "depth": 1}
    for weights in (trained_path, tmp_path / "own"):
        _, shared = lessons_of(weights, {"@architectures": "spacy-el.EntityLinker.v1", "tok2vec": tok2vec})
        assert any(shared.spotter.values()) and not shared.context


def test_held_out_texts_calibrate_as_new_text_would(trained_path):
    linker, blank = load_weights(str(trained_path), NAME), spacy.blank("en")
    text = "[Oslo|Oslo|LOC], [Quux|Rome|LOC], [Bergen|Bergen|LOC], [Zorblat|NIL|PER], [Urbs|Rome|LOC]."
    gold = gold_document(world.example(blank, text))
    gold = replace(gold, document=replace(gold.document, given={(0, 4): [("Oslo", 1.0)]}))
    linker, counted = grow_linker(linker, [gold], language="en")
    ((_, labelled),) = FineTuning(linker, SMALL_FINE_TUNING, counted)._prepare(gold, "lead", as_unseen=False)
    (passage,) = as_linked(linker.catalog, gold, [labelled])
    assert (len(labelled.rankings), len(passage.rankings)) == (2, 1)
    # The linker has Rome, and would lack Bergen without this text.
    assert passage.rankings[0].gold_slots.tolist() == [0, MISSED, NIL_SLOT, NIL_SLOT, 0]

    def slots(n_passages):
        return of_new_names([passage] * n_passages, {"oslo"})[0].rankings[0].gold_slots.tolist()

    assert slots(24)[:2] == [0, MISSED] and slots(25)[:2] == [IGNORE, MISSED]


def test_the_temperature_suits_names_that_were_not_trained_on(trained_path):
    blank = spacy.blank("en")
    oslo = "[Oslo|Oslo|LOC] norway fjord harbour city."
    trained = gold_document(world.example(blank, oslo))
    # The trained name is always right, and the new one is wrong one time in five.
    texts = [f"[Urbs|{'Rome' if n % 5 else 'Paris'}|LOC] italy empire forum {n}." for n in range(100)]
    held_out = [gold_document(world.example(blank, f"{oslo} {text}")) for text in texts]

    def temperature(documents):
        linker = load_weights(str(trained_path), NAME)
        tuning = FineTuning(linker, SMALL_FINE_TUNING, Counted())
        tuning._held_out = {gold.identity: [] for gold in held_out}
        tuning.losses(documents, "lead")
        tuning.step(0.0, 1.0)
        tuning.calibrate()
        return linker.temperature

    assert temperature([trained, *held_out]) > temperature(held_out)


def test_mismatched_tokens_and_empty_docs_train(trained_path):
    nlp = spacy.load(trained_path)
    reference = world.example(nlp, "The fjord of [Oslo|Oslo|LOC] in norway").reference
    predicted = Doc(nlp.vocab, ["The", "fjord", " ", "of", "Os", "lo", "in norway"], [1, 1, 0, 1, 0, 1, 0])
    gold = gold_document(Example(predicted, reference))
    assert gold.links() == [("Oslo", "Oslo")] and gold.is_annotated.all()
    empty = Example(nlp.make_doc(""), nlp.make_doc(""))
    assert nlp.update([empty])[NAME] == 0
    assert nlp.update([empty, Example(predicted, reference)])[NAME] > 0


def test_the_default_architecture_is_that_of_the_small_config():
    block = spacy.util.load_config(CONFIGS / "small.cfg")["components"][NAME]["model"]["architecture"]
    assert Architecture.from_dict(block) == SMALL_ARCHITECTURE


def test_an_entity_known_only_from_the_examples_gets_no_url(encoder, tmp_path):
    build_kb([Entity("Oslo", 1)], site=Site("en", "https://en.wikipedia.org/wiki/")).save(tmp_path / "kb")
    nlp = spacy.blank("en")
    linker = nlp.add_pipe(NAME, config={"model": world.small_model(encoder)})
    examples = [world.example(nlp, "[Acme|C17|ORG] left [Oslo|Oslo|LOC].")]
    linker.initialize(lambda: examples, nlp=nlp, kb=str(tmp_path / "kb"))
    nlp.to_disk(saved := tmp_path / "saved")
    tuned = world.train({}, ["[Zenit|C18|ORG] left [Oslo|Oslo|LOC]."], n_epochs=0, weights=str(saved))
    kb = tuned.get_pipe(NAME).kb
    assert {"C17", "C18"} <= set(map(kb.key, range(len(kb))))
    urls = [kb.url(kb.row(key)) for key in ("C17", "C18", "Oslo")]
    assert urls == [None, None, "https://en.wikipedia.org/wiki/Oslo"]


def test_an_entity_added_between_updates_is_trained_on(trained_path):
    def loss_after_adding(updates_first):
        nlp = spacy.load(trained_path)
        examples = [world.example(nlp, "The fjord of [Oslo|my:oslo|LOC] in norway.")]
        if updates_first:
            with pytest.warns(UserWarning, match="add_entity"):
                nlp.update(examples, sgd=False)
        nlp.get_pipe("entity_linker_pt").add_entity("my:oslo", name="Oslo")
        return nlp.update(examples, sgd=False)["entity_linker_pt"]

    assert loss_after_adding(True) == pytest.approx(loss_after_adding(False))
