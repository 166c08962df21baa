"""Whether the real features do better than a control's."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats


def against_control(real: xr.Dataset, control: xr.Dataset) -> pd.DataFrame:
    """For each level: the mean lead of the real z over the control's, and its one-sided p.

    The z is that of the level's own activity, or of its responsiveness where that is the only test. Each tenth of
    the story is compared on the channels that the other folds choose under either set of features. The tenths are
    the test's units, so it takes no two channels or people for independent. Without such channels p is 1.
    A level that the control leaves as it is gets NaN.
    """
    parts = real.sizes["part"]
    chosen = (real.chosen | control.chosen).transpose("level", "channel", "fold").values
    chosen = chosen.repeat(parts // real.sizes["fold"], axis=2)
    leads = (real.part_z - control.part_z).transpose("level", "channel", "part").fillna(0).values
    counts = chosen.sum(1)
    by_part = (leads * chosen).sum(1) / counts.clip(1)
    # Each pair of blocks counts in two parts, so a part's estimate varies half as much as the jackknife needs.
    error = 2 * by_part.std(1, ddof=1) / np.sqrt(parts)
    lead = by_part.mean(1)
    p = np.where(counts.any(1), stats.t.sf(lead / error.clip(1e-12), parts - 1), 1.0)
    changed = (abs(real.r - control.r) > 1e-5).any(["channel", "lag"]).values
    table = pd.DataFrame({"real_lead": lead, "real_lead_p": p}).where(pd.Series(changed), axis=0)
    return table.assign(level=real.level.values)
