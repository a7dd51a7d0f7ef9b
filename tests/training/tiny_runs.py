"""A small converted Wikipedia, and the settings of runs on it that take a moment."""

import re
from pathlib import Path
from xml.sax.saxutils import escape

import torch
from safetensors.torch import load_file

from spacy_el.commands.pretraining import prepare_run
from spacy_el.commands.pretraining_config import parse_overrides, read_recipe
from spacy_el.linking.linker import Linker
from spacy_el.pipeline.weights import LINKER_FOLDER
from spacy_el.storage.store import load_array
from spacy_el.training.cluster import Cluster
from spacy_el.training.pretrain.run_folder import RunFolder
from tests import world
from tests.cli.in_process import spacy_el

CONFIGS = Path(__file__).parents[2] / "configs"
ARCHITECTURE = "components.entity_linker_pt.model.architecture."
LEARNING = "components.entity_linker_pt.model.learning."


def convert_world(path, n_articles=80):
    """Articles of three paragraphs about the entities of `tests.world`."""
    texts = [text for text in world.marked_texts(n_articles) if "|NIL|" not in text]
    pages = []
    for number in range(n_articles):
        marked = "\n\n".join(texts[number * 5 :][:3])
        wikitext = escape(re.sub(r"\[([^|]+)\|([^|]*)\|\w+\]", r"[[\2|\1]]", marked))
        pages.append(
            f"<page><title>Story {number}</title><ns>0</ns><id>{number + 1}</id>"
            f"<revision><text>{wikitext}</text></revision></page>"
        )
    dump = path / "enwiki-world.xml"
    dump.write_text('<mediawiki xml:lang="en">\n' + "\n".join(pages) + "\n</mediawiki>", encoding="utf-8")
    finished = spacy_el("convert", "wikipedia", dump, "-o", path / "corpus", "--workers", 1)
    assert not finished.failed, finished.err
    return path / "corpus"


def arguments(corpus, encoder, changes=None, config="paper.cfg"):
    """A config and its overrides, as `spacy-el pretrain` takes them."""
    sizes = {"encoder": encoder, "n_layers": 2, "entity_width": 16}
    if config == "small.cfg":
        sizes |= {"context_width": 16}
    else:
        sizes |= {"width": 32, "n_heads": 2, "feed_forward_width": 64}
    settings = {
        **{ARCHITECTURE + name: value for name, value in sizes.items()},
        LEARNING + "n_candidates": 6,
        LEARNING + "page_candidates": 2,
        LEARNING + "phrase_candidates": 2,
        "paths.corpus": corpus,
        "pretrain.texts_per_batch": 3,
        "pretrain.n_validation_chunks": 8,
        "training.max_steps": 6,
        "training.eval_frequency": 3,
        "training.accumulate_gradient": 2,
        "training.optimizer.learn_rate": 1e-3,
        **(changes or {}),
    }
    texts = {
        name: str(value).lower() if isinstance(value, bool) else value for name, value in settings.items()
    }
    return [str(CONFIGS / config), *(f"--{name}={text}" for name, text in texts.items())]


def new_run(run_arguments, output, cluster=None):
    recipe = read_recipe(Path(run_arguments[0]), parse_overrides(run_arguments[1:]))
    return prepare_run(recipe, RunFolder(output), cluster or Cluster())


def exported_linker(pipeline):
    return Linker.load(pipeline / "entity_linker_pt" / LINKER_FOLDER)


def checkpoint_tensors(output):
    """The weights, the table and both optimisers' states."""
    folder = output / "checkpoint"
    tensors = {file.name: torch.from_numpy(load_array(file, in_memory=True)) for file in folder.glob("*.npy")}
    for file in folder.glob("*.safetensors"):
        tensors |= load_file(file)
    assert "table.npy" in tensors and "n_steps" in tensors
    return tensors
