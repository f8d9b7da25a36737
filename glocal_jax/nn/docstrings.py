"""Each form's docstring, made from the definition's, which describes each option once."""

import inspect
import re
import textwrap
from collections.abc import Iterable

from glocal_jax.nn.layer import Layer

_COMMON = ("backend", "dtype", "param_dtype", "rngs")
_HEADING = re.compile(r"^(Args|Returns|Example):\n", re.MULTILINE)
_ARGUMENT = re.compile(r"^    (\w+):.*(?:\n        .*)*", re.MULTILINE)


def sections(docstring: str | None) -> dict[str, str]:
    """Split a docstring by its headings. What comes before the first is under "Text"."""
    text, *rest = _HEADING.split(inspect.cleandoc(docstring or ""))
    found = {"Text": text} | dict(zip(rest[::2], rest[1::2], strict=True))
    return {heading: content.rstrip() for heading, content in found.items()}


def inherited(cls: type) -> list[str | None]:
    """Give the docstrings of a layer and of the layers that it derives from, nearest first."""
    return [base.__doc__ for base in cls.__mro__ if issubclass(base, Layer)]


def full_example(imports: str, example: str) -> str:
    """Put imports and a small graph, `x` and `edges`, before a layer's example."""
    lines = [
        ">>> import jax, jax.numpy as jnp",
        ">>> from glocal_jax.graphs import Edges",
        *(f">>> {line}" for line in imports.splitlines()),
        ">>> x, edges = jnp.ones((3, 5)), Edges([0, 1, 2], [1, 2, 0], 3)",
        textwrap.dedent(example).strip(),
    ]
    return textwrap.indent("\n".join(lines), "    ")


def compose(
    text: str, names: Iterable[str], sources: Iterable[str | None], **later_sections: str
) -> str:
    """Write a docstring. Each of `names` is described as in the first source that has it."""
    described: dict[str, str] = {}
    for source in sources:
        for argument in _ARGUMENT.finditer(sections(source).get("Args", "")):
            described.setdefault(argument[1], argument[0])
    own_first = sorted(names, key=lambda name: name in _COMMON)
    arguments = "\n".join(described[name] for name in own_first if name in described)
    later = (f"{heading}:\n{content}" for heading, content in later_sections.items())
    return "\n\n".join([text, f"Args:\n{arguments}", *later]) + "\n"


def complete_module(cls: type, imports: str) -> None:
    """Give a module its definition's equation and all its arguments, beside its own example."""
    own = sections(cls.__doc__)
    equation = sections(cls.__bases__[0].__doc__)["Text"].partition("\n\n")[2]
    text = f"{own['Text']}\n\n{equation}"
    names = inspect.signature(cls).parameters
    example = full_example(imports, own.get("Example", ""))
    cls.__doc__ = compose(text, names, inherited(cls), Example=example)
