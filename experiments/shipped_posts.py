"""Train the `posts` model on General-Twitter and TweetEval's hashtags, or score a saved one."""

from pathlib import Path
from typing import Any

import glocal_jax
from experiments.inputs.tweets import Tweets
from experiments.runner.results import Results, make_parser
from glocal_jax.evaluation.scores import count_sets
from glocal_jax.posts.config import Config, preset
from glocal_jax.posts.data import Post, distinct, plain
from glocal_jax.posts.model import PostModel


def trained(tweets: Tweets, config: Config) -> PostModel:
    """Train with nothing, labelled or not, that repeats a validation or test post."""
    train, validation, test = tweets.general
    held_out = [*validation, *test, *tweets.hashtagged("val")]
    posts = distinct([*train, *tweets.hashtagged("train")], held_out)
    # An unlabelled tweet keeps its "#", which changes its key, so hashtags' words are left out too.
    held_out += [
        Post(post.text[: post.spans[0][0]] + "#" + post.text[post.spans[0][0] :], ())
        for post in held_out
    ]
    return tweets.trained(
        config, posts, validation, unlabelled=distinct(tweets.unlabelled(), held_out)
    )


def score(tweets: Tweets, model: Any, posts: list[Post]) -> dict[str, Any]:
    found = model.extract_many(post.text for post in posts)
    counts = count_sets(([plain(p.text) for p in ps] for ps in found), (p.phrases for p in posts))
    return tweets.describe(model.config) | {"posts": len(posts)} | counts.micro()._asdict()


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("task", choices=("train", "score"))
    parser.add_argument("--model", help="where to save; for score, default: the shipped model")
    arguments = parser.parse_args()
    tweets, results = Tweets(arguments), Results("shipped_posts", arguments)
    if arguments.task == "train":
        if not arguments.model or Path(arguments.model).exists():
            parser.error("train needs --model, a folder that does not exist yet")
        trained(tweets, preset("default")).save(arguments.model)
        return
    if arguments.model and not (arguments.out or arguments.quick):
        parser.error("--model needs --out, so that its scores stay apart from the recorded ones")
    model = glocal_jax.load(arguments.model or "posts")
    for name, posts in (("general", tweets.general.test), ("tweeteval", tweets.hashtagged("val"))):
        print(name, f"{results.once(name, score, tweets, model, posts)['f1']:.1f}")


if __name__ == "__main__":
    main()
