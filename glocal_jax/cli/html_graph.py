"""Draw a word graph as a ring of words, in SVG."""

import math

from glocal_jax.cli.html_page import escaped
from glocal_jax.extraction import WordGraph

_STRONGEST = 45  # edges drawn


def _ring_order(n: int, edges: list[tuple[int, int, float]]) -> list[int]:
    """Order nodes depth first along the strongest edges, so that linked words lie close."""
    order: list[int] = []
    stack = list(reversed(range(n)))
    while stack:
        if (node := stack.pop()) not in order:
            order.append(node)
            stack += [a + b - node for a, b, _ in reversed(edges) if node in (a, b)]
    return order


def graph_figure(graph: WordGraph) -> str:
    one_way = {frozenset(edge[:2]): edge for edge in reversed(graph.edges)}  # the stronger of two
    edges, most = sorted(one_way.values(), key=lambda e: -e[2])[:_STRONGEST], max(graph.beta)
    angles = {
        n: 2 * math.pi * i / len(graph.words)
        for i, n in enumerate(_ring_order(len(graph.words), edges))
    }
    at = {n: (165 * math.cos(angle), 165 * math.sin(angle)) for n, angle in angles.items()}
    shapes = [
        f'<path d="M{x:.0f} {y:.0f}Q{(x + u) / 4:.0f} {(y + v) / 4:.0f} {u:.0f} {v:.0f}" '
        f'stroke-width="{0.5 + 6 * weight:.1f}"/>'
        for a, b, weight in edges
        for (x, y), (u, v) in [(at[a], at[b])]
    ]
    for node, (word, beta) in enumerate(zip(graph.words, graph.beta, strict=True)):
        (x, y), degrees = at[node], math.degrees(angles[node])
        side = f'x="183" transform="rotate({degrees:.0f})"'
        side = (
            side
            if x >= 0
            else f'x="-183" text-anchor="end" transform="rotate({degrees + 180:.0f})"'
        )
        shapes.append(
            f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{1 + 11 * beta / most:.1f}">'
            f"<title>&beta; {beta:.2f}</title></circle>"
            f'<text {side} y="4">{escaped(word[:16])}</text>'
        )
    caption = (
        "<figcaption>Words sized by &beta;, with the strongest attention between them</figcaption>"
    )
    drawing = f'<svg viewBox="-280 -280 560 560" role="img">{"".join(shapes)}</svg>'
    return f"<figure>{caption}{drawing}</figure>"
