"""A MkDocs hook that adds a page of the API reference for each public module in the site's nav.

The pages are made from the imported objects, not from their source, because a layer composes its
docstring and signature when it is imported.
"""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_MODULE_PREFIX = re.compile(r"\b(?:[a-z_]\w*\.)+(?=[A-Za-z_])")
_LINE_LENGTH = 88


def _without_annotations(function: object) -> inspect.Signature:
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return inspect.Signature(parameters)


def _signature_block(name: str, function: object) -> str:
    text = f"{name}{_without_annotations(function)}"
    text = re.sub(r"<class '[\w.]*?(\w+)'>", r"\1", text)
    text = re.sub(r"<[^<>]* at 0x\w+>", "...", text)
    returned = inspect.signature(function).return_annotation
    if inspect.isfunction(function) and returned is not inspect.Signature.empty:
        type_name = returned if isinstance(returned, str) else inspect.formatannotation(returned)
        text += f" -> {_MODULE_PREFIX.sub('', type_name)}"
    wrapped = textwrap.fill(text, _LINE_LENGTH, subsequent_indent="    ")
    return f"```python\n{wrapped}\n```"


def _section(section: griffe.DocstringSection) -> str:
    if isinstance(section, griffe.DocstringSectionText):
        return section.value
    if isinstance(section, griffe.DocstringSectionAdmonition):
        content = section.value.description
        if ">>>" in content:
            content = f"```pycon\n{content}\n```"
        return f"**{section.title}**\n\n{content}"
    items = []
    for item in section.value:
        description = " ".join(item.description.split())
        if isinstance(item, griffe.DocstringReturn | griffe.DocstringYield):
            # Griffe takes the words before a colon for a type.
            items.append(f"{item.annotation}: {description}" if item.annotation else description)
        else:
            items.append(f"- `{getattr(item, 'name', item.annotation)}`: {description}")
    return f"**{section.kind.value.capitalize()}**\n\n" + "\n".join(items)


def _entry(heading: str, name: str, value: object) -> Iterator[str]:
    yield f"{heading} `{name}`"
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    if callable(value) and not is_error:
        yield _signature_block(name, value)
    docstring = griffe.Docstring(inspect.getdoc(value) or "")
    sections = docstring.parse(
        "google",
        warnings=False,
        returns_multiple_items=False,
        returns_named_value=False,
        returns_type_in_property_summary=False,
    )
    yield from map(_section, sections)


def _members(cls: type) -> Iterator[tuple[str, object]]:
    """Give the documented methods and properties that this project, not Flax, gave a class."""
    own_classes = [base for base in cls.__mro__ if base.__module__.startswith("glocal_jax")]
    for name in dict.fromkeys(name for base in own_classes for name in vars(base)):
        member = inspect.getattr_static(cls, name)
        is_public = name == "__call__" or not name.startswith("_")
        is_method = inspect.isfunction(member) or isinstance(member, classmethod | property)
        if is_public and is_method and member.__doc__:
            yield name, getattr(cls, name)


def reference_page(module_name: str) -> str:
    """Give the Markdown that describes each name that a module exports."""
    module = importlib.import_module(module_name)
    parts = [f"# `{module_name}`", inspect.getdoc(module) or ""]
    for name in sorted(module.__all__, key=str.lower):
        value = getattr(module, name)
        if inspect.ismodule(value):
            continue
        parts += _entry("##", name, value)
        if inspect.isclass(value):
            for member_name, member in _members(value):
                parts += _entry("###", f"{name}.{member_name}", member)
    return "\n\n".join(parts)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the pages that the nav lists under reference/. Each one's title is its module."""
    [section] = [entry["Reference"] for entry in config.nav if "Reference" in entry]
    for entry in section:
        [(title, path)] = entry.items()
        if path.startswith("reference/"):
            files.append(File.generated(config, path, content=reference_page(title)))
    return files
