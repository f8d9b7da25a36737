import itertools

import jax
import numpy as np
import pytest
from flax import nnx

import glocal_jax
from glocal_jax import nn
from glocal_jax.posts.batches import Example, PostArrays, Shape, make_batch
from glocal_jax.posts.config import preset
from glocal_jax.posts.epochs import PackedEpochs, PaddedEpochs
from glocal_jax.posts.gaze import GazeLexicon
from glocal_jax.posts.labelled import from_phrases
from glocal_jax.posts.model import PostModel
from glocal_jax.posts.spans import well_formed
from glocal_jax.posts.tagger import Tagger, span_logits
from glocal_jax.posts.training import encode, evaluate, train
from glocal_jax.text.post_tokens import tokenise_post
from glocal_jax.text.vectors import WordVectors
from glocal_jax.training import TrainConfig, data_mesh
from glocal_jax.training.steps import initial_state, make_train_step
from tests.oracles import assert_close

WORDS = ["i", "love", "so", "much", "oh", "well"]
VECTORS = WordVectors.from_stems(WORDS, np.eye(6))
GAZE = GazeLexicon({"love": 0.9}, lambda _: 0.1)


def post(n):
    phrase = f"thing{n}" + " stuff" * (n % 3)
    return from_phrases(f"{'oh well ' * (n % 2)}i love {phrase} so", [phrase])


def model_of(name, **tagger):
    training = {"epochs": 8, "patience": 8, "learning_rate": 0.03, "batch_size": 16, "average": 0.0}
    config = preset(name).updated(
        tagger={"hidden": 8, "dropout": 0.0, "word_dropout": 0.0, **tagger}, training=training
    )
    return PostModel(config, VECTORS)


BATCH = make_batch(list(encode(map(post, range(3)), GAZE)), 4, VECTORS)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("attention", "joint"),
    [
        ("none", False),
        ("human", True),
        slow("none", True),
        slow("learned", False),
        slow("learned", True),
        slow("human", False),
    ],
)
def test_the_loss_is_equations_6_to_9(attention, joint):
    network = model_of("paper", attention=attention, joint=joint).network
    outputs, (loss, count) = nnx.jit(lambda n: (n(BATCH), n.loss(BATCH, None)))(network)
    real = np.arange(BATCH.types.shape[1])[None] < BATCH.lengths[:, None]
    targets = [np.eye(2)[(BATCH.labels > 0) * 1], np.eye(5)[BATCH.labels]][-len(outputs) :]
    words = [
        ((np.exp(o.log_probabilities) - t)[real] ** 2).sum()
        for o, t in zip(outputs, targets, strict=True)
    ]
    expected = np.mean(words)
    if attention == "human":
        gaze = [((o.raw_attention - BATCH.gaze)[real] ** 2).sum() for o in outputs]
        expected = np.dot([0.4, 0.2, 0.2, 0.2] if joint else [0.7, 0.3], words + gaze)
    assert_close((loss, count), (expected, 3))


def test_a_span_s_logit_compares_its_tagging_with_no_tags():
    scores = np.random.default_rng(0).normal(size=(1, 4, 5)).astype(np.float32)
    logits = span_logits(scores, np.ones((1, 4, 8), bool))
    for tags in itertools.product(range(5), repeat=4):
        spans = well_formed(tags)
        if len(spans) == 1 and np.count_nonzero(tags) == spans[0].end - spans[0].start:
            start, end, _ = spans[0]
            assert_close(
                logits[0, start, end - start - 1],
                (scores[0, range(4), tags] - scores[0, :, 0]).sum(),
            )


@pytest.mark.parametrize(("name", "parallel"), [slow("default", True), ("paper", False)])
def test_it_learns_tags_and_gaze_and_survives_saving(name, parallel, tmp_path):
    model = model_of(name)
    mesh = data_mesh() if parallel else None
    train(model, map(post, range(200)), list(map(post, range(200, 220))), GAZE, mesh=mesh)
    model.save(tmp_path / "model")
    loaded = glocal_jax.load(tmp_path / "model")
    assert evaluate(loaded, list(map(post, range(300, 320)))).micro().f1 == 100
    text = "I love #ThingStuff so"
    assert [(p.text, p.spans) for p in loaded.extract(text)] == [("ThingStuff", [(8, 18)])]
    weights = loaded.attention(text)
    assert sum(w.weight for w in weights) == pytest.approx(1)
    if name == "paper":  # in the default preset the tags' losses outweigh the gaze
        assert max(weights, key=lambda w: w.weight)[:2] == (2, 6)


