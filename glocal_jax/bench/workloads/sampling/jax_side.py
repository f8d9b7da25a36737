"""Train a case's network on a `graphs.Sampler`, through `training.fit`."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from glocal_jax import graphs
from glocal_jax.bench.workloads import on_jax
from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs import networks
from glocal_jax.bench.workloads.graphs.examples import load
from glocal_jax.bench.workloads.runners import Pass
from glocal_jax.bench.workloads.sampling.examples import fully_sampled, seed_nodes


class Network(networks.Network):
    def on_sample(self, sample: graphs.Sample, key: networks.Key = None) -> networks.Features:
        x = sample.nodes["features"]
        for number, (layer, block) in enumerate(zip(self.layers, sample.blocks, strict=True)):
            x, options = self.layer_input(x, number, key)
            x = layer((x, x[: block.n_receiver]), block, **options)
        return x

    def sample_loss(self, sample: graphs.Sample, key: networks.Key) -> tuple[Array, Array]:
        out = self.on_sample(sample, key).astype(jnp.float32)
        return jnp.sum(jnp.where(sample.mask[:, None], out, 0) ** 2), sample.mask.sum()


class OurRunner(on_jax.JaxRunner):
    def __init__(
        self, case: Case, folder: Path, backend: str = "auto", on_device: bool | None = None
    ) -> None:
        super().__init__()
        self._case, self._backend, self._on_device = case, backend, on_device
        graph = jax.tree.map(np.array, load(folder)[0])  # in memory, as PyG has it
        seeds = seed_nodes(graph, case)
        self._sampler = graphs.Sampler(
            graph, case.fanouts, seeds, case.batch_size, shuffle=True, on_device=on_device
        )

    def loading(self) -> Pass:
        return on_jax.loading(self._sampler.epoch)

    def epoch(self) -> Pass:
        model = Network(self._case, self._backend)
        return self.epochs_of_fit(model, Network.sample_loss, self._sampler)

    def compared(self, measure: str, result: Any) -> np.ndarray | None:
        """Samples differ between systems, so give the outputs on a graph that leaves no choice."""
        if measure != "epoch":
            return None
        graph, seeds = fully_sampled(self._case)
        sampler = graphs.Sampler(
            graph, self._case.fanouts, seeds, len(seeds), on_device=self._on_device
        )
        [sample] = sampler
        outputs = nnx.jit(Network.on_sample)(Network(self._case, self._backend), sample)
        return np.asarray(outputs, np.float32)
