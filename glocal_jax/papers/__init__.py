"""Keyphrases of long documents: word graph, candidates, networks, training and extraction."""
