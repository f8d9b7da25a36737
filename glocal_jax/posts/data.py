from glocal_jax.corpora.labelled_posts import Post, distinct, from_hashtag, from_phrases, plain

__all__ = ["Post", "distinct", "from_hashtag", "from_phrases", "plain"]
