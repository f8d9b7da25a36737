"""Eye-tracking corpora, and the lexicon of reading times that is made of them."""
