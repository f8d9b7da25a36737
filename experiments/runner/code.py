"""Digest the code that gives a result, so that a result of other code is never taken for it."""

import ast
import functools
import importlib.util
import inspect
import sys
import sysconfig
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from glocal_jax.storage.digests import PACKAGE, code_digest, digest

_NOT_OWN = (PACKAGE.resolve(), Path(sysconfig.get_path("stdlib")).resolve())
_NO_EXPERIMENT_USES = ("bench", "cli", "pretrained", "__pycache__")


def library_digest() -> str:
    """Digest glocal_jax. A shipped model's header stands for its arrays, by their checksums."""
    folders = [path.name for path in PACKAGE.iterdir() if path.is_dir()]
    patterns = [f"{name}/**/*" for name in folders if name not in _NO_EXPERIMENT_USES]
    return code_digest("*.py", "pretrained/*/glocal.json", *patterns)


def own_code_digest(*functions: Callable, files: Iterable[Path] = ()) -> str:
    """Digest functions, their files, other `files`, and all that these import in turn.

    Installed libraries and glocal_jax are left out. Comments and layout do not count.
    """
    codes = [code for function in functions if (code := _code_of(function))]
    waiting = [*files, *(Path(code.co_filename) for code in codes)]
    texts: dict[Path, str] = {}
    while waiting:
        file = waiting.pop().resolve()
        if file not in texts and file.is_file() and _is_own(file):
            texts[file], imports = _parsed(file.read_bytes())
            waiting += (found for name in imports for found in _files_of(name, file))
    # Code that was typed at a prompt has no file, and is known by its instructions.
    typed = [_instructions(code) for code in codes if not Path(code.co_filename).is_file()]
    return digest(sorted(texts.values()), [code.co_qualname for code in codes], typed)


def _code_of(function: Callable) -> types.CodeType | None:
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    method = function if inspect.isroutine(function) else type(function).__call__
    return getattr(method, "__code__", None)


def _instructions(code: types.CodeType) -> object:
    constants = [_instructions(c) if inspect.iscode(c) else c for c in code.co_consts]
    return code.co_code, code.co_names, constants


def _is_own(path: Path) -> bool:
    is_installed = bool({"site-packages", "dist-packages"} & set(path.parts))
    return not is_installed and not any(map(path.is_relative_to, _NOT_OWN))


@functools.cache
def _parsed(source: bytes) -> tuple[str, list[str]]:
    """Give a file's digest, and the names that it imports. A relative one begins with its dots."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # it is being edited, or is never imported
        return digest(source), []
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (f"{node.module}." if node.module else "")
            names += [module + alias.name for alias in node.names]
    return digest(ast.unparse(tree)), names


def _files_of(name: str, importer: Path) -> Iterator[Path]:
    """Find the files that importing a name may run, its packages' too, and import none."""
    parts = name.lstrip(".").split(".")
    if level := len(name) - len(name.lstrip(".")):
        roots = list(importer.parents[level - 1 : level])
    else:
        roots = _roots(parts[0], tuple(sys.path), Path.cwd())
    for root in roots:
        for end in range(1, len(parts) + 1):
            path = root.joinpath(*parts[:end])
            yield from filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py")))


@functools.cache
def _roots(top: str, _path: tuple[str, ...], _folder: Path) -> list[Path]:
    """Give the folders that hold a top-level module or package, if it is the user's own."""
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return []
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    paths = [Path(place).resolve() for place in places if place]
    return [path.parent for path in paths if path.exists() and _is_own(path)]
