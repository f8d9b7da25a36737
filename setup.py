"""Builds the optional C++ kernel. All other metadata is in setup.cfg."""

import importlib.util
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNEL = Path("glocal_jax/ops/ffi")


class BuildKernel(build_ext):
    """If the kernel cannot be built, install without it and record why for `glocal info`."""

    def build_extension(self, ext: Extension) -> None:
        inplace = self.editable_mode or self.inplace
        folder = KERNEL if inplace else Path(self.get_ext_fullpath(ext.name)).parent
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
    ext_modules=[
        Extension(
            "glocal_jax.ops.ffi._kernel",
            [(KERNEL / name).as_posix() for name in ("module.cc", "text/bindings.cc")],
            depends=sorted(
                path.as_posix() for path in [*KERNEL.rglob("*.h"), *KERNEL.rglob("*.inc")]
            ),
            extra_compile_args=["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-Wno-psabi"],
            language="c++",
            optional=True,
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildKernel},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
