"""Run one self-contained file of an installed package, without importing the package.

gensim and TextBlob each take about a second to import, which would double a short command's time.
Tests check the results against the packages' public functions.
"""

import importlib.util
from pathlib import Path
from typing import Any


def package_folder(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named {package!r}", name=package)
    return Path(spec.origin).parent


def run_file(package: str, file: str) -> Any:
    spec: Any = importlib.util.spec_from_file_location(
        f"_{package}_part", package_folder(package) / file
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
