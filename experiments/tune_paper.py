"""Choose what the Glocal paper leaves open, on SemEval's validation papers. No test is scored.

One pass of coordinate search: each option replaces the current value if it scores higher.
"""

from typing import Any

from experiments.inputs.documents import Corpora
from experiments.runner.results import Results, make_parser
from experiments.systems import word_models

# The first value of each is the starting point.
OPEN: dict[tuple[str, str], tuple[Any, ...]] = {
    ("network", "attention_dropout"): (0.5, 0.0),
    ("graph", "scale"): ("mean", "length", "sum"),
    ("graph", "filtered"): (True, False),
    ("graph", "window"): (2, 4),
    ("graph", "weighted"): (True, False),
    ("training", "batch_size"): (16, 4),
}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--vectors", help="a GloVe, word2vec or fastText file, or gensim-data name")
    arguments = parser.parse_args()
    corpora, results = Corpora(arguments), Results("tune_paper", arguments)

    def score(choice: dict[tuple[str, str], Any]) -> float:
        config = word_models.configure(corpora, "semeval", "Glocal", seed=0)
        for (section, field), value in choice.items():
            config = config.updated(**{section: {field: value}})
        name = ", ".join(f"{field}={value}" for (_, field), value in choice.items())
        run = results.once(name, word_models.run, corpora, "semeval", "Glocal", config, False)
        return run["validation"]["mean"]

    best = {setting: values[0] for setting, values in OPEN.items()}
    for setting, values in list(OPEN.items())[: 1 if arguments.quick else None]:
        best = max((best | {setting: value} for value in values), key=score)
    print({field: value for (_, field), value in best.items()})


if __name__ == "__main__":
    main()
