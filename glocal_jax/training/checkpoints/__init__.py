"""A run's checkpoints: where they are kept, whose they are, and resuming from them."""
