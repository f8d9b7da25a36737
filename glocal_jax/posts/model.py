"""A trained post tagger: extraction, attention, saving and loading."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax import nnx

from glocal_jax.extraction import Extractor, Keyphrase, WordWeight
from glocal_jax.posts.batches import LENGTHS, Batch, Example, Numbers, PostArrays, Shape
from glocal_jax.posts.config import Config
from glocal_jax.posts.phrases import PhraseTable
from glocal_jax.posts.spans import Span, constrained_spans, greedy_spans, keyphrases, over_pieces
from glocal_jax.posts.tagger import Tagger
from glocal_jax.storage import folders, models, trees
from glocal_jax.text.post_tokens import PostToken, tokenise_post
from glocal_jax.text.vectors import WordVectors
from glocal_jax.training.compiling import initialised

KIND = "posts"
_BATCH, _SMALL_BATCH = 64, 4  # posts in a padded batch
_PACKED, _SMALL_PACKED = Shape(1, 1024, 576, packed=True), Shape(1, 72, 72, packed=True)


class _Output(NamedTuple):
    """The network's output for one example, with a row for each token."""

    scores: np.ndarray  # of the spans that start there if decoding is constrained, else of its tags
    attention: np.ndarray | None


@functools.partial(jax.jit, static_argnums=0)
def _predict(
    graphdef: nnx.GraphDef, state: nnx.State, batch: Batch
) -> tuple[jax.Array, jax.Array | None]:
    tagger = nnx.merge(graphdef, state)
    last = tagger(batch)[-1]
    if tagger.config.constrained:
        return tagger.score_spans(last, batch), last.attention
    return last.log_probabilities, last.attention


def _packed_batches(examples: Sequence[Example]) -> Iterator[tuple[Numbers, Shape]]:
    """Fill batches of one shape in turn, each until its tokens or its types run out."""
    is_little = sum(len(example.words) + 1 for example in examples) <= 3 * _SMALL_PACKED.time
    shape = _SMALL_PACKED if is_little else _PACKED
    first = time = 0
    types: set[str] = set()
    for number, example in enumerate(examples):
        time += len(example.words) + 1
        types.update(example.words)
        if time > shape.time or len(types) > shape.n_type:
            yield np.arange(first, number), shape
            first, time, types = number, len(example.words) + 1, set(example.words)
    yield np.arange(first, len(examples)), shape


def _padded_batches(posts: PostArrays) -> Iterator[tuple[Numbers, Shape]]:
    """Group posts of like length. An accelerator outruns the host anyway, so it has one shape."""
    order = posts.lengths.argsort(kind="stable")
    size = _BATCH if len(order) > 2 * _SMALL_BATCH else _SMALL_BATCH
    widest = Shape(size, LENGTHS[-1], size * LENGTHS[-1])
    for numbers in np.split(order, range(size, len(order), size)):
        on_cpu = jax.default_backend() == "cpu"
        yield numbers, posts.padded_shape(numbers, size) if on_cpu else widest


