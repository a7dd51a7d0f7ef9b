"""Search among all entities: the faiss index against exact search.

    OMP_NUM_THREADS=1 python benchmarks/link_search.py PIPELINE NEWS.spacy

Agreement is on the pipeline's trained vectors, for the span vectors of real mentions. For speed, noisy
copies of those vectors fill a table of 5.7 million.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from link_timing import cpu_seconds, piped, read_texts

from spacy_el.catalog.nearest import QuantisedIndex, search_exactly
from spacy_el.commands.loading import load_pipeline

N_ENTITIES, N_QUERIES, N_BEST = 5_700_000, 1000, 20


def every(rows: np.ndarray) -> np.ndarray:
    return np.ones(len(rows), bool)


@torch.no_grad()
def main(pipeline: str, news: str) -> None:
    nlp, component = load_pipeline(pipeline)
    linker, spans = component.model.shims[0].linker, []
    linker.network.span_head.register_forward_hook(lambda module, inputs, output: spans.append(output))
    piped(nlp)(read_texts(Path(news))[:60])
    queries, vectors = torch.cat(spans)[:N_QUERIES], linker.search.stored

    index = linker.search.index or QuantisedIndex(vectors, np.arange(len(vectors)))
    exact, found = search_exactly(queries, vectors, every, N_BEST)[0], index.search(queries, every, N_BEST)[0]
    # By score, since entities with the same title pieces and contexts tie.
    same = found >= exact - 1e-3
    print(
        f"{len(vectors):,} trained vectors, {len(queries):,} mentions: "
        f"same best {same[:, 0].float().mean():.1%}, same at all ranks to {N_BEST} {same.float().mean():.1%}"
    )

    copies = [
        vectors + torch.randn_like(vectors) * 0.3 * vectors[:9999].std()
        for _ in range(N_ENTITIES // len(vectors) + 1)
    ]
    table = torch.cat(copies)[:N_ENTITIES]
    start = time.process_time()
    index = QuantisedIndex(table, np.arange(N_ENTITIES))
    print(f"{N_ENTITIES:,} x {table.shape[1]}: index built in {time.process_time() - start:.0f} s")
    slow, fast = (
        cpu_seconds(search_exactly, queries, table, every, N_BEST),
        cpu_seconds(index.search, queries, every, N_BEST),
    )
    print(f"exact {slow:.1f} s, index {fast:.1f} s: {slow / fast:.1f} times faster")


if __name__ == "__main__":
    main(*sys.argv[1:])
