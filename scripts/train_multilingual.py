"""Trains the multilingual weights: the small recipe on several languages in turn, each with its tables."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from other_languages import MULTILINGUAL_VARIATION

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.counting import fit_topic_space
from spacy_el.catalog.profiles import TopicSpace
from spacy_el.commands.kb_building import BuildOptions, build_kb_folder
from spacy_el.convert.arrays import compile_corpus, open_own_kb
from spacy_el.errors import UserError
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import ANY_LANGUAGE
from spacy_el.linking.archive import write_archive
from spacy_el.linking.features.spelling import Spelling
from spacy_el.linking.linker import Linker
from spacy_el.model.batch import Batch
from spacy_el.model.files import new_network
from spacy_el.model.kinds import KIND_FEATURES
from spacy_el.model.network import Network
from spacy_el.pipeline.weights import without_entities
from spacy_el.storage.ragged import Ragged
from spacy_el.text.tags import IGNORE
from spacy_el.training.cluster import join_cluster
from spacy_el.training.pretrain.array_corpus import ArrayCorpus
from spacy_el.training.pretrain.corpus_profiles import corpus_profiles, stored_space
from spacy_el.training.pretrain.passage_batches import PassageBatches
from spacy_el.training.pretrain.prefetching import load_batches
from spacy_el.training.pretrain.trainer import Trainer
from spacy_el.training.settings import Learning, Plan
from spacy_el.training.small_recipe import SMALL_ARCHITECTURE
from spacy_el.wikipedia.conversion.conversion_settings import ConversionSettings
from spacy_el.wikipedia.conversion.stages import convert_wikipedia
from spacy_el.wikipedia.tables.table_files import find_tables, is_table

MAX_BYTES = 10_000_000
# Kinds are known only in English, and a wiki's tables say nothing of the news.
UNUSED_FEATURES = (*KIND_FEATURES, "news_links", "recent_links", "is_qualified")
ARCHITECTURE = replace(
    SMALL_ARCHITECTURE,
    encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    learned_rows=0,
    features=(
        *(name for name in SMALL_ARCHITECTURE.features if name not in UNUSED_FEATURES),
        "is_inflected",
        *Spelling._fields,
    ),
    short_names=False,
    lowercase=True,
    stems=True,
)
LEARNING = Learning(train_encoder=False, noise=0.0, n_candidates=96, page_candidates=24, phrase_candidates=48)
PLAN = Plan(
    accumulate_gradient=1,
    learn_rate=2e-3,
    warmup_share=0.05,
    texts_per_batch=8,
    sentences_per_batch=8,
)
LABELS = ("LOC", "MISC", "ORG", "PER")
# A piece of this rank in the vocabulary is taken to stand in every second text.
RANK_OF_COMMON_PIECE = 100
N_SAMPLED_CHUNKS, REPORT_STEPS = 6000, 100


@dataclass(frozen=True)
class Source:
    tables: Path
    texts: str
    language: str
    folder: Path

    @classmethod
    def parse(cls, pair: str, work: Path) -> "Source":
        tables, equals, texts = pair.partition("=")
        if not equals or not Path(tables).is_dir():
            raise UserError(f"{pair} is not TABLES=TEXTS. Give a folder of tables, and a dump or JSONL.")
        language = find_tables(filter(is_table, Path(tables).iterdir())).site.language
        return cls(Path(tables), texts, language, work / language)


@dataclass(frozen=True)
class InTurns:
    languages: Sequence[PassageBatches]

    def batch(self, index: int) -> Batch:
        return self.languages[index % len(self.languages)].batch(index)


def shared_space(network: Network, corpora: Sequence[ArrayCorpus]) -> TopicSpace:
    """Pieces are weighed by their rank in the vocabulary, which tells of languages that no corpus has."""
    chunks = [Ragged(corpus.parts["ids"], corpus.parts["chunk_offsets"]) for corpus in corpora]
    sample = Ragged.concatenate(
        [one.take(np.arange(0, len(one), len(one) // N_SAMPLED_CHUNKS + 1)) for one in chunks]
    )
    n_texts = network.tokenizer.n_ids
    counts = n_texts / (1 + np.arange(network.tokenizer.n_ids) / RANK_OF_COMMON_PIECE)
    return fit_topic_space(network, counts, n_texts, sample)


def language_batches(source: Source, network: Network, start: Path, n_workers: int) -> PassageBatches:
    """`start` holds the untrained weights, for which the knowledge base is built."""
    corpus_path, kb_path = source.folder / "corpus", source.folder / "kb"
    if not kb_path.is_dir():
        options = BuildOptions(model=str(start), n_workers=n_workers)
        build_kb_folder([source.tables, corpus_path], kb_path, options, print)
    kb = KnowledgeBase.open(kb_path)
    corpus = compile_corpus(corpus_path, kb, network.tokenizer, source.folder, n_workers)
    profiles = corpus_profiles(corpus, kb, network, source.folder, n_workers, space=stored_space(kb, network))
    # Each corpus numbers its types in its own way.
    numbers = np.array([*(LABELS.index(one) if one in LABELS else IGNORE for one in corpus.labels), IGNORE])
    types = corpus.parts["types"]
    relabelled = ArrayCorpus(corpus.meta, {**corpus.parts, "types": numbers[np.where(types < 0, -1, types)]})
    return PassageBatches(
        relabelled,
        Linker(network, Catalog(kb, profiles, network.tokenizer)),
        LEARNING,
        PLAN,
        variation=MULTILINGUAL_VARIATION,
    )


def train(network: Network, source: InTurns, n_steps: int, n_workers: int) -> None:
    torch.set_flush_denormal(True)
    with join_cluster(-1) as cluster:
        trainer = Trainer(network, LEARNING, replace(PLAN, max_steps=n_steps), cluster)
        indices = trainer.batch_indices(n_steps)
        with closing(load_batches(source, indices, cluster.device, n_workers - 1)) as batches:
            while trainer.step < n_steps:
                trainer.take_step(batches, lambda: False)
                if trainer.step % REPORT_STEPS == 0:
                    summary = trainer.summary()
                    losses = ", ".join(f"{name} {loss:.3f}" for name, loss in summary["losses"].items())
                    print(f"Step {trainer.step}, after {summary['seconds']:.0f} s more: {losses}", flush=True)
                    trainer.tally.clear()
    network.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", metavar="TABLES=TEXTS")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="Keeps the corpora and knowledge bases.")
    parser.add_argument(
        "--ner", required=True, help="A recogniser of PER, ORG, LOC and MISC in all languages."
    )
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--encoder", default=ARCHITECTURE.encoder)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    sources = [Source.parse(pair, options.work) for pair in options.sources]
    torch.manual_seed(PLAN.seed)
    network, corpora = new_network(replace(ARCHITECTURE, encoder=options.encoder), 0, LABELS), []
    network.language = ANY_LANGUAGE
    for source in sources:
        if not (path := source.folder / "corpus").joinpath("kb").is_dir():
            settings = ConversionSettings(options.ner, language=source.language)
            convert_wikipedia([source.texts], path, settings, n_workers=options.workers)
        corpora.append(compile_corpus(path, open_own_kb(path), network.tokenizer, path, options.workers))
    if not (start := options.work / "untrained").is_dir():
        without_entities(network, shared_space(network, corpora), ANY_LANGUAGE).save(
            start, borrow_encoder=True
        )
    batches = [language_batches(source, network, start, options.workers) for source in sources]
    train(network, InTurns(batches), options.steps, options.workers)
    space = batches[0].linker.topic_space
    write_archive(without_entities(network, space, ANY_LANGUAGE), options.output, compact=True)
    if (size := options.output.stat().st_size) > MAX_BYTES:
        raise UserError(f"{options.output} has {size:,} bytes, and may have at most {MAX_BYTES:,}.")
    print(f"Wrote {options.output}: {size:,} bytes.")


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"Error: {error}")
