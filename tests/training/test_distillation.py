"""scripts/distil_encoder.py at toy size, and pretraining that goes on from its kind of weights."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import spacy
import torch

from spacy_el.errors import UserError
from spacy_el.linking.archive import read_archive, write_archive
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.pipeline.weights import load_weights
from spacy_el.text.tags import BEGIN, IGNORE, INSIDE
from tests import world
from tests.cli.in_process import spacy_el
from tests.training.tiny_runs import LEARNING, convert_world, exported_linker, new_run

SCRIPTS = Path(__file__).parents[2] / "scripts"
NAME = "entity_linker_pt"
ONE_STEP = {"training.max_steps": 1}
TEXTS = ["The fjord of Oslo in norway.", "Cattle ranch near Paris in texas county."]


@pytest.fixture(scope="module")
def script():
    if not hasattr(torch.optim, "Muon"):
        pytest.skip("needs torch 2.9")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(SCRIPTS)
        yield runpy.run_path(SCRIPTS / "distil_encoder.py")
    torch.set_flush_denormal(False)


@pytest.fixture(scope="module")
def distil(script, trained_path, corpus_path, tmp_path_factory):
    teacher = tmp_path_factory.mktemp("teacher") / "teacher.zip"
    write_archive(load_weights(str(trained_path), NAME), teacher, compact=True)

    def distil(folder, n_steps, *more):
        options = f"--steps {n_steps} --width 64 --batch-pieces 200 --label-share 0".split()
        paths = [teacher, corpus_path, "-o", folder / "student.zip", "--checkpoint", folder / "student.pt"]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("sys.argv", ["distil_encoder.py", *map(str, paths), *options, *more])
            script["main"]()
        return read_archive(folder / "student.zip", "the student")

    return distil


@pytest.fixture(scope="module")
def student_path(distil, tmp_path_factory):
    folder, nlp = tmp_path_factory.mktemp("student"), spacy.blank("en")
    shim_of(nlp.add_pipe(NAME).model).hold(distil(folder, 60))
    nlp.to_disk(folder / "pipeline")
    return folder / "pipeline"


def test_the_student_links_as_its_teacher_does(student_path, trained_nlp):
    nlp = spacy.load(student_path)
    assert shim_of(nlp.get_pipe(NAME).model).loaded().network.encoder.student is not None
    expected = [world.links(doc) for doc in trained_nlp.pipe(TEXTS)]
    assert all(expected) and [world.links(doc) for doc in nlp.pipe(TEXTS)] == expected


def test_a_killed_run_goes_on_to_the_same_weights(distil, script, tmp_path, monkeypatch):
    whole = distil(tmp_path / "whole", 4).network.state_dict()
    monkeypatch.setitem(script["main"].__globals__, "CHECKPOINT_STEPS", 2)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        save = script["Distillation"].save
        patch.setattr(script["Distillation"], "save", lambda *arguments: exit(save(*arguments)))
        distil(tmp_path / "killed", 4)
    torch.testing.assert_close(distil(tmp_path / "killed", 4).network.state_dict(), whole, rtol=0, atol=0)


def test_a_checkpoint_of_another_run_is_refused(distil, tmp_path):
    distil(tmp_path, 1)
    with pytest.raises(UserError, match="differs in --label-share.*--overwrite"):
        distil(tmp_path, 1, "--label-share=0.5")
    assert distil(tmp_path, 1, "--width=128", "--overwrite").network.architecture.student_width == 128


@pytest.mark.parametrize("kind", ["document", "sentence", "news item", "list", "post"])
def test_rewritten_texts_keep_their_names_and_tags(script, arguments, tmp_path, trained_path, kind):
    corpus, teacher = new_run(arguments(), tmp_path).corpus, load_weights(str(trained_path), NAME)
    texts, rng = script["CorpusTexts"](corpus, teacher), np.random.default_rng(0)
    texts.parts = {**texts.parts, "recognised": np.ones(corpus.n_chunks, bool)}
    names = {name for names, _, _ in world.ENTITIES.values() for name in names}
    known = {tuple(teacher.network.tokenizer.encode_text(name)) for name in names}
    n_names = 0
    for passage in (texts.text(kind, rng) for _ in range(40)):
        ids, tags = passage.pieces.ids, passage.tags
        assert len(ids) == len(tags) == len(passage.pieces.shapes) > passage.last_pieces.max(initial=0)
        # Random spans come after the mentions, which alone have rows.
        for first, last, _ in zip(passage.first_pieces, passage.last_pieces, passage.rows, strict=False):
            if tags[first] != IGNORE:
                assert tags[first : last + 1].tolist() == [BEGIN] + [INSIDE] * (last - first)
                n_names += 1
                assert tuple(ids[first : last + 1]) in known
    assert n_names > 10


def test_pretraining_goes_on_from_weights_and_trains_their_student(student_path, arguments, tmp_path):
    changes = {
        "paths.weights": student_path.with_name("student.zip"),
        LEARNING + "train_encoder": True,
        LEARNING + "train_tagger": False,
        "training.eval_frequency": 6,
    }
    start, run = load_weights(str(student_path), NAME), new_run(arguments(changes, "small.cfg"), tmp_path)
    oslo = [linker.kb.row("Oslo") for linker in (start.catalog, run.catalog)]
    assert torch.equal(start.network.table.weight[oslo[0]].float(), run.trainer.network.table.weight[oslo[1]])

    finished = spacy_el("pretrain", *arguments(changes, "small.cfg"), "-o", tmp_path / "run")
    assert not finished.failed, finished.err
    before, after = (
        start.network.encoder,
        (end := exported_linker(tmp_path / "run/model-last")).network.encoder,
    )
    assert 0 < (after.student.skip.weight - before.student.skip.weight).abs().max() < 0.01
    torch.testing.assert_close(after.bert.state_dict(), before.bert.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(
        end.network.tagger.state_dict(), start.network.tagger.state_dict(), rtol=0, atol=0
    )
    assert end.catalog.profiles.space_identity == start.catalog.profiles.space_identity
    assert ("Oslo", "Oslo") in world.links(spacy.load(tmp_path / "run/model-last")(TEXTS[0]))


def test_fine_tuning_can_train_a_student(encoder):
    model = world.small_model(encoder, student_width=64) | {"learning": {"train_encoder": True, "noise": 0.0}}
    untrained, nlp = (world.train(model, world.marked_texts(15), n_epochs=n_epochs) for n_epochs in (0, 4))
    before, after = (
        shim_of(pipeline.get_pipe(NAME).model).loaded().network.encoder.student
        for pipeline in (untrained, nlp)
    )
    # No text reaches the last position, so it shows that both had the same start.
    assert torch.equal(after.positions[-1], before.positions[-1])
    assert not any(map(torch.equal, after.parameters(), before.parameters()))
    assert 0 < (after.input.weight - before.input.weight).abs().mean() < before.input.weight.abs().mean()
    assert ("Oslo", "Oslo") in world.links(nlp(TEXTS[0]))


def test_a_run_does_not_resume_without_the_weights_that_it_went_on_from(arguments, tmp_path):
    """The two have one architecture, and differ only in their topic spaces."""
    first = tmp_path / "first"
    assert not spacy_el("pretrain", *arguments(ONE_STEP, "small.cfg"), "-o", first).failed
    other = convert_world(tmp_path, n_articles=30)
    command = [
        "pretrain",
        *arguments(ONE_STEP | {"paths.corpus": other}, "small.cfg"),
        "-o",
        tmp_path / "second",
        "--resume",
    ]
    assert not spacy_el(*command, "--paths.weights", first / "model-last").failed
    assert "the topic space" in spacy_el(*command).err
