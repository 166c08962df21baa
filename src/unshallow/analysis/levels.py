"""Reading the table of levels, of this format or an earlier one."""

import pandas as pd


def own_activity_tested(levels: pd.DataFrame) -> pd.Series:
    """By level: whether it was tested against the others. Tables of format 1 show that by having a gain."""
    own = levels.set_index("level")
    if "unique_tested" in own:
        return own.unique_tested
    return own.gain.notna() if "gain" in own else pd.Series(False, own.index)
