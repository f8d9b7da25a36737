"""Graph attention: Glocal attention with β = 1."""

from jaxtyping import ArrayLike

from glocal_jax.graphs.edges import Edges
from glocal_jax.nn.common.arrays import Nodes
from glocal_jax.nn.common.modules import nnx_form
from glocal_jax.nn.function_form import layer_function
from glocal_jax.nn.glocal import Glocal, GlocalConv, LinenGlocalConv
from glocal_jax.nn.layer import definition
from glocal_jax.nn.linen_form import linen_form


@definition
class GAT(Glocal):
    """Graph attention (Veličković et al. 2018).

    For each head, over the edges from j to i:

        out_i = Σ_j α_ij W x_j + bias
        α_ij = softmax_j LeakyReLU(a_sender · W x_j + a_receiver · W x_i + a_edge · W_edge e_ij)

    It is Glocal attention with β = 1, and has its parameters and options. The edge term is
    optional. W is `kernel`, of shape [in, heads * out]; each a is `sender_attention`,
    `receiver_attention` or `edge_attention`, of shape [heads, out]; and W_edge is `edge_kernel`.
    """

    def _needs_beta(self) -> bool:
        return False

    def _check_beta(self, beta: ArrayLike | None, edges: Edges, nodes: Nodes) -> None:
        if beta is not None:
            raise TypeError("GATConv takes no beta; use GlocalConv")


@nnx_form
class GATConv(GAT, GlocalConv):
    """Multi-head graph attention (Veličković et al. 2018).

    Example:
        >>> layer = nn.GATConv(5, 8, heads=2, rngs=nnx.Rngs(0))
        >>> layer(x, edges).shape
        (3, 16)
    """


@linen_form
class LinenGATConv(GAT, LinenGlocalConv):
    """Multi-head graph attention (Veličković et al. 2018).

    Example:
        >>> layer = linen.GATConv(8, heads=2)
        >>> variables = layer.init(jax.random.key(0), x, edges)
        >>> layer.apply(variables, x, edges).shape
        (3, 16)
    """


_EXAMPLE = """
    >>> params = F.init_attention(jax.random.key(0), 5, 8, heads=2)
    >>> F.gat_conv(params, x, edges).shape
    (3, 16)
"""
gat_conv = layer_function(GAT, "gat_conv", _EXAMPLE)
