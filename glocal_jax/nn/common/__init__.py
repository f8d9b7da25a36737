"""What the layers share: reading their inputs, making their parameters, and attention."""
