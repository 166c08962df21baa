"""Arrays that remember which model they came from."""

from typing import Any

import numpy as np


class States(np.ndarray):
    """A NumPy array (item, layer, dim) with an `origin`, by which maps refuse another model's states."""

    origin: dict[str, Any] | None = None

    @classmethod
    def of(cls, values: np.ndarray, origin: dict[str, Any]) -> "States":
        states = values.view(cls)
        states.origin = origin
        return states

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        if isinstance(part, States) and part.ndim == self.ndim == 3 and self.origin:
            if not isinstance(index, tuple):
                part.origin = self.origin
            elif len(index) == 2 and Ellipsis is not index[0] and Ellipsis is not index[1]:
                part.origin = self.origin | {"layers": np.array(self.origin["layers"])[index[1]].tolist()}
        return part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # Arithmetic gives ordinary arrays and numbers.
        return array[()] if return_scalar else np.asarray(array)
