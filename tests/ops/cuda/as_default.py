"""Run a module as on a machine with an NVIDIA GPU, which is emulated. Print what it launched.

python -m tests.ops.cuda.as_default BUILD_FOLDER glocal_jax.cli extract examples/tidal-power.txt
"""

import json
import runpy
import sys
from pathlib import Path
from unittest import mock

from glocal_jax.ops.backends.cuda.launching import Kernel
from glocal_jax.ops.verify import self_test
from tests.ops.cuda import emulation


def main(builds, module, *arguments):
    """The self-test's own kernels are left out of what is printed."""
    builds, test, found = Path(builds), self_test._test, {"self-tests": 0, "launches": 0}

    def counted_test():
        before, traced = emulation.launches(builds), len(launch.call_args_list)
        verdict = test()
        found["self-tests"] += 1
        found["launches"] -= emulation.launches(builds) - before
        del launch.call_args_list[traced:]
        return verdict

    with (
        emulation.emulated_as_default(builds),
        mock.patch.object(self_test, "_test", counted_test),
        mock.patch.object(Kernel, "launch", autospec=True, side_effect=Kernel.launch) as launch,
        mock.patch("sys.argv", [module, *arguments]),
    ):
        try:
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        except SystemExit as stop:
            if stop.code:
                raise
    found["launches"] += emulation.launches(builds)
    found["kernels"] = sorted({call.args[0].name for call in launch.call_args_list})
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
