"""Strings to tokens: decoding, tokenising with offsets, tagging, stemming and word vectors."""
