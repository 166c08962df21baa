"""How a corpus is dealt to the maps' folds."""

FOLDS = 4
RUN = 1024


def run_length(tokens: int) -> int:
    """How many consecutive tokens are dealt to a fold at a time."""
    return min(RUN, tokens // FOLDS)
