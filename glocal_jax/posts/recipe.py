"""Train a post tagger on a user's documents: from scratch, or starting from a model."""

import functools
import itertools
from collections.abc import Iterable

from glocal_jax.errors import InputError
from glocal_jax.extraction.requests import (
    LEAST_PER_EPOCH,
    Documents,
    Request,
    Split,
    fit_options,
    say_comparison,
    say_reach,
)
from glocal_jax.nn import use_backend
from glocal_jax.posts import training
from glocal_jax.posts.config import preset
from glocal_jax.posts.gaze import read_lexicon
from glocal_jax.posts.labelled import Post, from_phrases
from glocal_jax.posts.model import PostModel
from glocal_jax.posts.vocabulary import starting_vectors
from glocal_jax.readers.documents import Document
from glocal_jax.storage import models
from glocal_jax.text.post_tokens import tokenise_post
from glocal_jax.training import timing
from glocal_jax.training.checkpoints.runs import Run


def _forms(text: str) -> list[str]:
    """Give a post as the tagger sees it, so the same for other mentions and links."""
    return [token.form for token in tokenise_post(text)]


def train(
    request: Request,
    base: PostModel | None,
    data: Documents,
    validation: Documents | None,
    run: Run,
) -> None:
    earlier = base.trained_on if base else None
    split = Split(data, validation, run.say, earlier, functools.cache(_forms))
    config = request.applied_to(base.config if base else preset(request.preset))
    gaze = None
    if request.gaze:
        gaze = read_lexicon(request.gaze, request.frequencies, config.tagger.predict_unseen)
    else:
        run.say("no gaze is given, so attention is learned without reading times")
    config = config.updated(tagger={"attention": "human" if gaze else "learned"})

    @timing.phase("preprocessing")
    def posts(documents: Iterable[Document]) -> list[Post]:
        return [post for d in documents if (post := from_phrases(d.text, d.phrases or ()))]

    documents = list(split.train())
    train, held = posts(documents), posts(split.validation())
    counted = posts(itertools.compress(documents, split.is_counted))
    total = sum(len(set(document.phrases or ())) for document in documents)
    say_reach(run, (len(train), len(held)), sum(len(post.spans) for post in train), total)
    if not held:
        raise InputError("no validation post holds its gold phrase")

    # A post is left out of its own phrase counts, but a copy of it would give its gold away.
    distinct = {(tuple(_forms(post.text)), *post.phrases): post for post in train}
    train = list(distinct.values())

    if not run.start.exists():
        sentences = [list(forms) for forms, *_ in distinct]
        vectors = (
            base.vectors if base else starting_vectors(sentences, config.tagger, request.vectors)
        )
        weights = models.parameters_of(base.network) if base else None
        start = PostModel(config, vectors, weights, base.phrases if base else None)
        with timing.phase("saving"):
            start.save(run.start)
    model = PostModel.load(run.start)
    use_backend(model.network, request.backend)
    model.config, model.trained_on = config, split.trained_on
    repeats = max(8 * LEAST_PER_EPOCH // len(train), 1)
    run.say("encoding the posts and compiling the network")
    history = training.train(model, train, held, gaze, repeats, counted, **fit_options(run))
    if base:
        before = training.evaluate(base, held).micro().f1
        say_comparison(run, "F1", before, max(epoch.score for epoch in history))
    run.finish(model.save, history, "F1")
