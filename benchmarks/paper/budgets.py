"""What `make benchmark-paper` trains on one CPU core, and on one GPU."""

from dataclasses import dataclass

from benchmarks.paper.study import LEARNING


@dataclass(frozen=True)
class Budget:
    """A pretraining config, with overrides for it and for each kind of fine-tuning."""

    config: str
    pretraining: dict
    alone: dict
    given_spans: dict
    end_to_end: dict


def schedule(n_steps, learn_rate, table_rate_scale):
    """Overrides for the paper's AIDA configs, whose rate of 1e-6 suits a converged model."""
    return {
        "training.max_steps": n_steps,
        "training.optimizer.learn_rate.initial_rate": learn_rate,
        "training.optimizer.learn_rate.warmup_steps": n_steps // 10,
        LEARNING + "table_rate_scale": table_rate_scale,
    }


_CUT_DOWN = {"training.batcher.size": 2000, LEARNING + "table_optimizer": "low_memory"}
CPU = Budget(
    "paper_cpu.cfg",
    pretraining={},
    alone=schedule(330, 1e-3, 20.0) | _CUT_DOWN,
    given_spans=schedule(220, 4e-4, 8.0) | _CUT_DOWN,
    # With sampled candidates, as in this model's pretraining.
    end_to_end=schedule(330, 1e-3, 10.0) | _CUT_DOWN | {LEARNING + "full_softmax": False},
)
GPU = Budget(
    "paper.cfg",
    pretraining={
        "pretrain.texts_per_batch": 256,
        "pretrain.n_validation_chunks": 400,
        "pretrain.n_workers": 8,
        "training.accumulate_gradient": 1,
        "training.max_steps": 9000,
        "training.eval_frequency": 3000,
        "training.optimizer.learn_rate": 3e-4,
        LEARNING + "table_rate_scale": 3.0,
    },
    alone=schedule(300, 2e-4, 10.0),
    given_spans=schedule(200, 5e-5, 10.0),
    end_to_end=schedule(300, 1e-4, 10.0),
)
