"""Hidden states from a causal language model."""
