"""A small node regressor. As a script it trains one and prints its losses and weights."""

import argparse
import json
import os
import signal

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from flax import nnx

from glocal_jax import graphs
from glocal_jax.graphs.batching import feed
from glocal_jax.nn import GlocalConv
from glocal_jax.storage import folders
from glocal_jax.training import TrainConfig, data_mesh, fit
from tests.oracles import random_graph

GRAPHS = [random_graph(n, 4 * n, seed=n) for n in (20, 9, 14, 17, 6)]


def make_model(dropout=0.0):
    return GlocalConv(5, 1, heads=2, concat=False, dropout=dropout, rngs=nnx.Rngs(0))


def loss(model, batch, key):
    real = jraph.get_node_padding_mask(batch)
    error = model(batch, key=key).nodes["features"][:, 0] - batch.nodes["features"][:, 0]
    return jnp.sum(error**2 * real), jnp.sum(real)


def validate(model):
    out = model(GRAPHS[0], deterministic=True).nodes["features"][:, 0]
    return -float(jnp.mean((out - GRAPHS[0].nodes["features"][:, 0]) ** 2))


def weights(model):
    return np.concatenate([np.ravel(p) for p in jax.tree.leaves(nnx.state(model, nnx.Param))])


def train_whole(mesh=None, **options):
    """Take each step on all the graphs: as one batch, or as one shard for each of two devices."""
    batcher = graphs.Batcher(GRAPHS, 3 if mesh else 5, mesh=mesh)
    assert len(list(batcher)) == 1
    model, config = make_model(), TrainConfig(0.05, epochs=3)
    history = fit(model, loss, batcher.epoch, validate, config, mesh=mesh, **options)
    return [epoch.loss for epoch in history], weights(model).tolist()


def train_shuffled(checkpoints=None, epochs=4, report=None):
    model, config = make_model(0.3), TrainConfig(0.05, decay=0.9, average=0.9, epochs=epochs)
    batches = graphs.Batcher(GRAPHS, 2, shuffle=True).epoch
    history = fit(
        model,
        loss,
        batches,
        validate,
        config,
        checkpoints=checkpoints,
        checkpoint_seconds=0,
        report=report,
    )
    return [epoch.loss for epoch in history], weights(model).tolist()


def train_apart():
    """Train with dropout; only process 0's scores stop rising. Count the graphs built here."""
    scores = iter([0.1, 0.3, 0.2] if jax.process_index() == 0 else range(9))
    gather, built = feed.gather_on_host, []
    feed.gather_on_host = lambda *given: built.append(len(given[1])) or gather(*given)
    model, mesh = make_model(0.5), data_mesh()
    batcher = graphs.Batcher(GRAPHS, 3, mesh=mesh)
    history = fit(model, loss, batcher, lambda _: next(scores), TrainConfig(patience=1), mesh=mesh)
    return {"history": history, "weights": weights(model).tolist()}, sum(built)


def sampled_loss(model, sample, key):
    """Regress on each seed's summed neighbours."""
    [block] = sample.blocks
    x = sample.nodes["features"]
    sent = x.at[block.senders].get(mode="fill", fill_value=0, wrap_negative_indices=False)
    summed = jax.ops.segment_sum(sent, block.receivers, block.n_receiver)
    errors = model(summed)[:, 0] - x[: block.n_receiver, 0]
    return jnp.sum(errors**2 * sample.mask), jnp.sum(sample.mask)


def train_sampled(mesh=None):
    """Take each step on all the seeds and all their neighbours, on one device or shared by two."""
    sampler = graphs.Sampler(GRAPHS[1], (36,), batch_size=5 if mesh else 9, mesh=mesh)
    model = nnx.Linear(5, 1, rngs=nnx.Rngs(0))
    history = fit(model, sampled_loss, sampler, None, TrainConfig(0.05, epochs=3), mesh=mesh)
    return [epoch.loss for epoch in history], weights(model).tolist()


def die_while_saving():
    """Be killed in the second save, with its arrays written and its header not."""
    write_header = folders.write_header

    def killing(folder, header):
        if len(header["metadata"]["history"]) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        write_header(folder, header)

    folders.write_header = killing


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("checkpoints")
    parser.add_argument("--process", type=int)
    parser.add_argument("--port")
    arguments = parser.parse_args()
    if arguments.port:
        address = f"127.0.0.1:{arguments.port}"
        jax.distributed.initialize(address, 2, arguments.process, coordinator_bind_address=address)
        whole = train_whole(data_mesh(), checkpoints=arguments.checkpoints)
        print(json.dumps([whole, train_sampled(data_mesh()), *train_apart()]))
    else:
        die_while_saving()
        train_shuffled(arguments.checkpoints)
