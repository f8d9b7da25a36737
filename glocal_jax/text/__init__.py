"""Strings to tokens with offsets, tags, stems and word vectors."""
