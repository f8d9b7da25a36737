"""What users run, each on a tiny corpus in a scratch folder. `programs.py` compiles them."""

import functools
import importlib

import jax
import optax
from flax import nnx

import glocal_jax
from glocal_jax import graphs, nn, training
from glocal_jax.ops.verify.checking import values_and_gradients
from glocal_jax.ops.verify.self_test import CASES
from tests.ops.cuda import corpora


def _summed(logits, labels, mask):
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    return (losses * mask).sum(), mask.sum()


def fit_with_batcher(_):
    def loss(layer, graph, key):
        nodes = layer(graph, key=key).nodes
        return _summed(nodes["features"], nodes["label"], nodes["train"])

    batcher = graphs.Batcher([corpora.ring(n) for n in range(10, 60)], 8, shuffle=True)
    layer = nn.GATConv(6, 2, dropout=0.5, rngs=nnx.Rngs(0))
    training.fit(layer, loss, batcher, None, training.TrainConfig(epochs=1))


def fit_with_sampler(n_node, _):
    def loss(layers, sample, key):
        x = sample.nodes["features"]
        for layer, block in zip(layers, sample.blocks, strict=True):
            x = layer((x, x[: block.n_receiver]), block)
        return _summed(x, sample.nodes["label"][: len(x)], sample.mask)

    sampler = graphs.Sampler(corpora.ring(n_node, degree=20), (15, 10), batch_size=32, shuffle=True)
    rngs = nnx.Rngs(0)
    layers = nnx.List([nn.SAGEConv(6, 8, rngs=rngs), nn.GATConv(8, 2, rngs=rngs)])
    training.fit(layers, loss, sampler, None, training.TrainConfig(epochs=1))


def extract(model, _):
    glocal_jax.load(model).extract("Tidal turbines draw power from the tides.")


def self_test(_):
    @jax.jit
    def every_case(operands):
        return [
            values_and_gradients(functools.partial(case.function, backend="cuda"), own)
            for case, own in zip(CASES, operands, strict=True)
        ]

    every_case([case.inputs()["hubs"] for case in CASES])


def experiment(name, corpus, *arguments):
    """Give a run of one epoch, with the networks at their real sizes."""

    def run(folder):
        options = ["--corpora", corpus(folder), "--set", "training.epochs=1"]
        importlib.import_module(f"experiments.{name}").EXPERIMENT.run([*arguments, *options])

    return run


papers = functools.partial(corpora.labelled, sentences=6)
posts = functools.partial(corpora.labelled, sentences=1, copies=4)
_ONE_SEED = "--seeds=1"
_SEVERAL_STEPS = "--set=training.batch_size=4"
RUNS = {
    "self-test": self_test,
    "fit, Batcher": fit_with_batcher,
    "fit, Sampler": functools.partial(fit_with_sampler, 100_000),
    "fit, Sampler of a small graph": functools.partial(fit_with_sampler, 100),
    "extract, papers": functools.partial(extract, "papers"),
    "extract, posts": functools.partial(extract, "posts"),
    **{
        f"glocal_paper, {row}": experiment(
            "glocal_paper", papers, f"--rows={row}", _ONE_SEED, _SEVERAL_STEPS
        )
        for row in ("Glocal", "GCN", "GRU", "CopyRNN")
    },
    "shipped": experiment(
        "shipped", papers, "ablations", "--rows=rich graph", _ONE_SEED, _SEVERAL_STEPS
    ),
    "citations": experiment("citations", corpora.citations, "--rows=Glocal", "--seeds=2"),
    "attention_paper": experiment("attention_paper", posts, "--rows=A-BiLSTM (joint)", _ONE_SEED),
    "shipped_posts": experiment(
        "shipped_posts",
        posts,
        "train",
        "--model=model",
        "--set=data.tweeteval=false",
        "--set=tagger.attention=learned",
    ),
}
