import pytest

# These run on "native" or "auto" in the quick suite. The other back ends have their own quick
# tests in tests/ops, and meet the layers in the slow suite.
SLOW_BACKENDS = {"cuda", "flat", "gather", "segment"}


def pytest_itemcollected(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if parameters.get("backend") in SLOW_BACKENDS:
        item.add_marker(pytest.mark.slow)
