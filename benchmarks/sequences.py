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
from torch.nn.utils import rnn

from benchmarks import timing
from benchmarks.markdown import table
from glocal_jax.corpora.downloads import locate
from glocal_jax.corpora.posts import read_general_twitter
from glocal_jax.nn import BiLSTM
from glocal_jax.posts.batches import Batch, Example, by_length, make_batch
from glocal_jax.posts.config import preset
from glocal_jax.posts.tagger import Tagger
from glocal_jax.text.post_tokens import tokenise_post
from glocal_jax.text.vectors import WordVectors

_POSTS, _BATCH, _WIDTH = 768, 64, 200


def _tensor(parameter: Any) -> torch.Tensor:
    return torch.tensor(np.array(parameter[...]))


class TorchBiLSTM(torch.nn.Module):
    """Packed, or as two padded LSTMs, which take PyTorch's fused path. Both ignore padding."""

    def __init__(self, ours: BiLSTM, packed: bool) -> None:
        super().__init__()
        sizes = ours.forward.kernel.shape[0], ours.forward.recurrent_kernel.shape[0]
        self.packed = packed
        make = functools.partial(torch.nn.LSTM, *sizes, batch_first=True, bidirectional=packed)
        self.lstms: Any = torch.nn.ModuleList(make() for _ in range(1 if packed else 2))
        for n, weights in enumerate((ours.forward, ours.backward)):
            lstm, suffix = (self.lstms[0], "_reverse" * n) if packed else (self.lstms[n], "")
            values = (
                weights.kernel,
                weights.recurrent_kernel,
                weights.bias,
                np.zeros_like(weights.bias[...]),
            )
            for name, value in zip(
                ("weight_ih", "weight_hh", "bias_ih", "bias_hh"), values, strict=True
            ):
                getattr(lstm, f"{name}_l0{suffix}").data = _tensor(value).t().contiguous()

    def forward(self, x: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        if self.packed:
            packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
            return rnn.pad_packed_sequence(self.lstms[0](packed)[0], True, total_length=x.shape[1])[
                0
            ]
        back, rows = lengths[:, None] - 1 - torch.arange(x.shape[1]), torch.arange(len(x))[:, None]
        reverse = self.lstms[1](x[rows, back.clamp(0)])[0][rows, back.clamp(0)]
        return torch.cat([self.lstms[0](x)[0], reverse], dim=-1) * (back >= 0)[..., None]


def torch_tagger(ours: Tagger, packed: bool) -> Callable[..., torch.Tensor]:
    """The same network. It too spells each word type of a batch once."""
    layer: Any = ours.layers[0]
    speller, lstm = TorchBiLSTM(ours.speller, packed), TorchBiLSTM(layer.lstm, packed)
    words, letters = _tensor(ours.words), _tensor(ours.bytes)
    linears = layer.attention.hidden, layer.attention.score, layer.hidden, layer.output
    attend, score, hidden, output = (
        functools.partial(
            torch.nn.functional.linear,
            weight=_tensor(f.kernel).t().contiguous(),
            bias=_tensor(f.bias),
        )
        for f in linears
    )

    def tag(rows: Any, spelling: Any, types: Any, lengths: Any) -> torch.Tensor:
        sizes = (spelling > 0).sum(1)
        rows, spelling, sizes = rows[sizes > 0], spelling[sizes > 0], sizes[sizes > 0]
        forward, backward = speller(letters[spelling], sizes).chunk(2, dim=-1)
        x = torch.cat(
            [words[rows], forward[torch.arange(len(sizes)), sizes - 1], backward[:, 0]], 1
        )
        states = lstm(x[types.clamp(max=len(x) - 1)], lengths)
        raw = score(attend(states).tanh()).sigmoid() * (types < len(x))[..., None]
        states = states * (raw / raw.sum(1, keepdim=True) * lengths[:, None, None])
        return output(hidden(states).tanh()).log_softmax(-1)

    return tag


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
    groups = by_length(examples, range(_POSTS), _BATCH)
    batches = [make_batch([examples[i] for i in group], _BATCH, vectors) for group in groups]
    return "General-Twitter" if data else "synthetic", batches, vectors


def _compare(
    ours: Callable[[], list], theirs: dict[str, Callable[[], list]], budget: float
) -> dict[str, float]:
    """Check that the outputs are equal, then give each side's posts a second."""
    expected = ours()
    for run in theirs.values():
        for a, b in zip(run(), expected, strict=True):
            np.testing.assert_allclose(a, b, rtol=0, atol=1e-4 * np.abs(b).max())
    return {
        name: _POSTS / timing.median_seconds(run, budget)
        for name, run in {"ours": ours, **theirs}.items()
    }


def measure_layer(batches: list[Batch], budget: float) -> dict[str, dict[str, float]]:
    random, layer = np.random.default_rng(0), BiLSTM(_WIDTH, 300, rngs=nnx.Rngs(0))
    inputs = [
        (random.standard_normal((*b.types.shape, _WIDTH), np.float32), b.lengths) for b in batches
    ]
    graphdef, state = nnx.split(layer)
    forward = jax.jit(lambda state, x, lengths: nnx.merge(graphdef, state)(x, lengths))
    gradient = jax.jit(jax.grad(lambda *operands: (forward(*operands) ** 2).sum(), (0, 1)))
    on_device = jax.device_put(inputs)
    tensors = [(torch.tensor(x, requires_grad=True), torch.tensor(n).long()) for x, n in inputs]
    peers = {"padded": TorchBiLSTM(layer, False), "packed": TorchBiLSTM(layer, True)}

    @torch.no_grad()
    def torch_forward(peer: TorchBiLSTM) -> list:
        return [peer(*batch).numpy() for batch in tensors]

    def torch_gradient(peer: TorchBiLSTM) -> list:
        return [
            torch.autograd.grad(peer(x, n).square().sum(), [x, *peer.parameters()])[0].numpy()
            for x, n in tensors
        ]

    def each(function: Callable) -> dict[str, Callable[[], list]]:
        return {name: functools.partial(function, peer) for name, peer in peers.items()}

    def our_gradient() -> list:
        return [np.asarray(jax.block_until_ready(gradient(state, *b))[1]) for b in on_device]

    return {
        "BiLSTM, forward": _compare(
            lambda: [np.asarray(forward(state, *b)) for b in on_device], each(torch_forward), budget
        ),
        "BiLSTM, forward and backward": _compare(our_gradient, each(torch_gradient), budget),
    }


def measure_tagger(batches: list[Batch], vectors: WordVectors, budget: float) -> dict[str, float]:
    tagger = Tagger(preset("paper").tagger, vectors.matrix(), nnx.Rngs(0))
    graphdef, state = nnx.split(tagger)
    forward = jax.jit(lambda state, batch: nnx.merge(graphdef, state)(batch)[-1].log_probabilities)
    on_device = jax.device_put(batches)
    tensors = [[torch.tensor(array).long() for array in batch[:4]] for batch in batches]

    @torch.no_grad()
    def run(peer: Callable) -> list:
        return [peer(*batch).numpy() for batch in tensors]

    peers: Any = {
        name: functools.partial(run, torch_tagger(tagger, name == "packed"))
        for name in ("padded", "packed")
    }
    return _compare(
        lambda: [np.asarray(forward(state, batch)) for batch in on_device], peers, budget
    )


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
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_default_matmul_precision", "highest")
    label, batches, vectors = _batches(arguments.data)
    speeds = measure_layer(batches, arguments.seconds)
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
        "posts": label,
        "precision": "float32, highest",
        "versions": versions,
    }
    timing.save(arguments.out / "sequences.json", results | {"posts_per_s": speeds, "table": text})
    print(text)


if __name__ == "__main__":
    main()
