"""The peers' CUDA graphs, rehearsed on CPU.

As a real graph does, the stand-in records operators on fixed memory, changes nothing while it
records, refuses to read a value on the host, and replays with none of the Python round them.
"""

import contextlib
import dataclasses
from unittest import mock

import pytest

from glocal_jax.bench.workloads.cases import Case
from glocal_jax.bench.workloads.graphs.layers import LAYERS
from glocal_jax.bench.workloads.sequences.posts import seeded_posts
from glocal_jax.bench.workloads.sequences.workload import LSTM_CASE
from tests.oracles import assert_close, random_graph

torch = pytest.importorskip("torch")
torch_graphs = pytest.importorskip(
    "glocal_jax.bench.workloads.graphs.torch_side", exc_type=ModuleNotFoundError
)
torch_lstm = pytest.importorskip(
    "glocal_jax.bench.workloads.sequences.torch_side", exc_type=ModuleNotFoundError
)
pytestmark = pytest.mark.filterwarnings("ignore:::torch")
leaves = torch.utils._pytree.tree_leaves


def tensors(tree):
    return [leaf for leaf in leaves(tree) if isinstance(leaf, torch.Tensor)]


class Graph(torch.utils._python_dispatch.TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.recorded, self.before = [], {}

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        assert operator != torch.ops.aten._local_scalar_dense.default, "the host would wait"
        options = options or {}
        for tensor in tensors((arguments, options)):
            memory = tensor.untyped_storage()
            self.before.setdefault(memory.data_ptr(), (memory, memory.clone()))
        result = operator(*arguments, **options)
        if not operator.is_view:
            self.recorded.append((operator, arguments, options, result))
        return result

    def __exit__(self, *error):
        super().__exit__(*error)
        for memory, content in self.before.values():
            memory.copy_(content)

    def replay(self):
        with torch.no_grad():
            for operator, arguments, options, result in self.recorded:
                fresh = operator(*arguments, **options)
                for kept, new in zip(tensors(result), tensors(fresh), strict=True):
                    kept.data.copy_(new)


@pytest.fixture(autouse=True)
def cuda(monkeypatch):
    stand_ins = {
        "CUDAGraph": Graph,
        "graph": lambda graph, stream: graph,
        "stream": contextlib.nullcontext,
        "memory_allocated": lambda: 0,
        "max_memory_allocated": lambda: 0,
    }
    for name in ("Stream", "current_stream", "set_sync_debug_mode", "reset_peak_memory_stats"):
        stand_ins[name] = mock.create_autospec(getattr(torch.cuda, name))
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_replayed_step_trains_as_an_eager_one_does(layer, saved):
    case = Case(layer, inputs=5, heads=2, width=3, batch_size=1, dropout=0)
    folder = saved(case, [random_graph()])
    eager, graphed = (torch_graphs.PygRunner(case, folder, graphed=flag) for flag in (False, True))
    for measure in ("forward", "gradient"):
        found, expected = (r.compared(measure, getattr(r, measure)()()) for r in (graphed, eager))
        assert_close(found, expected)
    step, replay = eager.step(), graphed.step()
    for _ in range(3 + 4):  # the graphed runner has warmed up with three
        step()
    with mock.patch.object(torch.optim.Adam, "step", side_effect=AssertionError):
        for _ in range(4):
            replay()
    torch.testing.assert_close(graphed.network.state_dict(), eager.network.state_dict())


@pytest.mark.filterwarnings("ignore:TF32")
def test_each_of_the_lstm_s_batches_has_a_graph(saved):
    case = dataclasses.replace(LSTM_CASE, inputs=3, width=4, batch_size=2)
    folder = saved(case, seeded_posts(4, 2, 12))
    eager, graphed = (torch_lstm.LstmRunner(case, folder, False, flag) for flag in (False, True))
    with torch.backends.mkldnn.flags(enabled=False):  # its workspace is opaque
        expected, replay = eager.gradient()(), graphed.gradient()
    for tensor in tensors(replay()):
        tensor.data.zero_()
    torch.testing.assert_close(replay(), expected)
