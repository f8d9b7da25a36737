"""A Griffe extension that lets mkdocstrings show each docstring's example as code."""

from typing import Any

import griffe


class ExampleSections(griffe.Extension):
    """Griffe reads `>>>` lines only under the heading "Examples", and ours is "Example"."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")
