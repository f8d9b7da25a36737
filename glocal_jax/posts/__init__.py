"""Keyphrases of short posts: hashtag data, the gaze lexicon, the tagger and HATR."""
