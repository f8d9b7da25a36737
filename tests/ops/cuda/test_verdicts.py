"""Which verdicts of the self-test are kept for the next process."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from glocal_jax.ops.backends.cuda import driver, launching, nvrtc
from glocal_jax.ops.verify import self_test


class Trial:
    """Stands in for the comparison. It counts its runs, and gives or raises its `outcome`."""

    def __init__(self):
        self.runs, self.outcome = 0, self_test._PASSED

    def __call__(self):
        self.runs += 1
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


@pytest.fixture
def trial(emulated_gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOCAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(self_test, "_test", Trial())
    return self_test._test


def in_a_new_process():
    self_test._known.clear()
    return self_test.device_fault()


def test_it_runs_once_until_glocal_check_tests_again(trial):
    assert [self_test.device_fault(), in_a_new_process(), trial.runs] == [None, None, 1]
    trial.outcome = failed = f"its kernels failed their self-test; {self_test._REPORT}"
    assert [self_test.device_fault(test_again=True), trial.runs] == [failed, 2]
    assert [self_test.device_fault(), in_a_new_process(), trial.runs] == [failed, failed, 2]


def test_threads_that_arrive_together_share_one_run(trial, monkeypatch):
    def slowly():
        time.sleep(0.2)
        return trial()

    monkeypatch.setattr(self_test, "_test", slowly)
    with ThreadPoolExecutor(3) as pool:
        faults = [pool.submit(self_test.device_fault) for _ in range(3)]
    assert [fault.result() for fault in faults] == [None] * 3
    assert trial.runs == 1


@pytest.mark.parametrize("change", ["source", "GPU", "architecture", "driver", "NVRTC"])
def test_it_runs_again_after_a_change(trial, tmp_path, change):
    sources = shutil.copytree(launching.SOURCES, tmp_path / "sources")
    with (sources / "edge_dot.cu").open("a") as file:
        file.write("\n")
    self_test.device_fault()
    changes = {
        "source": (launching, "SOURCES", sources),
        "GPU": (self_test, "_one_of_each_kind", lambda: {"NVIDIA L4": None}),
        "architecture": (driver, "gpus", lambda gpus=driver.gpus: gpus()[:1]),
        "driver": (driver, "version", lambda: (13, 1)),
        "NVRTC": (nvrtc, "version", lambda: (13, 1)),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*changes[change])
        assert [in_a_new_process(), trial.runs] == [None, 2]


@pytest.mark.parametrize(
    ("outcome", "is_kept"),
    [
        (f"its kernels failed their self-test; {self_test._REPORT}", True),
        (RuntimeError("INTERNAL: CUDA_ERROR_ILLEGAL_ADDRESS"), True),
        (RuntimeError("RESOURCE_EXHAUSTED: Out of memory\nwhile allocating"), False),
        (MemoryError(), False),
    ],
)
def test_only_the_kernels_own_faults_are_kept(trial, outcome, is_kept):
    trial.outcome = outcome
    fault = self_test.device_fault()
    assert "glocal check" in fault and "\n" not in fault
    trial.outcome = self_test._PASSED
    assert self_test.device_fault() == fault  # one process never changes its mind
    assert in_a_new_process() == (fault if is_kept else None)


@pytest.mark.parametrize("damage", [b"", b"\xff\0", b"[]", b"{}", b'{"verdict": "pasted"}'])
def test_a_damaged_verdict_is_made_again(trial, tmp_path, damage):
    self_test.device_fault()
    [path] = (tmp_path / "cache" / "cuda").iterdir()
    path.write_bytes(damage)
    assert [in_a_new_process(), in_a_new_process(), trial.runs] == [None, None, 2]


def test_a_cache_that_cannot_be_written_only_costs_time(trial, tmp_path):
    (tmp_path / "cache").touch()
    assert [self_test.device_fault(), in_a_new_process(), trial.runs] == [None, None, 2]
