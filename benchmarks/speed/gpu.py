"""Linking on a GPU against one CPU thread, by the clock on the wall, and whether their links agree.

OMP_NUM_THREADS=1 python -m benchmarks.speed.gpu NEWS.spacy [--gpu-id N]
"""

import argparse
import time
from pathlib import Path

from benchmarks.speed.timing import WARM_UP, count_words, processor, read_texts
from spacy_el.commands.loading import load_pipeline


def timed_links(texts, gpu_id):
    nlp, _ = load_pipeline(None, gpu_id=gpu_id)
    nlp(WARM_UP)
    start = time.perf_counter()
    docs = list(nlp.pipe(texts))
    seconds = time.perf_counter() - start
    return seconds, {(n, ent.start, ent.end, ent.kb_id_) for n, doc in enumerate(docs) for ent in doc.ents}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("news", type=Path)
    parser.add_argument("--gpu-id", type=int, default=0)
    options = parser.parse_args()
    texts = read_texts(options.news)
    n_words = count_words(texts)
    (cpu, cpu_links), (gpu, gpu_links) = (timed_links(texts, gpu_id) for gpu_id in (-1, options.gpu_id))
    print(f"{processor()}; {len(texts)} documents, {n_words:,} words")
    print(
        f"one thread {n_words / cpu:,.0f} words a second, the GPU {n_words / gpu:,.0f}: {cpu / gpu:.1f} times"
    )
    print(f"same links: {len(cpu_links & gpu_links) / len(cpu_links | gpu_links):.2%}")


if __name__ == "__main__":
    main()
