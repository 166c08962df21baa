"""The paper's Tables 1 to 3, for a family of models."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd

FAMILY_TABLES = (
    "table1_saturation_layers",
    "table2_reasoning_layers",
    "table3_reasoning_accuracy",
    "reasoning_differences",
)


def family_tables(saturation: pd.DataFrame, reasoning: Sequence[str]) -> dict[str, pd.DataFrame]:
    """`reasoning` names the probes of the deepest level, of which the first belongs to the hierarchy."""

    def wide(values: str, levels: Sequence[str]) -> pd.DataFrame:
        return saturation.pivot(index="model", columns="level", values=values).loc[
            saturation.model.unique(), list(levels)
        ]

    def with_published(levels: Sequence[str]) -> pd.DataFrame:
        published = wide("layer_in_paper", levels).dropna(axis=1, how="all").add_suffix(" (the paper's)")
        return wide("layer", levels).join(published).rename_axis(columns=None).reset_index()

    tables = {
        "table1_saturation_layers": with_published(
            [level for level in saturation.level.unique() if level not in reasoning[1:]]
        )
    }
    if reasoning:
        accuracy, layers = wide("best_accuracy", reasoning), wide("layer", reasoning)
        apart = {(a, b): (layers[a] - layers[b]).abs() for a, b in combinations(reasoning, 2)}
        tables |= {
            "table2_reasoning_layers": with_published(reasoning),
            "table3_reasoning_accuracy": accuracy.assign(average=accuracy.mean(axis=1))
            .rename_axis(columns=None)
            .reset_index(),
            "reasoning_differences": pd.DataFrame(
                [(*pair, gaps.count(), gaps.mean()) for pair, gaps in apart.items()],
                columns=["probe", "other", "models", "mean_difference"],
            ),
        }
    return tables
