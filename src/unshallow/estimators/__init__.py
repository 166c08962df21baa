"""Models with weights and predictions, by scikit-learn's conventions."""
