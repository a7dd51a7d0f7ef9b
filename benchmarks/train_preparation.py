"""CPU time and peak memory of compiling and counting a corpus, with the estimate for a whole Wikipedia.

Run it on a corpus of one dump part, and on one of all eight. It uses one process, and no stored results.
"""

import argparse
import json
import resource
import tempfile
import time
from pathlib import Path

from spacy_el.commands.pretraining_config import read_recipe
from spacy_el.convert.arrays import compile_corpus, open_own_kb
from spacy_el.convert.corpus_folder import read_manifest
from spacy_el.model.network import Network
from spacy_el.training.pretrain.corpus_profiles import corpus_profiles

CONFIG = Path(__file__).parents[1] / "configs" / "small.cfg"
N_WHOLE_ARTICLES = 7_000_000


def measure(corpus_path, scratch, every):
    manifest = read_manifest(corpus_path)
    manifest["shards"] = [str((corpus_path / name).resolve()) for name in manifest["shards"][::every]]
    (scratch / "manifest.json").write_text(json.dumps(manifest))
    kb = open_own_kb(corpus_path)
    network = Network.create(read_recipe(CONFIG, {"paths.corpus": str(corpus_path)}).architecture, len(kb))

    started = time.process_time()
    corpus = compile_corpus(scratch, kb, network.tokenizer, scratch, 0)
    n_articles = int((~corpus.is_linked_text).sum())
    print(f"{n_articles:,} articles, {corpus.n_pieces:,} word pieces, {len(kb):,} entities")
    report("Compiling", started, n_articles)
    started = time.process_time()
    corpus_profiles(corpus, kb, network, scratch, 0)
    report("Counting", started, n_articles)


def report(stage, started, n_articles):
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    hours = seconds / n_articles * N_WHOLE_ARTICLES / 3600
    print(
        f"{stage}: {seconds:.0f} CPU seconds, peak memory so far {peak:.1f} GB. "
        f"{N_WHOLE_ARTICLES:,} articles of this length: at most {hours:.1f} CPU hours.",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--every", type=int, default=1, help="Take only every n-th shard.")
    parser.add_argument("--keep", type=Path, help="An empty folder in which to leave the results.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        measure(options.corpus, options.keep or Path(temporary), options.every)
