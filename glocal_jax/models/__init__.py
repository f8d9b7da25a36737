"""Load a keyphrase model, train one, or use one in spaCy."""
