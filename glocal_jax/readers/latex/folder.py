"""Find the files in a folder that belong to a LaTeX paper, and so are no documents themselves."""

import os
import re
from pathlib import PurePath

from glocal_jax.errors import InputError
from glocal_jax.readers.latex.archive import is_main
from glocal_jax.readers.latex.paper import joiner_for
from glocal_jax.readers.source import Reading, opened

_BY_PRODUCTS = (".sty", ".cls", ".clo", ".bst", ".bbl", ".blg", ".aux", ".toc", ".fls")
_NAMES_FILES = re.compile(
    r"\\(?:includegraphics\*?|bibliography|addbibresource)\s*(?:\[[^\]]{0,400}\])?\{([^{}]+)\}"
)


def parts_of(main: str, files: list[str], how: Reading) -> set[str]:
    """Pick the files that a main file includes, its figures, its bibliography and its styles."""
    try:
        with opened(main, how) as source:
            text, joiner = source.text(), joiner_for(source)
        if not is_main(text):
            return set()
        lists = _NAMES_FILES.findall(joiner.joined(text))
    except InputError:  # reading the paper will report it
        return set()
    named = {PurePath(name.strip()).name for listed in lists for name in listed.split(",")}
    folder = PurePath(main).parent
    included = {os.path.normpath(folder / name) for name in joiner.included}

    def belongs(path: PurePath) -> bool:
        is_asset = path.suffix.lower() in (".pdf", ".png", ".jpg", ".jpeg", ".eps", ".bib")
        return (
            os.path.normpath(path) in included
            or path.suffix in _BY_PRODUCTS
            or (is_asset and bool(named & {path.name, path.stem}))
            or path.name == "00README.json"
        )

    under = (file for file in files if file != main and PurePath(file).is_relative_to(folder))
    return {file for file in under if belongs(PurePath(file))}
