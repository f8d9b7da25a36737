"""The BiLSTM and the whole post tagger beside PyTorch, with the same weights and length buckets."""

import argparse
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch
from flax import nnx

from benchmarks.sequences_torch import finished, tagger_inputs, torch_tagger
from glocal_jax.bench import timing
from glocal_jax.bench.kernel import warn_of_fallback
from glocal_jax.bench.markdown import table
from glocal_jax.bench.torch_lstm import Lengths, TorchBiLSTM, tensor
from glocal_jax.corpora.downloads import locate
from glocal_jax.corpora.posts import read_general_twitter
from glocal_jax.nn import BiLSTM
from glocal_jax.posts.batches import Batch, Example, by_length, make_batch
from glocal_jax.posts.config import preset
from glocal_jax.posts.tagger import Tagger
from glocal_jax.text.post_tokens import tokenise_post
from glocal_jax.text.vectors import WordVectors

_POSTS, _BATCH, _WIDTH, _ROUNDS = 768, 64, 200, 5


def _batches(data: str | None) -> tuple[str, list[Batch], WordVectors]:
    random = np.random.default_rng(0)
    if data:
        posts = list(read_general_twitter(locate("general-twitter", (), data)))[:_POSTS]
        examples = [Example([t.form for t in tokenise_post(post.text)][:64]) for post in posts]
    else:
        examples = [
            Example([f"w{n}" for n in random.zipf(1.2, size)])
            for size in random.integers(5, 27, _POSTS)
        ]
    words = sorted({word for example in examples for word in example.words})
    vectors = WordVectors.from_stems(words, 0.3 * random.normal(size=(len(words), _WIDTH)))
    groups = (
        sorted(group, key=lambda i: -len(examples[i].words))
        for group in by_length(examples, range(_POSTS), _BATCH)
    )
    batches = [make_batch([examples[i] for i in group], _BATCH, vectors) for group in groups]
    return "General-Twitter" if data else "synthetic", batches, vectors


def _compare(
    ours: Callable[[], list], theirs: dict[str, Callable[[], list]], budget: float
) -> dict[str, float]:
    """Check that the outputs are equal, then give each side's posts a second."""
    expected = jax.device_get(ours())
    for run in theirs.values():
        for a, b in zip(run(), expected, strict=True):
            np.testing.assert_allclose(a.cpu(), b, rtol=0, atol=1e-4 * np.abs(b).max())
    runs = {"ours": lambda: jax.block_until_ready(ours())}
    runs |= {name: functools.partial(finished, run) for name, run in theirs.items()}
    # Short rounds in turn, so that a busy spell of the machine slows every side.
    rounds = [
        [timing.median_seconds(run, budget / _ROUNDS) for run in runs.values()]
        for _ in range(_ROUNDS)
    ]
    return dict(zip(runs, (_POSTS / np.median(rounds, axis=0)).tolist(), strict=True))


def measure_layer(batches: list[Batch], budget: float) -> dict[str, dict[str, float]]:
    random, layer = np.random.default_rng(0), BiLSTM(_WIDTH, 300, rngs=nnx.Rngs(0))
    inputs = [
        (random.standard_normal((*b.types.shape, _WIDTH), np.float32), b.lengths) for b in batches
    ]
    graphdef, state = nnx.split(layer)
    forward = jax.jit(lambda state, x, lengths: nnx.merge(graphdef, state)(x, lengths))
    gradient = jax.jit(jax.grad(lambda *operands: (forward(*operands) ** 2).sum(), (0, 1)))
    on_device = jax.device_put(inputs)
    tensors = [(tensor(x).requires_grad_(), Lengths.of(n, x.shape[1])) for x, n in inputs]
    peers = {"padded": TorchBiLSTM(layer, False), "packed": TorchBiLSTM(layer, True)}

    @torch.no_grad()
    def torch_forward(peer: TorchBiLSTM) -> list:
        return [peer(*batch) for batch in tensors]

    def torch_gradient(peer: TorchBiLSTM) -> list:
        return [
            torch.autograd.grad(peer(x, n).square().sum(), [x, *peer.parameters()])[0]
            for x, n in tensors
        ]

    def each(function: Callable) -> dict[str, Callable[[], list]]:
        return {name: functools.partial(function, peer) for name, peer in peers.items()}

    def our_gradient() -> list:
        return [gradient(state, *b)[1] for b in on_device]

    return {
        "BiLSTM, forward": _compare(
            lambda: [forward(state, *b) for b in on_device], each(torch_forward), budget
        ),
        "BiLSTM, forward and backward": _compare(our_gradient, each(torch_gradient), budget),
    }


def measure_tagger(batches: list[Batch], vectors: WordVectors, budget: float) -> dict[str, float]:
    tagger = Tagger(preset("paper").tagger, vectors.matrix(), nnx.Rngs(0))
    graphdef, state = nnx.split(tagger)
    forward = jax.jit(lambda state, batch: nnx.merge(graphdef, state)(batch)[-1].log_probabilities)
    on_device = jax.device_put(batches)
    tensors = list(map(tagger_inputs, batches))

    @torch.no_grad()
    def run(peer: Callable) -> list:
        return [peer(*batch) for batch in tensors]

    peers: Any = {
        name: functools.partial(run, torch_tagger(tagger, name == "packed"))
        for name in ("padded", "packed")
    }
    return _compare(lambda: [forward(state, batch) for batch in on_device], peers, budget)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", default=os.environ.get("GLOCAL_DATA"), help="else synthetic posts"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--seconds", type=float, default=1.5, help="spent on each timing")
    arguments = parser.parse_args()
    timing.use_one_arena()
    timing.keep_freed_memory()
    torch.backends.cudnn.allow_tf32 = False
    if jax.default_backend() == "gpu":
        torch.set_default_device("cuda")
    jax.config.update("jax_default_matmul_precision", "highest")
    warning = warn_of_fallback()
    label, batches, vectors = _batches(arguments.data)
    speeds = measure_layer(batches, arguments.seconds)
    print(speeds, flush=True)
    speeds["tagger, inference"] = measure_tagger(batches, vectors, arguments.seconds)
    rows = [
        [
            name,
            *(f"{x:,.0f}" for x in s.values()),
            f"{s['ours'] / max(s['padded'], s['packed']):.2f}x",
        ]
        for name, s in speeds.items()
    ]
    text = table(["posts/s", "ours", "PyTorch, padded", "PyTorch, packed", "over the faster"], rows)
    versions = {"jax": jax.__version__, "torch": torch.__version__}
    results = {
        "host": timing.host(),
        "device": jax.devices()[0].device_kind,
        "posts": label,
        "precision": "float32, highest",
        "versions": versions,
        "warning": warning,
    }
    timing.save(arguments.out / "sequences.json", results | {"posts_per_s": speeds, "table": text})
    print(text)


if __name__ == "__main__":
    main()
