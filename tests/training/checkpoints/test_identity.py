"""A checkpoint is resumed by its own run, however that is written, and by no other."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from glocal_jax import InputError, graphs, nn, ops
from glocal_jax.training import TrainConfig, data_mesh, fit, timing
from glocal_jax.training.checkpoints import identity
from tests.oracles import random_graph
from tests.training import toy
from tests.training.line import BATCHES, Line, train

ROOT = Path(__file__).parents[3]
OTHER = [BATCHES[0], BATCHES[1] + 1]
ROWS = np.arange(40, dtype=np.float32).reshape(20, 2)
GRAPHS = toy.GRAPHS[:2]


def on_graphs(model, batch, key):
    return model.loss(batch.nodes["features"][0, :2], key)


def on_rows(model, rows, key):
    return model.loss(jnp.sum(rows, 0), key)


def towards(rows):
    return lambda model, _, key: on_rows(model, rows, key)


class Shuffling:
    """Shuffles rows among its batches anew at each pass, as a DataLoader does."""

    random = np.random.default_rng(0)

    def __init__(self, rows):
        self._rows = rows

    def __iter__(self):
        return iter(np.split(self.random.permutation(self._rows), 2))


def late_drop(step):
    return optax.adam(optax.piecewise_constant_schedule(0.1, {step: 0.5}))


def injected(rate):
    return optax.inject_hyperparams(optax.adam)(rate)


def batcher(items, **options):
    return {"batches": graphs.Batcher(items, **options), "loss": on_graphs}


# The first call, one that is the same run, one that is another, and what is then said.
CASES = {
    "a rate": (
        *({"optimizer": optax.adam(rate)} for rate in (0.1, np.float32(0.1), 0.100001)),
        "optimizer had other settings",
    ),
    "a late step of a schedule": (
        *({"optimizer": late_drop(step)} for step in (9000, 9000, 9001)),
        "optimizer had other settings",
    ),
    "a rate in the state": (
        *({"optimizer": injected(rate)} for rate in (0.1, 0.1, 0.2)),
        "optimizer had other settings",
    ),
    "an optimiser with the same arrays": (
        *({"optimizer": make(0.1)} for make in (optax.adam, optax.adam, optax.lamb)),
        "another kind of optimizer",
    ),
    "a loss": (
        {},
        {"loss": lambda model, batch, key: (jax.debug.print(""), model.loss(batch, key))[1]},
        {"loss": lambda model, batch, key: model.loss(2 * batch, key)},
        "its loss",
    ),
    "data that the loss refers to": (
        *({"loss": towards(target)} for target in (ROWS, ROWS.copy(), ROWS[::-1])),
        "its loss",
    ),
    "a function": (
        {"batches": lambda _: iter(BATCHES)},
        {"batches": BATCHES},
        {"batches": lambda _: OTHER},
        "other data",
    ),
    "a list, then a function": (
        {},
        {"batches": lambda _: iter(BATCHES[::-1])},
        {"batches": lambda _: iter(OTHER)},
        "other data",
    ),
    "batches that are shuffled anew": (
        *({"batches": Shuffling(rows), "loss": on_rows} for rows in (ROWS, ROWS, ROWS + 1)),
        "other data",
    ),
    "a Batcher, then a list": (
        batcher(GRAPHS),
        {"batches": lambda n: graphs.Batcher(GRAPHS).epoch(n), "loss": on_graphs},
        {"batches": toy.GRAPHS[2:3], "loss": on_graphs},
        "other data",
    ),
    "a Batcher in a function": (
        {"batches": lambda n: graphs.Batcher(GRAPHS).epoch(n), "loss": on_graphs},
        batcher(graphs.Dataset(GRAPHS)),
        batcher(toy.GRAPHS[1:3]),
        "other data",
    ),
    "a loss on batches that the device gathers": (
        batcher(GRAPHS, on_device=True),
        batcher(GRAPHS, on_device=False),
        batcher(GRAPHS, on_device=False) | {"loss": towards(ROWS)},
        "its loss",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_only_the_same_run_resumes(case, tmp_path):
    first, same, other, message = CASES[case]
    train(checkpoints=tmp_path, epochs=1, **first)
    for epochs in (1, 2):  # finished, and given longer
        with pytest.raises(InputError, match=f"another run: .*{message}"):
            train(checkpoints=tmp_path, epochs=epochs, **other)
    ran = []
    train(checkpoints=tmp_path, report=lambda history: ran.append(len(history)), **same)
    assert ran == [2]
    with pytest.raises(InputError, match="another run"):
        train(checkpoints=tmp_path, **other)


def test_one_changed_value_in_a_large_data_set_is_noticed(tmp_path):
    def loader(value):
        features = np.ones((2_200_000, 2), np.float32)  # 17.6 MB
        features[8193, 1] = value
        graph = random_graph(4, 4)._replace(nodes={"features": features})
        return batcher([graph._replace(n_node=np.array([len(features)]))], on_device=False)

    train(checkpoints=tmp_path, epochs=1, **loader(0))
    with pytest.raises(InputError, match="other data"):
        train(checkpoints=tmp_path, **loader(1))


def test_a_list_is_compared_on_a_mesh_and_across_meshes(tmp_path):
    mesh = data_mesh()
    shards = ROWS.reshape(mesh.size, -1, 2)
    train([shards], loss=on_rows, checkpoints=tmp_path, epochs=1, mesh=mesh)
    for other in ({"batches": [shards + 1], "mesh": mesh}, {"batches": [ROWS + 1]}):
        with pytest.raises(InputError, match="other data"):
            train(loss=on_rows, checkpoints=tmp_path, **other)
    assert len(train([ROWS], loss=on_rows, checkpoints=tmp_path)[1]) == 2


@pytest.mark.parametrize("in_a_batcher", [False, True])
def test_batches_that_are_drawn_at_random_still_resume(tmp_path, in_a_batcher):
    seeds = iter(range(100))

    def batches(epoch):
        drawn = [random_graph(4, 4, seed=next(seeds))]
        return graphs.Batcher(drawn).epoch(epoch) if in_a_batcher else drawn

    for epochs in (1, 2):
        _, history = train(batches, loss=on_graphs, checkpoints=tmp_path, epochs=epochs)
    assert len(history) == 2


def test_a_finished_run_is_not_given_for_other_batches(tmp_path):
    train(checkpoints=tmp_path, **batcher(GRAPHS, batch_size=1))
    with pytest.raises(InputError, match=r"is finished, .* with batch_size=1, not 2"):
        train(checkpoints=tmp_path, **batcher(GRAPHS, batch_size=2))


def test_after_an_upgrade_the_optimiser_is_known_by_its_constants(tmp_path, monkeypatch):
    train(checkpoints=tmp_path, epochs=1, optimizer=optax.adam(0.1))
    monkeypatch.setattr(identity, "_versions", lambda: ["later"])
    with pytest.raises(InputError, match="optimizer had other settings"):
        train(checkpoints=tmp_path, optimizer=optax.adam(0.2))
    assert len(train(checkpoints=tmp_path, optimizer=optax.adam(0.1))[1]) == 2


def test_a_model_s_settings_and_its_mode_are_part_of_the_run(tmp_path):
    def make(rate):
        rngs = nnx.Rngs(0)
        return nnx.Sequential(nnx.Linear(2, 1, rngs=rngs), nnx.Dropout(rate, rngs=rngs))

    def run(model, epochs):
        def loss(model, batch, key):
            return jnp.sum(model(batch) ** 2), 1

        return fit(model, loss, [ROWS], None, TrainConfig(epochs=epochs), checkpoints=tmp_path)

    run(model := make(0.5), 1)
    with pytest.raises(InputError, match="its model's settings"):
        run(make(0.25), 2)
    model.eval()
    with pytest.warns(UserWarning, match="nothing was trained"):
        run(model, 1)
    with pytest.raises(InputError, match=r"call model\.train\(\)"):
        run(model, 2)
    model.train()
    assert len(run(model, 2)) == 2


class Table(Line):
    """Holds rows that are not trained, and counts its steps and its validations."""

    def __init__(self, rows):
        super().__init__()
        self.rows = nnx.Variable(rows)
        self.steps, self.validations = nnx.Variable(jnp.zeros(())), nnx.Variable(jnp.zeros(()))

    def loss_on_rows(self, _, key):
        self.steps[...] += 1
        return on_rows(self, self.rows[...] / self.steps[...], key)

    def validate(self):
        self.validations[...] += 1
        return self.validations[...]


def test_arrays_that_a_model_holds_are_part_of_the_run_unless_training_changes_them(tmp_path):
    options = {"loss": Table.loss_on_rows, "validate": Table.validate, "checkpoints": tmp_path}
    train(model=(model := Table(ROWS)), epochs=1, **options)
    with pytest.raises(InputError, match="data that they refer to"):
        train(model=Table(ROWS + 1), **options)
    assert len(train(model=model, epochs=2, **options)[1]) == 2
    assert len(train(model=Table(jnp.asarray(ROWS)), epochs=3, **options)[1]) == 3


def loss_of_gat(**options):
    """Give what a checkpoint records of a loss that calls our kernels, if they are built."""
    model = nn.GATConv(5, 2, rngs=nnx.Rngs(0), **options)
    run = identity.FitIdentity(
        model, toy.loss, GRAPHS, lambda _: GRAPHS, False, TrainConfig(), None, (), None
    )
    run.read("nowhere")
    return run.recorded()["programs"]["loss"]


@pytest.mark.parametrize("option", [{"negative_slope": 0.3}, {"dropout": 0.2}])
def test_a_setting_that_only_a_kernel_sees_is_part_of_the_run(option):
    assert identity._computes_otherwise(
        loss_of_gat(dropout=0.1), loss_of_gat(**{"dropout": 0.1} | option)
    )


def test_another_processor_or_a_missing_kernel_is_no_other_loss(monkeypatch):
    earlier = loss_of_gat()
    monkeypatch.setenv("GLOCAL_KERNEL", "portable")
    jax.clear_caches()
    assert loss_of_gat() == earlier
    missing = dataclasses.replace(ops.BACKENDS["native"], not_installed=lambda: "not built")
    monkeypatch.setitem(ops.BACKENDS, "native", missing)
    jax.clear_caches()
    assert not identity._computes_otherwise(earlier, loss_of_gat())
    jax.clear_caches()


@pytest.mark.slow
def test_a_loss_is_the_same_in_another_process(monkeypatch):
    module = "tests.training.checkpoints.test_identity"
    code = f"from {module} import loss_of_gat; print(loss_of_gat(dropout=0.1))"
    printed = []
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        printed.append(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True))
    assert "program" in printed[0] and printed[0] == printed[1]


def test_a_second_fit_in_one_experiment_does_not_get_the_weights_of_the_first(tmp_path):
    with identity.vouched_for(tmp_path):
        train(checkpoints=tmp_path / "run")
        with pytest.raises(InputError, match="give each call a subfolder"):
            train(OTHER, checkpoints=tmp_path / "run")
        train(OTHER, checkpoints=tmp_path / "run" / "second")


def test_knowing_a_run_compiles_nothing():
    model, loader = toy.make_model(0.3), graphs.Batcher(toy.GRAPHS, 2, on_device=True)
    next(loader.epoch(0).fused())  # training sends the data to the device in any case
    optimizer = optax.adamw(optax.cosine_decay_schedule(0.1, 100))
    run = identity.FitIdentity(
        model, toy.loss, loader, loader.epoch, False, TrainConfig(), optimizer, (), None
    )
    with timing.Stopwatch() as watch:
        run.read("nowhere")
    assert all(run.recorded()["programs"].values()) and not watch.compilations


ONE_BASED = GRAPHS[0]._replace(senders=np.asarray(GRAPHS[0].senders) + 20)


@pytest.mark.parametrize(
    "batches",
    [
        [GRAPHS[0], ONE_BASED],
        lambda _: iter([ONE_BASED]),
        lambda epoch: [jax.device_put(ONE_BASED) if epoch else GRAPHS[0]],
    ],
    ids=["a list", "an iterator", "a later epoch"],
)
def test_an_edge_to_a_node_that_does_not_exist_is_refused(batches):
    with pytest.raises(ValueError, match=r"batch \d"):
        train(batches, loss=on_graphs, model=Line())
