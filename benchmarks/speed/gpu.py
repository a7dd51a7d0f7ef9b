"""Linking on a GPU against one CPU thread, in seconds on the clock, and against the card's peak.

OMP_NUM_THREADS=1 python -m benchmarks.speed.gpu NEWS.spacy [PIPELINE]
"""

import time

import torch

from benchmarks.speed.timing import WARM_UP, count_words, news_and_pipeline, piped, processor, read_texts
from spacy_el.commands.loading import load_pipeline
from spacy_el.pipeline.thinc_model import shim_of

MATRIX_SIZE, N_PRODUCTS = 8192, 50
# A large encoder would take minutes on the CPU for them all.
N_CPU_DOCUMENTS = 24


def peak_flops(device):
    """Operations a second in large bfloat16 products: the most that the card has been seen to do."""
    matrix = torch.randn(MATRIX_SIZE, MATRIX_SIZE, dtype=torch.bfloat16, device=device)
    for _ in range(2):
        torch.cuda.synchronize(device)
        started = time.perf_counter()
        for _ in range(N_PRODUCTS):
            matrix @ matrix
        torch.cuda.synchronize(device)
    return N_PRODUCTS * 2 * MATRIX_SIZE**3 / (time.perf_counter() - started)


def rates(pipeline, texts, gpu_id):
    """Words a second, and operations a second in the encoder's matrix products."""
    nlp, component = load_pipeline(pipeline, gpu_id=gpu_id)
    piped(nlp)([WARM_UP] * 100)
    encoder, n_pieces = shim_of(component.model).loaded().network.encoder, []
    encoder.register_forward_pre_hook(
        lambda _, inputs: n_pieces.extend(g.ids.numel() for g in inputs[0].groups)
    )
    layers = encoder.student.layers if encoder.student else encoder.bert.layers
    n_weights = sum(value.numel() for layer in layers for value in layer.parameters())
    started = time.perf_counter()
    piped(nlp)(texts)
    seconds = time.perf_counter() - started
    return count_words(texts) / seconds, 2 * n_weights * sum(n_pieces) / seconds


def main():
    news, pipeline = news_and_pipeline(__doc__)
    texts = read_texts(news)
    peak = peak_flops(torch.device("cuda", 0))
    print(f"{torch.cuda.get_device_name(0)}, {peak / 1e12:.0f} TFLOP/s; {processor()}")
    on_gpu, flops = rates(pipeline, texts, 0)
    on_cpu, _ = rates(pipeline, texts[:: len(texts) // N_CPU_DOCUMENTS + 1], -1)
    print(
        f"{on_gpu:,.0f} words a second: {on_gpu / on_cpu:.1f} times the CPU, {flops / peak:.2%} of the peak"
    )


if __name__ == "__main__":
    main()
