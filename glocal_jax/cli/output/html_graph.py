"""Draw a word graph as a ring of words, in SVG."""

import math

from glocal_jax.cli.output.html_page import escaped
from glocal_jax.extraction import WordGraph

_STRONGEST = 45  # edges drawn
_RADIUS = 165

_Point = tuple[float, float]


def _ring_order(n: int, edges: list[tuple[int, int, float]]) -> list[int]:
    """Order nodes depth first along the strongest edges, so that linked words lie close."""
    order: list[int] = []
    stack = list(reversed(range(n)))
    while stack:
        if (node := stack.pop()) not in order:
            order.append(node)
            stack += [a + b - node for a, b, _ in reversed(edges) if node in (a, b)]
    return order


def _edge(start: _Point, end: _Point, weight: float) -> str:
    """Curve an edge towards the centre."""
    (x, y), (u, v) = start, end
    curve = f"M{x:.0f} {y:.0f}Q{(x + u) / 4:.0f} {(y + v) / 4:.0f} {u:.0f} {v:.0f}"
    return f'<path d="{curve}" stroke-width="{0.5 + 6 * weight:.1f}"/>'


def _place(angle: float) -> _Point:
    return _RADIUS * math.cos(angle), _RADIUS * math.sin(angle)


def _node(word: str, angle: float, beta: float, highest_beta: float) -> str:
    """A word points away from the centre, and on the left is turned so that it is upright."""
    (x, y), degrees = _place(angle), math.degrees(angle)
    if x >= 0:
        side = f'x="{_RADIUS + 18}" transform="rotate({degrees:.0f})"'
    else:
        side = f'x="{-_RADIUS - 18}" text-anchor="end" transform="rotate({degrees + 180:.0f})"'
    return (
        f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{1 + 11 * beta / highest_beta:.1f}">'
        f"<title>&beta; {beta:.2f}</title></circle>"
        f'<text {side} y="4">{escaped(word[:16])}</text>'
    )


def graph_figure(graph: WordGraph) -> str:
    one_way = {frozenset(edge[:2]): edge for edge in reversed(graph.edges)}  # the stronger of two
    edges = sorted(one_way.values(), key=lambda edge: -edge[2])[:_STRONGEST]
    order = _ring_order(len(graph.words), edges)
    angles = {node: 2 * math.pi * place / len(order) for place, node in enumerate(order)}
    shapes = [_edge(_place(angles[a]), _place(angles[b]), weight) for a, b, weight in edges]
    for node, word in enumerate(graph.words):
        shapes.append(_node(word, angles[node], graph.beta[node], max(graph.beta)))
    caption = "Words sized by &beta;, with the strongest attention between them"
    drawing = f'<svg viewBox="-280 -280 560 560" role="img">{"".join(shapes)}</svg>'
    return f"<figure><figcaption>{caption}</figcaption>{drawing}</figure>"
