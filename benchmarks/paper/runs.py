"""The training runs of `make benchmark-paper`, and their scores on AIDA."""

import json
import random
import sys
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import spacy
from spacy.tokens import DocBin
from spacy.training.initialize import init_nlp
from spacy.training.loop import train
from spacy.util import load_config

from spacy_el.commands.export import replacing_pipeline
from spacy_el.commands.pretraining import pretrain
from spacy_el.convert.docbins import read_docs
from spacy_el.convert.given_candidates import attach_candidates
from spacy_el.convert.gold_docs import given_candidates, gold_mentions
from spacy_el.kb.records import NIL, NO_ENTITY
from spacy_el.pipeline.corpus import GoldCorpus
from spacy_el.readers.redirects import Reconciler, read_redirects
from spacy_el.storage.folders import copy_folder
from spacy_el.storage.store import replacing
from spacy_el.training.pretrain.run_folder import RunFolder

CONFIGS = Path(__file__).parents[2] / "configs"
LINKER = "entity_linker_pt"


def remembered(path, compute):
    """Return the JSON stored at `path`, and compute it first if it is not there."""
    if not path.exists():
        result = compute()
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(result, indent=1), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def pretrain_in_stages(recipe, output):
    """Pretrain, or go on with it, and keep each validation's pipeline. Returns a record of each."""
    folder, last_time = RunFolder(output / "pretraining"), time.process_time()

    def keep(step):
        nonlocal last_time
        pipeline = output / f"pretrained-{step}"
        copy_folder(folder.model_last, pipeline)
        seconds, last_time = time.process_time() - last_time, time.process_time()
        return {"step": step, "pipeline": str(pipeline), "cpu_seconds": seconds}

    def stages():
        steps = [record["step"] for record in folder.read_metrics()]
        return [
            remembered(output / f"pretrained-{step}.json", lambda step=step: keep(step)) for step in steps
        ]

    def logger(*arguments):
        log_step, finish = recipe.logger(*arguments)

        def log_and_keep(info):
            log_step(info)
            if info is not None:
                stages()

        return log_and_keep, finish

    # A kill may have come between a validation and its copy.
    stages()
    if stopped_by := pretrain(replace(recipe, logger=logger), folder.path, resume=True):
        sys.exit(128 + stopped_by)
    return stages()


@dataclass(frozen=True)
class Aida:
    """`source` holds PPRforNED and the redirects, and `corpus` the converted splits."""

    source: Path
    corpus: Path

    @property
    def redirects(self):
        return self.source / "scoring-redirects.tsv"

    def with_candidates(self, split):
        """The path of the split with PPRforNED's candidates, which are slow to read and so are stored."""
        path = self.corpus / f"{split}-pprforned.spacy"
        if not path.exists():
            docs = list(read_docs(self.corpus / f"{split}.spacy", spacy.blank("en").vocab))
            attach_candidates(docs, self.source / "PPRforNED.tar.xz", self.redirects)
            with replacing(path) as scratch:
                DocBin(docs=docs, store_user_data=True).to_disk(scratch)
        return path

    def fine_tune(self, config_name, overrides, output, architecture=None):
        """Train to the last step, from `paths.weights` or else from a new model of that architecture."""
        started = time.process_time()
        paths = {
            "paths.train": str(self.corpus / "train.spacy"),
            "paths.dev": str(self.corpus / "testa.spacy"),
            "paths.redirects": str(self.redirects),
            # spaCy always scores after the first step.
            "corpora.dev.limit": 1,
            "training.eval_frequency": 10**9,
        }
        config = load_config(CONFIGS / config_name, overrides=paths | overrides)
        if architecture is not None:
            config["components"][LINKER]["model"]["architecture"] = architecture
        with replacing_pipeline(output) as scratch:
            nlp = init_nlp(config)
            train(nlp, None)
            nlp.to_disk(scratch)
        return {"pipeline": str(output), "cpu_seconds": time.process_time() - started}

    def score_given_spans(self, nlp, split):
        """Score the choice among PPRforNED's candidates.

        Candidates without a learned vector tie, and the linker then takes the one with the table's greatest
        weight. That is a prior, which the paper's model lacks, so "accuracy" gives them random weights.
        """
        linker, rng = nlp.get_pipe(LINKER), random.Random(0)
        references = list(read_docs(self.with_candidates(split), nlp.vocab))
        current = Reconciler(read_redirects(self.redirects), linker.kb)
        docs = [nlp.make_doc(reference.text) for reference in references]
        gold = [[m for m in gold_mentions(reference) if m.entity != NIL] for reference in references]
        spans = [[(m.start, m.end) for m in mentions] for mentions in gold]
        keys = [m.entity for mentions in gold for m in mentions]
        weighted = [given_candidates(reference) for reference in references]
        shuffled = [
            {span: [(key, rng.random()) for key, _ in sorted(pairs)] for span, pairs in table.items()}
            for table in weighted
        ]
        counts = Counter(has_vector=sum(linker.kb.row(key) != NO_ENTITY for key in keys))
        for name, tables in (("accuracy", shuffled), ("accuracy_with_in_links", weighted)):
            links = [link for found in linker.link_spans(docs, spans, tables) for link in found]
            best = [link.candidates[0][0] if link.candidates else NIL for link in links]
            counts[name] = sum(current(a) == current(b) for a, b in zip(best, keys, strict=True))
        counts["commonest"] = sum(
            current(x.commonest) == current(k) for x, k in zip(links, keys, strict=True)
        )
        return {name: count / len(keys) for name, count in counts.items()}

    def score_end_to_end(self, nlp, split):
        """Score with no alias table: each span is compared with every entity."""
        references = GoldCorpus(self.corpus / f"{split}.spacy", None, self.redirects, 0)(nlp)
        scores = nlp.evaluate(list(references))
        return {name: scores[name] for name in ("el_accuracy", "el_f", "el_mention_f")}
