"""Ridge algebra and batched logistic regression: tensors in and out, no files."""
