"""A fitted projection that takes some directions out of an embedding."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Eraser:
    """The projection `E - E @ readout @ directions`, which sends each of `directions` to zero.

    Attributes
    ----------
    directions : ndarray, shape (rank, dim)
        An orthonormal basis of what is erased.
    readout : ndarray, shape (dim, rank)
        Gives the amount of each direction in an embedding.
    variance_share : float
        The mean squared change to an embedding of the corpus, as a share of the embedding's variance.
    """

    directions: np.ndarray
    readout: np.ndarray
    variance_share: float

    def apply(self, embeddings: np.ndarray) -> np.ndarray:
        """Erase from embeddings (token, dim)."""
        return embeddings - embeddings @ self.readout @ self.directions
