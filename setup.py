"""Builds the optional C++ extensions. All other metadata is in setup.cfg."""

import importlib.util
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

OPS, TEXT = Path("glocal_jax/ops"), Path("glocal_jax/text")


def extension(name: str, source: Path) -> Extension:
    """Describe a module that is built from one source file and the headers below its folder."""
    headers = [*source.parent.rglob("*.h"), *source.parent.rglob("*.inc")]
    return Extension(
        name,
        [source.as_posix()],
        depends=sorted(path.as_posix() for path in headers),
        extra_compile_args=["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-Wno-psabi"],
        language="c++",
        optional=True,
        py_limited_api=True,
    )


KERNEL = extension("glocal_jax.ops._kernel", OPS / "extension.cc")
TEXT_LOOPS = extension("glocal_jax.text._loops", TEXT / "kernels" / "bindings.cc")


class BuildKernel(build_ext):
    """If the kernel cannot be built, install without it and record why for `glocal info`."""

    def build_extension(self, ext: Extension) -> None:
        if ext is not KERNEL:
            super().build_extension(ext)
            return
        inplace = self.editable_mode or self.inplace
        folder = OPS if inplace else Path(self.get_ext_fullpath(ext.name)).parent
        note = folder / "build_failure.txt"
        note.unlink(missing_ok=True)
        try:
            if self.compiler.compiler_type == "msvc":
                raise RuntimeError("MSVC lacks the vector extensions of GCC and Clang")
            jaxlib = importlib.util.find_spec("jaxlib")
            if jaxlib is None or jaxlib.origin is None:
                raise RuntimeError("jaxlib, which holds the XLA headers, was not installed")
            ext.extra_compile_args += ["-isystem", str(Path(jaxlib.origin).parent / "include")]
            super().build_extension(ext)
        except Exception as error:
            self.warn(f"the native kernel was not built: {error}")
            folder.mkdir(parents=True, exist_ok=True)
            note.write_text(str(error), encoding="utf-8")


setup(
    ext_modules=[KERNEL, TEXT_LOOPS],
    cmdclass={"build_ext": BuildKernel},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
