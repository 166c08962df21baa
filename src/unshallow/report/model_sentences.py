"""What the report says of the language model: its probes, layers and maps."""

from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from unshallow.analysis.verdicts import Tables
from unshallow.probing.retention import Verdict
from unshallow.report.facts import Facts
from unshallow.report.wording import by_level


def notices(facts: Facts, tables: Tables) -> Iterator[str]:
    """What a reader must know before trusting a level's name."""
    faults = f"The probes found no hierarchy: {'; '.join(facts.faults)}." if facts.faults else ""
    if pinned := facts.settings.layers:
        yield (
            f"The layers are pinned ({by_level(pinned)}), so a level's name is only a label for its layer. "
            f"{faults or _probed_layers(tables)}"
        )
    elif faults:
        yield f"{faults} The run stopped here. To go on, pin layers under [layers] in the study file."
    if "retention" in tables:
        doubtful = [level for level in list(facts.layers)[2:] if not _is_disentangled(level, facts, tables)]
        if doubtful:
            yield (
                f"Not shown to be disentangled: {', '.join(doubtful)}. What such an embedding predicts may belong to a "
                "lower level."
            )


def findings(facts: Facts, tables: Tables) -> Iterator[str]:
    """Where the levels saturate, and how much of the lower ones is left in each embedding."""
    if "saturation" in tables:
        for model, own in tables["saturation"].groupby("model", sort=False):
            yield _saturation_finding(str(model), own)
    if "maps" not in tables:
        return
    if "retention" not in tables:
        yield "No probe was run on the embeddings, so no level is shown to be disentangled."
        return
    if facts.settings.probing.refit_maps:
        yield (
            "The embeddings were probed with maps that were fitted anew on each task. The figures below do not "
            "describe the saved maps, and so cannot show that their levels are disentangled."
        )
    for level in list(facts.layers)[1:]:
        yield _separation_finding(level, facts, tables)


def _probed_layers(tables: Tables) -> str:
    if "saturation" not in tables:
        return "No probe was run."
    layers = tables["saturation"].set_index("level").layer.astype(int)
    return f"The probes saturate at {by_level(layers.to_dict())}."


def _saturation_finding(model: str, saturation: pd.DataFrame) -> str:
    parts = []
    for row in saturation.itertuples():
        if row.above_chance:
            parts.append(f"{row.level} saturates at layer {row.layer:.0f} ({row.low:.0f} to {row.high:.0f})")
        else:
            parts.append(f"{row.level} is at chance")
    finding = f"In {model}, {'; '.join(parts)}."
    for lower, upper in pairwise(saturation[saturation.above_chance].itertuples()):
        if upper.low <= lower.high and lower.low <= upper.high:
            finding += f" The intervals of {lower.level} and {upper.level} overlap, so their order is not settled."
    return finding


def _rows_of(level: str, tables: Tables) -> pd.DataFrame:
    """The level's rows of the table `retention`, by probe."""
    retention = tables["retention"]
    return retention[retention.level == level].set_index("probe")


def _levels_below(level: str, facts: Facts) -> list[str]:
    """Without the lexicon, which has no probe."""
    levels = list(facts.layers)
    return levels[1 : levels.index(level)]


def _is_disentangled(level: str, facts: Facts, tables: Tables) -> bool:
    """Whether the saved maps are shown to keep the level's own task, and to remove that of every level below."""
    if facts.settings.probing.refit_maps:
        return False
    verdicts = _rows_of(level, tables).verdict
    separated = all(verdicts.get(lower) == Verdict.SEPARATED for lower in _levels_below(level, facts))
    return separated and verdicts.get(level) == Verdict.KEPT


def _separation_finding(level: str, facts: Facts, tables: Tables) -> str:
    name = level[:1].upper() + level[1:]
    rows = _rows_of(level, tables)
    below = _levels_below(level, facts)
    if not below:
        opening = f"{name} has only the lexicon below it, which has no probe."
    elif _is_disentangled(level, facts, tables):
        opening = f"{name} is disentangled, as far as these probes can tell."
    elif (rows.verdict == Verdict.NOT_SEPARATED).any():
        opening = f"{name} is not separated from {' or '.join(rows.index[rows.verdict == Verdict.NOT_SEPARATED])}."
    else:
        opening = f"{name} is not shown to be disentangled."
    return " ".join([opening, *(_what_is_left(lower, rows) for lower in below), _own_task(level, rows)])


def _what_is_left(lower: str, rows: pd.DataFrame) -> str:
    if lower not in rows.index:
        return f"It was never probed for {lower}."
    row = rows.loc[lower]
    if row.verdict == Verdict.UNREADABLE:
        return f"The {lower} probe cannot be told from chance even on its raw state, so it tests nothing."
    return (
        f"On the {lower} task, its embedding keeps {row.share_left:z.0%} ({row.low:z.0%} to {row.high:z.0%}) of its "
        "raw state's accuracy above chance."
    )


def _own_task(level: str, rows: pd.DataFrame) -> str:
    if level not in rows.index:
        return "It has no probe of its own."
    row = rows.loc[level]
    scores = f"On its own task it scores {row.embedding_accuracy:.2f}, against the raw state's {row.state_accuracy:.2f}"
    if row.verdict == Verdict.KEPT:
        return f"{scores}."
    return f"{scores}, and cannot be told from chance."


def methods(facts: Facts, tables: Tables) -> Iterator[str]:
    """The model's part of the methods paragraph."""
    settings = facts.settings
    if "saturation" in tables:
        probed = tables["saturation"].drop_duplicates("level")
        sets = ", ".join(f"{row.level}: {row.set}, {row.sentences:,} sentences" for row in probed.itertuples())
        yield (
            "Each layer's last-token state was probed by L2 logistic regression (penalty "
            f"{settings.probing.penalty:g}) in 5 folds that kept pairs together ({sets}). A level saturates at the "
            f"first layer that no later one beats by {settings.probing.epsilon:g} in normalised accuracy."
        )
    if not facts.corpus or not settings.model:
        return
    chosen = "pinned" if settings.layers else "the saturation"
    yield (
        f"States came from {settings.model.name} (revision {str(facts.revision)[:12]}) at {chosen} layers: "
        f"{by_level(facts.layers)}."
    )
    below = "the level below" if settings.corpus.regress_on == "previous" else "all lower levels"
    windows = "exact" if facts.corpus.exact_windows else "strided"
    stimulus = "included" if facts.corpus.with_stimulus else "excluded"
    yield (
        f"Each level's embedding was its state less a ridge prediction from {below}, fitted on "
        f"{facts.corpus.tokens:,} corpus tokens ({windows} windows; the stimulus {stimulus}) with the penalty chosen "
        "by 4 folds."
    )
    erased = tables["maps"].set_index("level").erased_directions
    if erased.any():
        yield (
            "The difference between the mean good and the mean bad sentence of each lower level's probe tasks was "
            "then removed by least-squares concept erasure (Belrose et al., 2023), under the embedding's covariance "
            f"in the corpus (directions: {by_level(erased[erased > 0].to_dict())}). A quarter of each task's items "
            "was kept out of this fit, to check the result."
        )
    yield f"A word's vector was the mean over its tokens, each read in a window of {settings.model.context} tokens."
