"""The maps that regress each level out of the next, and their checks."""