def pieces(tokens: Sequence[PostToken]) -> list[range]:
    """Cut a long post into stretches that fit a batch, at punctuation where there is some."""
    cuts, limit = [0], LENGTHS[-1]
    while len(tokens) - cuts[-1] > limit:
        last = min(cuts[-1] + limit, len(tokens) - limit // 4)  # a short rest would score high
        ends = range(last, cuts[-1] + limit // 2, -1)
        cuts.append(next((end for end in ends if not tokens[end - 1].is_word), ends[0]))
    return [range(a, b) for a, b in zip(cuts, [*cuts[1:], len(tokens)], strict=True) if b > a]


class PostModel(Extractor):
    """Keyphrases of short posts: the spans that a BiLSTM tags, with scores between 0 and 1."""

    for_posts = True
    uses_jax = True
    trained_on: np.ndarray | None = None  # hashes of its documents; see `requests.Split`

    def __init__(
        self,
        config: Config,
        vectors: WordVectors,
        weights: trees.Arrays | None = None,
        phrases: PhraseTable | None = None,
    ) -> None:
        """Make a model with stored weights, or else with untrained ones."""
        self.config, self.vectors = config, vectors
        self.phrases = (phrases or PhraseTable.empty()) if config.tagger.phrase_table else None

        def make() -> Tagger:
            rngs = nnx.Rngs(config.training.seed)
            return initialised(Tagger, config.tagger, vectors.matrix(), rngs=rngs)

        if weights is not None:
            weights = weights | {"network.words": vectors.matrix()}
        self.network = make() if weights is None else models.restore_module(make, weights)

    def _outputs(self, examples: Sequence[Example]) -> dict[int, _Output]:
        """Run the network on examples, and give its output for each by its number."""
        if not examples:
            return {}
        posts = PostArrays(examples, self.vectors)
        if self.phrases is not None:
            posts.look_up(self.phrases)
        packed = self.network.wants_packed_posts
        planned = list(_packed_batches(examples) if packed else _padded_batches(posts))
        graphdef, state = nnx.split(self.network)
        # The device works on one batch while the host prepares the next.
        running = [_predict(graphdef, state, posts.batch(*batch)) for batch in planned]
        outputs = {}
        for (numbers, shape), results in zip(planned, jax.device_get(running), strict=True):
            scores, attention = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), results)
            for number, start in zip(numbers.tolist(), posts.offsets(numbers, shape), strict=True):
                own = slice(start, start + posts.lengths[number])
                weights = None if attention is None else attention[own]
                outputs[number] = _Output(scores[own], weights)
        return outputs

    def _joined(
        self, tokens: Sequence[PostToken], outputs: Mapping[range, _Output]
    ) -> tuple[list[Span], np.ndarray]:
        """Decode the pieces of one post, and put their spans and attention together."""
        constrained = self.config.tagger.constrained
        decode = constrained_spans if constrained else greedy_spans
        decoded, attention = [], np.zeros(len(tokens))
        for piece, output in outputs.items():
            spans = [
                Span(span.start + piece.start, span.end + piece.start, span.score)
                for span in decode(output.scores)
            ]
            decoded.append((spans, output.scores))
            if output.attention is not None:
                attention[piece] = output.attention * (len(piece) / len(tokens))
        if constrained and len(decoded) > 1:
            return over_pieces(tokens, decoded), attention
        return [span for spans, _ in decoded for span in spans], attention

    def tag(self, posts: Sequence[Sequence[PostToken]]) -> list[tuple[list[Span], np.ndarray]]:
        """Give each post's spans, and its tokens' attention if the model has any."""
        parts = [(n, piece) for n, tokens in enumerate(posts) for piece in pieces(tokens)]
        examples = [Example([posts[n][i].form for i in piece]) for n, piece in parts]
        by_post: list[dict[range, _Output]] = [{} for _ in posts]
        outputs = self._outputs(examples)
        for number, (post, piece) in enumerate(parts):
            by_post[post][piece] = outputs[number]
        return list(map(self._joined, posts, by_post))

    def _rank(self, texts: list[str]) -> list[Iterator[Keyphrase]]:
        posts = list(map(tokenise_post, texts))
        return list(map(keyphrases, texts, posts, (spans for spans, _ in self.tag(posts))))

    def attention(self, text: str) -> list[WordWeight]:
        """Give the last layer's attention on each token (Eq. 5). The weights sum to one."""
        if self.config.tagger.attention == "none":
            return []
        tokens = tokenise_post(text)
        [(_, weights)] = self.tag([tokens])
        return [
            WordWeight(t.start, t.end, w) for t, w in zip(tokens, weights.tolist(), strict=True)
        ]

    def save(self, folder: str | Path) -> None:
        """Write the model to a new folder, with its word embeddings rounded to 8 bits."""
        arrays = models.parameters_of(self.network)
        vectors = self.vectors.with_matrix(arrays.pop("network.words"))
        arrays |= trees.flatten(vars(vectors), "vectors")
        if self.phrases is not None:
            arrays |= trees.flatten(vars(self.phrases), "phrases")
        if self.trained_on is not None:
            arrays["trained_on"] = self.trained_on
        models.save(folder, KIND, {"config": dataclasses.asdict(self.config)}, arrays)

    @classmethod
    def load(cls, folder: str | Path) -> "PostModel":
        metadata, arrays = models.load(folder, KIND)
        with folders.as_damage(folder):
            plain = Config().updated(tagger={"phrase_table": False})  # a header may lack the field
            config = plain.updated(**metadata["config"])
            phrases = PhraseTable.from_arrays(arrays) if config.tagger.phrase_table else None
            model = cls(config, WordVectors.from_arrays(arrays), arrays, phrases)
        model.trained_on = arrays.get("trained_on")
        return model
