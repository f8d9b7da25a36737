"""The experiment on citation graphs, and a user's own graph in it."""

from types import SimpleNamespace

import numpy as np
import pytest

from experiments import citations
from experiments.inputs.graphs import own_graph
from experiments.runner.results import PUBLISHED, Results
from experiments.systems import together
from glocal_jax import InputError, graphs, training

SETTINGS = ["training.epochs=6", "training.patience=1", "training.learning_rate=0.05"]
MASKS = ("train", "validation", "test")


def three_seeds(nodes, *options):
    changes = (f"--set={setting}" for setting in SETTINGS)
    arguments = ["--rows", "GCN", "--corpora", nodes, "--seeds", "3", *changes, *options]
    return list(citations.EXPERIMENT.run(arguments).values())


@pytest.mark.slow
def test_seeds_under_vmap_train_and_stop_as_they_do_alone(nodes):
    at_once = three_seeds(nodes, "--vmap", "--out", "vmap")
    alone = three_seeds(nodes, "--no-vmap", "--out", "alone")
    assert (at_once[0]["runs together"], alone[0]["runs together"]) == (3, 1)
    assert len({run["epochs"] for run in alone}) > 1
    for a, b in zip(at_once, alone, strict=True):
        np.testing.assert_allclose(a["history"], b["history"], rtol=1e-3, atol=1e-4)
        assert a["accuracy"] == b["accuracy"]


@pytest.mark.slow
def test_a_killed_run_goes_on_from_its_checkpoint_to_the_same_figures(nodes, monkeypatch):
    whole = three_seeds(nodes, "--vmap", "--out", "whole")
    epochs, stop_at = [], 2

    def watched_fit(model, loss, batches, validate, config, **options):
        def validate_and_stop(model):
            score = validate(model)
            if epochs[-1] == stop_at:  # the seeds' records are now ahead of the checkpoint
                raise KeyboardInterrupt
            return score

        def noted(epoch):
            epochs.append(epoch)
            return batches(epoch)

        options["checkpoint_seconds"] = 0 if stop_at else 30
        return training.fit(model, loss, noted, validate_and_stop, config, **options)

    monkeypatch.setattr(together, "fit", watched_fit)
    with pytest.raises(KeyboardInterrupt):
        three_seeds(nodes, "--vmap")
    epochs, stop_at = [], None
    resumed = three_seeds(nodes, "--vmap")
    assert epochs[0] == 2 and resumed[0]["resumed"]
    for a, b in zip(resumed, whole, strict=True):
        assert (a["history"], a["accuracy"]) == (b["history"], b["accuracy"])


def read_with(nodes, **fields):
    [graph] = graphs.Dataset.load(nodes)
    changed = {name: change(graph.nodes) for name, change in fields.items()}
    graphs.Dataset([graph._replace(nodes=graph.nodes | changed)]).save("changed")
    return own_graph("changed")


def assert_same_task(graph, expected):
    for name in ("features", "label", *MASKS):
        np.testing.assert_array_equal(graph.nodes[name], expected.nodes[name], strict=True)


@pytest.mark.parametrize("seed", range(4))
def test_columns_of_any_shape_and_type_are_read_alike(nodes, seed):
    random = np.random.default_rng(seed)

    def respelt(name):
        dtype, shape = random.choice(["?", "u1", "i8", "f4"]), (-1, 1)[: random.integers(1, 3)]
        return lambda nodes: nodes[name].astype(dtype).reshape(shape)

    changed = read_with(nodes, **{name: respelt(name) for name in ("label", *MASKS)})
    assert_same_task(changed, own_graph(nodes))


def test_a_graph_straight_from_pyg_is_read(nodes):
    expected = own_graph(nodes)
    fields = expected.nodes
    data = SimpleNamespace(
        x=fields["features"],
        y=fields["label"].astype(np.int64),
        edge_index=np.array([expected.senders, expected.receivers]),
        num_nodes=30,
        train_mask=fields["train"],
        val_mask=fields["validation"],
        test_mask=fields["test"],
    )
    graphs.Dataset([graphs.from_pyg(data)]).save("pyg")
    assert_same_task(own_graph("pyg"), expected)


def test_a_node_in_no_split_needs_no_label(nodes):
    is_first = np.arange(30) == 0
    graph = read_with(
        nodes,
        train=lambda nodes: nodes["train"] & ~is_first,
        label=lambda nodes: np.where(is_first, np.nan, 10 + 5 * nodes["label"]),
    )
    assert graph.nodes["label"].tolist() == [0, 1] * 15


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("test", lambda nodes: np.tile(nodes["test"][:, None], 10), r"shape \(30, 10\)"),
        ("label", lambda nodes: np.eye(2)[nodes["label"]], r"label has shape \(30, 2\)"),
        ("train", lambda nodes: np.arange(30), "true or false"),
        ("train", lambda nodes: nodes["train"] & False, "no node is marked as train"),
        ("train", lambda nodes: nodes["train"] | nodes["test"], "node 2 .* both train and test"),
        ("label", lambda nodes: nodes["label"] - 1, "from 0, not -1"),
        ("label", lambda nodes: nodes["label"] / 2, "from 0, not 0.5"),
        ("label", lambda nodes: nodes["label"] * 0, "the same label"),
        ("features", lambda nodes: nodes["features"] * np.nan, "NaN"),
    ],
)
def test_a_graph_that_would_give_a_wrong_accuracy_is_refused(nodes, name, change, message):
    with pytest.raises(InputError, match=f"^changed: .*{message}"):
        read_with(nodes, **{name: change})


@pytest.mark.slow
def test_sage_on_samples_that_hold_everything_equals_sage_on_the_whole_graph(nodes):
    def last_score(row, *settings):
        changes = (f"--set={setting}" for setting in settings)
        arguments = ["--rows", row, "--corpora", nodes, "--quick", *changes]
        [run] = citations.EXPERIMENT.run(arguments).values()
        assert run["steps"] == 10
        return run["history"][-1][1]

    sampled = last_score("SAGE, sampled", "training.batch_size=10", "training.epochs=10")
    assert sampled == pytest.approx(last_score("SAGE"), rel=1e-3)


def test_recorded_sampled_sage_is_within_a_point_of_the_whole_graph_s_on_cora():
    runs = Results(PUBLISHED, "citations").read()
    whole, sampled = (
        np.mean([runs[f"cora/{row}/{seed}"]["accuracy"] for seed in range(5)])
        for row in ("SAGE", "SAGE, sampled")
    )
    assert abs(whole - sampled) < 1


def test_validation_may_share_nodes_with_another_split_and_says_so(nodes, capsys):
    graph = read_with(nodes, validation=lambda nodes: nodes["test"])
    np.testing.assert_array_equal(graph.nodes["validation"], graph.nodes["test"])
    assert "10 validation nodes are in test too" in capsys.readouterr().err