@pytest.mark.parametrize("gaze_loss", ["raw", slow("normalised")])
def test_packed_and_padded_posts_give_one_loss_and_gradient(gaze_loss):
    model = model_of("default", gaze_loss=gaze_loss)
    arrays, numbers = PostArrays(list(encode(map(post, range(5)), GAZE)), VECTORS), np.arange(5)
    arrays.look_up(model.phrases.plus(arrays.phrase_keys()))
    step = nnx.jit(nnx.value_and_grad(lambda n, batch: n.loss(batch, None), has_aux=True))
    packed, padded = (
        step(model.network, arrays.batch(numbers, shape))
        for shape in (Shape(1, 48, 24, packed=True), Shape(6, 12, 72))
    )
    assert packed[0][1] == 5
    assert_close(packed, padded)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize(("layout", "most_shapes"), [(PackedEpochs, 1), (PaddedEpochs, 3)])
def test_an_epoch_holds_each_post_in_batches_of_few_shapes(layout, most_shapes, parallel):
    random = np.random.default_rng(0)
    lengths = random.gamma(5, 3.5, 700).astype(int).clip(1, 64)
    words = ([f"w{n}" for n in random.zipf(1.3, length)] for length in lengths)
    examples = [Example(own, gaze=np.full(len(own), n + 1.0)) for n, own in enumerate(words)]
    mesh = data_mesh() if parallel else None
    epochs = layout(PostArrays(examples, VECTORS), 1, TrainConfig(batch_size=16), mesh)
    orders = []
    for number in range(2):
        batches = jax.device_get(list(epochs.epoch(number)))
        owners = np.concatenate([batch.gaze[batch.gaze > 0] for batch in batches]).astype(int) - 1
        np.testing.assert_array_equal(np.bincount(owners), lengths)
        assert len({(batch.types.shape, batch.rows.shape) for batch in batches}) <= most_shapes
        orders.append(owners.tolist())
    assert orders[0] != orders[1]
    if layout is PackedEpochs:
        tally = epochs.epoch(0).tally
        assert tally.real / tally.padded > 0.8


@pytest.mark.parametrize("n_post", [3, slow(150)])
def test_tagging_is_the_same_packed_and_padded(n_post):
    model = model_of("default")
    texts = [" ".join(f"w{n * k % 997}" for k in range(1 + n * 29 % 90)) for n in range(n_post)]
    posts = [tokenise_post(text) for text in ["", *texts]]
    packed = model.tag(posts)
    nn.use_backend(model.network, "scan")
    for (spans, weights), (others, expected) in zip(packed, model.tag(posts), strict=True):
        assert [span[:2] for span in spans] == [span[:2] for span in others]
        np.testing.assert_allclose(weights, expected, atol=1e-5)


@pytest.mark.parametrize("platform", [slow("cuda"), "tpu"])
def test_the_training_step_lowers_for_accelerators(platform):
    model = model_of("default", joint=True)
    graphdef, params, constants = nnx.split(model.network, nnx.Param, ...)
    step = make_train_step(graphdef, Tagger.loss, model.config.training)
    state = initial_state(nnx.to_pure_dict(params), model.config.training)
    text = step.trace(state, constants, BATCH, 0.1).lower(lowering_platforms=(platform,)).as_text()
    assert "stablehlo.while" in text


def test_the_paper_s_attention_starts_near_the_usual_reading_time():
    """From a half, the first steps on Eq. 7 can saturate the network, which then tags nothing."""
    config = preset("paper").updated(tagger={"hidden": 4, "joint": True})
    tagger = Tagger(config.tagger, np.zeros((1, 4), np.float32), nnx.Rngs(0))
    for layer in tagger.layers:
        raw, _ = layer.attention(np.zeros((1, 3, 8), np.float32), np.array([3]))
        np.testing.assert_allclose(raw, 0.1, rtol=1e-5)
