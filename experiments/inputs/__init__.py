"""The corpora as the experiments use them: found, split, digested and preprocessed."""
