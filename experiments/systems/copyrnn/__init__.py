"""CopyRNN (Meng et al. 2017): an encoder-decoder that writes keyphrases, and can copy words."""
