"""The BiLSTM and the post tagger, beside PyTorch."""
