"""The examples learn their tasks, and the code in the layers' pages runs."""

import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from glocal_jax import nn
from tests.oracles import assert_close
from tests.test_docs import ROOT, run_code


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("node_classification", 0.9),
        pytest.param("molecule_classification", 0.95, marks=pytest.mark.slow),
        pytest.param("graph_network", 0.9, marks=pytest.mark.slow),
        pytest.param("link_prediction", 0.8, marks=pytest.mark.slow),
    ],
)
def test_the_example_learns(name, least):
    assert runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]() > least


def test_the_page_on_layers_runs_and_its_exported_model_serves_another_size():
    page = run_code(ROOT / "docs" / "layers.md")
    x, senders, receivers = np.ones((7, 5), np.float32), np.int32([0, 6, 2]), np.int32([1, 1, 5])
    loaded = jax.export.deserialize(page["stored"])
    expected = jax.jit(page["predict"])(x, senders, receivers)
    np.testing.assert_allclose(loaded.call(x, senders, receivers), expected, atol=1e-6)


def test_the_port_of_a_graph_network_has_jraph_s_outputs_and_gradients():
    page = run_code(ROOT / "docs" / "coming-from-jraph.md")

    def with_gradients(network):
        def loss(block):
            out = network(block, page["graph"])
            parts = out.nodes, out.edges, out.globals
            return sum(jnp.sin(part).sum() for part in parts), parts

        return jax.tree.leaves(jax.jit(jax.grad(loss, has_aux=True))(page["block"]))

    assert_close(with_gradients(page["ported"]), with_gradients(page["in_jraph"]), 3e-5)


def test_the_page_on_own_attention_runs_on_any_back_end_and_its_layer_has_gradients():
    page = run_code(ROOT / "docs" / "own-attention.md")
    layer, x, edges = page["layer"], page["x"], page["edges"]
    nn.use_backend(layer, "segment")
    assert layer.backend == "segment"
    np.testing.assert_allclose(jax.jit(layer)(x, edges), page["out"], atol=1e-5)
    gradients = nnx.jit(nnx.grad(lambda layer: jnp.sin(layer(x, edges)).sum()))(layer)
    assert gradients["project"]["kernel"][...].all()
