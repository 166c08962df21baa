"""Where the matched filters lie among an epoch's lags."""

import numpy as np

BRIEF = 0.04  # the standard deviations of the Gaussian response shapes, in seconds
LASTING = 0.12
_SPACING = 1.25  # widths between one filter's centre and the next
_COARSEST = 0.3  # seconds between lags, from which they are taken as separate measures


def has_time_course(lags: np.ndarray) -> bool:
    """Whether the lags are close enough to filter along."""
    return len(lags) > 1 and bool(np.diff(np.sort(lags)).min() < _COARSEST)


def filter_centres(lags: np.ndarray, width: float) -> np.ndarray:
    """The lags at which filters of this width are centred. Without a time course, each lag stands alone."""
    if not has_time_course(lags):
        return lags
    ordered = np.unique(lags)
    centres = [ordered[0]]
    for lag in ordered[1:]:
        if lag - centres[-1] >= _SPACING * width - 1e-9:
            centres.append(lag)
    return np.array(centres)
