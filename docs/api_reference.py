"""A MkDocs hook that adds a page of the API reference for each public module in the site's nav."""

import importlib
import inspect

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files


def reference_page(module_name: str) -> str:
    """Give the Markdown from which mkdocstrings renders each name that a module exports."""
    module = importlib.import_module(module_name)
    parts = [f"# `{module_name}`", inspect.getdoc(module) or ""]
    for name in sorted(module.__all__, key=str.lower):
        if not inspect.ismodule(getattr(module, name)):
            parts.append(f"::: {module_name}.{name}")
    return "\n\n".join(parts)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    [section] = [entry["Reference"] for entry in config.nav if "Reference" in entry]
    for entry in section:
        [(title, path)] = entry.items()
        if path.startswith("reference/"):
            files.append(File.generated(config, path, content=reference_page(title)))
    return files
