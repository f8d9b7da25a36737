from glocal_jax.corpora.lexicon import GazeLexicon, frequency_lexicon, gaze_lexicon

__all__ = ["GazeLexicon", "frequency_lexicon", "gaze_lexicon"]
