"""Choose the post tagger's settings on General-Twitter's validation bucket. No test is scored.

small    the `paper` preset on as many posts as a fold of Election-Trec trains on
paper    the `paper` preset on all the training posts
default  the `default` preset, on the shipped model's training posts

Each candidate lists its differences from the preset.
"""

import argparse
from typing import Any

from experiments import shipped_posts
from experiments.inputs.tweets import Tweets
from experiments.runner.results import Results, make_parser
from glocal_jax.posts.config import Config, preset
from glocal_jax.posts.training import evaluate

_FOLD = 2100
CANDIDATES: dict[str, list[dict[str, Any]]] = {
    "small": [
        {"batch_size": 16, "learning_rate": 0.003},
        {"batch_size": 16, "learning_rate": 0.003, "joint": True},
        {"batch_size": 16, "learning_rate": 0.001, "joint": True},
        {"batch_size": 16, "learning_rate": 0.003, "prior_bias": False},
        {"batch_size": 16, "learning_rate": 0.001, "prior_bias": False},
        {"batch_size": 16, "learning_rate": 0.003, "gaze_loss": "normalised", "prior_bias": False},
        {"batch_size": 64, "learning_rate": 0.003, "prior_bias": False},
    ],
    "paper": [
        {"learning_rate": 0.003},
        {"learning_rate": 0.003, "prior_bias": False},
        {"learning_rate": 0.001, "prior_bias": False},
    ],
    "default": [{"word_dropout": 0.4}, {"word_dropout": 0.2}, {"phrase_table": False}],
}


def _changed(config: Config, changes: dict[str, Any]) -> Config:
    return config.updated(
        **{
            name: {field: value for field, value in changes.items() if hasattr(section, field)}
            for name, section in vars(config).items()
        }
    )


def run(tweets: Tweets, study: str, changes: dict[str, Any]) -> dict[str, Any]:
    train, validation, _ = tweets.general
    if study == "default":
        model = shipped_posts.trained(tweets, _changed(preset("default"), changes))
    else:
        posts = train[:_FOLD] if study == "small" else train
        model = tweets.trained(_changed(preset("paper"), changes), posts, validation)
    return tweets.describe(model.config) | evaluate(model, validation).micro()._asdict()


def name_of(study: str, changes: dict[str, Any]) -> str:
    return f"{study}/" + ", ".join(f"{field}={value}" for field, value in changes.items())


def main() -> None:
    parser = make_parser(__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("study", choices=CANDIDATES)
    parser.add_argument("--only", nargs="+", type=int, help="candidates' numbers, from 0")
    arguments = parser.parse_args()
    tweets, results, study = Tweets(arguments), Results("tune_posts", arguments), arguments.study
    for number, changes in enumerate(CANDIDATES[study][: 1 if arguments.quick else None]):
        if arguments.only is None or number in arguments.only:
            name = name_of(study, changes)
            print(name, f"{results.once(name, run, tweets, study, changes)['f1']:.1f}", flush=True)


if __name__ == "__main__":
    main()
